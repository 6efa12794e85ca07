//! `history`.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use clap::Args;
use farm_compare::runs::Side;
use farm_report::HistoryReport;

use super::compare::{compared, side};
use crate::{
    args::StoreArgs,
    exit::{Exit, Failure},
    streaming,
    terminal::Output,
};

const MOST_RUNS: usize = 64;

#[derive(Args)]
pub struct HistoryArgs {
    /// From 2 to 64 runs, oldest first: each an id, `latest`, or where it is
    #[arg(value_name = "RUN", required = true)]
    runs: Vec<String>,
    /// Also write history.json and history.md to this new folder
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Exit 1 if the last run has a regression
    #[arg(long)]
    fail_on_regression: bool,
    #[command(flatten)]
    store: StoreArgs,
}

pub async fn history(out: Output, args: HistoryArgs) -> Result<Exit, Failure> {
    if !(2..=MOST_RUNS).contains(&args.runs.len()) {
        return Err(Failure::input(format!("a history has 2 to {MOST_RUNS} runs, and not {}", args.runs.len())));
    }
    if let Some(folder) = args.output.as_ref().filter(|folder| folder.symlink_metadata().is_ok()) {
        return Err(Failure::input(format!("{} exists already; --output makes a new folder", folder.display())));
    }
    let runs = futures::future::try_join_all(args.runs.iter().map(|name| side(&args.store, name))).await?;
    check_sequence(&runs)?;
    let mut transitions = Vec::new();
    for pair in runs.windows(2) {
        transitions.push(compared(&pair[0], &pair[1], out.json || args.output.is_some()).await?);
    }
    let report = HistoryReport(&transitions);
    if let Some(folder) = &args.output {
        save(&report, folder).map_err(|error| Failure::input(format!("cannot write {}: {error}", folder.display())))?;
    }
    streaming::print(|to| if out.json { streaming::json(to, &report) } else { report.write_markdown(to) })?;
    let last = transitions.last().zip(runs.last()).filter(|_| args.fail_on_regression);
    Ok(last.map_or(Exit::Well, |(comparison, head)| super::compare::gate(comparison, head)))
}

fn check_sequence(runs: &[Side]) -> Result<(), Failure> {
    let (manifests, mut seen) = (runs.iter().map(|side| &side.run.manifest), HashSet::new());
    if let Some(repeat) = manifests.clone().find(|manifest| !seen.insert(&manifest.run)) {
        return Err(Failure::input(format!("run {} is given twice", repeat.run)));
    }
    match manifests.clone().zip(manifests.skip(1)).find(|(first, next)| first.completed_at > next.completed_at) {
        Some((first, next)) => {
            Err(Failure::input(format!("run {} was completed before {}; give the oldest first", next.run, first.run)))
        }
        None => Ok(()),
    }
}

fn save(report: &HistoryReport, folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let create = |name| File::create_new(folder.join(name)).map(BufWriter::new);
    let (mut json, mut markdown) = (create("history.json")?, create("history.md")?);
    streaming::json(&mut json, report)?;
    report.write_markdown(&mut markdown)?;
    json.flush().and(markdown.flush())
}
