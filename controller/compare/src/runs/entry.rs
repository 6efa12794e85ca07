//! One change between two runs, with psbt-lab's members and those that name a cell.

use farm_proto::Digest;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::facts::WireFacts;
use crate::Direction;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    #[default]
    RunOutcomeChanged,
    AdapterAdded,
    AdapterRemoved,
    AdapterChanged,
    AdapterCapabilitiesChanged,
    ScenarioAdded,
    ScenarioRemoved,
    ScenarioOutcomeChanged,
    CellAdded,
    CellRemoved,
    CellStatusChanged,
    AssertionAdded,
    AssertionRemoved,
    AssertionChanged,
    FindingAdded,
    FindingRemoved,
    FindingChanged,
    CheckpointAdded,
    CheckpointRemoved,
    CheckpointFactsChanged,
}

impl Kind {
    pub(super) fn of<T>(before: &Option<T>, after: &Option<T>, [added, removed, changed]: [Self; 3]) -> Self {
        match (before, after) {
            (None, _) => added,
            (_, None) => removed,
            _ => changed,
        }
    }

    pub(super) fn topic(self) -> Topic {
        use Kind::*;
        match self {
            RunOutcomeChanged => Topic::Run,
            AdapterAdded | AdapterRemoved | AdapterChanged => Topic::Adapter,
            AdapterCapabilitiesChanged => Topic::Capabilities,
            ScenarioAdded | ScenarioRemoved | ScenarioOutcomeChanged => Topic::Scenario,
            CellAdded | CellRemoved | CellStatusChanged => Topic::Cell,
            AssertionAdded | AssertionRemoved | AssertionChanged => Topic::Assertion,
            FindingAdded | FindingRemoved | FindingChanged => Topic::Finding,
            CheckpointAdded | CheckpointRemoved | CheckpointFactsChanged => Topic::Checkpoint,
        }
    }
}

/// What a change is about.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Topic {
    Run,
    Adapter,
    Capabilities,
    Scenario,
    Cell,
    Assertion,
    Finding,
    Checkpoint,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub kind: Kind,
    pub direction: Direction,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adapter: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scenario_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cell: Option<String>,
    /// The results that were compared, as `show` takes them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assertion_name: Option<String>,
    /// The rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub implementation: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before_artifact_digest: Option<Digest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after_artifact_digest: Option<Digest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before_sha256: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after_sha256: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none", skip_deserializing)]
    pub before_facts: Option<WireFacts>,
    #[serde(skip_serializing_if = "Option::is_none", skip_deserializing)]
    pub after_facts: Option<WireFacts>,
}

impl Entry {
    pub(super) fn new(kind: Kind, direction: Direction) -> Self {
        Self { kind, direction, ..Self::default() }
    }

    pub(super) fn sides<T: Serialize>(self, before: Option<T>, after: Option<T>) -> Self {
        Self { before: before.map(|side| json!(side)), after: after.map(|side| json!(side)), ..self }
    }
}

/// How many changes there are of each topic.
#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub run_outcome_changed: bool,
    pub scenario_changes: u64,
    pub assertion_changes: u64,
    pub finding_changes: u64,
    pub adapter_changes: u64,
    pub capability_changes: u64,
    pub checkpoint_changes: u64,
    pub cell_changes: u64,
}

impl Summary {
    pub(super) fn add(&mut self, topic: Topic) {
        *match topic {
            Topic::Run => return self.run_outcome_changed = true,
            Topic::Adapter => &mut self.adapter_changes,
            Topic::Capabilities => &mut self.capability_changes,
            Topic::Scenario => &mut self.scenario_changes,
            Topic::Cell => &mut self.cell_changes,
            Topic::Assertion => &mut self.assertion_changes,
            Topic::Finding => &mut self.finding_changes,
            Topic::Checkpoint => &mut self.checkpoint_changes,
        } += 1;
    }
}
