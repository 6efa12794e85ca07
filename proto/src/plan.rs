//! What a run was asked to do, with every identity that its results depend on.

use std::{collections::BTreeMap, ops::Range};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Digest, FormatError, KnownFailure, adapter::Capabilities};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub format: u32,
    pub run: String,
    pub started_at: Timestamp,
    pub order: Order,
    /// Ranges of the order's cells, which the same build always lists in the same sequence.
    pub shards: Vec<Range<usize>>,
}

impl Plan {
    pub fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        crate::check_format(bytes)?;
        Ok(serde_json::from_slice(bytes)?)
    }
}

/// What a client submits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Order {
    pub farm: FarmBuild,
    pub selection: Selection,
    pub libraries: Vec<Library>,
    pub node: Option<NodeIdentity>,
    /// The vector files that were at hand, by path.
    pub vectors: BTreeMap<String, Digest>,
    pub known_failures: Vec<KnownFailure>,
    /// Whether an identical stateless request is asked only once.
    pub share: bool,
    pub sandboxed: bool,
    /// Whether results may come from earlier runs.
    pub cache: bool,
    /// The sweep whose changes this run repeats, to see whether they hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confirms: Option<String>,
    /// Whether the next `nightly` is to compare with it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub nightly: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FarmBuild {
    pub version: String,
    /// A digest of the farm's sources.
    pub build: Digest,
    /// What its bundles and node run on, such as `linux-x86_64`.
    pub platform: String,
}

/// What a farm has got ready for an order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Provision {
    pub farm: FarmBuild,
    pub libraries: Vec<Library>,
    /// As a selection names them, those that were chosen, and are not there only as partners.
    pub chosen: Vec<String>,
    pub node: Option<NodeIdentity>,
    pub vectors: BTreeMap<String, Digest>,
    pub sandboxed: bool,
}

impl Order {
    /// The order with the libraries of `provision`, and all that it depends on there.
    #[must_use]
    pub fn with(self, Provision { farm, libraries, node, vectors, sandboxed, .. }: Provision) -> Self {
        Self { farm, libraries, node, vectors, sandboxed, ..self }
    }

    /// What any worker of this order must offer.
    pub fn needs(&self) -> [String; 2] {
        Self::setting(&self.farm.platform, self.sandboxed)
    }

    pub fn setting(platform: &str, sandboxed: bool) -> [String; 2] {
        [platform.to_owned(), if sandboxed { "the sandbox" } else { "--no-sandbox" }.to_owned()]
    }
}

/// Each list narrows the catalog; an empty one does not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    pub scenarios: Vec<String>,
    pub categories: Vec<String>,
    /// Each `name@release`, or a name for its pinned release.
    pub libraries: Vec<String>,
    /// Each a cell's id, or its key.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cells: Vec<String>,
    /// Leaves out the cells of a library that could not be had, instead of reporting them as unverified.
    #[serde(rename = "availableOnly")]
    pub available_only: bool,
}

/// One implementation at one release.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Library {
    pub name: String,
    pub release: String,
    pub language: String,
    /// Whether it is the release that the other libraries meet.
    pub pinned: bool,
    /// The built adapter, or why there is none.
    pub bundle: Result<Bundle, Missing>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Missing {
    pub kind: MissingKind,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MissingKind {
    WillNotInstall,
    /// It was built, but its adapter does not start or fails the control case.
    WillNotLoad,
}

impl Missing {
    pub fn not_installed(reason: impl Into<String>) -> Self {
        Self { kind: MissingKind::WillNotInstall, reason: reason.into() }
    }
}

impl Library {
    /// `name@release`.
    pub fn key(&self) -> String {
        format!("{}@{}", self.name, self.release)
    }

    /// The bundle that a worker has to get. Bitcoin Core has none: it is the node.
    pub fn adapter(&self) -> Option<&Bundle> {
        self.bundle.as_ref().ok().filter(|_| self.name != crate::BITCOIN_CORE)
    }

    pub fn has_feature(&self, feature: &str) -> bool {
        self.bundle.as_ref().is_ok_and(|bundle| bundle.capabilities.features.contains(feature))
    }
}

/// The name in `name@release`.
pub fn library_name(key: &str) -> &str {
    key.split_once('@').map_or(key, |(name, _)| name)
}

/// The release in `name@release`.
pub fn library_release(key: &str) -> &str {
    key.split_once('@').map_or("", |(_, release)| release)
}

/// The identity of a built adapter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bundle {
    /// Covers every file of the bundle, its lock file included, and `runtime`.
    pub digest: Digest,
    /// The library's name in its registry.
    pub package: String,
    /// The version of the interpreter or compiler.
    pub runtime: String,
    /// Whether a worker needs `runtime` in order to start it.
    pub interpreted: bool,
    /// What its requests cost, against an ordinary library's 1. The costly are planned first, in smaller shards.
    pub effort: u32,
    /// Every package that was resolved for it, as `name@version`. Behaviour can follow these and not the release.
    pub dependencies: Vec<String>,
    pub companions: Vec<String>,
    pub options: Vec<String>,
    pub capabilities: Capabilities,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeIdentity {
    /// Such as `31.1.0`.
    pub release: String,
    pub subversion: String,
    /// Of the binary.
    pub digest: Digest,
    pub psbt_v2: bool,
}

impl NodeIdentity {
    /// Core numbers the work between releases x.99.
    pub fn is_development_snapshot(&self) -> bool {
        self.release.split('.').nth(1) == Some("99")
    }
}
