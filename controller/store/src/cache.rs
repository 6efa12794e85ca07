//! The result cache. It is the store's earlier runs themselves: a plan names all that its results depend on.
//!
//! A reused result is copied, with its evidence, so a run never needs another in order to be replayed.

use std::collections::{BTreeMap, HashMap};

use farm_proto::{Cell, CellResult, Label, Order, Pack, PackBuilder, Status};

use crate::{Store, StoreError, StoredRun};

/// How many of the newest runs are looked at.
const RUNS_SEARCHED: usize = 50;

/// Crashes, timeouts and varying answers may be the machine's doing, so they are always tried again.
const UNSETTLED_RULES: [&str; 2] = ["farm.adapter.responds", "farm.answer.repeats"];

/// Where a result is: a run, its shard, and the place in that shard's pack.
type Place = (usize, usize, usize);

#[derive(Default)]
pub struct ResultCache {
    runs: Vec<StoredRun>,
    /// By the cell's index in the new run.
    hits: HashMap<usize, Place>,
}

/// Whether everything but the libraries is the same. Known failures are no part of a result.
fn same_setting(left: &Order, right: &Order) -> bool {
    let node = |order: &Order| order.node.as_ref().map(|node| node.digest);
    (&left.farm, node(left), &left.vectors, left.share, left.sandboxed)
        == (&right.farm, node(right), &right.vectors, right.share, right.sandboxed)
}

fn is_settled(result: &CellResult) -> bool {
    matches!(result.status, Status::Passed | Status::Failed | Status::Unsupported)
        && !result
            .findings
            .iter()
            .any(|finding| finding.label != Label::Note && UNSETTLED_RULES.contains(&&*finding.rule))
}

impl ResultCache {
    /// Finds the cells of `order` that earlier runs have settled. A run that cannot be read is passed over.
    pub async fn search(store: &Store, order: &Order, cells: &[Cell]) -> Result<Self, StoreError> {
        let mut cache = Self::default();
        let mut wanted: HashMap<&Cell, usize> = cells.iter().zip(0..).collect();
        let mut ids = store.run_ids().await?;
        // A confirmation must be a second look, so it and an ordinary run never take each other's results.
        ids.retain(|id| crate::layout::is_run_id(id) == order.confirms.is_none());
        ids.sort_unstable();
        for id in ids.iter().rev().take(RUNS_SEARCHED) {
            let Ok(run) = StoredRun::read(store.run(id)).await else { continue };
            let unchanged = order.libraries.iter().filter(|library| run.plan.order.libraries.contains(library));
            let unchanged: Vec<String> = unchanged.map(|library| library.key()).collect();
            let is_unchanged = |cell: &Cell| cell.libraries.iter().all(|library| unchanged.contains(library));
            if !same_setting(order, &run.plan.order) || !wanted.keys().any(|cell| is_unchanged(cell)) {
                continue;
            }
            for shard in run.shards() {
                for (place, result) in run.results(shard).await.unwrap_or_default().iter().enumerate() {
                    let cell = result.cell();
                    // What the newest run left unsettled is not taken from an older one.
                    if is_unchanged(&cell)
                        && let Some(index) = wanted.remove(&cell)
                        && is_settled(result)
                    {
                        cache.hits.insert(index, (cache.runs.len(), shard, place));
                    }
                }
            }
            cache.runs.push(run);
        }
        Ok(cache)
    }

    pub fn has(&self, index: usize) -> bool {
        self.hits.contains_key(&index)
    }

    /// The pack of the cells at `indexes`: from the cache where it has them, and from `fresh`, in order, where not.
    pub async fn complete(&self, indexes: std::ops::Range<usize>, fresh: &Pack) -> Result<Pack, StoreError> {
        let mut packs = BTreeMap::new();
        for &(run, shard, _) in indexes.clone().filter_map(|index| self.hits.get(&index)) {
            if let std::collections::btree_map::Entry::Vacant(entry) = packs.entry((run, shard)) {
                entry.insert(self.runs[run].pack(shard).await?);
            }
        }
        let (mut builder, mut fresh_places) = (PackBuilder::default(), 0..);
        for index in indexes {
            let (pack, place, from) = match self.hits.get(&index) {
                Some(&(run, shard, place)) => (&packs[&(run, shard)], place, Some(&self.runs[run].plan.run)),
                None => (fresh, fresh_places.next().unwrap_or_default(), None),
            };
            let mut result = pack.results[place].clone();
            result.cached_from = result.cached_from.or(from.cloned());
            builder.add(result, pack.exchanges(place), |_, digest| pack.evidence.psbts[digest].clone());
        }
        Ok(builder.finish())
    }
}
