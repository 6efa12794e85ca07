//! `quickstart`, `run` and `matrix`.

use std::{fs, sync::Arc};

use farm_agent::Agent;
use farm_bundler::FoundNode;
use farm_engine::Catalog;
use farm_proto::{KnownFailure, Order, Selection, library_name};
use farm_report::RunSummary;
use farm_runtime::{Runtime, Sandbox};
use farm_store::Store;

use crate::{
    args::RunArgs,
    embedded,
    exit::{Exit, Failure},
    machine::{self, Machine},
    terminal::Output,
};

pub async fn run(out: Output, args: RunArgs, available_only: bool) -> Result<Exit, Failure> {
    // Everything that can be refused is, before anything is built or started.
    let (catalog, machine) = (Arc::new(machine::catalog()), Machine::new(&args.machine)?);
    let names = machine::library_names(&machine.sources);
    let selection = Selection {
        scenarios: args.scenarios.clone(),
        categories: args.categories.clone(),
        libraries: args.libraries.iter().map(|library| library_name(library).to_owned()).collect(),
        available_only,
    };
    farm_plan::check_selection(&catalog, &selection, &names).map_err(Failure::input)?;
    let needed = farm_plan::libraries_needed(&catalog, &selection, &names).map_err(Failure::input)?;
    let known_failures = known_failures(&args, &catalog, &names)?;
    let sandbox = if args.no_sandbox { Sandbox::Off } else { Sandbox::enforced().map_err(Failure::input)? };
    let local = machine.local(&args.machine).await?;
    check_releases(&args.libraries, &machine, local.node.as_ref())?;
    let store = Store::create(&args.store.artifacts).map_err(Failure::input)?;

    let (libraries, inventory) = machine.complete(local, &needed, sandbox).await;
    let order = Order {
        farm: machine::build(),
        selection,
        libraries,
        node: inventory.node.as_ref().map(|(_, identity)| identity.clone()),
        vectors: inventory.vectors.digests(),
        known_failures,
        share: !args.no_share,
        cache: !args.no_cache,
        sandboxed: sandbox == Sandbox::Enforced,
    };

    let (grants, jobs) = (catalog.grants(&inventory.vectors), machine.cache.jobs);
    let runtime = Runtime::new(inventory, grants, sandbox, jobs)
        .map_err(|error| Failure::farm(format!("cannot make a temporary folder: {error}")))?;
    let agent = Agent { catalog, runtime: Arc::new(runtime), build: order.farm.build, jobs };
    let manifest = embedded::run(store.clone(), agent, &order).await?;

    let (location, reference) =
        (store.run_location(&manifest.run), super::reference(&manifest.run, &args.store.artifacts));
    let summary = RunSummary { order: &order, manifest: &manifest, location: &location, reference: &reference };
    out.print(|| summary.json(), || &summary)?;
    Ok(summary.outcome().into())
}

fn known_failures(args: &RunArgs, catalog: &Catalog, libraries: &[&str]) -> Result<Vec<KnownFailure>, Failure> {
    let Some(path) = &args.known_failures else {
        return farm_plan::parse_known_failures(farm_fixtures::KNOWN_FAILURES, catalog, libraries)
            .map_err(Failure::farm);
    };
    let bad = |error: String| Failure::input(format!("the known-failures file {}: {error}", path.display()));
    let text = fs::read_to_string(path).map_err(|error| bad(error.to_string()))?;
    farm_plan::parse_known_failures(&text, catalog, libraries).map_err(|error| bad(error.to_string()))
}

/// A release that is asked for by number must be the one that will run.
fn check_releases(asked: &[String], machine: &Machine, node: Option<&FoundNode>) -> Result<(), Failure> {
    for (name, release) in asked.iter().filter_map(|library| library.split_once('@')) {
        let pinned = match machine.sources.iter().find(|source| source.id == name) {
            Some(source) => &source.manifest.release,
            None => node.map_or("whichever the node is", |node| &node.identity.release),
        };
        if release != pinned {
            return Err(Failure::input(format!(
                "cannot run {name}@{release}: the only release of {name} to be had is {pinned}"
            )));
        }
    }
    Ok(())
}
