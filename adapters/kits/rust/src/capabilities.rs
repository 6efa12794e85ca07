//! What an adapter claims in `hello`.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

/// A kind of spent output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ScriptType {
    /// Pay to public key hash.
    P2pkh,
    /// Pay to witness public key hash.
    P2wpkh,
    /// P2WPKH nested in P2SH.
    P2shP2wpkh,
    /// P2WSH nested in P2SH.
    P2shP2wsh,
    /// Pay to witness script hash.
    P2wsh,
    /// Taproot, spent by its output key.
    P2trKeypath,
    /// Taproot, spent by a leaf script.
    P2trScriptpath,
}

impl ScriptType {
    /// Every script type of the protocol.
    pub const ALL: &[Self] = &[
        Self::P2pkh,
        Self::P2wpkh,
        Self::P2shP2wpkh,
        Self::P2shP2wsh,
        Self::P2wsh,
        Self::P2trKeypath,
        Self::P2trScriptpath,
    ];

    /// Every script type but Taproot's.
    pub const ECDSA: &[Self] = &[Self::P2pkh, Self::P2wpkh, Self::P2shP2wpkh, Self::P2shP2wsh, Self::P2wsh];
}

pub(crate) struct Capabilities {
    psbt_versions: &'static [u32],
    roles: BTreeSet<&'static str>,
    operation_script_types: BTreeMap<&'static str, &'static [ScriptType]>,
    pub(crate) features: BTreeSet<&'static str>,
}

impl Capabilities {
    pub(crate) fn new(psbt_versions: &'static [u32]) -> Self {
        Self {
            psbt_versions,
            roles: BTreeSet::from(["parser"]),
            operation_script_types: BTreeMap::new(),
            features: BTreeSet::from(["farm-fixtures-v1", "fixture-commitment-sha256"]),
        }
    }

    pub(crate) fn declare(&mut self, operation: &'static str, role: &'static str, script_types: &'static [ScriptType]) {
        self.roles.insert(role);
        self.operation_script_types.insert(operation, script_types);
    }

    pub(crate) fn to_json(&self) -> Value {
        let declared = &self.operation_script_types;
        let operations: Vec<_> = (["hello", "native-parse"].iter().chain(declared.keys())).collect();
        let script_types: BTreeSet<_> = declared.values().copied().flatten().collect();
        json!({
            "operations": operations,
            "roles": self.roles,
            "psbtVersions": self.psbt_versions,
            "scriptTypes": script_types,
            "operationScriptTypes": declared,
            "features": self.features,
        })
    }
}
