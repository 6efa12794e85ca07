//! Drives the queue through seeded schedules of every fault, a simulated second at a time.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use farm_scheduler::queue::{Deadlines, Grant, Loss, Queue, Shard, Time, WorkerId};
use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};

const CELLS_PER_SHARD: usize = 4;
const RUNS: [&str; 2] = ["nightly", "small"];
const DEADLINES: Deadlines = Deadlines { heartbeat: Duration::from_secs(5), progress: Duration::from_secs(20) };

/// A run and a shard or a cell of it.
type Place = (String, usize);

struct Held {
    grant: Grant,
    done: usize,
}

#[derive(Default)]
struct Worker {
    held: Vec<Held>,
    asked: usize,
    /// It is frozen or cut off until then, and afterwards says all that it would have said.
    silent_until: Time,
    draining: bool,
    /// The controller has ended its stream, which it has yet to notice.
    was_lost: bool,
}

struct World {
    random: TestRng,
    now: Time,
    queue: Queue,
    workers: BTreeMap<WorkerId, Worker>,
    last_worker: WorkerId,
    shards: [usize; 2],
    killers: BTreeSet<Place>,
    /// How often each cell was on a worker that ended.
    ends: BTreeMap<Place, usize>,
    /// What the controller has completed since it started.
    completed: BTreeSet<Place>,
    unstored: VecDeque<(Place, Vec<usize>)>,
    store_down_until: Time,
    /// The store: the cells that each pack gave up, and the lost attempts.
    packs: BTreeMap<Place, Vec<usize>>,
    losses: Vec<(String, Loss)>,
}

fn cells(shard: usize) -> std::ops::Range<usize> {
    shard * CELLS_PER_SHARD..(shard + 1) * CELLS_PER_SHARD
}

impl World {
    fn one_in(&mut self, chances: u64) -> bool {
        self.random.next_u64().is_multiple_of(chances)
    }

    fn restart_controller(&mut self) {
        (self.queue, self.completed) = (Queue::new(DEADLINES), BTreeSet::new());
        self.workers.clear();
        self.unstored.clear();
        for (run, count) in RUNS.into_iter().zip(self.shards) {
            let left = (0..count).filter(|&shard| !self.packs.contains_key(&(run.into(), shard)));
            let losses: Vec<_> = self.losses.iter().filter(|(of, _)| of == run).map(|(_, loss)| loss.clone()).collect();
            self.queue.add_run(
                run,
                left.map(|index| Shard { index, needs: Arc::default(), bundles: Vec::new() }).collect(),
                &losses,
            );
        }
    }

    fn lose(&mut self, id: WorkerId) {
        self.workers.entry(id).and_modify(|worker| worker.was_lost = true);
        for (run, loss) in self.queue.leave(id, "lost") {
            cells(loss.shard).for_each(|cell| *self.ends.entry((run.clone(), cell)).or_default() += 1);
            self.losses.push((run, loss));
        }
    }

    /// Whether it lives on.
    fn work(&mut self, id: WorkerId, worker: &mut Worker) -> bool {
        let is_known = !worker.was_lost;
        assert!(!is_known || worker.held.len() == 1 || worker.held.iter().all(|held| !held.grant.careful));
        for mut held in std::mem::take(&mut worker.held) {
            let Grant { lease, ref run, shard, careful, ref skip, .. } = held.grant;
            let step = if careful { 1 } else { 2 };
            for cell in cells(shard).skip(held.done).take(step).filter(|cell| !skip.contains(cell)) {
                self.queue.starting(id, lease, cell);
                if self.killers.contains(&(run.clone(), cell)) {
                    return false;
                }
            }
            held.done += step;
            if held.done < CELLS_PER_SHARD {
                worker.held.push(held);
            } else if self.one_in(50) {
                self.queue.decline(id, lease, "no room".into(), self.now);
            } else {
                // Twice, as a repeated message would.
                for place in [self.queue.complete(id, lease), self.queue.complete(id, lease)].into_iter().flatten() {
                    assert!(is_known && self.completed.insert(place.clone()), "{place:?} is completed twice, or late");
                    self.unstored.push_back((place, skip.clone()));
                }
            }
        }
        self.queue.heartbeat(id, worker.held.iter().map(|held| (held.grant.lease, held.done as u64)), self.now);
        while worker.held.len() + worker.asked < 3 {
            worker.asked += 1;
            self.queue.ready(id);
        }
        let was_drained = worker.draining && self.queue.is_drained(id);
        assert!(!was_drained || worker.held.is_empty());
        is_known && !was_drained
    }

    fn step(&mut self, wanted_workers: usize, has_faults: bool) {
        self.now += Duration::from_secs(1);
        if has_faults && self.one_in(60) {
            self.restart_controller();
        }
        if has_faults && self.one_in(40) {
            self.store_down_until = self.now + Duration::from_secs(10);
        }
        while self.workers.len() < wanted_workers {
            self.last_worker += 1;
            self.queue.join(self.last_worker, String::new(), Default::default(), self.now);
            self.workers.insert(self.last_worker, Worker::default());
        }
        for (id, mut worker) in std::mem::take(&mut self.workers) {
            match if has_faults { self.random.next_u64() % 100 } else { 99 } {
                0 => {
                    self.lose(id);
                    continue;
                }
                1 => worker.silent_until = self.now + Duration::from_secs(self.random.next_u64() % 10),
                2 => {
                    worker.draining = true;
                    self.queue.drain(id);
                }
                _ => {}
            }
            if self.now < worker.silent_until || self.work(id, &mut worker) {
                drop(self.workers.insert(id, worker))
            } else {
                self.lose(id)
            }
        }
        self.queue.overdue(self.now).into_iter().for_each(|(id, _)| self.lose(id));
        while self.now >= self.store_down_until
            && let Some((place, given_up)) = self.unstored.pop_front()
        {
            self.queue.stored(&place.0);
            assert!(self.packs.insert(place, given_up).is_none());
        }
        for grant in self.queue.assign(self.now) {
            let worker = self.workers.get_mut(&grant.worker).unwrap();
            assert!(!worker.draining);
            worker.asked -= 1;
            worker.held.push(Held { grant, done: 0 });
        }
    }
}

fn simulate(seed: u8, workers: usize, shards: [usize; 2], faulty_seconds: u64) {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let killers = (0..seed % 4)
        .map(|_| (RUNS[0].to_owned(), random.next_u64() as usize % (shards[0] * CELLS_PER_SHARD)))
        .collect();
    let (now, store_down_until, queue, workers_now, ends, completed, unstored, packs, losses) = Default::default();
    let mut world = World {
        random,
        now,
        queue,
        workers: workers_now,
        last_worker: 0,
        shards,
        killers,
        ends,
        completed,
        unstored,
        store_down_until,
        packs,
        losses,
    };
    world.restart_controller();
    while world.packs.len() < shards.iter().sum() {
        assert!(world.now.as_secs() < faulty_seconds + 5000, "seed {seed}: the runs never end");
        world.step(workers, world.now.as_secs() < faulty_seconds);
    }

    let given_up: BTreeSet<Place> =
        world.packs.iter().flat_map(|((run, _), cells)| cells.iter().map(|&cell| (run.clone(), cell))).collect();
    assert!(given_up.is_superset(&world.killers), "seed {seed}");
    for place in &given_up {
        let alone = world.losses.iter().filter(|(run, loss)| (run, loss.cell) == (&place.0, Some(place.1))).count();
        assert!(world.ends[place] >= 3 && alone == 2, "seed {seed}: {place:?} did not have its three tries");
    }
    assert!(faulty_seconds > 0 || given_up == world.killers, "seed {seed}: a killer's neighbour was given up");
}

#[test]
fn only_the_cells_that_kill_workers_are_given_up() {
    (0..64).for_each(|seed| simulate(seed, 1 + usize::from(seed % 5), [40, 5], 0));
}

#[test]
fn every_shard_is_committed_once_whatever_befalls_the_farm() {
    (0..=255).for_each(|seed| simulate(seed, 1 + usize::from(seed % 7), [120, 10], 300));
}

#[test]
fn and_with_a_thousand_workers() {
    simulate(3, 1000, [20_000, 500], 100);
}
