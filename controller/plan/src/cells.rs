use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
    ops::Range,
};

use farm_engine::Catalog;
use farm_proto::{Cell, Library, Order};

use crate::selection;

/// A shard ends where the adapters change once its cells come to the least effort, and in any case at the most.
const LEAST_EFFORT: usize = 64;
const MOST_EFFORT: usize = 256;

#[derive(Debug, thiserror::Error)]
pub enum EmptySelection {
    #[error("the selection has no cells: no scenario is in all of the chosen scenarios, categories and libraries")]
    Whole,
    #[error(
        "the selection has no cell `{0}`: its libraries are not chosen at those releases, or do not claim its roles"
    )]
    Named(String),
}

/// The order's cells, always in the same sequence, and the ranges of them that are its shards.
///
/// # Errors
///
/// Refuses a selection of nothing, and one that names a cell which it does not have.
pub fn plan(catalog: &Catalog, order: &Order) -> Result<(Vec<Cell>, Vec<Range<usize>>), EmptySelection> {
    let selection = &order.selection;
    let named: HashSet<&str> = selection.cells.iter().map(String::as_str).collect();
    let mut unmet = named.clone();
    let cases: Vec<_> = selection::cases(catalog, selection).collect();
    let mut groups: BTreeMap<_, Vec<Cell>> = BTreeMap::new();
    for (round, Round { libraries, subjects }) in rounds(order).into_iter().enumerate() {
        let selected = |cast: &Vec<&Library>| {
            let is_subject = |library: &&Library| subjects.contains(&library.name.as_str());
            (selection.libraries.is_empty() && round == 0 || cast.iter().any(is_subject))
                && (!selection.available_only || cast.iter().all(|library| library.bundle.is_ok()))
        };
        for (scenario, case) in cases.iter().filter(|_| !subjects.is_empty() || selection.libraries.is_empty()) {
            for cast in case.casts(&libraries).into_iter().filter(selected) {
                let mut adapters: Vec<&str> = cast.iter().map(|library| library.name.as_str()).collect();
                adapters.sort_unstable();
                adapters.dedup();
                let libraries = cast.iter().map(|library| library.key()).collect();
                let cell = Cell { scenario: scenario.id.into(), case: case.name.clone(), libraries };
                let names = if named.is_empty() { Vec::new() } else { vec![cell.id(), cell.key()] };
                names.iter().for_each(|name| _ = unmet.remove(&**name));
                if named.is_empty() || names.iter().any(|name| named.contains(&**name)) {
                    let effort =
                        cast.iter().filter_map(|library| library.adapter()).map(|bundle| bundle.effort as usize).max();
                    // The slow come first, so that nobody waits for them at the end. Then the cells of one library,
                    // which share no request with others and warm its process for the rest.
                    groups
                        .entry((round, Reverse(effort.unwrap_or(1).max(1)), adapters.len(), adapters))
                        .or_default()
                        .push(cell);
                }
            }
        }
    }

    if let Some(name) = unmet.into_iter().min() {
        return Err(EmptySelection::Named(name.to_owned()));
    }

    let (mut cells, mut shards) = (Vec::with_capacity(groups.values().map(Vec::len).sum()), Vec::new());
    let (mut start, mut spent) = (0, 0);
    for ((_, Reverse(effort), ..), group) in groups {
        let group_end = cells.len() + group.len();
        for cell in group {
            cells.push(cell);
            spent += effort;
            if spent >= MOST_EFFORT || spent >= LEAST_EFFORT && cells.len() == group_end {
                shards.push(std::mem::replace(&mut start, cells.len())..cells.len());
                spent = 0;
            }
        }
    }
    shards.extend((start < cells.len()).then_some(start..cells.len()));
    if cells.is_empty() { Err(EmptySelection::Whole) } else { Ok((cells, shards)) }
}

/// One release of each library, and those of them whose cells are wanted.
struct Round<'a> {
    libraries: Vec<&'a Library>,
    subjects: Vec<&'a str>,
}

/// The pinned releases among themselves, and then each other release in the place of its pinned one.
fn rounds(order: &Order) -> Vec<Round<'_>> {
    let chosen = |library: &&Library| {
        let mut listed = order.selection.libraries.iter();
        listed.any(|listed| *listed == library.key() || library.pinned && *listed == library.name)
    };
    let pinned = || order.libraries.iter().filter(|library| library.pinned);
    let subjects = pinned().filter(chosen).map(|library| library.name.as_str()).collect();
    let mut rounds = vec![Round { libraries: pinned().collect(), subjects }];
    for release in order.libraries.iter().filter(|library| !library.pinned).filter(chosen) {
        let libraries = pinned().filter(|partner| partner.name != release.name).chain([release]).collect();
        rounds.push(Round { libraries, subjects: vec![&release.name] });
    }
    rounds
}
