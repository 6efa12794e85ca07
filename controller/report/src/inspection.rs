//! One PSBT's fields, for the person whose PSBT it is.

use std::fmt;

use farm_judge::{
    Entry, Field, Location,
    explain::{self, Totals},
    saved::Saved,
};
use farm_proto::Scope;
use serde_json::{Value, json};

use crate::text::{clean_line, count};

pub struct Inspection<'a> {
    pub name: &'a str,
    pub saved: &'a Saved,
}

pub(crate) fn headline(name: &str, saved: &Saved) -> String {
    let (name, psbt) = (clean_line(name), &saved.psbt);
    let [bytes, inputs, outputs] =
        [(saved.bytes.len(), "byte"), (psbt.inputs.len(), "input"), (psbt.outputs.len(), "output")]
            .map(|(number, noun)| count(number as u64, noun));
    match saved.why_invalid() {
        Some(why) => format!("{name}: an invalid PSBT of {bytes}: {why}"),
        None => format!("{name}: a valid PSBTv{} of {bytes}, with {inputs} and {outputs}", psbt.version()),
    }
}

pub(crate) fn map_title(Location { scope, index }: Location) -> String {
    match scope {
        Scope::Global => "Global".to_owned(),
        Scope::Input => format!("Input {index}"),
        Scope::Output => format!("Output {index}"),
    }
}

/// A field's name, and its key data if it has any.
pub(crate) fn entry_title(field: Field, key_data: &[u8]) -> String {
    format!("{field} {}", explain::key(field, key_data)).trim_end().to_owned()
}

pub(crate) fn key_json(field: Field, key_data: &[u8]) -> Value {
    let key = (!key_data.is_empty()).then(|| explain::key(field, key_data));
    json!({"field": field.name(), "type": field.key_type, "key": key, "keyHex": hex::encode(key_data)})
}

impl Inspection<'_> {
    fn totals(&self) -> Option<Totals> {
        self.saved.is_valid().then(|| Totals::of(&self.saved.psbt))
    }

    pub fn json(&self) -> Value {
        let maps = self.saved.psbt.maps().map(|(Location { scope, index }, map)| {
            let entries = map.0.iter().map(|Entry { key_type, key_data, value }| {
                let field = Field { scope, key_type: *key_type };
                let mut entry = key_json(field, key_data);
                entry["value"] = explain::value(field, value).into();
                entry["valueHex"] = hex::encode(value).into();
                entry
            });
            json!({"kind": scope, "index": index, "entries": entries.collect::<Value>()})
        });
        let Totals { txid, fee } = self.totals().unwrap_or(Totals { txid: None, fee: None });
        let mut inspection = json!({
            "file": self.name,
            "valid": self.saved.is_valid(),
            "problem": self.saved.why_invalid(),
            "version": self.saved.version(),
            "bytes": self.saved.bytes.len(),
            "unsignedTxid": txid,
            "fee": fee.and_then(|fee| i64::try_from(fee).ok()),
        });
        inspection["maps"] = maps.collect();
        inspection
    }
}

impl fmt::Display for Inspection<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", headline(self.name, self.saved))?;
        if let Some(Totals { txid, fee }) = self.totals() {
            writeln!(f, "Unsigned txid: {}", txid.as_deref().unwrap_or("not determined"))?;
            writeln!(f, "Fee: {}", fee.map_or("not known".to_owned(), |fee| format!("{fee} sat")))?;
        }
        for (location, map) in self.saved.psbt.maps() {
            writeln!(f, "\n{}{}", map_title(location), if map.0.is_empty() { ": no fields" } else { "" })?;
            for Entry { key_type, key_data, value } in &map.0 {
                let field = Field { scope: location.scope, key_type: *key_type };
                writeln!(f, "  {}", entry_title(field, key_data))?;
                explain::value(field, value).lines().try_for_each(|line| writeln!(f, "      {line}"))?;
            }
        }
        Ok(())
    }
}
