//! A series of runs, each compared with the one before.

use std::io::{self, Write};

use farm_compare::{
    Classification, Signals,
    runs::{Comparison, Verified},
};
use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::json;

use crate::{
    clean_line,
    comparison::{Changes, completed_at, directions, label, run_json, write_lines},
};

/// Oldest first.
pub struct HistoryReport<'a>(pub &'a [Comparison]);

impl HistoryReport<'_> {
    fn runs(&self) -> impl Iterator<Item = &Verified> {
        self.0.iter().take(1).map(|first| &first.base).chain(self.0.iter().map(|transition| &transition.head))
    }

    fn classified(&self, classification: Classification) -> usize {
        self.0.iter().filter(|transition| transition.signals.classification() == classification).count()
    }

    pub fn write_markdown(&self, to: &mut dyn Write) -> io::Result<()> {
        writeln!(to, "# Compatibility history\n")?;
        writeln!(to, "| Run | Completed | Outcome | Checkpoints | Since the run before |\n|---|---|---|---:|---|")?;
        let classifications = self.0.iter().map(|transition| transition.signals.classification().name());
        for (run, since) in self.runs().zip([""].into_iter().chain(classifications)) {
            writeln!(to, "| {} | {} | {} | {} | {since} |", id(run), completed_at(run), label(run), run.checkpoints)?;
        }
        for transition in self.0.iter().filter(|transition| transition.signals != Signals::default()) {
            let Comparison { base, head, signals, .. } = transition;
            writeln!(to, "\n## {} to {}: {}\n", id(base), id(head), signals.classification().name())?;
            writeln!(to, "{}\n", directions(*signals))?;
            // An indented block, since no text in it can end it.
            write_lines(to, transition, "    ")?;
        }
        Ok(())
    }
}

/// A run's folder may come from anywhere, so its id stays text.
fn id(run: &Verified) -> String {
    let escaped = |character: char| {
        (character.is_ascii_punctuation() && character != '-').then_some('\\').into_iter().chain([character])
    };
    clean_line(&run.id).chars().flat_map(escaped).collect()
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Transition<'a> {
    base_run_id: &'a str,
    head_run_id: &'a str,
    classification: Classification,
    signals: Signals,
    changes: Changes<'a>,
}

impl Serialize for HistoryReport<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let transitions = self.0.iter().map(|of| Transition {
            base_run_id: &of.base.id,
            head_run_id: &of.head.id,
            classification: of.signals.classification(),
            signals: of.signals,
            changes: Changes {
                of,
                wrap: |direction, change| format!(r#"{{"direction":"{}","change":{change}}}"#, direction.name()),
            },
        });
        let summary = json!({
            "runs": self.runs().count(),
            "transitions": self.0.len(),
            "unchanged": self.classified(Classification::Unchanged),
            "regressions": self.classified(Classification::Regression),
            "improvements": self.classified(Classification::Improvement),
            "mixed": self.classified(Classification::Mixed),
            "changed": self.classified(Classification::Changed),
        });
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("schema", "psbt-lab.compatibility-history/0.1")?;
        map.serialize_entry("runs", &self.runs().map(run_json).collect::<Vec<_>>())?;
        map.serialize_entry("transitions", &transitions.collect::<Vec<_>>())?;
        map.serialize_entry("summary", &summary)?;
        map.end()
    }
}
