//! The worker: takes shards from a controller, gets what they need, runs their cells, and returns a pack for each.

mod fetched;
mod leases;
mod pace;
mod shard;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use farm_engine::Catalog;
use farm_proto::{
    Library, Order,
    grpc::{self, Client, Hello},
};
use farm_runtime::Runtime;
pub use fetched::{Fetched, fetch};
use tokio::{sync::watch, task::JoinError};

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// A worker that was started on demand waits no longer for a controller that has gone.
const ORPHAN_TIME: Duration = Duration::from_secs(3 * 60);

#[derive(Debug, thiserror::Error)]
pub enum AgentError {
    #[error("{}", .0.message())]
    Stream(#[from] tonic::Status),
    #[error("the controller sent a lease without a readable order: {0}")]
    Order(#[from] serde_json::Error),
    #[error("a shard's task failed: {0}")]
    Task(#[from] JoinError),
}

/// Where a worker's adapters and node come from.
#[tonic::async_trait]
pub trait Supplier: Send + Sync {
    /// A runtime with the order's node and vectors and these libraries' adapters, or why there can be none.
    async fn runtime(&self, order: &Order, libraries: &[&Library]) -> Result<Arc<Runtime>, String>;

    /// The CPU seconds that all its adapters, and its nodes, have used so far.
    fn cpu_seconds(&self) -> (f64, f64);
}

/// One that was given everything beforehand.
#[tonic::async_trait]
impl Supplier for Arc<Runtime> {
    async fn runtime(&self, _: &Order, _: &[&Library]) -> Result<Arc<Runtime>, String> {
        Ok(self.clone())
    }

    fn cpu_seconds(&self) -> (f64, f64) {
        Runtime::cpu_seconds(self)
    }
}

pub struct Agent {
    pub catalog: Arc<Catalog>,
    pub supplier: Arc<dyn Supplier>,
    pub hello: Hello,
    /// How many cores to keep busy.
    pub jobs: usize,
    /// It drains when it has had no shard for this long.
    pub idle_limit: Option<Duration>,
}

impl Agent {
    /// Works, through restarts of the controller and breaks in the network, until it is told to drain and has.
    ///
    /// # Errors
    ///
    /// Fails if the controller refuses it. Nothing that a library does is an error here.
    pub async fn serve(&self, controller: Client, mut drain: watch::Receiver<bool>) -> Result<(), AgentError> {
        let (mut pause, mut heard_at) = (SHORTEST_PAUSE, Instant::now());
        loop {
            let mut welcomed = false;
            match leases::work(self, controller.clone(), drain.clone(), &mut welcomed).await {
                Err(AgentError::Stream(status)) if grpc::may_pass(&status) => {
                    heard_at = if welcomed { Instant::now() } else { heard_at };
                    if self.idle_limit.is_some() && heard_at.elapsed() > ORPHAN_TIME {
                        return Err(status.into());
                    }
                    pause = if welcomed { SHORTEST_PAUSE } else { LONGEST_PAUSE.min(2 * pause) };
                    if pause <= 2 * SHORTEST_PAUSE {
                        tracing::warn!(
                            why = grpc::explain(&status),
                            "there is no connection to the controller; trying on"
                        );
                    }
                }
                outcome => return outcome,
            }
            tokio::select! {
                () = tokio::time::sleep(pause) => {}
                Ok(_) = drain.wait_for(|drain| *drain) => return Ok(()),
            }
        }
    }
}
