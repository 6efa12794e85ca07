//! Wire facts: the shape of a PSBT, without its contents.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Facts {
    pub psbt_version: u32,
    pub byte_length: usize,
    pub input_count: usize,
    pub output_count: usize,
    pub maps: Vec<MapFacts>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MapFacts {
    pub kind: Scope,
    pub index: usize,
    /// In wire order.
    pub entries: Vec<EntryFacts>,
}

/// An entry's key type, bytes of key data and bytes of value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EntryFacts(pub u64, pub usize, pub usize);

/// The three kinds of map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Global,
    Input,
    Output,
}
