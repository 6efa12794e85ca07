//! Views of runs and cells. Whatever came from an adapter stays text, and no view of a run holds a PSBT.

mod bug_report;
mod cell;
mod check;
mod comparison;
mod difference;
mod history;
mod inspection;
mod reference;
mod replay;
mod summary;
mod sweep;
mod text;

pub use bug_report::BugReport;
pub use cell::{CellStory, cell_json, cell_line};
pub use check::CheckTable;
pub use comparison::ComparisonReport;
pub use difference::PsbtDifference;
pub use history::HistoryReport;
pub use inspection::Inspection;
pub use reference::{findings_page, rules_page};
pub use replay::ReplaySummary;
pub use summary::{Outcome, RunSummary};
pub use sweep::SweepReport;
pub use text::{clean_block, clean_line};
