//! Folds results into a run's totals. The order in which they arrive never changes the outcome.

use std::collections::{BTreeMap, BTreeSet};

use farm_proto::{Cause, CellResult, Counts, Order, Stale, Status, Tally};

use crate::KnownFailures;

#[derive(Default)]
pub struct Tallier {
    pub counts: Counts,
    /// Whether an id may have several results, so that only a key names one.
    by_key: bool,
    cached: u64,
    causes: BTreeMap<(usize, Option<String>, String), Cause>,
    stale: BTreeSet<Stale>,
}

impl Tallier {
    pub fn new(order: &Order) -> Self {
        Self { by_key: order.libraries.iter().any(|library| !library.pinned), ..Self::default() }
    }

    pub fn add(&mut self, known: KnownFailures<'_>, result: &CellResult) {
        let status = known.status(result);
        self.counts.add(status);
        self.cached += u64::from(result.cached_from.is_some());
        self.stale.extend(known.stale(result));
        if matches!(status, Status::Passed | Status::Unsupported) {
            return;
        }
        let example = if self.by_key { result.cell().key() } else { result.id.clone() };
        let cause = |status, library, title: String, summary: &str| Cause {
            status,
            library,
            title,
            fields: Vec::new(),
            cells: 1,
            example: example.clone(),
            summary: summary.to_owned(),
        };
        if status.is_undecided() {
            return self.merge(cause(status, None, result.detail.clone().unwrap_or_default(), ""));
        }
        let mut counted = Vec::new();
        for finding in result.violations() {
            let (status, title) = match known.covering(result, finding) {
                Some(entry) => (Status::Known, entry.id.clone()),
                None => (Status::Failed, format!("{} in {}", finding.rule, finding.operation)),
            };
            let cells = u64::from(!counted.contains(&title));
            counted.push(title.clone());
            let fields = finding.field.iter().cloned().collect();
            self.merge(Cause {
                cells,
                fields,
                ..cause(status, Some(finding.library.clone()), title, &finding.summary)
            });
        }
    }

    fn merge(&mut self, new: Cause) {
        let key = (new.status as usize, new.library.clone(), new.title.clone());
        let Some(cause) = self.causes.get_mut(&key) else { return drop(self.causes.insert(key, new)) };
        cause.cells += new.cells;
        cause.fields.extend(new.fields);
        cause.fields.sort();
        cause.fields.dedup();
        if (new.example.len(), &new.example) < (cause.example.len(), &cause.example) {
            (cause.example, cause.summary) = (new.example, new.summary);
        }
    }

    pub fn finish(self) -> Tally {
        Tally {
            counts: self.counts,
            cached: self.cached,
            causes: self.causes.into_values().collect(),
            stale: self.stale.into_iter().collect(),
        }
    }
}
