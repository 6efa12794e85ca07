//! The worker's lease loop: take a shard, run its cells, return one pack.

mod shard;

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use farm_engine::Catalog;
use farm_proto::{
    Digest, Order,
    grpc::{
        HEARTBEAT_INTERVAL, Heartbeat, Hello, Lease, Ready, ShardResult, WorkerMessage, controller_message,
        farm_client::FarmClient, worker_message::Message,
    },
};
use farm_runtime::Runtime;
use shard::Run;
use tokio::{
    sync::mpsc,
    task::{JoinError, JoinSet},
    time::{MissedTickBehavior, interval},
};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::transport::Channel;

/// If no cell finishes for this long, the shards at hand are waiting for a slow library, and another is taken.
const STALL: Duration = Duration::from_millis(100);
const MOST_SHARDS: usize = 512;

#[derive(Debug, thiserror::Error)]
pub enum AgentError {
    #[error("the controller ended the worker's stream: {}", .0.message())]
    Stream(#[from] tonic::Status),
    #[error("the controller sent a lease without a readable order: {0}")]
    Order(#[from] serde_json::Error),
    #[error("a shard's task failed: {0}")]
    Task(#[from] JoinError),
}

pub struct Agent {
    pub catalog: Arc<Catalog>,
    pub runtime: Arc<Runtime>,
    pub build: Digest,
    /// How many cores to keep busy.
    pub jobs: usize,
}

impl Agent {
    /// Works until the controller closes the stream.
    ///
    /// # Errors
    ///
    /// Fails if the stream breaks. Nothing that a library does is an error here.
    pub async fn work(self, mut controller: FarmClient<Channel>) -> Result<(), AgentError> {
        let (outbox, outgoing) = mpsc::unbounded_channel();
        // A closed stream shows on the receiving side.
        let send = |message| drop(outbox.send(WorkerMessage { message: Some(message) }));
        send(Message::Hello(Hello { build: self.build.to_string() }));
        let mut incoming = controller.work(UnboundedReceiverStream::new(outgoing)).await?.into_inner();

        let mut runs: HashMap<String, Arc<Run>> = HashMap::new();
        let mut shards = JoinSet::new();
        let (mut asked, mut stalled, mut reported_cpu) = (0, false, (0.0, 0.0));
        let (mut heartbeat, mut stall_check) = (interval(HEARTBEAT_INTERVAL), interval(STALL));
        stall_check.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            // More shards than cores, since most of a cell's time is spent waiting for someone else.
            let wanted = if std::mem::take(&mut stalled) && asked == 0 { shards.len() + 1 } else { 2 * self.jobs };
            while shards.len() + asked < wanted.min(MOST_SHARDS) {
                send(Message::Ready(Ready {}));
                asked += 1;
            }
            tokio::select! {
                message = incoming.message() => match message?.and_then(|message| message.message) {
                    Some(controller_message::Message::Lease(lease)) => {
                        asked = usize::saturating_sub(asked, 1);
                        let run = self.run_of(&lease, &mut runs)?;
                        shards.spawn(async move { (lease.id, run.shard(lease.cells).await) });
                    }
                    Some(controller_message::Message::RunEnded(run)) => drop(runs.remove(&run)),
                    None => return Ok(()),
                },
                Some(done) = shards.join_next() => {
                    let (lease, pack) = done?;
                    let before = std::mem::replace(&mut reported_cpu, self.runtime.cpu_seconds());
                    let (adapter_cpu_seconds, node_cpu_seconds) = (reported_cpu.0 - before.0, reported_cpu.1 - before.1);
                    send(Message::Result(ShardResult { lease, pack: pack?, adapter_cpu_seconds, node_cpu_seconds }));
                }
                _ = heartbeat.tick() => send(Message::Heartbeat(Heartbeat {})),
                _ = stall_check.tick() => {
                    stalled = runs.values().filter(|run| run.progressed.swap(false, Ordering::Relaxed)).count() == 0;
                }
            }
        }
    }

    fn run_of(&self, lease: &Lease, runs: &mut HashMap<String, Arc<Run>>) -> Result<Arc<Run>, AgentError> {
        if !runs.contains_key(&lease.run) {
            let order: Order = serde_json::from_slice(&lease.order)?;
            runs.insert(lease.run.clone(), Run::new(self.catalog.clone(), self.runtime.clone(), &order));
        }
        Ok(runs[&lease.run].clone())
    }
}
