//! Shards and their leases. Each shard is committed at most once, whatever is lost, late or repeated.

use std::{
    collections::{BTreeMap, VecDeque},
    time::{Duration, Instant},
};

/// How long a lease lasts without a heartbeat.
pub(crate) const LEASE_TIME: Duration = Duration::from_secs(60);

pub(crate) type WorkerId = u64;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Shard {
    pub run: String,
    pub index: usize,
}

struct Lease {
    shard: Shard,
    worker: WorkerId,
    expires_at: Instant,
}

#[derive(Default)]
pub(crate) struct ShardQueue {
    waiting: VecDeque<Shard>,
    leases: BTreeMap<u64, Lease>,
    last_lease: u64,
}

impl ShardQueue {
    pub fn add_run(&mut self, run: &str, shards: impl IntoIterator<Item = usize>) {
        self.waiting.extend(shards.into_iter().map(|index| Shard { run: run.to_owned(), index }));
    }

    pub fn remove_run(&mut self, run: &str) {
        self.waiting.retain(|shard| shard.run != run);
        self.leases.retain(|_, lease| lease.shard.run != run);
    }

    pub fn lease(&mut self, worker: WorkerId, now: Instant) -> Option<(u64, Shard)> {
        let shard = self.waiting.pop_front()?;
        self.last_lease += 1;
        self.leases.insert(self.last_lease, Lease { shard: shard.clone(), worker, expires_at: now + LEASE_TIME });
        Some((self.last_lease, shard))
    }

    pub fn renew(&mut self, worker: WorkerId, now: Instant) {
        self.leases
            .values_mut()
            .filter(|lease| lease.worker == worker)
            .for_each(|lease| lease.expires_at = now + LEASE_TIME);
    }

    /// The shard to commit, if `worker` still holds this lease.
    pub fn complete(&mut self, worker: WorkerId, lease: u64) -> Option<Shard> {
        self.leases.get(&lease).filter(|lease| lease.worker == worker)?;
        self.leases.remove(&lease).map(|lease| lease.shard)
    }

    pub fn expire(&mut self, now: Instant) {
        self.requeue(|lease| lease.expires_at <= now);
    }

    pub fn worker_left(&mut self, worker: WorkerId) {
        self.requeue(|lease| lease.worker == worker);
    }

    /// To the front: a shard that has waited once is likely to be the run's last.
    fn requeue(&mut self, ended: impl Fn(&Lease) -> bool) {
        for (_, lease) in self.leases.extract_if(.., |_, lease| ended(lease)) {
            self.waiting.push_front(lease.shard);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn queue_of(shards: usize) -> ShardQueue {
        let mut queue = ShardQueue::default();
        queue.add_run("run", 0..shards);
        queue
    }

    #[test]
    fn an_expired_lease_cannot_commit_over_its_successor() {
        let (mut queue, start) = (queue_of(1), Instant::now());
        let (first, shard) = queue.lease(1, start).unwrap();
        queue.expire(start + LEASE_TIME);
        let (second, _) = queue.lease(2, start + LEASE_TIME).unwrap();

        assert_eq!(queue.complete(1, first), None);
        assert_eq!(queue.complete(1, second), None);
        assert_eq!(queue.complete(2, second), Some(shard));
        assert_eq!(queue.complete(2, second), None);
    }

    #[test]
    fn a_heartbeat_keeps_a_lease() {
        let (mut queue, start) = (queue_of(1), Instant::now());
        let (lease, shard) = queue.lease(1, start).unwrap();
        queue.renew(1, start + LEASE_TIME / 2);
        queue.expire(start + LEASE_TIME);

        assert_eq!(queue.complete(1, lease), Some(shard));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_shard_is_committed_once(events in prop::collection::vec((0..5u8, 0..3u64, 0..40u64), 0..200)) {
            let (mut queue, mut now, mut committed) = (queue_of(10), Instant::now(), Vec::new());
            for (event, worker, number) in events {
                match event {
                    0 => drop(queue.lease(worker, now)),
                    1 => committed.extend(queue.complete(worker, number)),
                    2 => queue.renew(worker, now),
                    3 => queue.worker_left(worker),
                    _ => now += Duration::from_secs(number),
                }
                queue.expire(now);
            }
            queue.expire(now + LEASE_TIME);
            while let Some((lease, _)) = queue.lease(9, now) {
                committed.extend(queue.complete(9, lease));
            }
            committed.sort();
            prop_assert!(committed.iter().map(|shard| shard.index).eq(0..10));
        }
    }
}
