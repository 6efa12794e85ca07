//! From a command line to an order, and a farm that is ready to run it.

use std::{fs, sync::Arc};

use farm_bundler::Choice;
use farm_client::Controller;
use farm_engine::Catalog;
use farm_proto::{KnownFailure, Order, Selection, grpc::Description};

use crate::{
    args::{MachineArgs, RunOptions, StoreArgs},
    embedded::Embedded,
    exit::Failure,
    farm::Farm,
    machine::{self, Machine},
    uploading::Remote,
};

/// The controller that `store` names, if it names one, and this machine as such a run needs it.
pub async fn venue(
    store: &StoreArgs,
    args: &MachineArgs,
) -> Result<(Option<(Controller, Description)>, Machine), Failure> {
    if store.link.address()?.is_some() && args.bitcoind.is_some() {
        return Err(Failure::input(
            "a run on a controller has that controller's node; give --bitcoind to the controller",
        ));
    }
    let Some((controller, description)) = store.link.connect().await? else {
        return Ok((None, Machine::sandboxed(args)?));
    };
    farm_scheduler::require_same_build("client", &machine::build().build.to_string(), &description.build)?;
    Ok((Some((controller, description)), Machine::new(args)?))
}

/// Everything that can be refused is, before anything is built or started.
pub async fn prepare(choices: &[Choice], options: &RunOptions, available_only: bool) -> Result<(Farm, Order), Failure> {
    let (catalog, (remote, machine)) = (Arc::new(machine::catalog()), venue(&options.store, &options.machine).await?);
    let mut names = machine::library_names(&machine.sources);
    names.extend(remote.iter().flat_map(|(_, description)| &description.libraries).map(String::as_str));
    let mut selection = Selection {
        scenarios: options.scenarios.clone(),
        categories: options.categories.clone(),
        libraries: choices.iter().map(|choice| choice.name.clone()).collect(),
        cells: options.cells.clone(),
        available_only,
    };
    farm_plan::check_selection(&catalog, &selection, &names).map_err(Failure::input)?;
    let needed = farm_plan::libraries_needed(&catalog, &selection, &names).map_err(Failure::input)?;
    let known_failures = known_failures(options, &catalog, &names)?;
    let partners = farm_plan::partners(&catalog, &selection, &names);
    let choices: Vec<_> = choices.iter().filter(|choice| needed.contains(&*choice.name)).cloned().collect();

    let (provision, farm) = match remote {
        Some((controller, Description { fits, .. })) => {
            let remote =
                Remote { link: &options.store.link, controller: &controller, fits: &fits, args: &options.machine };
            (remote.provide(&machine, &choices, &partners).await?, Farm::Remote(controller))
        }
        None => {
            let local = machine.local(&options.machine).await?;
            let releases = machine.releases(&choices, local.node.as_ref()).await?;
            let store = options.store.place.create().await?;
            let (provision, inventory) = machine.provide(local, &choices, &releases, &partners).await;
            (provision, Farm::Embedded(Embedded { catalog, machine, inventory, store }))
        }
    };
    selection.libraries.clone_from(&provision.chosen);
    let order =
        Order { selection, known_failures, share: !options.no_share, cache: !options.no_cache, ..Order::default() };
    Ok((farm, order.with(provision)))
}

fn known_failures(options: &RunOptions, catalog: &Catalog, libraries: &[&str]) -> Result<Vec<KnownFailure>, Failure> {
    let Some(path) = &options.known_failures else {
        return farm_plan::parse_known_failures(farm_fixtures::KNOWN_FAILURES, catalog, libraries)
            .map_err(Failure::farm);
    };
    let bad = |error: String| Failure::input(format!("the known-failures file {}: {error}", path.display()));
    let text = fs::read_to_string(path).map_err(|error| bad(error.to_string()))?;
    farm_plan::parse_known_failures(&text, catalog, libraries).map_err(|error| bad(error.to_string()))
}
