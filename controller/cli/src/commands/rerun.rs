//! `rerun`.

use std::{collections::BTreeSet, sync::Arc};

use clap::Args;
use farm_bundler::Release;
use farm_proto::{BITCOIN_CORE, Cell, Counts, Library, Order, Seconds, Selection, Status, Version};
use farm_runtime::Program;
use farm_store::StoredRun;
use serde_json::json;

use crate::{
    args::{MachineArgs, RunName},
    exit::{Exit, Failure},
    machine::{self, Machine},
    ordering::Prepared,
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
    let (run, machine) = (super::open(&args.run).await?, Machine::sandboxed(&args.machine)?);
    let (cells, earlier) = (wanted_cells(&run, &args).await?, &run.plan.order);
    if cells.is_empty() {
        let nothing = || json!({"run": null, "counts": Counts::default(), "cached": 0, "seconds": Seconds::default()});
        out.print(nothing, || format!("Run {} has nothing to run again.", run.plan.run))?;
        return Ok(Exit::Well);
    }
    let local = machine.local(&args.machine).await?;
    if let Some(node) = &earlier.node
        && local.node.as_ref().is_none_or(|here| here.identity.digest != node.digest)
    {
        return Err(Failure::input(format!(
            "the run had another node, {} ({}); pass it with --bitcoind",
            node.subversion, node.digest
        )));
    }
    let keys: BTreeSet<&String> = cells.iter().flat_map(|cell| &cell.libraries).collect();
    let (core, others): (Vec<_>, Vec<_>) = earlier
        .libraries
        .iter()
        .filter(|library| keys.contains(&library.key()))
        .partition(|library| library.name == BITCOIN_CORE);
    let (mut libraries, mut inventory) = machine.complete(local, &[], !core.is_empty()).await;
    for library in others {
        let (library, program) = same_bundle(&machine, library).await?;
        libraries.push(library);
        inventory.programs.extend(program);
    }
    machine::sort(&mut libraries);

    let store = args.run.store.create().await?;
    let prepared = Prepared { catalog: Arc::new(machine::catalog()), machine, inventory, store };
    let selection = Selection {
        libraries: libraries.iter().map(Library::key).collect(),
        cells: cells.iter().map(Cell::key).collect(),
        ..Selection::default()
    };
    let order = prepared.stamp(Order { selection, libraries, cache: false, confirms: None, ..earlier.clone() });
    super::run::run_and_report(out, &prepared, &order, &args.run.store).await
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

/// The library as the run had it. One that the run could not have is tried again.
async fn same_bundle(machine: &Machine, library: &Library) -> Result<(Library, Option<Program>), Failure> {
    if let Some(built) = library.bundle.as_ref().ok().and_then(|bundle| machine.cache.bundle(bundle.digest)) {
        return Ok((library.clone(), Some(built.program)));
    }
    let source = machine.source(&library.name).filter(|_| !Version::of(&library.release).is_checkout());
    let (again, program) = match source {
        Some(source) => machine.cache.library(&Release::published(source, &library.release)).await,
        None => (library.clone(), None),
    };
    match &library.bundle {
        Ok(bundle) if program.as_ref().is_none_or(|program| program.digest != bundle.digest) => {
            Err(Failure::input(format!(
                "the run's bundle of {} ({}) is not in the cache, and cannot be built again byte for byte; \
             `psbt-farm run --cell` runs a cell on today's bundles",
                library.key(),
                bundle.digest
            )))
        }
        _ => Ok((Library { pinned: library.pinned, ..again }, program)),
    }
}
