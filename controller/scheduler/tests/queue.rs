use std::{sync::Arc, time::Duration};

use farm_proto::Digest;
use farm_scheduler::queue::{Abilities, DECLINE_TIME, Deadlines, Grant, Queue, Shard, Time, Traits};

const START: Time = Time::ZERO;

fn traits(names: &[&str]) -> Traits {
    Arc::new(names.iter().map(|name| name.to_string()).collect())
}

fn shards(count: usize) -> Vec<Shard> {
    (0..count).map(|index| Shard { index, needs: traits(&[]), bundles: vec![Digest::of([index as u8 % 2])] }).collect()
}

fn queue(count: usize, workers: u64) -> Queue {
    let mut queue = Queue::default();
    queue.add_run("nightly", shards(count), &[]);
    (0..workers).for_each(|id| queue.join(id, format!("worker-{id}"), Abilities::default(), START));
    queue
}

fn lease(queue: &mut Queue, worker: u64) -> Option<Grant> {
    queue.ready(worker);
    queue.assign(START).pop()
}

#[test]
fn an_expired_lease_cannot_commit_over_its_successor() {
    let (mut queue, late) = (queue(1, 2), Deadlines::default().heartbeat);
    let first = lease(&mut queue, 0).unwrap();
    queue.heartbeat(1, [], late);
    assert_eq!(queue.overdue(late), [(0, "it sent no heartbeat in time")]);
    queue.leave(0, "");
    let second = lease(&mut queue, 1).unwrap();

    assert_eq!((queue.complete(0, first.lease), queue.complete(0, second.lease)), (None, None));
    assert_eq!(queue.complete(1, second.lease), Some(("nightly".into(), 0)));
    assert_eq!(queue.complete(1, second.lease), None);
}

#[test]
fn heartbeats_keep_a_lease_only_while_it_makes_progress() {
    let (mut queue, deadline) = (queue(1, 1), Deadlines::default().progress);
    let lease = lease(&mut queue, 0).unwrap().lease;
    queue.heartbeat(0, [(lease, 1)], deadline / 2);
    queue.heartbeat(0, [(lease, 1)], deadline);
    assert_eq!(queue.overdue(deadline), []);
    queue.heartbeat(0, [(lease, 1)], deadline * 3 / 2);
    assert_eq!(queue.overdue(deadline * 3 / 2), [(0, "one of its shards made no progress in time")]);
}

#[test]
fn a_small_run_gets_the_next_leases_and_then_an_equal_share() {
    let mut queue = queue(1000, 1);
    (0..4).for_each(|_| drop(lease(&mut queue, 0)));
    queue.add_run("small", shards(10), &[]);
    let runs: Vec<_> = (0..8).map(|_| lease(&mut queue, 0).unwrap().run).collect();
    assert_eq!(runs, ["small", "small", "small", "small", "nightly", "small", "nightly", "small"]);
}

#[test]
fn workers_keep_to_the_bundles_that_they_have_warm_but_the_first_shard_is_not_left_behind() {
    let mut queue = queue(100, 2);
    let taken = [0, 1, 1, 1, 0, 0].map(|worker| lease(&mut queue, worker).unwrap().shard);
    assert_eq!(taken, [0, 1, 3, 5, 2, 4]);
    let alone: Vec<_> = (0..12).map(|_| lease(&mut queue, 1).unwrap().shard).collect();
    assert!(alone.contains(&6), "{alone:?}");
}

#[test]
fn leases_are_spread_over_the_workers_that_ask() {
    let mut queue = queue(3, 3);
    (0..3).for_each(|worker| (0..4).for_each(|_| queue.ready(worker)));
    assert!(queue.assign(START).iter().map(|grant| grant.worker).eq(0..3));
}

#[test]
fn a_shard_waits_for_a_worker_that_can_run_it_and_says_so() {
    let mut queue = queue(0, 1);
    queue.add_run("java", vec![Shard { index: 0, needs: traits(&["java 17"]), bundles: Vec::new() }], &[]);
    assert_eq!(lease(&mut queue, 0), None);
    assert_eq!(queue.lack("java").unwrap(), "a worker with java 17; none of the 1 connected has all that");

    queue.join(1, "able".into(), Abilities { offers: traits(&["java 17", "node v20"]), only: None }, START);
    let grant = lease(&mut queue, 1).unwrap();
    queue.decline(1, grant.lease, "its disk is full".into(), START);
    assert_eq!(lease(&mut queue, 1), None);
    assert_eq!(queue.lack("java").unwrap(), "a worker that can run it; able cannot: its disk is full");
    queue.overdue(DECLINE_TIME + Duration::from_millis(1));
    assert!(queue.lack("java").is_none() && !queue.assign(DECLINE_TIME)[0].careful);
}

#[test]
fn no_more_is_leased_while_many_results_wait_for_the_store() {
    let mut queue = queue(1000, 1);
    let completed =
        std::iter::from_fn(|| lease(&mut queue, 0).and_then(|grant| queue.complete(0, grant.lease))).count();
    assert!(completed < 100);
    queue.stored("nightly");
    assert_eq!(queue.assign(START).len(), 1);
}

#[test]
fn a_shard_that_ends_its_workers_before_any_cell_starts_is_given_up_in_the_end() {
    let mut queue = queue(1, 10);
    let is_given_up = |worker| {
        let grant = lease(&mut queue, worker).unwrap();
        queue.leave(worker, "");
        grant.skip_all
    };
    assert_eq!((0..10).position(is_given_up), Some(6));
}

#[test]
fn a_worker_that_cannot_fetch_gets_only_shards_of_its_own_bundles() {
    let mut queue = queue(4, 0);
    queue.join(0, "pod".into(), Abilities { offers: traits(&[]), only: Some([Digest::of([1])].into()) }, START);
    assert!(std::iter::from_fn(|| lease(&mut queue, 0)).map(|grant| grant.shard).eq([1, 3]));
    assert!(queue.lack("nightly").is_some());
    assert_eq!(queue.waiting_bundles(), [[[Digest::of([0])].into(), [Digest::of([0])].into()]]);
}
