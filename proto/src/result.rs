//! What a cell came to.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Cell, Digest};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Passed,
    Failed,
    /// Never in a pack: known failures are applied when a run is read.
    Known,
    Unsupported,
    Unverified,
    Error,
}

impl Status {
    pub const ALL: [Self; 6] =
        [Self::Passed, Self::Failed, Self::Known, Self::Unsupported, Self::Unverified, Self::Error];

    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Known => "known",
            Self::Unsupported => "unsupported",
            Self::Unverified => "unverified",
            Self::Error => "error",
        }
    }

    /// Whether the farm could not tell, so that the cell says nothing about any library.
    pub fn is_undecided(self) -> bool {
        matches!(self, Self::Unverified | Self::Error)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Status {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|status| status.name() == name);
        found.ok_or_else(|| format!("the statuses are {}", Self::ALL.map(Self::name).join(", ")))
    }
}

/// How a finding stands with the BIPs. Only a violation fails a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Label {
    Violation,
    Unspecified,
    Allowed,
    /// About the cell itself: a capability that is not claimed, or the reason of a known failure.
    Note,
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Violation => "violation",
            Self::Unspecified => "unspecified",
            Self::Allowed => "allowed",
            Self::Note => "note",
        })
    }
}

/// A rule that a library broke, or a difference that it shows.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Finding {
    pub rule: String,
    pub level: String,
    pub source: String,
    pub label: Label,
    /// `name@release`.
    pub library: String,
    pub operation: String,
    /// The field's name in its BIP.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    pub summary: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Assertion {
    pub name: String,
    pub passed: bool,
}

/// A PSBT at a handoff. Its bytes and facts are in the pack's evidence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub stage: String,
    pub digest: Digest,
    pub comparison: Comparison,
}

impl Checkpoint {
    /// What must be equal for two runs to agree on it.
    pub fn essence(&self) -> Digest {
        match self.comparison {
            Comparison::Bytes => self.digest,
            Comparison::Structure(facts) => facts,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Comparison {
    /// Every run gives these bytes.
    Bytes,
    /// A nonce or a randomized signature is in it, so only its facts repeat. This is their digest.
    Structure(Digest),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CellResult {
    pub id: String,
    pub scenario: String,
    pub case: String,
    pub libraries: Vec<String>,
    pub status: Status,
    /// Why the cell is `unsupported`, `unverified` or `error`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The earlier run that produced it, if it came from the cache.
    #[serde(default, rename = "cachedFrom", skip_serializing_if = "Option::is_none")]
    pub cached_from: Option<String>,
    pub findings: Vec<Finding>,
    pub assertions: Vec<Assertion>,
    pub checkpoints: Vec<Checkpoint>,
}

impl CellResult {
    pub fn cell(&self) -> Cell {
        Cell { scenario: self.scenario.clone(), case: self.case.clone(), libraries: self.libraries.clone() }
    }

    pub fn violations(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.label == Label::Violation)
    }
}
