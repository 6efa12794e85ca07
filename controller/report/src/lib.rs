//! Views of runs and cells. Whatever came from an adapter stays text, and no view holds a PSBT.

mod cell;
mod comparison;
mod history;
mod reference;
mod replay;
mod summary;
mod sweep;
mod text;

pub use cell::{CellStory, cell_json, cell_line};
pub use comparison::ComparisonReport;
pub use history::HistoryReport;
pub use reference::{findings_page, rules_page};
pub use replay::ReplaySummary;
pub use summary::{Outcome, RunSummary};
pub use sweep::SweepReport;
pub use text::{clean_block, clean_line};
