//! An entry of a known-failures file. docs/known-failures.md describes the format.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Version;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownFailure {
    pub id: String,
    pub libraries: Vec<ReleaseRange>,
    /// Releases inside `libraries` that do not have the failure.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub except: Vec<ReleaseRange>,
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

impl KnownFailure {
    /// Whether the entry is about `name@release`.
    pub fn names(&self, key: &str) -> bool {
        let has_it = |ranges: &[ReleaseRange]| ranges.iter().any(|range| range.contains(key));
        has_it(&self.libraries) && !has_it(&self.except)
    }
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
    /// Whether `name@release` is in the range, by version and not by date. A checkout counts as the version it gives.
    pub fn contains(&self, key: &str) -> bool {
        let Some((_, release)) = key.split_once('@').filter(|(name, _)| *name == self.name) else { return false };
        let [first, version, last] = [&self.first, release, &self.last].map(|text| Version::of(text).as_published());
        if version.is_plain() { first <= version && version <= last } else { version == first }
    }

    pub fn is_one_release(&self) -> bool {
        self.first == self.last
    }
}

impl TryFrom<String> for ReleaseRange {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let Some((name, releases)) = text.split_once('@').filter(|(_, releases)| !releases.is_empty()) else {
            return Err(format!("`{text}` names no release; write `name@1.2.0` or `name@1.0.0..1.2.0`"));
        };
        let numbered = |release: &str| !release.is_empty() && Version::of(release).is_plain();
        let (first, last) = match releases.split_once("..") {
            Some((first, last)) if numbered(first) && numbered(last) && Version::of(first) <= Version::of(last) => {
                (first, last)
            }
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
        for inside in ["lib@6.1.9", "lib@6.1.10", "lib@6.2.0", "lib@6.2.0+path.0a1b2c3d"] {
            assert!(range.contains(inside), "{inside}");
        }
        for outside in
            ["lib@6.1.8", "lib@6.2.1", "lib@6.10.0", "lib@6.2.0-beta", "lib@6.2.0+fork", "other@6.1.9", "lib"]
        {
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
