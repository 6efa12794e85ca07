//! Two runs compared, in psbt-lab's lines and members. The changes are streamed from their spool.

use std::io::{self, Write};

use farm_compare::{
    Classification, Direction, Signals,
    runs::{Comparison, Entry, Kind, Verified},
};
use serde::{
    Serialize, Serializer,
    ser::{Error, SerializeMap, SerializeSeq},
};
use serde_json::{Value, json, value::RawValue};

use crate::text::{clean_line, count};

/// How many changes of single cells the text has, for each direction.
const MOST_LINES: u64 = 40;

pub struct ComparisonReport<'a>(pub &'a Comparison);

impl ComparisonReport<'_> {
    pub fn changed(&self) -> bool {
        self.0.signals.classification() != Classification::Unchanged
    }

    pub fn write_text(&self, to: &mut dyn Write) -> io::Result<()> {
        let Comparison { base, head, summary, signals, .. } = self.0;
        writeln!(to, "Run comparison: {}", if self.changed() { "CHANGED" } else { "UNCHANGED" })?;
        for (side, run) in [("Base", base), ("Head", head)] {
            writeln!(to, "{side}: {} {} ({} checkpoints)", clean_line(&run.id), label(run), run.checkpoints)?;
        }
        writeln!(
            to,
            "Summary: scenarios={} assertions={} findings={} adapters={} capabilities={} fields={}",
            summary.scenario_changes,
            summary.assertion_changes,
            summary.finding_changes,
            summary.adapter_changes,
            summary.capability_changes,
            summary.checkpoint_changes
        )?;
        if self.changed() {
            writeln!(to, "Cells: {} added, removed or with another status", summary.cell_changes)?;
            writeln!(to, "Changes: {}\n", directions(*signals))?;
        }
        write_lines(to, self.0, "")
    }
}

impl Serialize for ComparisonReport<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("changed", &self.changed())?;
        map.serialize_entry("base", &run_json(&self.0.base))?;
        map.serialize_entry("head", &run_json(&self.0.head))?;
        map.serialize_entry("summary", &self.0.summary)?;
        map.serialize_entry("classification", &self.0.signals.classification())?;
        map.serialize_entry("signals", &self.0.signals)?;
        map.serialize_entry("changes", &Changes { of: self.0, wrap: |_, change| change })?;
        map.end()
    }
}

/// A comparison's changes as a JSON array.
pub(crate) struct Changes<'a> {
    pub of: &'a Comparison,
    /// Makes an element from a change's JSON.
    pub wrap: fn(Direction, String) -> String,
}

impl Serialize for Changes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        for change in self.of.changes() {
            let change = change.map_err(Error::custom)?;
            let element = RawValue::from_string((self.wrap)(change.direction, change.json));
            list.serialize_element(&element.map_err(Error::custom)?)?;
        }
        list.end()
    }
}

pub(crate) fn run_json(run: &Verified) -> Value {
    json!({"runId": run.id, "completedAt": completed_at(run), "outcome": run.outcome, "verifiedCheckpoints": run.checkpoints})
}

pub(crate) fn completed_at(run: &Verified) -> String {
    format!("{:.3}", run.completed_at)
}

pub(crate) fn label(run: &Verified) -> String {
    run.outcome.strip_suffix("ed").unwrap_or(run.outcome).to_uppercase()
}

pub(crate) fn directions(Signals { regressions, improvements, neutral, unknown }: Signals) -> String {
    format!("regressions={regressions} improvements={improvements} unknown={unknown} neutral={neutral}")
}

/// Each direction has its own limit, so that no flood of neutral changes hides a regression.
pub(crate) fn write_lines(to: &mut dyn Write, comparison: &Comparison, indent: &str) -> io::Result<()> {
    let (mut seen, with_releases) =
        ([0; Direction::ALL.len()], comparison.base.has_releases || comparison.head.has_releases);
    for change in comparison.changes() {
        let change = change?;
        let seen = &mut seen[change.direction as usize];
        *seen += u64::from(change.is_of_cell);
        if !change.is_of_cell || *seen <= MOST_LINES {
            writeln!(to, "{indent}{}", clean_line(&line(&serde_json::from_str(&change.json)?, with_releases)))?;
        }
    }
    for (direction, seen) in Direction::ALL.into_iter().zip(seen).filter(|(_, seen)| *seen > MOST_LINES) {
        let more = count(seen - MOST_LINES, "more change");
        writeln!(to, "{indent}... and {more} ({}), which --json lists", direction.name())?;
    }
    Ok(())
}

fn prefix(kind: Kind) -> &'static str {
    use Kind::*;
    match kind {
        RunOutcomeChanged => "RUN",
        AdapterAdded | AdapterRemoved | AdapterChanged => "ADAPT",
        AdapterCapabilitiesChanged => "CAP",
        ScenarioAdded => "SCEN+",
        ScenarioRemoved => "SCEN-",
        ScenarioOutcomeChanged => "SCEN",
        CellAdded => "CELL+",
        CellRemoved => "CELL-",
        CellStatusChanged => "CELL",
        AssertionAdded => "ASSERT+",
        AssertionRemoved => "ASSERT-",
        AssertionChanged => "ASSERT",
        FindingAdded => "FIND+",
        FindingRemoved => "FIND-",
        FindingChanged => "FIND",
        CheckpointAdded => "FIELD+",
        CheckpointRemoved => "FIELD-",
        CheckpointFactsChanged => "FIELD",
    }
}

fn line(entry: &Entry, with_releases: bool) -> String {
    let key = entry.after_key.as_ref().or(entry.before_key.as_ref()).filter(|_| with_releases);
    let subject = key.or(entry.cell.as_ref()).or(entry.scenario_id.as_ref()).or(entry.adapter.as_ref());
    let names = [&entry.assertion_name, &entry.finding_id, &entry.implementation, &entry.field, &entry.stage];
    let mut words: Vec<String> = subject.into_iter().chain(names.into_iter().flatten()).cloned().collect();

    let short = |hex: &str| hex.chars().take(12).collect::<String>();
    let sides = [
        (&entry.before, &entry.before_sha256, entry.before_artifact_digest),
        (&entry.after, &entry.after_sha256, entry.after_artifact_digest),
    ];
    let sides = sides.map(|(value, sha256, digest)| match (value.as_ref().and_then(Value::as_str), digest) {
        // The same release, built otherwise.
        (Some(release), Some(digest)) if entry.before == entry.after => {
            Some(format!("{release} {}", short(&digest.hex())))
        }
        (Some(word), _) => Some(word.to_owned()),
        (None, _) => sha256.as_deref().map(short),
    });
    words.push(match entry.kind {
        Kind::AdapterAdded => format!("added {}", sides[1].as_deref().unwrap_or_default()),
        Kind::AdapterRemoved => format!("removed {}", sides[0].as_deref().unwrap_or_default()),
        Kind::AdapterCapabilitiesChanged => "capabilities changed".into(),
        Kind::FindingChanged if entry.before == entry.after => "reworded".into(),
        _ => sides.into_iter().flatten().collect::<Vec<_>>().join(" -> "),
    });
    if entry.cell.is_some() && entry.direction != Direction::Neutral {
        words.push(format!("({})", entry.direction.name()));
    }
    format!("{:5} {}", prefix(entry.kind), words.join(" "))
}
