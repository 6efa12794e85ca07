//! Leases shards to workers and commits their results. It knows cells, not Bitcoin.

mod access;
mod dispatch;
mod fleet;
pub mod queue;
mod run;
mod runs;
mod service;
mod work;

use std::{ops::Range, time::Duration};

pub use access::Access;
use farm_proto::{
    Cell, Digest, Order, Provision,
    grpc::{Delivery, ProvideRequest},
};
use farm_store::StoreError;
pub use fleet::{Demand, Fleet};
pub use runs::mark_cancelled;
pub use service::Controller;
use tokio::sync::mpsc::UnboundedSender;
use tonic::Status;

/// What the controller needs done that takes knowledge of scenarios or libraries.
#[tonic::async_trait]
pub trait Steward: Send + Sync + 'static {
    /// The order's cells and the ranges that are its shards, or why it has none.
    fn plan(&self, order: &Order) -> Result<(Vec<Cell>, Vec<Range<usize>>), String>;

    /// Refuses an order that names a bundle or a node which this farm's workers could not get.
    async fn admit(&self, order: &Order) -> Result<(), Status>;

    /// The names of the libraries that it can provide.
    fn libraries(&self) -> Vec<String> {
        Vec::new()
    }

    async fn provide(&self, _request: ProvideRequest, _remarks: UnboundedSender<String>) -> Result<Provision, Status> {
        Err(Status::unimplemented("this controller builds nothing"))
    }

    /// What a bundle must have been built with to run on workers that are started on demand, if they are.
    fn fits(&self) -> Vec<String> {
        Vec::new()
    }

    /// What the builder that was given this name is to build.
    fn errand(&self, _name: &str) -> Option<ProvideRequest> {
        None
    }

    fn deliver(&self, _delivery: Delivery) {}

    /// Refuses an archive that is not the bundle of this digest.
    async fn check_upload(&self, _digest: Digest, _archive: Vec<u8>) -> Result<(), Status> {
        Err(Status::unimplemented("this controller takes no bundles"))
    }
}

pub struct Settings {
    pub build: Digest,
    pub access: Access,
    pub deadlines: queue::Deadlines,
    /// How long a run waits for a store that is down or full.
    pub store_patience: Duration,
}

pub fn require_same_build(who: &str, build: &str, controllers: &str) -> Result<(), Status> {
    let [theirs, ours] = [build, controllers].map(|build| build.trim_start_matches("sha256:"));
    (theirs == ours).then_some(()).ok_or_else(|| {
        Status::failed_precondition(format!(
            "the {who} is of psbt-farm build {theirs:.16} and the controller of build {ours:.16}; \
             another build could judge otherwise, so both must be the same"
        ))
    })
}

pub fn status_of(error: StoreError) -> Status {
    match error {
        _ if error.is_transient() => Status::unavailable(error.to_string()),
        StoreError::Failed { .. } => Status::aborted(error.to_string()),
        _ => Status::failed_precondition(error.to_string()),
    }
}

/// A lock on state that stays consistent even if a holder panicked.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
