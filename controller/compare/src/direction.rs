//! Which way a change goes, and what many changes come to.

use farm_proto::Status;
use serde::{Deserialize, Serialize};

/// The most pressing first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Regression,
    Improvement,
    /// The farm could not tell on one side.
    Unknown,
    #[default]
    Neutral,
}

impl Direction {
    pub const ALL: [Self; 4] = [Self::Regression, Self::Improvement, Self::Unknown, Self::Neutral];

    pub(crate) fn between(before: Status, after: Status) -> Self {
        use Status::{Failed, Passed, Unsupported};
        match (before, after) {
            _ if before.is_undecided() || after.is_undecided() => Self::Unknown,
            (Passed, Failed | Unsupported) | (Unsupported, Failed) => Self::Regression,
            (Failed | Unsupported, Passed) => Self::Improvement,
            _ => Self::Neutral,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Regression => "regression",
            Self::Improvement => "improvement",
            Self::Unknown => "unknown",
            Self::Neutral => "neutral",
        }
    }
}

/// How many changes go each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Signals {
    pub regressions: u64,
    pub improvements: u64,
    pub neutral: u64,
    pub unknown: u64,
}

impl Signals {
    pub fn add(&mut self, direction: Direction) {
        *match direction {
            Direction::Regression => &mut self.regressions,
            Direction::Improvement => &mut self.improvements,
            Direction::Unknown => &mut self.unknown,
            Direction::Neutral => &mut self.neutral,
        } += 1;
    }

    pub fn classification(self) -> Classification {
        match (self.regressions, self.improvements) {
            (0, 0) if self.neutral + self.unknown == 0 => Classification::Unchanged,
            (0, 0) => Classification::Changed,
            (0, _) => Classification::Improvement,
            (_, 0) => Classification::Regression,
            _ => Classification::Mixed,
        }
    }
}

impl FromIterator<Direction> for Signals {
    fn from_iter<I: IntoIterator<Item = Direction>>(directions: I) -> Self {
        let mut signals = Self::default();
        directions.into_iter().for_each(|direction| signals.add(direction));
        signals
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Classification {
    Unchanged,
    Changed,
    Improvement,
    Regression,
    Mixed,
}

impl Classification {
    pub fn has_regression(self) -> bool {
        matches!(self, Self::Regression | Self::Mixed)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Unchanged => "unchanged",
            Self::Changed => "changed",
            Self::Improvement => "improvement",
            Self::Regression => "regression",
            Self::Mixed => "mixed",
        }
    }
}
