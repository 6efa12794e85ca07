//! Which worker gets which shard. No I/O, and time is an argument.
//!
//! Whatever is lost, late or repeated, each shard is completed once, and only a cell that was alone on a worker for
//! that worker's end is held responsible for it.

mod run;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
    time::Duration,
};

use farm_proto::{Digest, grpc::WorkerDescription};
use run::RunQueue;
pub use run::{Loss, Shard};

/// More leases than this no worker can use.
const MOST_LEASES: usize = 512;

/// A worker has this many bundles warm, at a guess.
const MOST_WARM: usize = 48;

/// Of a run's waiting shards, how many whoever starts workers is told of.
const MOST_FORETOLD: usize = 1000;

/// How long a worker that declined a run is offered no more of it.
pub const DECLINE_TIME: Duration = Duration::from_secs(10);

pub type WorkerId = u64;
pub type LeaseId = u64;

/// Since the controller started.
pub type Time = Duration;

/// What a shard needs of a worker, or what a worker offers.
pub type Traits = Arc<BTreeSet<String>>;

/// What a worker can run.
#[derive(Default)]
pub struct Abilities {
    pub offers: Traits,
    /// Its bundles, if it cannot fetch others.
    pub only: Option<HashSet<Digest>>,
}

impl Abilities {
    fn has(&self, bundles: &[Digest]) -> bool {
        self.only.as_ref().is_none_or(|only| bundles.iter().all(|bundle| only.contains(bundle)))
    }

    fn cover(&self, shard: &Shard) -> bool {
        shard.needs.is_subset(&self.offers) && self.has(&shard.bundles)
    }
}

#[derive(Clone, Copy)]
pub struct Deadlines {
    /// For a worker's next heartbeat.
    pub heartbeat: Duration,
    /// For a lease's next finished cell.
    pub progress: Duration,
}

impl Default for Deadlines {
    fn default() -> Self {
        // Cells may queue for many minutes behind a library that hangs.
        Self { heartbeat: Duration::from_secs(60), progress: Duration::from_secs(60 * 60) }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Grant {
    pub worker: WorkerId,
    pub lease: LeaseId,
    pub run: String,
    pub shard: usize,
    /// It is the worker's only lease, and its cells are to run one at a time.
    pub careful: bool,
    /// Cells that are not to be run, by their index in the run.
    pub skip: Vec<usize>,
    pub skip_all: bool,
}

struct Lease {
    run: String,
    shard: usize,
    careful: bool,
    /// In a careful lease, the cell that is running.
    cell: Option<usize>,
    done: u64,
    progressed_at: Time,
}

struct Worker {
    name: String,
    abilities: Abilities,
    ready: usize,
    draining: bool,
    heard_at: Time,
    leases: BTreeMap<LeaseId, Lease>,
    warm: HashSet<Digest>,
    /// By run: until when, and why.
    declined: BTreeMap<String, (Time, String)>,
}

impl Worker {
    fn takes(&self, run: &str) -> bool {
        !self.draining && !self.declined.contains_key(run)
    }
}

#[derive(Default)]
pub struct Queue {
    deadlines: Deadlines,
    runs: BTreeMap<String, RunQueue>,
    workers: BTreeMap<WorkerId, Worker>,
    last_lease: LeaseId,
}

impl Queue {
    pub fn new(deadlines: Deadlines) -> Self {
        Self { deadlines, ..Self::default() }
    }

    /// `losses` are those from before the controller last started.
    pub fn add_run(&mut self, run: &str, shards: Vec<Shard>, losses: &[Loss]) {
        self.runs.insert(run.to_owned(), RunQueue::new(shards, losses));
    }

    /// Queues a shard that was complete, or that the run did not have.
    pub fn reopen(&mut self, run: &str, shard: Shard) {
        if let Some(run) = self.runs.get_mut(run) {
            run.add(shard);
        }
    }

    pub fn remove_run(&mut self, run: &str) {
        self.runs.remove(run);
        for worker in self.workers.values_mut() {
            worker.leases.retain(|_, lease| lease.run != run);
            worker.declined.remove(run);
        }
    }

    pub fn join(&mut self, id: WorkerId, name: String, abilities: Abilities, now: Time) {
        let (leases, warm, declined) = Default::default();
        self.workers
            .insert(id, Worker { name, abilities, ready: 0, draining: false, heard_at: now, leases, warm, declined });
    }

    /// Takes back its leases. Gives each one's run, and the loss to store.
    pub fn leave(&mut self, id: WorkerId, why: &str) -> Vec<(String, Loss)> {
        let Some(Worker { name, leases, .. }) = self.workers.remove(&id) else { return Vec::new() };
        let lose = |Lease { run, shard, cell, careful, .. }| {
            let loss = Loss { shard, cell, careful, worker: name.clone(), why: why.to_owned() };
            self.runs.get_mut(&run)?.lose(&loss);
            Some((run, loss))
        };
        leases.into_values().filter_map(lose).collect()
    }

    pub fn ready(&mut self, id: WorkerId) {
        self.workers.entry(id).and_modify(|worker| worker.ready = (worker.ready + 1).min(MOST_LEASES));
    }

    pub fn drain(&mut self, id: WorkerId) {
        self.workers.entry(id).and_modify(|worker| worker.draining = true);
    }

    pub fn is_drained(&self, id: WorkerId) -> bool {
        self.workers.get(&id).is_some_and(|worker| worker.draining && worker.leases.is_empty())
    }

    /// `done` has, for each lease, how many of its cells are.
    pub fn heartbeat(&mut self, id: WorkerId, done: impl IntoIterator<Item = (LeaseId, u64)>, now: Time) {
        let Some(worker) = self.workers.get_mut(&id) else { return };
        worker.heard_at = now;
        for (lease, done) in done {
            if let Some(lease) = worker.leases.get_mut(&lease).filter(|lease| lease.done < done) {
                (lease.done, lease.progressed_at) = (done, now);
            }
        }
    }

    /// The run and shard of a lease that the worker still holds.
    pub fn leased(&self, id: WorkerId, lease: LeaseId) -> Option<(&str, usize)> {
        self.workers.get(&id)?.leases.get(&lease).map(|lease| (lease.run.as_str(), lease.shard))
    }

    /// Notes which cell of a careful lease is about to run, by its index in the run.
    pub fn starting(&mut self, id: WorkerId, lease: LeaseId, cell: usize) {
        let lease = self.workers.get_mut(&id).and_then(|worker| worker.leases.get_mut(&lease));
        if let Some(lease) = lease.filter(|lease| lease.careful) {
            lease.cell = Some(cell);
        }
    }

    /// The run and shard to commit, if the worker still holds this lease.
    pub fn complete(&mut self, id: WorkerId, lease: LeaseId) -> Option<(String, usize)> {
        let Lease { run, shard, .. } = self.workers.get_mut(&id)?.leases.remove(&lease)?;
        self.runs.get_mut(&run)?.complete(shard);
        Some((run, shard))
    }

    /// One of the run's completed shards has left the controller's memory.
    pub fn stored(&mut self, run: &str) {
        if let Some(run) = self.runs.get_mut(run) {
            run.unstored = run.unstored.saturating_sub(1);
        }
    }

    pub fn decline(&mut self, id: WorkerId, lease: LeaseId, why: String, now: Time) {
        if let Some(worker) = self.workers.get_mut(&id)
            && let Some(Lease { run, shard, .. }) = worker.leases.remove(&lease)
            && let Some(queue) = self.runs.get_mut(&run)
        {
            queue.give_back(shard);
            worker.declined.insert(run, (now + DECLINE_TIME, why));
        }
    }

    /// The workers that have missed a deadline, and which. The caller makes them leave.
    pub fn overdue(&mut self, now: Time) -> Vec<(WorkerId, &'static str)> {
        let mut overdue = Vec::new();
        for (&id, worker) in &mut self.workers {
            worker.declined.retain(|_, (until, _)| now < *until);
            if now >= worker.heard_at + self.deadlines.heartbeat {
                overdue.push((id, "it sent no heartbeat in time"));
            } else if worker.leases.values().any(|lease| now >= lease.progressed_at + self.deadlines.progress) {
                overdue.push((id, "one of its shards made no progress in time"));
            }
        }
        overdue
    }

    /// Hands out all that can be, a lease at a time to each worker, the least busy first.
    pub fn assign(&mut self, now: Time) -> Vec<Grant> {
        let mut grants = Vec::new();
        if !self.runs.values().any(RunQueue::has_work) {
            return grants;
        }
        let is_free = |worker: &Worker| worker.ready > 0 && !worker.leases.values().any(|lease| lease.careful);
        let free = self.workers.iter().filter(|(_, worker)| is_free(worker));
        let mut free: BTreeSet<_> = free.map(|(&id, worker)| (worker.leases.len(), id)).collect();
        // For each suspect shard that waits, one busy worker is given nothing, so that it becomes idle.
        let mut awaited = HashSet::new();
        while let Some((held, id)) = free.pop_first() {
            let worker = &self.workers[&id];
            let suspect = self.runs.iter().filter(|(run, _)| worker.takes(run)).find_map(|(run, queue)| {
                let mut suspects = queue.suspects(&worker.abilities).map(|shard| (run.clone(), shard));
                suspects.find(|suspect| !awaited.contains(suspect))
            });
            match suspect {
                Some(suspect) if held > 0 => drop(awaited.insert(suspect)),
                Some((run, shard)) => grants.push(self.grant(id, run, shard, now)),
                None => {
                    let Some((run, shard)) = self.choose(worker) else { continue };
                    grants.push(self.grant(id, run, shard, now));
                    free.extend((self.workers[&id].ready > 0).then_some((held + 1, id)));
                }
            }
        }
        grants
    }

    /// From the run that has the fewest leases, so that a large one starves no other.
    fn choose(&self, worker: &Worker) -> Option<(String, usize)> {
        let mut runs: Vec<_> = self.runs.iter().filter(|(run, _)| worker.takes(run)).collect();
        runs.sort_by_key(|(_, queue)| (queue.leased, queue.last_lease));
        let choice = |(run, queue): (&String, &RunQueue)| {
            Some((run.clone(), queue.choose(&worker.abilities, &worker.warm, self.workers.len())?))
        };
        runs.into_iter().find_map(choice)
    }

    fn grant(&mut self, id: WorkerId, run: String, shard: usize, now: Time) -> Grant {
        self.last_lease += 1;
        let queue = self.runs.get_mut(&run).expect("the run was just chosen");
        let worker = self.workers.get_mut(&id).expect("the worker was just chosen");
        let (careful, skip, skip_all) = (queue.is_suspect(shard), queue.killers(shard), queue.is_given_up(shard));
        if worker.warm.len() > MOST_WARM {
            worker.warm.clear();
        }
        worker.warm.extend(queue.take(shard, self.last_lease));
        worker.ready -= 1;
        worker.leases.insert(
            self.last_lease,
            Lease { run: run.clone(), shard, careful, cell: None, done: 0, progressed_at: now },
        );
        Grant { worker: id, lease: self.last_lease, run, shard, careful, skip, skip_all }
    }

    /// What the run has shards waiting for that no connected worker has.
    pub fn lack(&self, run: &str) -> Option<String> {
        let serves =
            |shard: &Shard| self.workers.values().any(|worker| worker.takes(run) && worker.abilities.cover(shard));
        let shard @ Shard { needs, .. } = self.runs.get(run)?.heads().find(|shard| !serves(shard))?;
        let able = self.workers.values().filter(|worker| worker.abilities.cover(shard));
        if let Some((name, why)) = able.filter_map(|worker| Some((&worker.name, &worker.declined.get(run)?.1))).next() {
            return Some(format!("a worker that can run it; {name} cannot: {why}"));
        }
        let needs = needs.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
        Some(match self.workers.values().filter(|worker| !worker.draining).count() {
            0 => format!("a worker with {needs}; none is connected"),
            connected => format!("a worker with {needs}; none of the {connected} connected has all that"),
        })
    }

    pub fn was_declined(&self, run: &str) -> bool {
        self.workers.values().any(|worker| worker.declined.contains_key(run))
    }

    /// For each run that has shards waiting, the smallest first: the bundles of each of its first shards.
    pub fn waiting_bundles(&self) -> Vec<Vec<BTreeSet<Digest>>> {
        let mut runs: Vec<_> = self.runs.values().filter(|run| run.has_work()).collect();
        runs.sort_by_key(|run| run.depth());
        runs.iter()
            .map(|run| run.first(MOST_FORETOLD).map(|shard| shard.bundles.iter().copied().collect()).collect())
            .collect()
    }

    /// How many shards wait for a lease.
    pub fn depth(&self) -> usize {
        self.runs.values().map(RunQueue::depth).sum()
    }

    pub fn describe_workers(&self) -> Vec<WorkerDescription> {
        let describe = |worker: &Worker| WorkerDescription {
            name: worker.name.clone(),
            offers: worker.abilities.offers.iter().cloned().collect(),
            leases: worker.leases.len() as u64,
            draining: worker.draining,
        };
        self.workers.values().map(describe).collect()
    }
}
