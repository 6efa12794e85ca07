//! A worker's supplies: from its own cache, or else from the controller, by digest.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

use farm_bundler::{Cache, FoundNode};
use farm_engine::Catalog;
use farm_fixtures::vectors::PINS;
use farm_proto::{
    Digest, Library, NodeIdentity, Order,
    grpc::{self, Client, FetchRequest},
};
use farm_runtime::{Adapter, Inventory, Runtime};

use crate::Supplier;

/// The node and the vector files of an order.
type Setting = (Option<Digest>, BTreeMap<String, Digest>);

pub struct Fetched {
    catalog: Arc<Catalog>,
    cache: Cache,
    own_node: Option<FoundNode>,
    /// In a pod: the folder in which each bundle has a folder, with the socket `adapter`.
    pub sockets: Option<PathBuf>,
    /// Held while fetching, so that shards that need the same thing get it once.
    controller: tokio::sync::Mutex<Client>,
    runtimes: Mutex<HashMap<Setting, Arc<Runtime>>>,
}

impl Fetched {
    pub fn new(catalog: Arc<Catalog>, cache: Cache, own_node: Option<FoundNode>, controller: Client) -> Self {
        Self { catalog, cache, own_node, sockets: None, controller: controller.into(), runtimes: Mutex::default() }
    }

    fn runtimes(&self) -> std::sync::MutexGuard<'_, HashMap<Setting, Arc<Runtime>>> {
        self.runtimes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn node(&self, controller: &mut Client, node: &NodeIdentity) -> Result<PathBuf, String> {
        match (
            self.own_node.as_ref().filter(|own| own.identity.digest == node.digest),
            self.cache.received_node(node.digest).await,
        ) {
            (Some(own), _) => Ok(own.binary.clone()),
            (None, Some(binary)) => Ok(binary),
            (None, None) => {
                self.cache.receive_node(node.digest, &fetch(controller, "the node", node.digest).await?).await
            }
        }
    }

    async fn new_runtime(&self, controller: &mut Client, order: &Order) -> Result<Runtime, String> {
        let mut inventory = Inventory::default();
        if let Some(node) = &order.node {
            inventory.node = Some((self.node(controller, node).await?, node.clone()));
        }
        for pin in PINS.into_iter().filter(|pin| order.vectors.contains_key(pin.path)) {
            inventory
                .vectors
                .add(pin, &fetch(controller, pin.path, pin.digest()).await?)
                .map_err(|error| error.to_string())?;
        }
        let grants = self.catalog.grants(&inventory.vectors);
        Runtime::new(inventory, grants, self.cache.sandbox, self.cache.jobs)
            .map_err(|error| format!("no temporary folder: {error}"))
    }
}

/// `what` is for people.
pub async fn fetch(controller: &mut Client, what: &str, digest: Digest) -> Result<Vec<u8>, String> {
    tracing::info!(what, %digest, "fetching");
    let fetched = async {
        grpc::gather(controller.fetch(FetchRequest { digest: digest.to_string() }).await?.into_inner(), |chunk| {
            chunk.data
        })
        .await
    };
    fetched.await.map_err(|status| format!("it could not fetch {what}: {}", grpc::explain(&status)))
}

#[tonic::async_trait]
impl Supplier for Fetched {
    async fn runtime(&self, order: &Order, libraries: &[&Library]) -> Result<Arc<Runtime>, String> {
        let setting = (order.node.as_ref().map(|node| node.digest), order.vectors.clone());
        let bundles = || libraries.iter().filter_map(|library| Some((library.key(), library.adapter()?.digest)));
        let known = || self.runtimes().get(&setting).cloned();
        if let Some(runtime) = known().filter(|runtime| bundles().all(|(_, digest)| runtime.has(digest))) {
            return Ok(runtime);
        }
        let mut controller = self.controller.lock().await;
        let runtime = match known() {
            Some(runtime) => runtime,
            None => Arc::new(self.new_runtime(&mut controller, order).await?),
        };
        self.runtimes().insert(setting, runtime.clone());
        for (key, digest) in bundles().filter(|(_, digest)| !runtime.has(*digest)).collect::<Vec<_>>() {
            if let Some(sockets) = &self.sockets {
                runtime.add(Adapter::Supervised {
                    library: key,
                    digest,
                    socket: sockets.join(digest.hex()).join("adapter"),
                });
                continue;
            }
            let built = match self.cache.bundle(digest) {
                Some(built) => built,
                None => {
                    let received = self.cache.receive(digest, fetch(&mut controller, &key, digest).await?).await;
                    received.map_err(|error| format!("the bundle of {key} is of no use to it: {error}"))?
                }
            };
            runtime.add(built.program.into());
        }
        Ok(runtime)
    }

    fn cpu_seconds(&self) -> (f64, f64) {
        self.runtimes()
            .values()
            .map(|runtime| runtime.cpu_seconds())
            .fold((0.0, 0.0), |sum, more| (sum.0 + more.0, sum.1 + more.1))
    }
}
