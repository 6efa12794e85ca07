//! The runs that this controller is conducting. Each has one task, which no client owns.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use farm_proto::{Order, grpc::RunDescription};
use farm_store::{Store, StoreError};
use tokio::sync::{Notify, mpsc::UnboundedSender, watch};
use tonic::Status;

use crate::{
    Steward,
    dispatch::Event,
    lock,
    run::{Conductor, State},
    status_of,
};

pub(crate) struct Shared {
    pub store: Store,
    pub steward: Arc<dyn Steward>,
    pub build: String,
    pub store_patience: Duration,
    pub dispatcher: UnboundedSender<Event>,
    pub runs: Mutex<BTreeMap<String, Handle>>,
}

pub(crate) struct Handle {
    state: watch::Receiver<State>,
    cancel: Arc<Notify>,
}

impl Shared {
    pub fn tell(&self, event: Event) {
        // The dispatcher outlives every sender, unless the process is ending.
        let _ = self.dispatcher.send(event);
    }

    pub fn following(&self, id: &str) -> Option<watch::Receiver<State>> {
        lock(&self.runs).get(id).map(|handle| handle.state.clone())
    }

    /// Conducts the run, unless that is being done already.
    pub fn launch(self: &Arc<Self>, id: &str, order: Option<Order>, traceparent: &str) -> watch::Receiver<State> {
        let start = || {
            let ((sender, state), cancel) = (watch::channel(State::default()), Arc::new(Notify::new()));
            let span = farm_telemetry::child_of(traceparent, tracing::debug_span!(parent: None, "run", run = id));
            let conductor = Conductor { shared: self.clone(), id: id.to_owned(), state: sender, span };
            tokio::spawn(supervise(Arc::new(conductor), order, cancel.clone()));
            Handle { state, cancel }
        };
        lock(&self.runs).entry(id.to_owned()).or_insert_with(start).state.clone()
    }

    pub async fn cancel(&self, id: &str) -> Result<(), Status> {
        // The mark first, so that no restart takes the run up again.
        mark_cancelled(&self.store, id).await?;
        lock(&self.runs).get(id).inspect(|handle| handle.cancel.notify_one());
        Ok(())
    }

    pub fn describe_runs(&self) -> Vec<RunDescription> {
        let describe = |handle: &Handle| {
            let state = handle.state.borrow();
            Some(RunDescription { started: Some(state.started.clone()?), progress: Some(state.progress()) })
        };
        lock(&self.runs).values().filter_map(describe).collect()
    }
}

async fn supervise(conductor: Arc<Conductor>, order: Option<Order>, cancel: Arc<Notify>) {
    let Conductor { shared, id, state, .. } = &*conductor;
    let mut task = tokio::spawn(conductor.clone().conduct(order));
    let end = tokio::select! {
        end = &mut task => end.unwrap_or_else(|error| Err(Status::aborted(error.to_string()))),
        () = cancel.notified() => {
            task.abort();
            task.await.unwrap_or_else(|_| Err(status_of(StoreError::Cancelled { location: shared.store.run_location(id) })))
        }
    };
    match &end {
        Ok(_) => tracing::info!(run = id, "a run finished"),
        Err(status) => tracing::warn!(run = id, why = status.message(), "a run stopped"),
    }
    lock(&shared.runs).remove(id);
    state.send_modify(|state| state.end = Some(end));
}

/// Whichever controller has the run notices within seconds.
pub async fn mark_cancelled(store: &Store, id: &str) -> Result<(), Status> {
    if store.finished_manifest(id).await.map_err(status_of)?.is_some() {
        return Err(Status::failed_precondition(format!("run {id} has finished already")));
    }
    store.cancel(id).await.map_err(status_of)
}
