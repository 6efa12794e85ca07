//! The one task that owns the queue. Everything else sends it events.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::{Duration, Instant},
};

use farm_proto::{
    Cell,
    grpc::{ControllerMessage, Lease, ShardResult, controller_message, worker_message::Message},
};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tonic::Status;

use crate::queue::{ShardQueue, WorkerId};

pub(crate) enum Event {
    RunStarted(String, Run),
    RunEnded(String),
    WorkerJoined(WorkerId, Outbox),
    WorkerSaid(WorkerId, Message),
    WorkerLeft(WorkerId),
}

pub(crate) type Outbox = UnboundedSender<Result<ControllerMessage, Status>>;

pub(crate) struct Run {
    pub order: Vec<u8>,
    /// For each shard that the cache does not hold whole, the cells to run.
    pub shards: BTreeMap<usize, Vec<Cell>>,
    /// To the task that commits the run: a shard's index and its one result.
    pub results: UnboundedSender<(usize, ShardResult)>,
}

struct Worker {
    outbox: Outbox,
    ready: usize,
    /// The runs whose orders it has been sent.
    knows: HashSet<String>,
}

impl Worker {
    fn send(&self, message: controller_message::Message) {
        // If its stream has closed, `WorkerLeft` is on its way.
        let _ = self.outbox.send(Ok(ControllerMessage { message: Some(message) }));
    }
}

#[derive(Default)]
pub(crate) struct Dispatcher {
    queue: ShardQueue,
    runs: HashMap<String, Run>,
    workers: BTreeMap<WorkerId, Worker>,
}

impl Dispatcher {
    pub async fn serve(mut self, mut events: UnboundedReceiver<Event>) {
        let mut clock = tokio::time::interval(Duration::from_secs(1));
        loop {
            tokio::select! {
                event = events.recv() => match event {
                    Some(event) => self.handle(event, Instant::now()),
                    None => return,
                },
                _ = clock.tick() => self.queue.expire(Instant::now()),
            }
            self.hand_out(Instant::now());
        }
    }

    fn handle(&mut self, event: Event, now: Instant) {
        match event {
            Event::RunStarted(id, run) => {
                self.queue.add_run(&id, run.shards.keys().copied());
                self.runs.insert(id, run);
            }
            Event::RunEnded(id) => {
                self.queue.remove_run(&id);
                self.runs.remove(&id);
                for worker in self.workers.values_mut() {
                    if worker.knows.remove(&id) {
                        worker.send(controller_message::Message::RunEnded(id.clone()));
                    }
                }
            }
            Event::WorkerJoined(id, outbox) => {
                drop(self.workers.insert(id, Worker { outbox, ready: 0, knows: HashSet::new() }))
            }
            Event::WorkerLeft(id) => {
                self.workers.remove(&id);
                self.queue.worker_left(id);
            }
            Event::WorkerSaid(id, Message::Ready(_)) => {
                self.workers.entry(id).and_modify(|worker| worker.ready += 1);
            }
            Event::WorkerSaid(id, Message::Heartbeat(_) | Message::Hello(_)) => self.queue.renew(id, now),
            Event::WorkerSaid(id, Message::Result(result)) => {
                if let Some(shard) = self.queue.complete(id, result.lease) {
                    // If the run's task has ended, `RunEnded` is on its way.
                    let _ = self.runs[&shard.run].results.send((shard.index, result));
                }
            }
        }
    }

    fn hand_out(&mut self, now: Instant) {
        while let Some((&worker_id, worker)) = self.workers.iter_mut().max_by_key(|(_, worker)| worker.ready)
            && worker.ready > 0
            && let Some((id, shard)) = self.queue.lease(worker_id, now)
        {
            worker.ready -= 1;
            let run = &self.runs[&shard.run];
            let order = if worker.knows.insert(shard.run.clone()) { run.order.clone() } else { Vec::new() };
            let cells = run.shards[&shard.index].clone();
            worker.send(controller_message::Message::Lease(Lease { id, run: shard.run, order, cells }));
        }
    }
}
