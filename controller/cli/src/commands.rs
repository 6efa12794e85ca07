mod catalog;
mod cells;
mod check;
mod cluster;
mod compare;
mod controller;
mod doctor;
mod export;
mod gc;
mod history;
mod inspect;
mod known_failures;
mod nightly;
mod own_psbts;
mod pod;
mod replay;
mod rerun;
mod resume;
mod run;
mod setup;
mod status;
mod sweep;
mod worker;

pub use catalog::{docs, list, self_test};
pub use cells::{ShowArgs, cells, show};
pub use check::{CheckArgs, check};
pub use cluster::{ClusterCommand, cluster};
pub use compare::{CompareArgs, compare};
pub use controller::{ControllerArgs, controller};
pub use doctor::doctor;
use farm_store::StoredRun;
pub use gc::{GcArgs, gc};
pub use history::{HistoryArgs, history};
pub use inspect::{diff, inspect};
pub use known_failures::{KnownFailuresArgs, known_failures};
pub use nightly::{NightlyArgs, nightly};
pub use own_psbts::PsbtArgs;
pub use pod::{PodCommand, pod};
pub use replay::replay;
pub use rerun::{RerunArgs, rerun};
pub use resume::{ResumeArgs, cancel, resume};
pub use run::{baseline, run};
pub use setup::setup;
pub use status::status;
pub use sweep::{SweepArgs, sweep};
pub use worker::{WorkerArgs, worker};

use crate::{args::RunName, exit::Failure};

async fn open(name: &RunName) -> Result<StoredRun, Failure> {
    name.store.open(&name.run).await
}
