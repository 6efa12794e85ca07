//! From a command line to an order that is ready to run.

use std::{fs, sync::Arc};

use farm_agent::Agent;
use farm_bundler::{Choice, Release};
use farm_engine::Catalog;
use farm_proto::{BITCOIN_CORE, KnownFailure, Manifest, Order, Selection};
use farm_runtime::{Inventory, Runtime, Sandbox};
use farm_store::Store;

use crate::{
    args::RunOptions,
    embedded,
    exit::Failure,
    machine::{self, Machine},
};

/// All that an order needs of this machine.
pub struct Prepared {
    pub catalog: Arc<Catalog>,
    pub machine: Machine,
    pub inventory: Inventory,
    pub store: Store,
}

impl Prepared {
    /// Each run has processes of its own.
    pub async fn run(&self, order: &Order) -> Result<Manifest, Failure> {
        let (grants, cache) = (self.catalog.grants(&self.inventory.vectors), &self.machine.cache);
        let runtime = Runtime::new(self.inventory.clone(), grants, cache.sandbox, cache.jobs)
            .map_err(|error| Failure::farm(format!("cannot make a temporary folder: {error}")))?;
        let agent = Agent {
            catalog: self.catalog.clone(),
            runtime: Arc::new(runtime),
            build: order.farm.build,
            jobs: cache.jobs,
        };
        embedded::run(self.store.clone(), agent, order).await
    }

    /// `order` with what it depends on here.
    pub fn stamp(&self, order: Order) -> Order {
        Order {
            farm: machine::build(),
            node: self.inventory.node.as_ref().map(|(_, identity)| identity.clone()),
            vectors: self.inventory.vectors.digests(),
            sandboxed: self.machine.cache.sandbox == Sandbox::Enforced,
            ..order
        }
    }
}

/// Everything that can be refused is, before anything is built or started.
pub async fn prepare(
    choices: &[Choice],
    options: &RunOptions,
    available_only: bool,
) -> Result<(Prepared, Order), Failure> {
    let (catalog, machine) = (Arc::new(machine::catalog()), Machine::sandboxed(&options.machine)?);
    let names = machine::library_names(&machine.sources);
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
    let local = machine.local(&options.machine).await?;
    let mut releases = machine.releases(choices, local.node.as_ref()).await?;
    let store = options.store.create().await?;

    releases.retain(|release| needed.contains(release.source.id.as_str()));
    let chosen =
        |name: &str, pinned| releases.iter().any(|release| release.source.id == name && release.is_pinned() == pinned);
    selection.libraries.retain(|name| chosen(name, true) || !chosen(name, false));
    let is_partner = |name: &str| {
        let libraries: Vec<_> =
            choices.iter().map(|choice| choice.name.clone()).filter(|other| other != name).collect();
        let others = Selection { libraries, ..selection.clone() };
        let meets = || farm_plan::libraries_needed(&catalog, &others, &names).is_ok_and(|needed| needed.contains(name));
        choices.is_empty() || !others.libraries.is_empty() && meets()
    };
    let partners = machine
        .sources
        .iter()
        .filter(|source| needed.contains(&*source.id) && is_partner(&source.id) && !chosen(&source.id, true));
    releases.extend(partners.map(Release::pinned).collect::<Vec<_>>());
    let (libraries, inventory) = machine.complete(local, &releases, needed.contains(BITCOIN_CORE)).await;
    // A checkout's release is known only now that it is built.
    selection.libraries.extend(libraries.iter().filter(|library| !library.pinned).map(|library| library.key()));

    let order = Order {
        selection,
        libraries,
        known_failures,
        share: !options.no_share,
        cache: !options.no_cache,
        ..Order::default()
    };
    let prepared = Prepared { catalog, machine, inventory, store };
    let order = prepared.stamp(order);
    Ok((prepared, order))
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
