//! The closing summary of a run, and what the run comes to.

use std::fmt;

use farm_proto::{Cause, Library, Manifest, Order, Status, Tally, library_name};
use serde_json::{Value, json};

use crate::text::{clean_block, clean_line, count, grouped};

/// How many causes of one status the summary spells out.
const MOST_CAUSES: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Passed,
    /// A library failed, or a known failure is stale.
    Failed,
    /// Nothing failed, but the farm could not tell.
    Inconclusive,
}

impl Outcome {
    pub fn of(tally: &Tally, order: &Order) -> Self {
        let counts = tally.counts;
        // A first look at whatever the machine has is no gate: only cells that failed or erred count against it.
        let is_gate = !order.selection.available_only;
        let unverified = is_gate && counts.unverified > 0;
        if counts.failed > 0 || is_gate && !tally.stale.is_empty() {
            Self::Failed
        } else if counts.error > 0 || unverified || counts.passed + counts.known == 0 {
            Self::Inconclusive
        } else {
            Self::Passed
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Inconclusive => "inconclusive",
        }
    }
}

pub struct RunSummary<'a> {
    pub order: &'a Order,
    pub manifest: &'a Manifest,
    /// The run's folder.
    pub location: &'a str,
    /// What follows a command's name to mean this run: its id, and `--artifacts` if need be.
    pub reference: &'a str,
}

impl RunSummary<'_> {
    pub fn outcome(&self) -> Outcome {
        Outcome::of(&self.manifest.tally, self.order)
    }

    pub fn json(&self) -> Value {
        let Manifest { run, tally, seconds, .. } = self.manifest;
        let clean = |cause: &Cause| Cause {
            title: clean_line(&cause.title),
            summary: clean_line(&cause.summary),
            ..cause.clone()
        };
        let missing = self.missing().map(|(library, why)| json!({"library": library, "reason": clean_line(why)}));
        json!({
            "run": run,
            "outcome": self.outcome().name(),
            "counts": tally.counts,
            "cached": tally.cached,
            "seconds": seconds,
            "causes": tally.causes.iter().map(clean).collect::<Vec<_>>(),
            "stale": tally.stale,
            "missing": missing.collect::<Vec<_>>(),
            "node": self.order.node,
            "artifacts": self.location,
        })
    }

    fn missing(&self) -> impl Iterator<Item = (String, &str)> {
        let name = |library: &Library| if library.pinned { library.name.clone() } else { library.key() };
        self.order
            .libraries
            .iter()
            .filter_map(move |library| Some((name(library), library.bundle.as_ref().err()?.reason.as_str())))
    }

    fn causes(&self, status: Status) -> Vec<&Cause> {
        self.manifest.tally.causes.iter().filter(|cause| cause.status == status).collect()
    }

    fn write_setting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(node) = &self.order.node {
            let snapshot =
                if node.is_development_snapshot() { ", a development snapshot and not a release" } else { "" };
            writeln!(f, "Core: {} (regtest, no peers){snapshot}", clean_line(&node.subversion))?;
        }
        if !self.order.sandboxed {
            writeln!(f, "Adapters ran without a sandbox.")?;
        }
        Ok(())
    }

    fn write_causes(&self, f: &mut fmt::Formatter<'_>, status: Status, heading: &str) -> fmt::Result {
        let causes = self.causes(status);
        if !causes.is_empty() {
            writeln!(f, "\n{heading}")?;
        }
        for cause in causes.iter().take(MOST_CAUSES) {
            let cells = count(cause.cells, "cell");
            match &cause.library {
                Some(library) => {
                    writeln!(f, "  {}: {} ({cells})", clean_line(library), clean_line(&cause.title))?;
                    writeln!(f, "      {}", clean_line(&cause.summary))?;
                }
                None => writeln!(f, "  {} ({cells})", clean_block(&cause.title, "      ").trim_start())?,
            }
            if cause.fields.len() > 1 {
                writeln!(f, "      fields: {}", clean_line(&cause.fields.join(", ")))?;
            }
            writeln!(f, "      psbt-farm show {} {}", self.reference, clean_line(&cause.example))?;
        }
        if causes.len() > MOST_CAUSES {
            writeln!(
                f,
                "  and {} more: psbt-farm cells {} --status {status}",
                causes.len() - MOST_CAUSES,
                self.reference
            )?;
        }
        Ok(())
    }

    fn write_known(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known = self.causes(Status::Known);
        if !known.is_empty() {
            writeln!(f, "\nKnown failures (psbt-farm cells {} --status known):", self.reference)?;
        }
        let width = known.iter().flat_map(|cause| &cause.library).map(String::len).max().unwrap_or(0);
        for causes in known.chunk_by(|left, right| left.library == right.library) {
            let library = clean_line(causes[0].library.as_deref().unwrap_or_default());
            let ids = match causes {
                [_] | [_, _] => causes.iter().map(|cause| clean_line(&cause.title)).collect::<Vec<_>>().join(", "),
                _ => count(causes.len() as u64, "cause"),
            };
            writeln!(f, "  {library:width$}  {ids}")?;
        }
        Ok(())
    }
}

impl fmt::Display for RunSummary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Manifest { tally: Tally { counts, stale, cached, .. }, seconds, .. } = self.manifest;
        writeln!(f, "psbt-farm: {}", self.outcome().name().to_uppercase())?;
        self.write_setting(f)?;
        let numbers = [counts.passed, counts.failed, counts.known, counts.unsupported, counts.unverified, counts.error];
        let numbers: Vec<_> =
            numbers.iter().zip(Status::ALL).map(|(number, status)| format!("{} {status}", grouped(*number))).collect();
        writeln!(f, "{} in {:.1} s: {}", count(counts.total(), "cell"), seconds.wall, numbers.join(", "))?;
        if *cached > 0 {
            writeln!(
                f,
                "{} came from earlier runs in this store; --no-cache runs them again.",
                count(*cached, "cell")
            )?;
        }
        if counts.checked() == 0 {
            writeln!(f, "Nothing was checked.")?;
        }
        self.write_known(f)?;
        if self.order.selection.available_only {
            for (library, why) in self.missing() {
                writeln!(f, "\nLeft out {library}: {}", clean_block(why, "      ").trim_start())?;
            }
        }
        self.write_causes(f, Status::Unverified, "Not verified, because something is missing:")?;
        self.write_causes(f, Status::Error, "Errors of the farm itself, which say nothing about any library:")?;
        self.write_causes(f, Status::Failed, "Failures, by cause:")?;
        if !stale.is_empty() {
            writeln!(f, "\nStale known failures; remove each from the file, or end its range of releases earlier:")?;
        }
        for entry in stale {
            let (id, cell) = (clean_line(&entry.id), clean_line(&entry.cell));
            writeln!(f, "  {id}: {} no longer fails that way in {cell}", library_name(&entry.library))?;
        }
        write!(f, "\nArtifacts: {}", self.location)
    }
}
