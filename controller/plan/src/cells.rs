use std::ops::Range;

use farm_engine::Catalog;
use farm_proto::{Cell, Library, Order};

use crate::selection::{self, keeps};

/// A shard ends where the adapters change once it has the fewest cells, and in any case at the most.
const FEWEST_CELLS: usize = 64;
const MOST_CELLS: usize = 256;

#[derive(Debug, thiserror::Error)]
#[error("the selection has no cells: no scenario is in all of the chosen scenarios, categories and libraries")]
pub struct EmptySelection;

/// The order's cells, always in the same sequence, and the ranges of them that are its shards.
///
/// # Errors
///
/// Refuses a selection of nothing.
pub fn plan(catalog: &Catalog, order: &Order) -> Result<(Vec<Cell>, Vec<Range<usize>>), EmptySelection> {
    let selection = &order.selection;
    let selected = |cast: &Vec<&Library>| {
        let chosen =
            selection.libraries.is_empty() || cast.iter().any(|library| keeps(&selection.libraries, &library.name));
        chosen && (!selection.available_only || cast.iter().all(|library| library.bundle.is_ok()))
    };
    let mut cells = Vec::new();
    for (scenario, case) in selection::cases(catalog, selection) {
        for cast in case.casts(&order.libraries).into_iter().filter(selected) {
            let mut adapters: Vec<&str> = cast.iter().map(|library| library.name.as_str()).collect();
            adapters.sort_unstable();
            adapters.dedup();
            let libraries = cast.iter().map(|library| library.key()).collect();
            cells.push((adapters, Cell { scenario: scenario.id.into(), case: case.name.clone(), libraries }));
        }
    }
    // Cells of one library come first: they are the slowest, and they warm its process for the rest.
    cells.sort_by(|(left, _), (right, _)| (left.len(), left).cmp(&(right.len(), right)));

    let (mut shards, mut start) = (Vec::new(), 0);
    for end in 1..=cells.len() {
        let boundary = end - start >= FEWEST_CELLS && cells.get(end).is_some_and(|next| next.0 != cells[end - 1].0);
        if boundary || end - start == MOST_CELLS || end == cells.len() {
            shards.push(std::mem::replace(&mut start, end)..end);
        }
    }
    if cells.is_empty() {
        return Err(EmptySelection);
    }
    Ok((cells.into_iter().map(|(_, cell)| cell).collect(), shards))
}
