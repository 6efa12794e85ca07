//! `rerun`.

use std::{collections::BTreeSet, sync::Arc};

use clap::Args;
use farm_proto::{Cell, Counts, FarmBuild, Library, Missing, Order, Seconds, Selection, Status};
use farm_store::StoredRun;
use serde_json::json;

use crate::{
    args::{MachineArgs, RunName},
    embedded::Embedded,
    exit::{Exit, Failure},
    farm::Farm,
    machine, ordering,
    terminal::Output,
};

#[derive(Args)]
pub struct RerunArgs {
    #[command(flatten)]
    run: RunName,
    /// These cells, whatever their status
    cells: Vec<String>,
    /// Otherwise, the cells with this status (repeatable)
    #[arg(long = "status", value_name = "STATUS", conflicts_with = "cells", default_values = ["failed", "known", "unverified", "error"])]
    statuses: Vec<Status>,
    #[command(flatten)]
    machine: MachineArgs,
}

pub async fn rerun(out: Output, args: RerunArgs) -> Result<Exit, Failure> {
    let (run, (remote, machine)) =
        (super::open(&args.run).await?, ordering::venue(&args.run.store, &args.machine).await?);
    let (cells, earlier) = (wanted_cells(&run, &args).await?, &run.plan.order);
    if cells.is_empty() {
        let nothing = || json!({"run": null, "counts": Counts::default(), "cached": 0, "seconds": Seconds::default()});
        out.print(nothing, || format!("Run {} has nothing to run again.", run.plan.run))?;
        return Ok(Exit::Well);
    }
    let keys: BTreeSet<&String> = cells.iter().flat_map(|cell| &cell.libraries).collect();
    let libraries = earlier.libraries.iter().filter(|library| keys.contains(&library.key())).cloned().collect();
    let selection = Selection {
        libraries: keys.into_iter().cloned().collect(),
        cells: cells.iter().map(Cell::key).collect(),
        ..Selection::default()
    };
    let farm = FarmBuild { platform: earlier.farm.platform.clone(), ..machine::build() };
    let order = Order { farm, selection, libraries, cache: false, confirms: None, nightly: false, ..earlier.clone() };
    let (farm, order) = match remote {
        // Its store has the run's bundles.
        Some((controller, _)) => (Farm::Remote(controller), order),
        None => {
            // A missing library's one cell of a case with several roles stands for all that it would have had. Were
            // it tried again, those would silently not run.
            let stands_for_more = |library: &&Library| {
                library.bundle.is_err()
                    && cells
                        .iter()
                        .any(|cell| cell.libraries.len() > 1 && cell.libraries.iter().all(|key| *key == library.key()))
            };
            let (still_missing, others): (Vec<_>, Vec<_>) = order.libraries.iter().partition(stands_for_more);
            let (mut provision, inventory) = machine.provide_again(&args.machine, earlier, others.into_iter()).await?;
            for library in still_missing {
                let reason =
                    format!("the run had no bundle of it; `psbt-farm run --library {}` tries again", library.key());
                provision.libraries.push(Library { bundle: Err(Missing::not_installed(reason)), ..library.clone() });
            }
            machine::sort(&mut provision.libraries);
            let (catalog, store) = (Arc::new(machine::catalog()), args.run.store.place.create().await?);
            (Farm::Embedded(Embedded { catalog, machine, inventory, store }), order.with(provision))
        }
    };
    super::run::report(out, &farm.run(&order).await?, &args.run.store)
}

async fn wanted_cells(run: &StoredRun, args: &RerunArgs) -> Result<Vec<Cell>, Failure> {
    let (mut cells, mut unseen) = (Vec::new(), args.cells.iter().collect::<BTreeSet<_>>());
    for shard in run.shards() {
        for result in run.results(shard).await.map_err(Failure::input)? {
            let is_named = |name: &String| *name == result.id || *name == result.cell().key();
            unseen.retain(|name| !is_named(name));
            let has_status = || args.cells.is_empty() && args.statuses.contains(&run.known_failures().status(&result));
            if args.cells.iter().any(is_named) || has_status() {
                cells.push(result.cell());
            }
        }
    }
    match unseen.first() {
        Some(name) => {
            Err(Failure::input(format!("run {} has no cell `{name}`; `psbt-farm cells` lists them", run.plan.run)))
        }
        None => Ok(cells),
    }
}
