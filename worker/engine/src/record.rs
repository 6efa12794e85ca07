//! What a cell did, and how it becomes a result and then part of a pack.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use farm_judge::{Observation, Psbt};
use farm_proto::{
    Assertion, Cell, CellResult, Checkpoint, Comparison, Digest, Exchange, Finding, Label, Library, Pack, PackBuilder,
    Status, StoredPsbt,
};

use crate::{Flow, Stop};

#[derive(Default)]
pub(crate) struct Record {
    pub exchanges: Vec<Arc<Exchange>>,
    /// Set once something random is in the PSBT.
    pub is_random: bool,
    findings: Vec<Finding>,
    assertions: Vec<Assertion>,
    checkpoints: Vec<Checkpoint>,
    psbts: Vec<Vec<u8>>,
}

/// A cell's result with its evidence.
pub struct Recorded {
    pub result: CellResult,
    pub exchanges: Vec<Arc<Exchange>>,
    /// The bytes of each checkpoint.
    psbts: Vec<Vec<u8>>,
}

impl Record {
    pub fn has_violation(&self) -> bool {
        self.findings.iter().any(|finding| finding.label == Label::Violation)
    }

    pub fn has_asserted(&self, name: &str) -> bool {
        self.assertions.iter().any(|assertion| assertion.name == name)
    }

    pub fn assert(&mut self, name: String, passed: bool) {
        self.assertions.push(Assertion { name, passed });
    }

    pub fn checkpoint(&mut self, stage: String, psbt: &Psbt) {
        let bytes = psbt.to_bytes();
        let structure = || Comparison::Structure(Digest::of(farm_proto::to_json(&psbt.facts())));
        let comparison = if self.is_random { structure() } else { Comparison::Bytes };
        self.checkpoints.push(Checkpoint { stage, digest: Digest::of(&bytes), comparison });
        self.psbts.push(bytes);
    }

    /// Keeps the first of findings that differ only in where they were seen.
    pub fn find(&mut self, library: &Library, operation: &str, observation: Observation) {
        let Observation { rule, label, field, summary, .. } = observation;
        let (library, field) = (library.key(), field.map(|field| field.name()));
        let repeats = |seen: &Finding| {
            (seen.rule.as_str(), seen.label, seen.field.as_deref()) == (rule.id, label, field)
                && (seen.library.as_str(), seen.operation.as_str()) == (&library, operation)
                && (field.is_some() || seen.summary == summary)
        };
        if !self.findings.iter().any(repeats) {
            let (level, source, operation) = (rule.level.into(), rule.source.into(), operation.into());
            let field = field.map(str::to_owned);
            self.findings.push(Finding {
                rule: rule.id.into(),
                level,
                source,
                label,
                library,
                operation,
                field,
                summary,
            });
        }
    }

    pub fn finish(self, cell: &Cell, flow: Flow) -> Recorded {
        let (status, detail) = match flow {
            Err(Stop::Error(why)) => (Status::Error, Some(why)),
            _ if self.has_violation() => (Status::Failed, None),
            Err(Stop::Unsupported(why)) => (Status::Unsupported, Some(why)),
            Err(Stop::Unverified(why)) => (Status::Unverified, Some(why)),
            Err(Stop::Blamed) => (Status::Error, Some("the scenario stopped without saying why".into())),
            Ok(()) if self.assertions.is_empty() => (Status::Error, Some("the scenario asserted nothing".into())),
            Ok(()) if self.assertions.iter().all(|assertion| assertion.passed) => (Status::Passed, None),
            Ok(()) => (Status::Error, Some("an assertion about the farm's own work did not hold".into())),
        };
        let Self { exchanges, findings, assertions, checkpoints, psbts, .. } = self;
        let Cell { scenario, case, libraries } = cell.clone();
        let result = CellResult {
            id: cell.id(),
            scenario,
            case,
            libraries,
            status,
            detail,
            cached_from: None,
            findings,
            assertions,
            checkpoints,
        };
        Recorded { result, exchanges, psbts }
    }
}

impl Recorded {
    /// Of a cell that the farm has given up without running it.
    pub fn abandoned(cell: &Cell, why: &str) -> Self {
        Record::default().finish(cell, Err(Stop::Error(why.to_owned())))
    }
}

pub fn into_pack(cells: Vec<Recorded>) -> Pack {
    let mut builder = PackBuilder::default();
    for Recorded { result, exchanges, psbts } in cells {
        builder.add(result, exchanges, |place, _| stored(&psbts[place]));
    }
    builder.finish()
}

/// A checkpoint with its facts, if it is a PSBT; one that was made invalid on purpose has none.
pub(crate) fn stored(bytes: &[u8]) -> StoredPsbt {
    StoredPsbt { base64: BASE64_STANDARD.encode(bytes), facts: Psbt::parse(bytes).ok().map(|psbt| psbt.facts()) }
}
