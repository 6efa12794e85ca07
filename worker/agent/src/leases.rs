//! One stream to the controller. Its shards end with it, since the controller has by then given them to others.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use farm_proto::grpc::{
    self, Client, Decline, Empty, Heartbeat, Lease, ShardResult, WorkerMessage, controller_message,
    worker_message::Message,
};
use tokio::{
    sync::{mpsc, watch},
    task::{AbortHandle, JoinError, JoinSet},
    time::{MissedTickBehavior, interval},
};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Status;
use tracing::Instrument;

use crate::{
    Agent, AgentError,
    pace::{self, Pace},
    shard::{Outbox, Progress, Run},
};

const HEARTBEATS_PER_DEADLINE: u32 = 6;

struct Held {
    run: String,
    progress: Arc<Progress>,
    task: AbortHandle,
}

/// A lease, and its pack or why it is declined.
type Finished = (u64, Result<Result<Vec<u8>, String>, JoinError>);

struct Leases<'a> {
    agent: &'a Agent,
    outbox: Outbox,
    runs: HashMap<String, Arc<Run>>,
    held: HashMap<u64, Held>,
    tasks: JoinSet<Finished>,
    pace: Pace,
    reported_cpu: (f64, f64),
}

/// Ends well only when the worker has drained.
pub(crate) async fn work(
    agent: &Agent,
    mut controller: Client,
    mut drain: watch::Receiver<bool>,
    welcomed: &mut bool,
) -> Result<(), AgentError> {
    let (sender, outgoing) = mpsc::unbounded_channel();
    let outbox = Outbox(sender);
    outbox.send(Message::Hello(agent.hello.clone()));
    let greet = async {
        let mut incoming = controller.work(UnboundedReceiverStream::<WorkerMessage>::new(outgoing)).await?.into_inner();
        match incoming.message().await?.and_then(|message| message.message) {
            Some(controller_message::Message::Welcome(welcome)) => Ok((incoming, welcome)),
            _ => Err(Status::unavailable("the controller did not welcome the worker")),
        }
    };
    let (mut incoming, welcome) = tokio::select! {
        greeted = greet => greeted?,
        Ok(_) = drain.wait_for(|drain| *drain) => return Ok(()),
    };
    *welcomed = true;
    tracing::info!(worker = agent.hello.name, offers = ?agent.hello.offers, "connected to the controller");

    let (runs, held, tasks) = Default::default();
    let (pace, reported_cpu) = (Pace::new(agent.jobs), agent.supplier.cpu_seconds());
    let mut leases = Leases { agent, outbox, runs, held, tasks, pace, reported_cpu };
    let deadline = Duration::from_millis(welcome.heartbeat_deadline_ms.min(welcome.progress_deadline_ms).max(100));
    let (mut heartbeat, mut look) = (interval(deadline / HEARTBEATS_PER_DEADLINE), interval(pace::INTERVAL));
    [&mut heartbeat, &mut look].into_iter().for_each(|clock| clock.set_missed_tick_behavior(MissedTickBehavior::Delay));
    let (mut draining, mut busy_at) = (false, Instant::now());
    loop {
        busy_at = if leases.held.is_empty() { busy_at } else { Instant::now() };
        if !draining && (*drain.borrow() || agent.idle_limit.is_some_and(|limit| busy_at.elapsed() > limit)) {
            tracing::info!(shards = leases.held.len(), "draining: finishing the shards at hand");
            draining = true;
            leases.outbox.send(Message::Draining(Empty {}));
        }
        for _ in 0..leases.pace.ask(leases.held.len()) {
            leases.outbox.send(Message::Ready(Empty {}));
        }
        tokio::select! {
            message = incoming.message() => match message?.and_then(|message| message.message) {
                Some(controller_message::Message::Lease(lease)) => leases.take(lease)?,
                Some(controller_message::Message::RunEnded(run)) => leases.forget(&run),
                Some(controller_message::Message::Proceed(_)) => leases.held.values().for_each(|held| held.progress.proceed.notify_one()),
                Some(controller_message::Message::Drained(_)) => return Ok(()),
                _ => return Err(Status::unavailable("the controller ended the stream").into()),
            },
            Some(finished) = leases.tasks.join_next() => match finished {
                Err(error) if error.is_cancelled() => {}
                finished => leases.answer(finished?)?,
            },
            _ = heartbeat.tick() => {
                let done = leases.held.iter().map(|(&lease, held)| (lease, held.progress.done.load(Ordering::Relaxed)));
                leases.outbox.send(Message::Heartbeat(Heartbeat { done: done.collect() }));
            }
            _ = look.tick() => leases.look(),
        }
    }
}

impl Leases<'_> {
    fn take(&mut self, mut lease: Lease) -> Result<(), AgentError> {
        self.pace.leased();
        if !self.runs.contains_key(&lease.run) {
            self.runs.insert(
                lease.run.clone(),
                Run::new(self.agent, serde_json::from_slice(&std::mem::take(&mut lease.order))?),
            );
        }
        let (id, run, progress) = (lease.id, lease.run.clone(), Arc::new(Progress::default()));
        let span =
            farm_telemetry::child_of(&lease.traceparent, tracing::debug_span!("shard", cells = lease.cells.len()));
        let shard = self.runs[&run].clone().shard(lease, progress.clone(), self.outbox.clone()).instrument(span);
        let task = self.tasks.spawn(async move { (id, shard.await) });
        self.held.insert(id, Held { run, progress, task });
        Ok(())
    }

    fn forget(&mut self, run: &str) {
        self.runs.remove(run);
        self.held.extract_if(|_, held| held.run == run).for_each(|(_, held)| held.task.abort());
    }

    fn answer(&mut self, (lease, outcome): Finished) -> Result<(), AgentError> {
        self.held.remove(&lease);
        let before = std::mem::replace(&mut self.reported_cpu, self.agent.supplier.cpu_seconds());
        let (adapter_cpu_seconds, node_cpu_seconds) = (self.reported_cpu.0 - before.0, self.reported_cpu.1 - before.1);
        self.outbox.send(match outcome? {
            Ok(pack) if pack.len() < grpc::MAX_MESSAGE_BYTES - grpc::CHUNK_BYTES => {
                Message::Result(ShardResult { lease, pack, adapter_cpu_seconds, node_cpu_seconds })
            }
            Ok(_) => Message::Decline(Decline { lease, reason: "a shard's pack is over the limit of 255 MiB".into() }),
            Err(reason) => {
                tracing::warn!(reason, "declining a shard");
                Message::Decline(Decline { lease, reason })
            }
        });
        Ok(())
    }

    fn look(&mut self) {
        let is_moving = |held: &Held| !held.progress.is_running.load(Ordering::Relaxed);
        let finished_a_cell =
            self.runs.values().filter(|run| run.progressed.swap(false, Ordering::Relaxed)).count() > 0;
        let cpu_seconds = || Some(self.agent.supplier.cpu_seconds()).map_or(0.0, |(adapters, node)| adapters + node);
        self.pace.look(finished_a_cell || self.held.is_empty() || self.held.values().any(is_moving), cpu_seconds);
    }
}
