//! `quickstart`, `run`, `matrix` and `baseline`.

use farm_report::RunSummary;
use farm_store::StoredRun;
use serde_json::json;

use crate::{
    args::{RunArgs, StoreArgs},
    exit::{Exit, Failure},
    ordering,
    terminal::{self, Output},
};

pub async fn run(out: Output, args: RunArgs, available_only: bool) -> Result<Exit, Failure> {
    let (farm, order) = ordering::prepare(&args.libraries, &args.options, available_only).await?;
    if args.detach {
        let run = farm.with_controller(&order, async |controller| Ok(controller.submit(&order).await?)).await?;
        terminal::say(&format!("To follow it: psbt-farm attach {}", args.options.store.reference(&run)));
        return out.print(|| json!({"run": run}), || farm_report::clean_line(&run)).map(|()| Exit::Well);
    }
    report(out, &farm.run(&order).await?, &args.options.store)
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

pub(super) fn report(out: Output, run: &StoredRun, store: &StoreArgs) -> Result<Exit, Failure> {
    let reference = &store.reference(&run.plan.run);
    let summary = RunSummary { order: &run.plan.order, manifest: &run.manifest, location: run.location(), reference };
    out.print(|| summary.json(), || &summary)?;
    Ok(summary.outcome().into())
}
