//! The shards of one run that are not complete.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use farm_proto::Digest;
use serde::{Deserialize, Serialize};

use super::{Abilities, LeaseId, Traits};

/// A cell is given up when it has been alone on a worker that ended this often. With the end that made its shard
/// suspect, that is three tries.
const MOST_STRIKES: usize = 2;

/// A shard is given up when it has been alone on a worker that ended this often before any cell had started. More,
/// since a worker that is gone may be sent such a lease before that shows, and since all the shard's cells are lost.
const MOST_SHARD_STRIKES: usize = 5;

/// While this many results wait for the store, the run gets no leases, so that they cannot fill the memory.
const MOST_UNSTORED: usize = 64;

/// How far ahead of the plan's order, which has the slow shards first, a worker may reach for one that it has warm.
const REACH_PER_WORKER: usize = 8;
const MOST_REACH: usize = 256;

#[derive(Clone)]
pub struct Shard {
    pub index: usize,
    pub needs: Traits,
    pub bundles: Vec<Digest>,
}

/// An attempt at a shard that ended with its worker.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loss {
    pub shard: usize,
    /// The index in the run of the one cell that was running, if that is known.
    pub cell: Option<usize>,
    /// Whether the shard was its worker's only one.
    pub careful: bool,
    pub worker: String,
    pub why: String,
}

#[derive(Default)]
pub(super) struct RunQueue {
    shards: HashMap<usize, Shard>,
    waiting: BTreeMap<Traits, BTreeSet<usize>>,
    /// Those that wait and have been lost before.
    suspects: BTreeSet<usize>,
    /// For each shard that has been lost, how often each cell, or none, was running while it was alone.
    strikes: HashMap<usize, BTreeMap<Option<usize>, usize>>,
    pub leased: usize,
    pub unstored: usize,
    pub last_lease: LeaseId,
}

impl RunQueue {
    pub fn new(shards: Vec<Shard>, losses: &[Loss]) -> Self {
        let mut queue = Self::default();
        losses.iter().for_each(|loss| queue.note(loss));
        shards.into_iter().for_each(|shard| queue.add(shard));
        queue
    }

    pub fn add(&mut self, shard: Shard) {
        let index = shard.index;
        self.shards.insert(index, shard);
        self.enqueue(index);
    }

    fn enqueue(&mut self, index: usize) {
        match self.is_suspect(index) {
            true => self.suspects.insert(index),
            false => self.waiting.entry(self.shards[&index].needs.clone()).or_default().insert(index),
        };
    }

    fn note(&mut self, loss: &Loss) {
        let strikes = self.strikes.entry(loss.shard).or_default();
        if loss.careful {
            *strikes.entry(loss.cell).or_default() += 1;
        }
    }

    pub fn is_suspect(&self, index: usize) -> bool {
        self.strikes.contains_key(&index)
    }

    pub fn killers(&self, index: usize) -> Vec<usize> {
        let strikes = self.strikes.get(&index).into_iter().flatten();
        strikes.filter(|(_, strikes)| **strikes >= MOST_STRIKES).filter_map(|(&cell, _)| cell).collect()
    }

    pub fn is_given_up(&self, index: usize) -> bool {
        self.strikes.get(&index).and_then(|strikes| strikes.get(&None)) >= Some(&MOST_SHARD_STRIKES)
    }

    pub fn depth(&self) -> usize {
        self.suspects.len() + self.waiting.values().map(BTreeSet::len).sum::<usize>()
    }

    pub fn has_work(&self) -> bool {
        self.unstored < MOST_UNSTORED && self.depth() > 0
    }

    /// The suspects, and the first waiting shard of each kind.
    pub fn heads(&self) -> impl Iterator<Item = &Shard> {
        self.waiting.values().filter_map(BTreeSet::first).chain(&self.suspects).map(|index| &self.shards[index])
    }

    pub fn first(&self, count: usize) -> impl Iterator<Item = &Shard> {
        let waiting: BTreeSet<_> = self.waiting.values().flat_map(|shards| shards.iter().take(count)).collect();
        self.suspects.iter().chain(waiting).take(count).map(|index| &self.shards[index])
    }

    pub fn suspects(&self, worker: &Abilities) -> impl Iterator<Item = usize> {
        let has_room = self.unstored < MOST_UNSTORED;
        self.suspects.iter().copied().filter(move |index| has_room && worker.cover(&self.shards[index]))
    }

    /// Among the first shards that the worker can run, the one for which it has the fewest bundles to start.
    pub fn choose(&self, worker: &Abilities, warm: &HashSet<Digest>, workers: usize) -> Option<usize> {
        let able =
            || self.waiting.iter().filter(|(needs, _)| needs.is_subset(&worker.offers)).map(|(_, shards)| shards);
        let has_bundles = |index: &&usize| worker.has(&self.shards[index].bundles);
        let first = *able()
            .filter_map(|shards| shards.iter().find(has_bundles))
            .min()
            .filter(|_| self.unstored < MOST_UNSTORED)?;
        let reach = first..first + (REACH_PER_WORKER * workers).min(MOST_REACH);
        let cold = |index: &usize| self.shards[index].bundles.iter().filter(|bundle| !warm.contains(bundle)).count();
        able()
            .flat_map(|shards| shards.range(reach.clone()))
            .filter(has_bundles)
            .copied()
            .min_by_key(|index| (cold(index), *index))
    }

    /// Leases a waiting shard, and gives its bundles.
    pub fn take(&mut self, index: usize, lease: LeaseId) -> &[Digest] {
        let shard = &self.shards[&index];
        self.suspects.remove(&index);
        if self.waiting.get_mut(&shard.needs).is_some_and(|shards| shards.remove(&index) && shards.is_empty()) {
            self.waiting.remove(&shard.needs);
        }
        (self.leased, self.last_lease) = (self.leased + 1, lease);
        &shard.bundles
    }

    pub fn give_back(&mut self, index: usize) {
        self.leased -= 1;
        self.enqueue(index);
    }

    pub fn lose(&mut self, loss: &Loss) {
        self.note(loss);
        self.give_back(loss.shard);
    }

    pub fn complete(&mut self, index: usize) {
        self.shards.remove(&index);
        (self.leased, self.unstored) = (self.leased - 1, self.unstored + 1);
    }
}
