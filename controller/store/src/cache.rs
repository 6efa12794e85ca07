//! The result cache. It is the store's earlier runs themselves: a plan names all that its results depend on.
//!
//! A reused result is copied, with its evidence, so a run never needs another in order to be replayed.

use std::collections::{BTreeMap, HashMap, HashSet};

use farm_proto::{Cell, CellResult, Label, Library, Order, Pack, PackBuilder, Selection, Status, library_name};
use futures::{StreamExt, stream};

use crate::{Store, StoreError, StoredRun, layout};

/// How many of the newest runs are looked at. A large run looks further, so that small ones do not hide its last.
pub(crate) const RUNS_SEARCHED: usize = 50;
const MOST_RUNS_SEARCHED: usize = 2000;

/// Looking at a run costs about as much as running this many cells.
const CELLS_PER_LOOK: usize = 20;

const READS_AT_ONCE: usize = 8;

/// Crashes, timeouts and varying answers may be the machine's doing, so they are always tried again.
const UNSETTLED_RULES: [&str; 2] = ["farm.adapter.responds", "farm.answer.repeats"];

/// Where a result is. Narrow, because there is room for one for every cell.
#[derive(Clone, Copy)]
struct Place {
    run: u16,
    shard: u32,
    result: u32,
}

#[derive(Default)]
pub struct ResultCache {
    runs: Vec<StoredRun>,
    /// By the cell's index in the new run.
    hits: Vec<Option<Place>>,
}

/// Whether `order` could take any result from a run of `earlier`. Known failures are no part of a result.
pub(crate) fn may_reuse(order: &Order, earlier: &Order) -> bool {
    let node = |order: &Order| order.node.as_ref().map(|node| node.digest);
    let overlap = |left: &[String], right: &[String]| {
        left.is_empty() || right.is_empty() || left.iter().any(|name| right.contains(name))
    };
    (&order.farm, node(order), &order.vectors, order.share, order.sandboxed)
        == (&earlier.farm, node(earlier), &earlier.vectors, earlier.share, earlier.sandboxed)
        // A confirmation must be a second look, so it and an ordinary run never take each other's results.
        && order.confirms.is_some() == earlier.confirms.is_some()
        && overlap(&order.selection.scenarios, &earlier.selection.scenarios)
        && overlap(&order.selection.categories, &earlier.selection.categories)
}

/// What an earlier run's plan says of the cells that it can give.
struct Offer {
    selection: Selection,
    named: HashSet<String>,
    /// The keys of the libraries that are the same in the new run.
    unchanged: HashSet<String>,
}

impl Offer {
    fn new(order: &Order, earlier: &Order) -> Self {
        let unchanged = order.libraries.iter().filter(|library| earlier.libraries.contains(library));
        Self {
            selection: earlier.selection.clone(),
            named: earlier.selection.cells.iter().cloned().collect(),
            unchanged: unchanged.map(Library::key).collect(),
        }
    }

    fn may_hold(&self, cell: &Cell) -> bool {
        let Selection { scenarios, libraries, .. } = &self.selection;
        let is_chosen = |key: &String| libraries.iter().any(|chosen| chosen == key || chosen == library_name(key));
        (scenarios.is_empty() || scenarios.contains(&cell.scenario))
            && cell.libraries.iter().all(|library| self.unchanged.contains(library))
            && (libraries.is_empty() || cell.libraries.iter().any(is_chosen))
            && (self.named.is_empty() || self.named.contains(&cell.key()) || self.named.contains(&cell.id()))
    }

    /// One build makes the same cells of the same selection and libraries.
    fn covers(&self, other: &Self) -> bool {
        self.selection == other.selection && self.unchanged.is_superset(&other.unchanged)
    }
}

fn is_settled(result: &CellResult) -> bool {
    matches!(result.status, Status::Passed | Status::Failed | Status::Unsupported)
        && !result
            .findings
            .iter()
            .any(|finding| finding.label != Label::Note && UNSETTLED_RULES.contains(&&*finding.rule))
}

impl ResultCache {
    /// Finds the cells of `order` that earlier runs have settled.
    ///
    /// What the newest run of a cell left unsettled is not taken from an older one. So the search ends, with what it
    /// has, where the store fails or a pack is damaged: what could not be read may have been that newest run.
    pub async fn search(store: &Store, order: &Order, cells: &[Cell]) -> Result<Self, StoreError> {
        let mut ids = store.run_ids().await?;
        ids.retain(|id| layout::is_confirmation(id) == order.confirms.is_some());
        ids.reverse();
        ids.truncate((cells.len() / CELLS_PER_LOOK).clamp(RUNS_SEARCHED, MOST_RUNS_SEARCHED));

        let mut cache = Self { runs: Vec::new(), hits: vec![None; cells.len()] };
        let mut wanted: HashMap<&Cell, usize> = cells.iter().zip(0..).collect();
        let mut searched: Vec<Offer> = Vec::new();
        for batch in ids.chunks(RUNS_SEARCHED) {
            let open = |id: String| async move { StoredRun::in_store(store, &id).await };
            // The whole batch first: a request that is left waiting while packs are read would time out.
            for run in stream::iter(batch.to_vec()).map(open).buffered(READS_AT_ONCE).collect::<Vec<_>>().await {
                let run = match run {
                    Ok(run) if may_reuse(order, &run.plan.order) => run,
                    Err(StoreError::Failed { .. }) => return Ok(cache),
                    _ => continue,
                };
                let (offer, wanted_before) = (Offer::new(order, &run.plan.order), wanted.len());
                if searched.iter().any(|newer| newer.covers(&offer)) {
                    continue;
                }
                let taken = cache.take_from(&run, &offer, &mut wanted).await;
                cache.runs.extend((wanted.len() < wanted_before).then_some(run));
                searched.push(offer);
                if taken.is_err() || wanted.is_empty() {
                    return Ok(cache);
                }
            }
        }
        Ok(cache)
    }

    /// Moves the cells that `run` has out of `wanted`. The run must be the next to join `self.runs`.
    async fn take_from(
        &mut self,
        run: &StoredRun,
        offer: &Offer,
        wanted: &mut HashMap<&Cell, usize>,
    ) -> Result<(), StoreError> {
        let mut hoped_for = wanted.keys().filter(|cell| offer.may_hold(cell)).count();
        let read = |shard: usize| async move { (shard, run.results(shard).await) };
        let mut packs = stream::iter(run.shards()).map(read).buffered(READS_AT_ONCE);
        while hoped_for > 0
            && let Some((shard, results)) = packs.next().await
        {
            for (result, place) in results?.iter().zip(0..) {
                let cell = result.cell();
                if offer.may_hold(&cell)
                    && let Some(index) = wanted.remove(&cell)
                {
                    hoped_for -= 1;
                    let place = Place { run: self.runs.len() as u16, shard: shard as u32, result: place };
                    self.hits[index] = is_settled(result).then_some(place);
                }
            }
        }
        Ok(())
    }

    pub fn has(&self, index: usize) -> bool {
        self.place(index).is_some()
    }

    fn place(&self, index: usize) -> Option<(usize, usize, usize)> {
        let Place { run, shard, result } = (*self.hits.get(index)?)?;
        Some((run.into(), shard as usize, result as usize))
    }

    /// The pack of the cells at `indexes`: from the cache where it has them, and from `fresh`, in order, where not.
    ///
    /// # Errors
    ///
    /// An error that is not transient means that an earlier run was removed or damaged after the search. The cells
    /// then have to be run after all.
    pub async fn complete(&self, indexes: std::ops::Range<usize>, fresh: &Pack) -> Result<Pack, StoreError> {
        let mut packs = BTreeMap::new();
        for index in indexes.clone() {
            let Some((run, shard, _)) = self.place(index) else { continue };
            if let std::collections::btree_map::Entry::Vacant(entry) = packs.entry((run, shard)) {
                entry.insert(self.runs[run].pack(shard).await?);
            }
        }
        let (mut builder, mut fresh_places) = (PackBuilder::default(), 0..);
        for index in indexes {
            let (pack, place, from) = match self.place(index) {
                Some((run, shard, place)) => (&packs[&(run, shard)], place, Some(&self.runs[run].plan.run)),
                None => (fresh, fresh_places.next().unwrap_or_default(), None),
            };
            let mut result = pack.results[place].clone();
            result.cached_from = result.cached_from.or(from.cloned());
            builder.add(result, pack.exchanges(place), |_, digest| pack.evidence.psbts[digest].clone());
        }
        Ok(builder.finish())
    }
}
