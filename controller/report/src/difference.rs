//! How two valid PSBTs differ.

use std::{collections::HashSet, fmt};

use farm_judge::{Change, Changes, explain, saved::Saved};
use serde_json::{Value, json};

use crate::{
    inspection::{entry_title, headline, key_json, map_title},
    text::count,
};

pub struct PsbtDifference<'a> {
    /// The one before and the one after, each with its name.
    pub sides: [(&'a str, &'a Saved); 2],
    pub changes: &'a Changes,
}

fn kind(change: &Change) -> &'static str {
    match (&change.before, &change.after) {
        (None, _) => "added",
        (_, None) => "removed",
        _ => "changed",
    }
}

fn explained(change: &Change) -> [Option<String>; 2] {
    [&change.before, &change.after].map(|value| Some(explain::value(change.field, value.as_ref()?)))
}

fn in_hex(change: &Change) -> [Option<String>; 2] {
    [&change.before, &change.after].map(|value| value.as_ref().map(hex::encode))
}

impl PsbtDifference<'_> {
    pub fn json(&self) -> Value {
        let side = |(name, Saved { psbt, .. }): (&str, &Saved)| json!({"file": name, "version": psbt.version(), "inputs": psbt.inputs.len(), "outputs": psbt.outputs.len()});
        let differences = self.changes.entries.iter().map(|change| {
            let mut entry = key_json(change.field, &change.key_data);
            [entry["before"], entry["after"]] = explained(change).map(Value::from);
            [entry["beforeHex"], entry["afterHex"]] = in_hex(change).map(Value::from);
            entry["kind"] = json!(change.location.scope);
            entry["index"] = change.location.index.into();
            entry["change"] = kind(change).into();
            entry["harmless"] = change.harmless.into();
            entry
        });
        json!({
            "before": side(self.sides[0]),
            "after": side(self.sides[1]),
            "identical": self.changes.is_empty(),
            "equivalent": self.changes.are_harmless(),
            "reordered": self.changes.reordered.is_some(),
            "differences": differences.collect::<Value>(),
        })
    }
}

/// The lines of each value that the other lacks, or all of both if that shows nothing.
fn write_values(f: &mut fmt::Formatter<'_>, change: &Change) -> fmt::Result {
    let texts = Some(explained(change)).filter(|[before, after]| before != after).unwrap_or_else(|| in_hex(change));
    let [before, after] = texts.map(Option::unwrap_or_default);
    let [old, new] = [&before, &after].map(|text| text.lines().collect::<HashSet<_>>());
    for (sign, text, other) in [('-', &before, &new), ('+', &after, &old)] {
        let mut lines = text.lines().filter(|line| old == new || !other.contains(line));
        lines.try_for_each(|line| writeln!(f, "      {sign} {line}"))?;
    }
    Ok(())
}

impl fmt::Display for PsbtDifference<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [(first, before), (second, after)] = self.sides;
        writeln!(f, "- {}\n+ {}", headline(first, before), headline(second, after))?;
        if before.version() != after.version() {
            writeln!(f, "The PSBTv0's transaction is compared as the fields that a PSBTv2 has for it.")?;
        }
        for changes in self.changes.entries.chunk_by(|left, right| left.location == right.location) {
            writeln!(f, "\n{}", map_title(changes[0].location))?;
            for change in changes {
                let harmless = change.harmless.map(|why| format!(" (harmless: {why})")).unwrap_or_default();
                writeln!(f, "  {} {}{harmless}", kind(change), entry_title(change.field, &change.key_data))?;
                write_values(f, change)?;
            }
        }
        if let Some(location) = self.changes.reordered {
            writeln!(f, "\nEntries come in another order, first in {location} (harmless: order has no meaning).")?;
        }
        match self.changes.entries.iter().filter(|change| change.harmless.is_none()).count() {
            _ if self.changes.is_empty() => write!(f, "\nThey are identical."),
            0 => write!(f, "\nThey differ only in harmless ways."),
            entries => write!(f, "\nThey differ in {}.", count(entries as u64, "field")),
        }
    }
}
