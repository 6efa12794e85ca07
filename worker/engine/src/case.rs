use std::sync::Arc;

use farm_proto::Library;
use futures::{FutureExt, future::BoxFuture};

use crate::{Context, Flow, Need};

/// A workflow and its assertions.
#[derive(Clone)]
pub struct Scenario {
    pub id: &'static str,
    pub title: &'static str,
    pub category: &'static str,
    pub cases: Vec<Case>,
}

/// A scenario with its parameters chosen. With a library for each role it is a cell.
#[derive(Clone)]
pub struct Case {
    pub name: String,
    pub(crate) roles: Vec<Need>,
    cast: Cast,
    pub(crate) body: Arc<dyn Fn(Context) -> BoxFuture<'static, Flow> + Send + Sync>,
}

#[derive(Clone)]
enum Cast {
    Anyone,
    /// The first two roles go to different libraries, in both orders.
    Different,
    /// The same, in one order.
    Unordered,
    Fixed(Vec<&'static str>),
}

impl Case {
    /// A case for every combination of libraries that can take `roles`.
    pub fn new<Run>(
        name: impl Into<String>,
        roles: impl Into<Vec<Need>>,
        body: impl Fn(Context) -> Run + Send + Sync + 'static,
    ) -> Self
    where
        Run: Future<Output = Flow> + Send + 'static,
    {
        let body = Arc::new(move |context| body(context).boxed());
        Self { name: name.into(), roles: roles.into(), cast: Cast::Anyone, body }
    }

    /// Gives the first two roles to different libraries, in both orders.
    #[must_use]
    pub fn two_different(self) -> Self {
        Self { cast: Cast::Different, ..self }
    }

    /// Gives the first two roles to each pair of libraries once.
    #[must_use]
    pub fn each_pair_once(self) -> Self {
        Self { cast: Cast::Unordered, ..self }
    }

    /// Only the cell of these libraries, one for each role.
    #[must_use]
    pub fn only_with(self, libraries: &[&'static str]) -> Self {
        assert_eq!(libraries.len(), self.roles.len(), "case {} takes a library for each role", self.name);
        Self { cast: Cast::Fixed(libraries.to_vec()), ..self }
    }

    /// The libraries that it names, if it does not take any that fit.
    pub fn fixed_libraries(&self) -> Option<&[&'static str]> {
        match &self.cast {
            Cast::Fixed(libraries) => Some(libraries),
            _ => None,
        }
    }

    pub fn role_count(&self) -> usize {
        self.roles.len()
    }

    /// The libraries of each of its cells, from one release of each library.
    ///
    /// A case of one role has a cell for every library, so that what a library does not claim is on record. A case of
    /// several has only the cells that can run, since the rest would be most of the matrix and say nothing new.
    pub fn casts<'a>(&self, libraries: &[&'a Library]) -> Vec<Vec<&'a Library>> {
        if let Cast::Fixed(names) = &self.cast {
            let named = |name: &&str| libraries.iter().copied().find(|library| library.name == *name);
            return names.iter().map(named).collect::<Option<_>>().into_iter().collect();
        }
        let mut casts = vec![Vec::new()];
        for need in &self.roles {
            let fits = |library: &&Library| {
                library.bundle.as_ref().is_ok_and(|bundle| need.gap(&bundle.capabilities).is_none())
            };
            let candidates: Vec<_> =
                libraries.iter().copied().filter(|library| self.roles.len() == 1 || fits(library)).collect();
            casts = casts
                .iter()
                .flat_map(|cast| candidates.iter().map(move |&next| [&cast[..], &[next]].concat()))
                .collect();
        }
        casts.retain(|cast| match self.cast {
            Cast::Different => cast[0].name != cast[1].name,
            Cast::Unordered => cast[0].name < cast[1].name,
            _ => true,
        });
        // Nobody knows which roles a missing library could take. One cell keeps its absence from going unnoticed.
        let missing = libraries.iter().filter(|library| library.bundle.is_err() && self.roles.len() > 1);
        casts.extend(missing.map(|&library| vec![library; self.roles.len()]));
        casts
    }
}
