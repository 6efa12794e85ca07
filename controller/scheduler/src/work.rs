//! A run's cells, and which of them a worker has to run because the cache does not have them.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ops::Range,
    sync::Mutex,
};

use farm_proto::{Cell, CellResult, Library, Order, Pack};
use farm_store::{ResultCache, StoreError};

use crate::{lock, queue::Shard};

pub(crate) struct Work {
    pub cells: Vec<Cell>,
    pub shards: Vec<Range<usize>>,
    needs: [String; 2],
    pub libraries: HashMap<String, Library>,
    cache: ResultCache,
    /// Shards whose cached results turned out to be gone.
    afresh: Mutex<HashSet<usize>>,
}

/// A shard's whole pack, and the results in it.
pub(crate) type Assembled = (Vec<u8>, Vec<CellResult>);

pub(crate) enum Unassembled {
    /// What the worker sent is not a pack of the leased cells.
    Unusable(String),
    Cache(StoreError),
}

impl Work {
    pub fn new(order: &Order, (cells, shards): (Vec<Cell>, Vec<Range<usize>>), cache: ResultCache) -> Self {
        let libraries = order.libraries.iter().map(|library| (library.key(), library.clone())).collect();
        Self { cells, shards, needs: order.needs(), libraries, cache, afresh: Mutex::default() }
    }

    /// The indexes of the cells in the shard's lease.
    pub fn leased(&self, shard: usize) -> Vec<usize> {
        let afresh = lock(&self.afresh).contains(&shard);
        self.shards[shard].clone().filter(|&index| afresh || !self.cache.has(index)).collect()
    }

    /// The shard as the queue takes it, unless the cache has all of it.
    pub fn to_queue(&self, index: usize) -> Option<Shard> {
        let leased = Some(self.leased(index)).filter(|leased| !leased.is_empty())?;
        let keys: BTreeSet<&String> = leased.iter().flat_map(|&cell| &self.cells[cell].libraries).collect();
        let bundles = || keys.iter().filter_map(|key| self.libraries.get(*key)?.adapter());
        let interpreters = bundles().filter(|bundle| bundle.interpreted).map(|bundle| bundle.runtime.clone());
        let needs = interpreters.chain(self.needs.clone()).collect::<BTreeSet<_>>().into();
        Some(Shard { index, needs, bundles: bundles().map(|bundle| bundle.digest).collect() })
    }

    pub fn forget_cache(&self, shard: usize) {
        lock(&self.afresh).insert(shard);
    }

    /// The results of a pack that holds exactly these cells.
    pub fn results(&self, pack: &[u8], cells: impl IntoIterator<Item = usize>) -> Result<Vec<CellResult>, String> {
        let results = Pack::decode_results(pack).map_err(|error| error.to_string())?;
        let (mut expected, is) =
            (cells.into_iter().map(|index| &self.cells[index]), |result: &CellResult, cell: &Cell| {
                (&result.scenario, &result.case, &result.libraries) == (&cell.scenario, &cell.case, &cell.libraries)
            });
        let fits = results.iter().all(|result| expected.next().is_some_and(|cell| is(result, cell)))
            && expected.next().is_none();
        if fits { Ok(results) } else { Err("it does not hold exactly the shard's cells".into()) }
    }

    /// From what a worker returned, if any did, and what the cache has.
    pub async fn assemble(&self, shard: usize, fresh: Option<&[u8]>) -> Result<Assembled, Unassembled> {
        let mut part = Pack::default();
        if let Some(fresh) = fresh {
            let results = self.results(fresh, self.leased(shard)).map_err(Unassembled::Unusable)?;
            if results.len() == self.shards[shard].len() {
                return Ok((fresh.to_vec(), results));
            }
            part = Pack::decode(fresh).map_err(|error| Unassembled::Unusable(error.to_string()))?;
        }
        let pack = self.cache.complete(self.shards[shard].clone(), &part).await.map_err(Unassembled::Cache)?;
        Ok((pack.encode(), pack.results))
    }
}
