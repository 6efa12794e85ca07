//! `quickstart`, `run`, `matrix` and `baseline`.

use farm_proto::Order;
use farm_report::RunSummary;

use crate::{
    args::{RunArgs, StoreArgs},
    exit::{Exit, Failure},
    ordering::{self, Prepared},
    terminal::{self, Output},
};

pub async fn run(out: Output, args: RunArgs, available_only: bool) -> Result<Exit, Failure> {
    let (prepared, order) = ordering::prepare(&args.libraries, &args.options, available_only).await?;
    run_and_report(out, &prepared, &order, &args.options.store).await
}

pub async fn baseline(out: Output, args: RunArgs) -> Result<Exit, Failure> {
    let checks = super::doctor::examine(&args.options.machine).await?;
    // With --json, the one value on stdout is the run's.
    if out.json {
        terminal::say(&checks.text())
    } else {
        terminal::print(&(checks.text() + "\n"))?
    }
    if checks.exit() == Exit::Well { run(out, args, false).await } else { Ok(checks.exit()) }
}

pub(super) async fn run_and_report(
    out: Output,
    prepared: &Prepared,
    order: &Order,
    store: &StoreArgs,
) -> Result<Exit, Failure> {
    let manifest = prepared.run(order).await?;
    let (location, reference) =
        (prepared.store.run_location(&manifest.run), super::reference(&manifest.run, &store.artifacts));
    let summary = RunSummary { order, manifest: &manifest, location: &location, reference: &reference };
    out.print(|| summary.json(), || &summary)?;
    Ok(summary.outcome().into())
}
