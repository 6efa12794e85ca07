//! The one task that owns the queue. Everything else sends it events.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use farm_proto::grpc::{
    ControllerMessage, Empty, Hello, Lease, ShardResult, Welcome, WorkerDescription, controller_message,
    worker_message::Message,
};
use farm_telemetry::metrics;
use tokio::{
    sync::{
        mpsc::{UnboundedReceiver, UnboundedSender},
        oneshot,
    },
    time::MissedTickBehavior,
};
use tonic::Status;
use tracing::Span;

use crate::{
    Demand,
    queue::{Abilities, Deadlines, Grant, LeaseId, Loss, Queue, Shard, Time, WorkerId},
    work::Work,
};

const TICK: Duration = Duration::from_millis(250);

/// A worker that is only just joining is no reason to tell a client that none is there.
const LACK_TIME: Duration = Duration::from_secs(1);

pub(crate) enum Event {
    RunStarted(String, Run, Vec<Shard>, Vec<Loss>),
    Reopened(String, Shard),
    /// One of a worker's results for this run has been dealt with.
    Stored(String),
    RunEnded(String),
    WorkerJoined(WorkerId, Hello, Outbox),
    WorkerSaid(WorkerId, Message),
    WorkerLeft(WorkerId),
    Describe(oneshot::Sender<Vec<WorkerDescription>>),
    Demand(oneshot::Sender<Demand>),
    /// Why no workers come, and whether none will.
    LackExplained(String, bool),
}

/// What the task that commits a run is told.
pub(crate) enum Report {
    Result(usize, ShardResult),
    Lost(Loss),
    /// What its shards wait for, or nothing if they no longer do.
    Lack(String),
    /// No worker will come for it.
    Hopeless(String),
}

pub(crate) type Outbox = UnboundedSender<Result<ControllerMessage, Status>>;

pub(crate) struct Run {
    order: Vec<u8>,
    work: Arc<Work>,
    reports: UnboundedSender<Report>,
    span: Span,
    served_at: Option<Time>,
    lack: String,
}

impl Run {
    pub fn new(order: Vec<u8>, work: Arc<Work>, reports: UnboundedSender<Report>, span: Span) -> Self {
        Self { order, work, reports, span, served_at: None, lack: String::new() }
    }

    fn report(&self, report: Report) {
        // If the run's task has ended, `RunEnded` is on its way.
        let _ = self.reports.send(report);
    }
}

struct Worker {
    name: String,
    outbox: Outbox,
    /// The runs whose orders it has been sent.
    knows: HashSet<String>,
    /// The span of each lease that it holds, and the lease's run.
    spans: HashMap<LeaseId, (Span, String)>,
}

impl Worker {
    fn send(&self, message: controller_message::Message) {
        // If its stream has closed, `WorkerLeft` is on its way.
        let _ = self.outbox.send(Ok(ControllerMessage { message: Some(message) }));
    }
}

pub(crate) struct Dispatcher {
    queue: Queue,
    deadlines: Deadlines,
    runs: HashMap<String, Run>,
    workers: HashMap<WorkerId, Worker>,
    /// Counted in ticks, so that a pause of the controller itself costs no worker its leases.
    now: Time,
    /// From whoever starts workers on demand.
    lack_cause: Option<String>,
}

impl Dispatcher {
    pub fn new(deadlines: Deadlines) -> Self {
        Self {
            queue: Queue::new(deadlines),
            deadlines,
            runs: HashMap::new(),
            workers: HashMap::new(),
            now: Time::ZERO,
            lack_cause: None,
        }
    }

    pub async fn serve(mut self, mut events: UnboundedReceiver<Event>) {
        let (mut clock, mut batch) = (tokio::time::interval(TICK), Vec::new());
        clock.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                received = events.recv_many(&mut batch, 256) => match received {
                    0 => return,
                    _ => batch.drain(..).for_each(|event| self.handle(event)),
                },
                _ = clock.tick() => self.tick(),
            }
            for grant in self.queue.assign(self.now) {
                self.send_lease(grant);
            }
        }
    }

    fn tick(&mut self) {
        self.now += TICK;
        metrics::queue(self.queue.depth(), self.workers.len());
        for (id, why) in self.queue.overdue(self.now) {
            let _ = self.workers[&id]
                .outbox
                .send(Err(Status::deadline_exceeded(format!("its leases were taken back: {why}"))));
            self.remove_worker(id, why);
        }
        for (id, run) in &mut self.runs {
            let lack = self
                .queue
                .lack(id)
                .map(|lack| self.lack_cause.clone().filter(|_| !self.queue.was_declined(id)).unwrap_or(lack));
            run.served_at = run.served_at.filter(|_| lack.is_some()).or(Some(self.now));
            let lack = lack
                .filter(|_| run.served_at.is_some_and(|served_at| self.now >= served_at + LACK_TIME))
                .unwrap_or_default();
            if lack != run.lack {
                run.lack.clone_from(&lack);
                run.report(Report::Lack(lack));
            }
        }
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::RunStarted(id, run, shards, losses) => {
                self.queue.add_run(&id, shards, &losses);
                self.runs.insert(id, run);
            }
            Event::Reopened(run, shard) => self.queue.reopen(&run, shard),
            Event::Stored(run) => self.queue.stored(&run),
            Event::RunEnded(run) => {
                self.queue.remove_run(&run);
                self.runs.remove(&run);
                for (&id, worker) in &mut self.workers {
                    if worker.knows.remove(&run) {
                        worker.spans.retain(|_, (_, of)| *of != run);
                        worker.send(controller_message::Message::RunEnded(run.clone()));
                        release_if_drained(&self.queue, id, worker);
                    }
                }
            }
            Event::WorkerJoined(id, Hello { name, offers, only, .. }, outbox) => {
                tracing::info!(worker = name, ?offers, "a worker joined");
                let only = only.map(|only| only.digests.iter().filter_map(|digest| digest.parse().ok()).collect());
                self.queue.join(
                    id,
                    name.clone(),
                    Abilities { offers: Arc::new(offers.into_iter().collect()), only },
                    self.now,
                );
                let worker = Worker { name, outbox, knows: HashSet::new(), spans: HashMap::new() };
                let [heartbeat_deadline_ms, progress_deadline_ms] =
                    [self.deadlines.heartbeat, self.deadlines.progress].map(|deadline| deadline.as_millis() as u64);
                worker.send(controller_message::Message::Welcome(Welcome {
                    heartbeat_deadline_ms,
                    progress_deadline_ms,
                }));
                self.workers.insert(id, worker);
            }
            Event::WorkerSaid(id, message) => self.hear(id, message),
            Event::WorkerLeft(id) => self.remove_worker(id, "its stream ended"),
            Event::Demand(reply) => {
                let libraries = self.runs.values().flat_map(|run| run.work.libraries.values());
                let libraries =
                    libraries.filter_map(|library| Some((library.adapter()?.digest, library.clone()))).collect();
                let is_lacking = self.runs.keys().any(|run| self.queue.lack(run).is_some());
                drop(reply.send(Demand {
                    is_lacking,
                    runs: self.queue.waiting_bundles(),
                    libraries,
                    ..Demand::default()
                }));
            }
            Event::LackExplained(cause, hopeless) => {
                let lacking = self.runs.iter().filter(|(id, _)| hopeless && self.queue.lack(id).is_some());
                lacking.for_each(|(_, run)| run.report(Report::Hopeless(cause.clone())));
                self.lack_cause = Some(cause);
            }
            Event::Describe(reply) => drop(reply.send(self.queue.describe_workers())),
        }
    }

    fn hear(&mut self, id: WorkerId, message: Message) {
        let Some(worker) = self.workers.get_mut(&id) else { return };
        match message {
            Message::Hello(_) => {}
            Message::Ready(_) => self.queue.ready(id),
            Message::Heartbeat(heartbeat) => self.queue.heartbeat(id, heartbeat.done, self.now),
            Message::Draining(_) => self.queue.drain(id),
            Message::Decline(decline) => {
                let why: String = decline.reason.chars().take(1000).collect();
                tracing::warn!(worker = worker.name, why, "a worker declined a shard");
                worker.spans.remove(&decline.lease);
                self.queue.decline(id, decline.lease, why, self.now);
            }
            Message::Starting(start) => {
                let cell =
                    |(run, shard): (&str, usize)| self.runs[run].work.leased(shard).get(start.place as usize).copied();
                if let Some(cell) = self.queue.leased(id, start.lease).and_then(cell) {
                    self.queue.starting(id, start.lease, cell);
                    worker.send(controller_message::Message::Proceed(Empty {}));
                }
            }
            Message::Result(result) => {
                worker.spans.remove(&result.lease);
                if let Some((run, shard)) = self.queue.complete(id, result.lease) {
                    self.runs[&run].report(Report::Result(shard, result));
                }
            }
        }
        release_if_drained(&self.queue, id, worker);
    }

    fn remove_worker(&mut self, id: WorkerId, why: &str) {
        let Some(worker) = self.workers.remove(&id) else { return };
        let losses = self.queue.leave(id, why);
        match losses.len() {
            0 => tracing::info!(worker = worker.name, why, "a worker left"),
            shards => {
                tracing::warn!(worker = worker.name, why, shards, "a worker was lost, and its shards are queued again")
            }
        }
        for (run, loss) in losses {
            metrics::retried("shard");
            self.runs[&run].report(Report::Lost(loss));
        }
    }

    fn send_lease(&mut self, Grant { worker, lease, run: id, shard, careful, skip, skip_all }: Grant) {
        let (run, Some(worker)) = (&self.runs[&id], self.workers.get_mut(&worker)) else { return };
        let order = if worker.knows.insert(id.clone()) { run.order.clone() } else { Vec::new() };
        let leased = run.work.leased(shard);
        let skip =
            (0..).zip(&leased).filter(|(_, cell)| skip_all || skip.contains(cell)).map(|(place, _)| place).collect();
        let cells = leased.iter().map(|&cell| run.work.cells[cell].clone()).collect();
        let span = tracing::debug_span!(parent: &run.span, "lease", shard, worker = worker.name, careful);
        let traceparent = farm_telemetry::traceparent(&span);
        worker.spans.insert(lease, (span, id.clone()));
        worker.send(controller_message::Message::Lease(Lease {
            id: lease,
            run: id,
            order,
            cells,
            careful,
            skip,
            traceparent,
        }));
    }
}

fn release_if_drained(queue: &Queue, id: WorkerId, worker: &Worker) {
    if queue.is_drained(id) {
        worker.send(controller_message::Message::Drained(Empty {}));
    }
}
