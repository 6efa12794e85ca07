//! How each cell behaved under each release. Most of them repeat, so every id and behaviour is kept once.

use std::{
    borrow::Borrow,
    collections::{BTreeMap, HashMap, HashSet},
    hash::Hash,
    pin::pin,
    sync::Arc,
};

use farm_proto::{Library, Status, Version};
use farm_store::{StoreError, StoredRun};
use futures::TryStreamExt;
use serde::Serialize;

use crate::{Behaviour, packs};

pub struct Table {
    /// By name, and then by version.
    releases: Vec<Library>,
    /// The key of each library's pinned release, by its name.
    pinned: HashMap<String, String>,
    /// By the key of a tested release, and then by cell.
    rows: HashMap<String, BTreeMap<Arc<str>, Arc<Behaviour>>>,
    /// By their detail.
    pub(super) undecided: BTreeMap<String, Undecided>,
}

/// The results of tested releases that are `unverified` or `error` for one reason.
#[derive(Clone, Serialize)]
pub struct Undecided {
    pub run: String,
    pub status: Status,
    pub detail: String,
    pub results: u64,
    /// The key of one.
    pub example: String,
}

pub(super) fn intern<T: Eq + Hash + ?Sized>(known: &mut HashSet<Arc<T>>, new: impl Borrow<T> + Into<Arc<T>>) -> Arc<T> {
    known.get(new.borrow()).cloned().unwrap_or_else(|| {
        let new = new.into();
        known.insert(new.clone());
        new
    })
}

impl Table {
    /// A cell counts for a release if all its other libraries are pinned.
    pub async fn read(run: StoredRun) -> Result<Self, StoreError> {
        let order = &run.plan.order;
        let mut releases: Vec<Library> = super::subjects(order).cloned().collect();
        // Checkouts have no order of their own, so they keep that in which they were named.
        releases.sort_by_cached_key(|library| {
            let (version, named_at) =
                (Version::of(&library.release), order.selection.libraries.iter().position(|key| *key == library.key()));
            (library.name.clone(), named_at.filter(|_| version.is_checkout()), version)
        });
        let pinned = order.libraries.iter().filter(|library| library.pinned);
        let pinned: HashMap<_, _> = pinned.map(|library| (library.name.clone(), library.key())).collect();
        let is_pinned: HashSet<String> = pinned.values().cloned().collect();
        let rows = super::tested(&releases).map(|release| (release.key(), BTreeMap::new())).collect();
        let mut table = Self { releases, pinned, rows, undecided: BTreeMap::new() };

        let (run, mut cells, mut behaviours) = (Arc::new(run), HashSet::new(), HashSet::new());
        let mut packs = pin!(packs::each(run.shards(), |shard| {
            let run = run.clone();
            async move { run.results(shard).await }
        }));
        while let Some(results) = packs.try_next().await? {
            for mut result in results {
                let behaviour = intern(&mut behaviours, Behaviour::take(&mut result));
                let (cell, mut counts) = (intern::<str>(&mut cells, &*result.id), false);
                for key in &result.libraries {
                    if let Some(row) = table.rows.get_mut(key)
                        && result.libraries.iter().all(|other| other == key || is_pinned.contains(other))
                    {
                        row.insert(cell.clone(), behaviour.clone());
                        counts = true;
                    }
                }
                if counts && result.status.is_undecided() {
                    let (run, status, example) = (run.plan.run.clone(), result.status, result.cell().key());
                    let detail = result.detail.unwrap_or_default();
                    let first = Undecided { run, status, detail: detail.clone(), results: 0, example };
                    table.undecided.entry(detail).or_insert(first).results += 1;
                }
            }
        }
        Ok(table)
    }

    /// The releases of each swept library.
    pub(super) fn libraries(&self) -> impl Iterator<Item = &[Library]> {
        self.releases.chunk_by(|left, right| left.name == right.name)
    }

    pub(super) fn row(&self, release: &Library) -> impl Iterator<Item = (&str, &Behaviour)> + use<'_> {
        self.rows.get(&release.key()).into_iter().flatten().map(|(cell, behaviour)| (&**cell, &**behaviour))
    }

    pub(super) fn get(&self, release: &Library, cell: &str) -> Option<&Behaviour> {
        Some(self.rows.get(&release.key())?.get(cell)?)
    }

    /// The key of the result that `cell` has for `release`.
    pub fn key(&self, cell: &str, release: &Library) -> String {
        let names = self.get(release, cell).map_or(&[][..], |behaviour| &behaviour.libraries);
        let case = &cell[..cell.len() - names.iter().map(|name| name.len() + 1).sum::<usize>()];
        let key = |name: &String| if *name == release.name { release.key() } else { self.pinned[name].clone() };
        [case.to_owned()].into_iter().chain(names.iter().map(key)).collect::<Vec<_>>().join("/")
    }
}
