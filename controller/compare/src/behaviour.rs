//! A result without its releases, so that releases which behave alike have equal ones.

use std::mem::take;

use farm_proto::{Assertion, CellResult, Comparison, Digest, Finding, Label, Status, library_name};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Behaviour {
    pub(crate) status: Status,
    /// By name, as in its findings.
    pub(crate) libraries: Vec<String>,
    /// Sorted by identity, and violations first within one.
    pub(crate) findings: Vec<Finding>,
    pub(crate) assertions: Vec<Assertion>,
    pub(crate) stages: Vec<Stage>,
}

/// What two runs must agree on at a checkpoint.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stage {
    pub name: String,
    pub essence: Digest,
    pub by_bytes: bool,
}

/// What makes two findings the same one.
pub(crate) fn identity(finding: &Finding) -> (&str, Option<&str>, &str) {
    (&finding.rule, finding.field.as_deref(), &finding.library)
}

impl Behaviour {
    /// Moves the findings and assertions out of `result`.
    pub fn take(result: &mut CellResult) -> Self {
        let libraries = result.libraries.iter().map(|key| library_name(key).to_owned()).collect();
        let status = result.status;
        if status.is_undecided() {
            return Self { status, libraries, findings: Vec::new(), assertions: Vec::new(), stages: Vec::new() };
        }
        let mut findings = take(&mut result.findings);
        findings.retain(|finding| finding.label != Label::Note);
        for finding in &mut findings {
            finding.library.truncate(library_name(&finding.library).len());
        }
        findings.sort_by(|left, right| (identity(left), left.label).cmp(&(identity(right), right.label)));
        let stages = result.checkpoints.iter().map(|checkpoint| Stage {
            name: checkpoint.stage.clone(),
            essence: checkpoint.essence(),
            by_bytes: checkpoint.comparison == Comparison::Bytes,
        });
        Self { status, libraries, findings, assertions: take(&mut result.assertions), stages: stages.collect() }
    }

    pub(crate) fn violations(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.label == Label::Violation)
    }

    /// The assertions about `library`, each with its place. One library's name may begin another's.
    pub(crate) fn assertions_of(&self, library: &str) -> impl Iterator<Item = (usize, &Assertion)> {
        self.assertions.iter().enumerate().filter(move |(_, assertion)| {
            let begins = |name: &&String| assertion.name.strip_prefix(*name).is_some_and(|rest| rest.starts_with('-'));
            self.libraries.iter().filter(begins).max_by_key(|name| name.len()).is_some_and(|name| name == library)
        })
    }

    /// How far the cell got.
    pub(crate) fn progress(&self) -> (usize, usize) {
        (self.stages.len(), self.assertions.len())
    }
}
