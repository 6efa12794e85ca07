//! Changes are found pack by pack and shown topic by topic. Between the two they wait in a file, a line each.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Write},
    ops::Range,
    os::unix::fs::FileExt,
};

use super::{Entry, Summary, entry::Topic};
use crate::{Direction, Signals};

/// Where a change is shown: its part of the list, its scenario, and whether it is about one cell.
type Heading = (Topic, Option<String>, bool);

/// The changes of one pack.
#[derive(Default)]
pub(super) struct Batch(BTreeMap<Heading, Lines>);

#[derive(Default)]
struct Lines {
    /// Each is a digit for the direction, and then JSON.
    text: Vec<u8>,
    tally: Vec<(Topic, Direction)>,
}

pub(super) struct Spool {
    file: File,
    length: u64,
    pieces: BTreeMap<Heading, Vec<Range<u64>>>,
    all: Signals,
    by_scenario: BTreeMap<Option<String>, Signals>,
    pub summary: Summary,
}

/// A change that has not been parsed again.
pub struct Spooled {
    pub direction: Direction,
    pub is_of_cell: bool,
    /// An [`Entry`].
    pub json: String,
}

impl Batch {
    pub fn push(&mut self, entry: &Entry) {
        let topic = entry.kind.topic();
        let part =
            if matches!(topic, Topic::Cell | Topic::Assertion | Topic::Finding) { Topic::Scenario } else { topic };
        let lines = self.0.entry((part, entry.scenario_id.clone(), entry.cell.is_some())).or_default();
        lines.tally.push((topic, entry.direction));
        lines.text.push(b'0' + entry.direction as u8);
        lines.text.extend(farm_proto::to_json(entry));
        lines.text.push(b'\n');
    }
}

impl Spool {
    pub fn new() -> io::Result<Self> {
        let (pieces, all, by_scenario, summary) = Default::default();
        Ok(Self { file: tempfile::tempfile()?, length: 0, pieces, all, by_scenario, summary })
    }

    pub fn append(&mut self, batch: Batch) -> io::Result<()> {
        for (heading, Lines { text, tally }) in batch.0 {
            self.file.write_all(&text)?;
            let scenario = self.by_scenario.entry(heading.1.clone()).or_default();
            for (topic, direction) in tally {
                self.summary.add(topic);
                self.all.add(direction);
                scenario.add(direction);
            }
            self.pieces.entry(heading).or_default().push(self.length..self.length + text.len() as u64);
            self.length += text.len() as u64;
        }
        Ok(())
    }

    /// Of one scenario, or of everything.
    pub fn signals(&self, scenario: Option<&String>) -> Signals {
        scenario.map_or(self.all, |_| self.by_scenario.get(&scenario.cloned()).copied().unwrap_or_default())
    }

    pub fn read(&self) -> impl Iterator<Item = io::Result<Spooled>> {
        let pieces = self.pieces.iter().flat_map(|(heading, ranges)| ranges.iter().map(|range| (heading.2, range)));
        pieces.flat_map(|(is_of_cell, range)| {
            let spooled = |line: &str| {
                let direction = Direction::ALL[usize::from(line.as_bytes()[0] - b'0')];
                Ok(Spooled { direction, is_of_cell, json: line[1..].to_owned() })
            };
            self.piece(range).map_or_else(|error| vec![Err(error)], |text| text.lines().map(spooled).collect())
        })
    }

    fn piece(&self, range: &Range<u64>) -> io::Result<String> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.file.read_exact_at(&mut bytes, range.start)?;
        String::from_utf8(bytes).map_err(io::Error::other)
    }
}
