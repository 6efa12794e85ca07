//! An entry of a known-failures file. docs/known-failures.md describes the format.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownFailure {
    pub id: String,
    pub libraries: Vec<ReleaseRange>,
    pub rules: Vec<String>,
    pub operations: Vec<String>,
    /// The fields that a finding may name. A finding about any other field is not covered.
    #[serde(default)]
    pub fields: Vec<String>,
    /// Patterns of `scenario/case`. Without any, the entry holds in every cell.
    #[serde(default)]
    pub cases: Vec<String>,
    /// Texts of which a finding's summary must contain one, if there are any.
    #[serde(default)]
    pub messages: Vec<String>,
    /// The id of a cell that shows the failure, with `{library}` for the library's name.
    pub example: String,
    pub reason: String,
}

/// `name@release`, or `name@first..last` with both ends included.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ReleaseRange {
    pub name: String,
    first: String,
    last: String,
}

impl ReleaseRange {
    /// Whether `name@release` is in the range, by version and not by date.
    pub fn contains(&self, key: &str) -> bool {
        let Some((_, release)) = key.split_once('@').filter(|(name, _)| *name == self.name) else { return false };
        match (numbers(&self.first), numbers(release), numbers(&self.last)) {
            (Some(first), Some(release), Some(last)) => first <= release && release <= last,
            _ => release == self.first,
        }
    }
}

/// A release's numbers without trailing zeros, so that 31.1 equals 31.1.0.
fn numbers(release: &str) -> Option<Vec<u64>> {
    let mut numbers = release.split('.').map(|part| part.parse().ok()).collect::<Option<Vec<u64>>>()?;
    while numbers.pop_if(|last| *last == 0).is_some() {}
    Some(numbers)
}

impl TryFrom<String> for ReleaseRange {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let Some((name, releases)) = text.split_once('@').filter(|(_, releases)| !releases.is_empty()) else {
            return Err(format!("`{text}` names no release; write `name@1.2.0` or `name@1.0.0..1.2.0`"));
        };
        let (first, last) = match releases.split_once("..") {
            Some((first, last)) if numbers(first).is_some() && numbers(first) <= numbers(last) => (first, last),
            Some(_) => return Err(format!("`{text}` must have two numbered releases, the lower one first")),
            None => (releases, releases),
        };
        Ok(Self { name: name.to_owned(), first: first.to_owned(), last: last.to_owned() })
    }
}

impl fmt::Display for ReleaseRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.name, self.first)?;
        if self.last != self.first {
            write!(f, "..{}", self.last)?;
        }
        Ok(())
    }
}

impl From<ReleaseRange> for String {
    fn from(range: ReleaseRange) -> Self {
        range.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn range(text: &str) -> Result<ReleaseRange, String> {
        text.to_owned().try_into()
    }

    #[test]
    fn releases_are_ordered_by_their_numbers() {
        let range = range("lib@6.1.9..6.2").unwrap();
        for inside in ["lib@6.1.9", "lib@6.1.10", "lib@6.2.0"] {
            assert!(range.contains(inside), "{inside}");
        }
        for outside in ["lib@6.1.8", "lib@6.2.1", "lib@6.10.0", "lib@6.2.0-beta", "other@6.1.9", "lib"] {
            assert!(!range.contains(outside), "{outside}");
        }
    }

    #[test]
    fn a_range_needs_both_ends_in_order() {
        for text in ["lib", "lib@", "lib@2..1", "lib@..1", "lib@1..", "lib@a..b"] {
            assert!(range(text).is_err(), "{text}");
        }
    }
}
