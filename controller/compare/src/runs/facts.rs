//! Wire facts as psbt-lab spells them, with their members in its order.

use farm_proto::{Digest, EntryFacts, Facts, MapFacts, Scope};
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WireFacts {
    format: &'static str,
    psbt_version: u32,
    byte_length: usize,
    sha256: String,
    input_count: usize,
    output_count: usize,
    map_count: usize,
    maps: Vec<Map>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Map {
    kind: Scope,
    index: usize,
    entry_count: usize,
    entries: Vec<Entry>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    key_type: u64,
    key_data_bytes: usize,
    value_bytes: usize,
}

impl WireFacts {
    pub(super) fn of(facts: &Facts, digest: Digest) -> Self {
        let entry = |&EntryFacts(key_type, key_data_bytes, value_bytes): &EntryFacts| Entry {
            key_type,
            key_data_bytes,
            value_bytes,
        };
        let map = |MapFacts { kind, index, entries }: &MapFacts| Map {
            kind: *kind,
            index: *index,
            entry_count: entries.len(),
            entries: entries.iter().map(entry).collect(),
        };
        Self {
            format: "psbt",
            psbt_version: facts.psbt_version,
            byte_length: facts.byte_length,
            sha256: digest.hex(),
            input_count: facts.input_count,
            output_count: facts.output_count,
            map_count: facts.maps.len(),
            maps: facts.maps.iter().map(map).collect(),
        }
    }
}
