//! The last object of a run: its totals, and the digests of everything else under one root.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Digest, FormatError, Status};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub format: u32,
    pub run: String,
    pub completed_at: Timestamp,
    #[serde(flatten)]
    pub tally: Tally,
    pub seconds: Seconds,
    /// By path inside the run.
    pub objects: BTreeMap<String, Digest>,
}

/// The root is the manifest's last member, and is the digest of every byte before it.
fn root_trailer(body: &[u8]) -> String {
    format!(",\n  \"root\": \"{}\"\n}}\n", Digest::of(body))
}

impl Manifest {
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = serde_json::to_vec_pretty(self).expect("a manifest has string keys");
        bytes.truncate(bytes.len() - "\n}".len());
        bytes.extend(root_trailer(&bytes).into_bytes());
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let (body, trailer) = bytes.split_at(bytes.len().saturating_sub(root_trailer(&[]).len()));
        crate::check_format(bytes)?;
        if trailer != root_trailer(body).as_bytes() {
            return Err(FormatError::Inconsistent("its contents do not match its root digest"));
        }
        Ok(serde_json::from_slice(bytes)?)
    }
}

/// A run's results in sum, with known failures applied.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub counts: Counts,
    /// How many of the cells came from the cache.
    pub cached: u64,
    pub causes: Vec<Cause>,
    pub stale: Vec<Stale>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub passed: u64,
    pub failed: u64,
    pub known: u64,
    pub unsupported: u64,
    pub unverified: u64,
    pub error: u64,
}

impl Counts {
    pub fn add(&mut self, status: Status) {
        *match status {
            Status::Passed => &mut self.passed,
            Status::Failed => &mut self.failed,
            Status::Known => &mut self.known,
            Status::Unsupported => &mut self.unsupported,
            Status::Unverified => &mut self.unverified,
            Status::Error => &mut self.error,
        } += 1;
    }

    /// The cells that were judged.
    pub fn checked(&self) -> u64 {
        self.passed + self.failed + self.known
    }

    pub fn undecided(&self) -> u64 {
        self.unverified + self.error
    }

    pub fn total(&self) -> u64 {
        self.checked() + self.unsupported + self.undecided()
    }
}

/// One reason why cells did not pass, however many cells show it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cause {
    /// `failed`, `known`, `unverified` or `error`.
    pub status: Status,
    /// The library at fault, if one is.
    pub library: Option<String>,
    /// The rule and operation of a failure, the id of a known failure, or the detail of the cells.
    pub title: String,
    pub fields: Vec<String>,
    pub cells: u64,
    /// The cell with the shortest id, and what it showed.
    pub example: String,
    pub summary: String,
}

/// A known failure whose example ran and no longer shows it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stale {
    pub id: String,
    pub library: String,
    pub cell: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Seconds {
    pub wall: f64,
    pub adapter_cpu: f64,
    pub node_cpu: f64,
    pub farm_cpu: f64,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn manifest(format: u32) -> Manifest {
        Manifest {
            format,
            run: "20270105093000-0a1b2c3d".into(),
            completed_at: Timestamp::UNIX_EPOCH,
            tally: Tally::default(),
            seconds: Seconds::default(),
            objects: BTreeMap::from([("plan".into(), Digest::of("plan"))]),
        }
    }

    #[test]
    fn no_byte_of_a_manifest_can_change_unnoticed() {
        let bytes = manifest(crate::FORMAT).encode();
        assert_eq!(Manifest::decode(&bytes).unwrap(), manifest(crate::FORMAT));
        for offset in 0..bytes.len() {
            for mask in [0x01, 0x20, 0x29] {
                let mut damaged = bytes.clone();
                damaged[offset] ^= mask;
                assert!(Manifest::decode(&damaged).is_err(), "byte {offset} ^ {mask:#x}");
            }
        }
    }

    #[test]
    fn a_later_format_is_named_as_such() {
        let later = manifest(crate::FORMAT + 1).encode();
        assert!(matches!(Manifest::decode(&later), Err(FormatError::Newer(_))));
    }
}
