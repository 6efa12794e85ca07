use std::{collections::HashMap, panic::AssertUnwindSafe, sync::Arc};

use farm_fixtures::vectors::Vectors;
use farm_judge::{Observation, rules};
use farm_proto::{Cell, Label, Library, adapter::Grants};
use futures::FutureExt;

use crate::{Case, Context, Flow, Recorded, Scenario, Stop, Transport};

/// A family of scenarios.
pub struct Engine {
    pub scenarios: Vec<Scenario>,
    /// Every transaction that its scenarios ask adapters to sign or finalize.
    pub grants: fn(&Vectors) -> Grants,
}

/// A run's libraries by `name@release`.
pub struct Libraries(HashMap<String, Arc<Library>>);

impl From<&[Library]> for Libraries {
    fn from(libraries: &[Library]) -> Self {
        Self(libraries.iter().map(|library| (library.key(), Arc::new(library.clone()))).collect())
    }
}

impl Libraries {
    pub fn get(&self, key: &str) -> Option<&Library> {
        self.0.get(key).map(Arc::as_ref)
    }
}

/// The scenarios of every engine.
pub struct Catalog {
    engines: Vec<Engine>,
    cases: HashMap<&'static str, HashMap<String, Case>>,
}

impl Catalog {
    pub fn new(engines: Vec<Engine>) -> Self {
        let mut cases: HashMap<_, HashMap<_, _>> = HashMap::new();
        for scenario in engines.iter().flat_map(|engine| &engine.scenarios) {
            for case in &scenario.cases {
                let repeated = cases.entry(scenario.id).or_default().insert(case.name.clone(), case.clone());
                assert!(repeated.is_none(), "two cases are called {}/{}", scenario.id, case.name);
            }
        }
        Self { engines, cases }
    }

    pub fn scenarios(&self) -> impl Iterator<Item = &Scenario> {
        self.engines.iter().flat_map(|engine| &engine.scenarios)
    }

    pub fn grants(&self, vectors: &Vectors) -> Grants {
        self.engines.iter().flat_map(|engine| (engine.grants)(vectors)).collect()
    }

    pub(crate) fn case(&self, cell: &Cell) -> Option<&Case> {
        let case = self.cases.get(cell.scenario.as_str())?.get(&cell.case)?;
        (case.roles.len() == cell.libraries.len()).then_some(case)
    }

    /// Runs one cell. Whatever goes wrong is in its result.
    pub async fn run(&self, cell: &Cell, libraries: &Libraries, transport: Box<dyn Transport>) -> Recorded {
        let cast: Option<Vec<_>> = cell.libraries.iter().map(|key| libraries.0.get(key).cloned()).collect();
        let case = self.case(cell).filter(|_| cast.is_some());
        let context = Context::new(cast.unwrap_or_default(), transport);
        let run = async {
            let case = case.ok_or_else(|| Stop::Error("this build has no such cell".into()))?;
            admit(case, &context)?;
            (case.body)(context.clone()).await
        };
        let flow = AssertUnwindSafe(run).catch_unwind().await.unwrap_or_else(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(Stop::Error(format!("the scenario panicked: {}", message.unwrap_or_default())))
        });
        context.finish(cell, flow)
    }
}

/// Stops a cell before anything is sent, unless each library is there and claims what its role needs.
fn admit(case: &Case, context: &Context) -> Flow {
    for (role, need) in case.roles.iter().enumerate() {
        let library = context.library(role);
        let bundle = library
            .bundle
            .as_ref()
            .map_err(|missing| Stop::Unverified(format!("{} is missing: {}", library.key(), missing.reason)))?;
        if let Some(gap) = need.gap(&bundle.capabilities) {
            let summary = format!("does not claim {gap}");
            context.note(role, "hello", Observation::new(&rules::CAPABILITY_DECLARED, Label::Note, &summary));
            return Err(Stop::Unsupported(format!("{} {summary}", library.key())));
        }
    }
    Ok(())
}
