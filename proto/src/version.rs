//! The order of releases. It follows their numbers and not their dates, since old lines still get patches.

/// How a release's build metadata starts when the farm built it from a checkout.
const CHECKOUT_MARKS: [&str; 2] = ["path.", "git."];

/// A release as npm, PyPI, cargo, Go or Maven spells it. Checkouts come after everything that is published.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    is_checkout: bool,
    /// Without trailing zeros, so that 31.1 equals 31.1.0.
    numbers: Vec<u64>,
    stage: Stage,
    /// What follows the numbers, as words that each have a number, so that rc9 comes before rc10.
    suffix: Vec<(String, u64)>,
    build: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Preview,
    Final,
    Post,
}

impl Version {
    pub fn of(release: &str) -> Self {
        let (release, build) = release.split_once('+').unwrap_or((release, ""));
        let (digits, rest) =
            release.split_at(release.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(release.len()));
        let mut numbers: Vec<u64> = digits.split('.').filter_map(|number| number.parse().ok()).collect();
        while numbers.pop_if(|last| *last == 0).is_some() {}
        let word = |part: &str| {
            let letters = part.trim_end_matches(|c: char| c.is_ascii_digit());
            (letters.to_owned(), part[letters.len()..].parse().unwrap_or(0))
        };
        let stage = match rest {
            "" => Stage::Final,
            _ if rest.starts_with("post") => Stage::Post,
            _ => Stage::Preview,
        };
        Self {
            is_checkout: CHECKOUT_MARKS.iter().any(|mark| build.starts_with(mark)),
            numbers,
            stage,
            suffix: rest.split(['-', '.']).filter(|part| !part.is_empty()).map(word).collect(),
            build: build.to_owned(),
        }
    }

    /// The version in `name@release`.
    pub fn of_key(key: &str) -> Self {
        Self::of(crate::library_release(key))
    }

    pub fn is_checkout(&self) -> bool {
        self.is_checkout
    }

    /// An alpha, a beta or a release candidate.
    pub fn is_preview(&self) -> bool {
        self.stage == Stage::Preview
    }

    /// Whether it is only numbers.
    pub fn is_plain(&self) -> bool {
        self.stage == Stage::Final && self.build.is_empty()
    }

    /// For a checkout, the version that its own files give.
    #[must_use]
    pub fn as_published(self) -> Self {
        if self.is_checkout { Self { is_checkout: false, build: String::new(), ..self } } else { self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_are_ordered_by_their_numbers() {
        let ascending = [
            "0.9.2",
            "0.33.0-beta",
            "0.33.0-rc.9",
            "0.33.0-rc.10",
            "0.33.0",
            "1.0rc9",
            "1.0rc10",
            "1.0",
            "1.0.post1",
            "6.1.9",
            "6.1.10",
            "7.0.0",
            "2023.7.12",
            "0.1.0+path.0a1b2c3d",
        ];
        assert!(ascending.map(Version::of).is_sorted_by(|left, right| left < right));
        assert_eq!(Version::of("31.1"), Version::of("31.1.0"));
        assert_eq!(Version::of("0.8.0+git.0a1b2c3d").as_published(), Version::of("0.8.0"));
        assert_ne!(Version::of("31.1.0+knots").as_published(), Version::of("31.1.0"));
    }
}
