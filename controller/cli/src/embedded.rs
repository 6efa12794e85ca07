//! The farm in one process: the same controller and worker as anywhere, talking gRPC over pipes in memory.

use std::{io, ops::Range, sync::Arc, time::Duration};

use farm_agent::Agent;
use farm_client::Controller;
use farm_engine::Catalog;
use farm_proto::{Cell, Order, grpc};
use farm_runtime::{Inventory, Runtime, Sandbox};
use farm_scheduler::{Access, Settings, Steward};
use farm_store::Store;
use hyper_util::rt::TokioIo;
use tokio::{
    io::DuplexStream,
    sync::{mpsc, watch},
};
use tokio_stream::{StreamExt, wrappers::UnboundedReceiverStream};
use tonic::{
    Status,
    transport::{Endpoint, Server},
};

use crate::{
    exit::Failure,
    machine::{self, Machine},
    terminal,
};

const PIPE_BYTES: usize = 1 << 20;

/// Somebody is waiting at this terminal, and can resume the run later.
const STORE_PATIENCE: Duration = Duration::from_secs(5 * 60);

pub struct Embedded {
    pub catalog: Arc<Catalog>,
    pub machine: Machine,
    pub inventory: Inventory,
    pub store: Store,
}

/// Its one worker has been given all that the order names.
struct Planner(Arc<Catalog>);

#[tonic::async_trait]
impl Steward for Planner {
    fn plan(&self, order: &Order) -> Result<(Vec<Cell>, Vec<Range<usize>>), String> {
        farm_plan::plan(&self.0, order).map_err(|error| error.to_string())
    }

    async fn admit(&self, _: &Order) -> Result<(), Status> {
        Ok(())
    }
}

impl Embedded {
    /// Has a controller, and a worker for `order` with processes of its own, for as long as `client` takes.
    pub async fn serve<T>(
        &self,
        order: &Order,
        client: impl AsyncFnOnce(Controller) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let (grants, cache, farm) =
            (self.catalog.grants(&self.inventory.vectors), &self.machine.cache, machine::build());
        let runtime = Runtime::new(self.inventory.clone(), grants, cache.sandbox, cache.jobs)
            .map_err(|error| Failure::farm(format!("cannot make a temporary folder: {error}")))?;
        let interpreters =
            order.libraries.iter().filter_map(|library| library.adapter()).filter(|bundle| bundle.interpreted);
        let mut offers: Vec<_> = interpreters.map(|bundle| bundle.runtime.clone()).collect();
        offers.extend(Order::setting(&farm.platform, cache.sandbox == Sandbox::Enforced));
        offers.sort();
        offers.dedup();
        let hello = grpc::Hello { build: farm.build.to_string(), name: "embedded".into(), offers, only: None };
        let agent = Agent {
            catalog: self.catalog.clone(),
            supplier: Arc::new(Arc::new(runtime)),
            hello,
            jobs: cache.jobs,
            idle_limit: None,
        };

        let settings = Settings {
            build: farm.build,
            access: Access::private(),
            deadlines: Default::default(),
            store_patience: STORE_PATIENCE,
        };
        let controller =
            farm_scheduler::Controller::new(self.store.clone(), Arc::new(Planner(self.catalog.clone())), settings);
        let (listener, connections) = mpsc::unbounded_channel();
        let server = Server::builder()
            .add_service(controller.into_service())
            .serve_with_incoming(UnboundedReceiverStream::new(connections).map(io::Result::Ok));
        let (_never, drain) = watch::channel(false);
        tokio::select! {
            outcome = client(Controller::new(connect(listener.clone()), terminal::remark)) => outcome,
            worked = agent.serve(connect(listener), drain) => Err(worked.map_or_else(Failure::farm, |()| Failure::farm("the worker stopped"))),
            served = server => Err(served.map_or_else(Failure::farm, |()| Failure::farm("the controller stopped"))),
        }
    }
}

fn connect(listener: mpsc::UnboundedSender<DuplexStream>) -> grpc::Client {
    let connector = tower::service_fn(move |_| {
        let (near, far) = tokio::io::duplex(PIPE_BYTES);
        std::future::ready(
            listener.send(far).map(|()| TokioIo::new(near)).map_err(|_| io::Error::other("the controller has stopped")),
        )
    });
    // The address is never resolved.
    grpc::client(Endpoint::from_static("http://localhost").connect_with_connector_lazy(connector), "none")
}
