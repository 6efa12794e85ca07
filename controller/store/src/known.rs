//! Applies known failures to results. They are applied on reading, so a pack holds only what happened.

mod observed;
mod revision;

use farm_proto::{CellResult, Finding, KnownFailure, Label, Stale, Status, Version, library_name};
pub use observed::Observed;
pub use revision::{Amendment, Revision};
use wildmatch::WildMatch;

/// The rule of the note that says which entry covers a violation.
const RULE: &str = "lab.known-regression.recorded";

#[derive(Clone, Copy)]
pub struct KnownFailures<'a>(pub &'a [KnownFailure]);

impl<'a> KnownFailures<'a> {
    /// The entry that says exactly this of this library in this cell.
    pub(crate) fn covering(self, result: &CellResult, finding: &Finding) -> Option<&'a KnownFailure> {
        self.0.iter().find(|entry| covers(entry, result, finding))
    }

    /// A failed cell is known only if every one of its violations is.
    pub fn status(self, result: &CellResult) -> Status {
        let covered = || result.violations().all(|finding| self.covering(result, finding).is_some());
        if result.status == Status::Failed && covered() { Status::Known } else { result.status }
    }

    /// The result as people see it: with its status, and a note for each entry that applies.
    pub fn apply(self, mut result: CellResult) -> CellResult {
        let mut notes = Vec::new();
        for finding in result.violations() {
            let note = self.covering(&result, finding).map(|entry| Finding {
                rule: RULE.into(),
                level: "interoperability".into(),
                source: "psbt-lab, Operational results".into(),
                label: Label::Note,
                field: None,
                summary: format!(
                    "is known for this ({}): {}",
                    entry.id,
                    entry.reason.split_whitespace().collect::<Vec<_>>().join(" ")
                ),
                ..finding.clone()
            });
            notes.extend(note.filter(|note| !notes.contains(note)));
        }
        result.status = self.status(&result);
        result.findings.extend(notes);
        result
    }

    /// The entries whose example this cell is, and which it no longer shows.
    pub(crate) fn stale(self, result: &CellResult) -> Vec<Stale> {
        let mut stale = Vec::new();
        for library in result.libraries.iter().filter(|library| tests(result, library) && can_go_stale(library)) {
            for entry in self.0.iter().filter(|entry| entry.names(library)) {
                if example(entry, library) == result.id && !shows(result, entry, library) {
                    stale.push(Stale { id: entry.id.clone(), library: library.clone(), cell: result.id.clone() });
                }
            }
        }
        stale
    }
}

/// A cell that did not run, or that another library ended, has tested nothing.
fn tests(result: &CellResult, library: &str) -> bool {
    match result.status {
        Status::Passed => true,
        Status::Failed => result.violations().any(|finding| finding.library == library),
        _ => false,
    }
}

/// A checkout that mends a failure is no reason to change the file: the release still has it.
fn can_go_stale(library: &str) -> bool {
    !Version::of_key(library).is_checkout()
}

fn example(entry: &KnownFailure, library: &str) -> String {
    entry.example.replace("{library}", library_name(library))
}

fn shows(result: &CellResult, entry: &KnownFailure, library: &str) -> bool {
    result.violations().any(|finding| finding.library == library && covers(entry, result, finding))
}

fn covers(entry: &KnownFailure, result: &CellResult, finding: &Finding) -> bool {
    entry.names(&finding.library) && describes(entry, result, finding)
}

/// Whether all of the entry fits, but for its libraries.
fn describes(entry: &KnownFailure, result: &CellResult, finding: &Finding) -> bool {
    let any_or_none = |list: &[String], fits: &dyn Fn(&String) -> bool| list.is_empty() || list.iter().any(fits);
    entry.rules.contains(&finding.rule)
        && entry.operations.contains(&finding.operation)
        && finding.field.as_ref().is_none_or(|field| entry.fields.contains(field))
        && any_or_none(&entry.messages, &|message| finding.summary.contains(message))
        && any_or_none(&entry.cases, &|pattern| {
            WildMatch::new(pattern).matches(&format!("{}/{}", result.scenario, result.case))
        })
}
