mod catalog;
mod cells;
mod check;
mod compare;
mod doctor;
mod export;
mod gc;
mod history;
mod inspect;
mod known_failures;
mod own_psbts;
mod replay;
mod rerun;
mod run;
mod setup;
mod sweep;

pub use catalog::{docs, list, self_test};
pub use cells::{ShowArgs, cells, show};
pub use check::{CheckArgs, check};
pub use compare::{CompareArgs, compare};
pub use doctor::doctor;
use farm_store::StoredRun;
pub use gc::{GcArgs, gc};
pub use history::{HistoryArgs, history};
pub use inspect::{diff, inspect};
pub use known_failures::{KnownFailuresArgs, known_failures};
pub use own_psbts::PsbtArgs;
pub use replay::replay;
pub use rerun::{RerunArgs, rerun};
pub use run::{baseline, run};
pub use setup::setup;
pub use sweep::{SweepArgs, sweep};

use crate::{args::RunName, exit::Failure};

async fn open(name: &RunName) -> Result<StoredRun, Failure> {
    StoredRun::open(&name.store.artifacts, &name.run).await.map_err(crate::storing::failure)
}

/// What a person would type after a command's name to mean this run.
fn reference(run: &str, artifacts: &std::path::Path) -> String {
    match artifacts.to_string_lossy() {
        folder if folder == crate::args::DEFAULT_ARTIFACTS => run.to_owned(),
        folder => format!("--artifacts {} {run}", shlex::try_quote(&folder).unwrap_or_default()),
    }
}
