//! As much of a run as it takes to say which known failures it bears out.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use farm_proto::{CellResult, Finding, KnownFailure, Status};

#[derive(Default)]
pub struct Observed {
    /// By id.
    failed: BTreeMap<String, Vec<CellResult>>,
    /// For each `name@release`, the ids of the cells that it claims, and how many results of each tested it.
    claimed: BTreeMap<String, HashMap<Arc<str>, u32>>,
    /// A sweep has each id hundreds of times.
    ids: HashSet<Arc<str>>,
}

impl Observed {
    pub fn add(&mut self, result: CellResult) {
        if result.status == Status::Unsupported {
            return;
        }
        let id = self.ids.get(result.id.as_str()).cloned().unwrap_or_else(|| result.id.as_str().into());
        for library in result.libraries.iter().collect::<BTreeSet<_>>() {
            let tested = self.claimed.entry(library.clone()).or_default().entry(id.clone()).or_default();
            *tested += u32::from(super::tests(&result, library));
        }
        self.ids.insert(id);
        if result.status == Status::Failed {
            let result = CellResult { assertions: Vec::new(), checkpoints: Vec::new(), ..result };
            self.failed.entry(result.id.clone()).or_default().push(result);
        }
    }

    pub(super) fn violations(&self) -> impl Iterator<Item = (&CellResult, &Finding)> {
        let results = self.failed.values().flatten();
        results.flat_map(|result| result.violations().map(move |finding| (result, finding)))
    }

    /// The releases that the entry names, and for which its example ran without showing it.
    pub(super) fn contradicting<'a>(&'a self, entry: &KnownFailure) -> impl Iterator<Item = &'a String> {
        let contradicts = move |(library, tested): &(&String, &HashMap<Arc<str>, u32>)| {
            let id = super::example(entry, library);
            let showing =
                self.failed.get(&id).into_iter().flatten().filter(|result| super::shows(result, entry, library));
            tested.get(id.as_str()).is_some_and(|&tested| tested as usize > showing.count())
        };
        self.claimed.iter().filter(|(library, _)| entry.names(library)).filter(contradicts).map(|(library, _)| library)
    }

    /// The cases of each scenario that ran for `library`.
    pub(super) fn cases(&self, library: &str) -> HashMap<&str, HashSet<&str>> {
        let mut cases: HashMap<_, HashSet<_>> = HashMap::new();
        for id in self.claimed.get(library).into_iter().flat_map(HashMap::keys) {
            let mut parts = id.split('/');
            cases.entry(parts.next().unwrap_or_default()).or_default().extend(parts.next());
        }
        cases
    }
}
