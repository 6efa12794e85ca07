//! `compare`.

use clap::Args;
use farm_compare::runs::{CompareError, Comparison, Side};
use farm_report::{ComparisonReport, Outcome};

use crate::{
    args::StoreArgs,
    exit::{Exit, Failure},
    streaming,
    terminal::Output,
};

#[derive(Args)]
pub struct CompareArgs {
    /// The earlier run: its id, `latest`, or where it is
    base: String,
    /// The later run
    head: String,
    /// Exit 1 only for a regression, and not for every change
    #[arg(long)]
    fail_on_regression: bool,
    #[command(flatten)]
    store: StoreArgs,
}

pub async fn compare(out: Output, args: CompareArgs) -> Result<Exit, Failure> {
    let (base, head) = (side(&args.store, &args.base).await?, side(&args.store, &args.head).await?);
    let comparison = compared(&base, &head, out.json).await?;
    let report = ComparisonReport(&comparison);
    streaming::print(|to| if out.json { streaming::json(to, &report) } else { report.write_text(to) })?;
    Ok(match args.fail_on_regression {
        true => gate(&comparison, &head),
        false if report.changed() => Exit::LibraryFailed,
        false => Exit::Well,
    })
}

/// A head that checked nothing has no regression, and has not shown that there is none.
pub(super) fn gate(comparison: &Comparison, head: &Side) -> Exit {
    match (comparison.signals.regressions, head.run.manifest.tally.counts.checked()) {
        (1.., _) => Exit::LibraryFailed,
        (0, 0) => Exit::CouldNotTell,
        _ => Exit::Well,
    }
}

pub(super) async fn side(store: &StoreArgs, name: &str) -> Result<Side, Failure> {
    store.open(name).await.map(side_of)
}

pub(super) fn side_of(run: farm_store::StoredRun) -> Side {
    Side { outcome: Outcome::of(&run.manifest.tally, &run.plan.order).name(), run: run.into() }
}

pub(super) async fn compared(base: &Side, head: &Side, with_facts: bool) -> Result<Comparison, Failure> {
    Comparison::of(base, head, with_facts).await.map_err(|error| match error {
        CompareError::Run(_) => Failure::input(error),
        CompareError::Spool(_) => Failure::farm(error),
    })
}
