//! Selection x capabilities -> cells -> shards. No I/O.

mod cells;
mod known;
mod known_edit;
mod selection;

pub use cells::{EmptySelection, plan};
pub use known::{KnownFailuresError, parse_known_failures};
pub use known_edit::{EditError, edit_known_failures};
pub use selection::{UnknownName, check_name, check_selection, libraries_needed, partners};
