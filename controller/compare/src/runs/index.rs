//! The base run in 32 bytes a result: enough to find a result's counterpart, and to see that the two are alike.

use std::{
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use farm_proto::{CellResult, Version};
use farm_store::{StoreError, StoredRun};
use futures::TryStreamExt;

use super::Census;
use crate::{Behaviour, packs};

pub(super) struct Index {
    /// In the run's order.
    rows: Vec<Row>,
    /// Places in `rows`, by id and then by cast.
    by_id: Vec<u32>,
    /// The place in `rows` of each shard's first result, and then the end.
    starts: Vec<usize>,
    /// Each distinct list of releases, with its number.
    numbers: HashMap<Vec<String>, u32>,
    casts: Vec<Vec<String>>,
}

struct Row {
    id: u64,
    behaviour: u64,
    cast: u32,
    is_decided: bool,
    is_claimed: AtomicBool,
}

/// Where a result of the base is.
pub(super) struct Counterpart {
    pub shard: usize,
    pub place: usize,
    pub is_alike: bool,
}

fn fingerprint(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

impl Index {
    pub async fn of(run: &Arc<StoredRun>) -> Result<(Self, Census), StoreError> {
        let mut packs = pin!(packs::each(run.shards(), |shard| {
            let run = run.clone();
            async move {
                let results = run.results(shard).await?;
                let digest = |mut result: CellResult| {
                    let behaviour = fingerprint(Behaviour::take(&mut result));
                    (fingerprint(&result.id), behaviour, !result.status.is_undecided(), result.libraries)
                };
                Ok::<_, StoreError>((Census::of(&results), results.into_iter().map(digest).collect::<Vec<_>>()))
            }
        }));
        let (mut rows, mut starts, mut numbers, mut census) = (Vec::new(), vec![0], HashMap::new(), Census::default());
        while let Some((part, results)) = packs.try_next().await? {
            census.merge(part);
            for (id, behaviour, is_decided, libraries) in results {
                let next = numbers.len() as u32;
                let cast = *numbers.entry(libraries).or_insert(next);
                rows.push(Row { id, behaviour, cast, is_decided, is_claimed: false.into() });
            }
            starts.push(rows.len());
        }

        // Numbered again, so that a higher number means higher releases.
        let mut casts: Vec<Vec<String>> = numbers.keys().cloned().collect();
        casts.sort_by_cached_key(|cast| cast.iter().map(|key| Version::of_key(key)).collect::<Vec<_>>());
        let mut ranks = vec![0; casts.len()];
        for (cast, rank) in casts.iter().zip(0..) {
            numbers.entry(cast.clone()).and_modify(|number| ranks[std::mem::replace(number, rank) as usize] = rank);
        }
        rows.iter_mut().for_each(|row| row.cast = ranks[row.cast as usize]);
        let mut by_id: Vec<u32> = (0..rows.len() as u32).collect();
        by_id.sort_unstable_by_key(|&at| (rows[at as usize].id, rows[at as usize].cast));
        Ok((Self { rows, by_id, starts, numbers, casts }, census))
    }

    /// The base's result with this id and the most releases equal; of several, the one with the highest.
    pub fn claim(&self, result: &CellResult, behaviour: &Behaviour) -> Option<Counterpart> {
        let (id, row) = (fingerprint(&result.id), |at: &u32| &self.rows[*at as usize]);
        let same = self.numbers.get(&result.libraries).and_then(|&cast| {
            self.by_id.binary_search_by_key(&(id, cast), |at| (row(at).id, row(at).cast)).ok().map(|at| &self.by_id[at])
        });
        let releases = |at: &u32| self.casts[row(at).cast as usize].iter().zip(&result.libraries);
        let equal = |at: &&u32| releases(at).filter(|(before, after)| before == after).count();
        let candidates =
            || self.by_id[self.by_id.partition_point(|at| row(at).id < id)..].iter().take_while(|at| row(at).id == id);
        let (mut at, print) = (same.or_else(|| candidates().max_by_key(equal))?, fingerprint(behaviour));
        row(at).is_claimed.store(true, Relaxed);
        // Otherwise a release that did not load would hide the next one's regression.
        if !row(at).is_decided && !behaviour.status.is_undecided() {
            let is_older = |at| releases(at).all(|(before, after)| Version::of_key(before) <= Version::of_key(after));
            let older = candidates().filter(|at| row(at).is_decided && is_older(*at)).max_by_key(equal);
            at = older.filter(|older| row(older).behaviour != print).unwrap_or(at);
        }
        let shard = self.starts.partition_point(|&start| start <= *at as usize) - 1;
        let is_alike = row(at).behaviour == print;
        Some(Counterpart { shard, place: *at as usize - self.starts[shard], is_alike })
    }

    /// The places in a shard that nothing was compared with.
    pub fn unclaimed(&self, shard: usize) -> Vec<usize> {
        let rows = self.rows[self.starts[shard]..self.starts[shard + 1]].iter().enumerate();
        rows.filter(|(_, row)| !row.is_claimed.load(Relaxed)).map(|(place, _)| place).collect()
    }
}
