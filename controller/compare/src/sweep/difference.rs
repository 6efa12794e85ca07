//! A cell's changes, cut down to their causes.

use farm_proto::{Label, Status};
use serde::Serialize;

use crate::{Behaviour, Change, Changed, Direction, changes};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    FindingAdded,
    FindingRemoved,
    /// Its wording or operation.
    FindingChanged,
    CellStatusChanged,
    AssertionChanged,
    CheckpointChanged,
    CellAdded,
    CellRemoved,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Difference {
    pub kind: Kind,
    pub before: Option<Status>,
    pub after: Option<Status>,
    pub rule: Option<String>,
    pub field: Option<String>,
    /// The name of the library that the finding is about.
    pub library: Option<String>,
    pub label: Option<Label>,
    pub operation: Option<String>,
    pub direction: Direction,
    pub summary: String,
}

impl Difference {
    /// For a second run that is not the first over again. Wording and bytes that vary by themselves show nothing.
    pub(super) fn is_repeated_by(&self, other: &Self) -> bool {
        match self.kind {
            Kind::CheckpointChanged => false,

            Kind::FindingAdded | Kind::FindingRemoved => {
                (self.kind, self.direction, &self.rule, &self.field, &self.library)
                    == (other.kind, other.direction, &other.rule, &other.field, &other.library)
            }
            _ => self == other,
        }
    }
}

/// Each finding that changed, and of the rest only what those do not account for.
pub(super) fn between(swept: &str, before: Option<&Behaviour>, after: Option<&Behaviour>) -> Vec<Difference> {
    let plain = |kind, direction, summary: String| Difference {
        kind,
        before: before.map(|side| side.status),
        after: after.map(|side| side.status),
        rule: None,
        field: None,
        library: None,
        label: None,
        operation: None,
        direction,
        summary,
    };
    let (base, head) = match (before, after) {
        (Some(base), Some(head)) => (base, head),
        (None, _) => return vec![plain(Kind::CellAdded, Direction::Neutral, "the cell is new".into())],
        (_, None) => return vec![plain(Kind::CellRemoved, Direction::Neutral, "the cell is gone".into())],
    };
    let describe = |Change { direction, what }| match what {
        Changed::Finding { before, after } => {
            let (kind, finding) = match (before, after) {
                (Some(before), Some(after)) if before.label == after.label => (Kind::FindingChanged, after),
                // A new label is the coming or going of the graver one.
                (Some(before), Some(after)) if before.label < after.label => (Kind::FindingRemoved, before),
                (_, Some(after)) => (Kind::FindingAdded, after),
                (before, None) => (Kind::FindingRemoved, before.expect("a finding is on one side at least")),
            };
            Difference {
                rule: Some(finding.rule.clone()),
                field: finding.field.clone(),
                library: Some(finding.library.clone()),
                label: Some(finding.label),
                operation: Some(finding.operation.clone()),
                ..plain(kind, direction, finding.summary.clone())
            }
        }
        Changed::Status => plain(Kind::CellStatusChanged, direction, format!("{} -> {}", base.status, head.status)),
        Changed::Assertion { name, before, after } => {
            let state = |held: Option<bool>| held.map_or("not made", |held| if held { "passed" } else { "failed" });
            plain(Kind::AssertionChanged, direction, format!("{name}: {} -> {}", state(before), state(after)))
        }
        Changed::Checkpoint { stage, .. } => {
            plain(Kind::CheckpointChanged, direction, format!("the PSBT differs at {stage}"))
        }
    };
    let mut all = changes(base, head, |library| library != swept);
    // The first checkpoint to differ is the one that says who changed.
    all.sort_by_key(|change| match change.what {
        Changed::Finding { .. } => (0, None),
        Changed::Status => (1, None),
        Changed::Assertion { .. } => (2, None),
        Changed::Checkpoint { before, after, .. } => (3, after.or(before)),
    });
    let mut kept: Vec<Difference> = Vec::new();
    for change in all {
        let is_news = match change.what {
            Changed::Finding { .. } => true,
            Changed::Assertion { .. } | Changed::Checkpoint { .. } if change.direction == Direction::Neutral => {
                kept.is_empty()
            }
            _ => kept.iter().all(|cause| cause.direction != change.direction),
        };
        kept.extend(is_news.then(|| describe(change)));
    }
    kept
}
