//! What a replay found.

use std::{collections::BTreeMap, fmt};

use farm_proto::{CellResult, Manifest};
use serde_json::{Value, json};

use crate::{
    Outcome, cell_json,
    text::{clean_line, count, grouped},
};

/// How many cells of one kind the text names. The JSON has them all.
const MOST_CELLS: usize = 10;

pub struct ReplaySummary<'a> {
    manifest: &'a Manifest,
    outcome: Outcome,
    pub checkpoints: u64,
    /// Cells that were judged again, with the same result.
    pub judged: u64,
    /// Each as it was stored, and as it is judged now.
    pub differing: Vec<(CellResult, CellResult)>,
    /// Ids, and why.
    pub not_judged: Vec<(String, &'static str)>,
}

impl<'a> ReplaySummary<'a> {
    pub fn new(manifest: &'a Manifest, outcome: Outcome) -> Self {
        Self { manifest, outcome, checkpoints: 0, judged: 0, differing: Vec::new(), not_judged: Vec::new() }
    }

    pub fn json(&self) -> Value {
        let differing =
            self.differing.iter().map(|(stored, now)| json!({"stored": cell_json(stored), "now": cell_json(now)}));
        json!({
            "run": self.manifest.run,
            "outcome": self.outcome.name(),
            "counts": self.manifest.tally.counts,
            "verifiedCheckpoints": self.checkpoints,
            "judgedAgain": self.judged,
            "differing": differing.collect::<Value>(),
            "notJudged": self.not_judged.iter().map(|(id, why)| json!({"id": id, "reason": why})).collect::<Value>(),
        })
    }
}

impl fmt::Display for ReplaySummary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = if self.differing.is_empty() { "verified" } else { "differs" };
        writeln!(f, "Replay {verdict}: {}", clean_line(&self.manifest.run))?;
        writeln!(f, "Recorded outcome: {}", self.outcome.name().to_uppercase())?;
        writeln!(f, "Verified checkpoints: {}", self.checkpoints)?;
        writeln!(
            f,
            "Judged again with the same result: {} of {}",
            grouped(self.judged),
            count(self.manifest.tally.counts.total(), "cell")
        )?;
        let mut groups: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (stored, now) in &self.differing {
            let change = if stored.status == now.status {
                "other findings".into()
            } else {
                format!("{} -> {}", stored.status, now.status)
            };
            groups.entry("Judged otherwise now".into()).or_default().push(format!("{} ({change})", stored.id));
        }
        for (id, why) in &self.not_judged {
            groups.entry(format!("Not judged again, because {why}")).or_default().push(id.clone());
        }
        for (heading, cells) in groups {
            writeln!(f, "\n{heading}: {}", count(cells.len() as u64, "cell"))?;
            cells.iter().take(MOST_CELLS).try_for_each(|cell| writeln!(f, "  {}", clean_line(cell)))?;
            if cells.len() > MOST_CELLS {
                writeln!(f, "  and {} more, which --json lists", cells.len() - MOST_CELLS)?;
            }
        }
        Ok(())
    }
}
