use std::{num::NonZeroUsize, path::PathBuf};

use clap::{Args, Parser, Subcommand, ValueEnum, builder::FalseyValueParser};
use farm_bundler::Choice;
use farm_proto::Status;

use crate::{commands, remote::LinkArgs};

const EXAMPLES: &str = "\
Examples:
  psbt-farm quickstart
  psbt-farm run --library libwally --category handoff
  psbt-farm cells latest --status failed
  psbt-farm show latest handoff/p2wpkh/libwally/rust-bitcoin

Exit status: 0 all is well; 1 a library failed; 2 bad usage or input; 3 the farm could not tell.";

/// Tells who breaks a PSBT, and under which rule.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,

    /// Print one JSON value
    #[arg(long, global = true)]
    pub json: bool,

    /// Reach nothing but the package managers' configured registries, and a store that you name
    #[arg(long, global = true, env = "PSBT_FARM_OFFLINE", value_parser = FalseyValueParser::new())]
    pub offline: bool,

    /// The form of a controller's or a worker's log
    #[arg(long, global = true, env = "PSBT_FARM_LOG_FORMAT", default_value = "text", hide_short_help = true)]
    pub log_format: LogFormat,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the matrix over all that this machine can run, and say what was left out
    Quickstart(RunArgs),
    /// Run the matrix as a CI gate: anything missing makes the run inconclusive
    Run(RunArgs),
    /// The same as `run`
    Matrix(RunArgs),
    /// `doctor`, and then `run`
    Baseline(RunArgs),
    /// Run again what did not pass in a run, with that run's bundles
    Rerun(commands::RerunArgs),
    /// Test releases of a library, and list what changes from each to the next
    Sweep(commands::SweepArgs),
    /// List what changed between two runs
    Compare(commands::CompareArgs),
    /// Compare each of a series of runs with the one before
    History(commands::HistoryArgs),
    /// List the scenarios
    List,
    /// List the cells of a run
    Cells {
        #[command(flatten)]
        run: RunName,
        /// Only cells with this status: passed, failed, known, unsupported, unverified or error
        #[arg(long)]
        status: Option<Status>,
    },
    /// Show one cell: its findings, each step with the adapter's stderr, and its checkpoints
    Show(commands::ShowArgs),
    /// Write or update a known-failures file, so that a run passes with it
    KnownFailures(commands::KnownFailuresArgs),
    /// Put your own PSBT through every library: who takes it, who rejects it, and who changes it
    Check(commands::CheckArgs),
    /// Show a PSBT's fields by their BIP names
    #[command(override_usage = "psbt-farm inspect [--json] [FILE]")]
    Inspect(commands::PsbtArgs),
    /// Show the fields in which two PSBTs differ
    #[command(override_usage = "psbt-farm diff [--json] FILE FILE")]
    Diff(commands::PsbtArgs),
    /// Verify a stored run and judge it again, with no adapter or node
    Replay {
        #[command(flatten)]
        run: RunName,
    },
    /// Go on with an interrupted run, or follow one that a controller has
    #[command(visible_alias = "attach")]
    Resume(commands::ResumeArgs),
    /// End an unfinished run for good
    Cancel(RunName),
    /// Serve a farm: take runs from clients, and lease their shards to workers
    Controller(commands::ControllerArgs),
    /// Run a controller's shards. SIGTERM lets it finish those at hand
    Worker(commands::WorkerArgs),
    /// List a controller's runs in progress and its workers
    Status(LinkArgs),
    /// Test each library's pinned and newest releases, and fail only on what is worse than the night before
    Nightly(commands::NightlyArgs),
    /// Make or remove a farm in a kind cluster on this machine
    #[command(subcommand)]
    Cluster(commands::ClusterCommand),
    #[command(flatten)]
    Pod(commands::PodCommand),
    /// Remove old runs from the store, and the bundles that only they used
    Gc(commands::GcArgs),
    /// Plant faults in PSBTs, and check that the judge catches each
    SelfTest,
    /// Say what is missing on this machine, and the command that gets it
    Doctor(MachineArgs),
    /// Get the node, every adapter and the vectors now, instead of in the first run that needs them
    Setup(MachineArgs),
    /// Print a generated page of the manual
    #[command(hide = true)]
    Docs { page: Page },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Page {
    Rules,
    Findings,
}

pub const DEFAULT_ARTIFACTS: &str = "artifacts";

/// Where runs are: in a store, or with a controller that has one.
#[derive(Args)]
#[command(mut_arg("controller", |arg| arg.conflicts_with("artifacts")))]
pub struct StoreArgs {
    #[command(flatten)]
    pub place: ArtifactsArgs,
    #[command(flatten)]
    pub link: LinkArgs,
}

#[derive(Args)]
pub struct ArtifactsArgs {
    /// Where runs are kept: a folder, or s3://, gs:// or az:// and then BUCKET/PREFIX
    #[arg(long, value_name = "DIR|URL", default_value = DEFAULT_ARTIFACTS)]
    pub artifacts: PathBuf,
}

#[derive(Args)]
pub struct RunName {
    /// A run's id, `latest`, or the path or URL of a run
    pub run: String,
    #[command(flatten)]
    pub store: StoreArgs,
}

#[derive(Args)]
pub struct RunArgs {
    /// Keep the cells in which this library takes part (repeatable): NAME, or NAME@ and then 1.2.0, 1.2.0,1.3.0,
    /// 1.0.0..1.3.0, pinned, latest, all, path:DIR or git:URL#REV
    #[arg(long = "library", value_name = "LIB")]
    pub libraries: Vec<Choice>,
    /// Print the run's id once the controller has it, and do not wait
    #[arg(long, requires = "controller")]
    pub detach: bool,
    #[command(flatten)]
    pub options: RunOptions,
}

#[derive(Args)]
pub struct RunOptions {
    /// Keep this scenario (repeatable); `list` has them
    #[arg(long = "scenario", value_name = "ID")]
    pub scenarios: Vec<String>,
    /// Keep this category (repeatable)
    #[arg(long = "category", value_name = "NAME")]
    pub categories: Vec<String>,
    /// Keep this cell (repeatable), by its id
    #[arg(long = "cell", value_name = "ID")]
    pub cells: Vec<String>,
    /// Use this file instead of the shipped known failures
    #[arg(long, value_name = "FILE")]
    pub known_failures: Option<PathBuf>,
    /// Run every cell, even one whose result an earlier run in the store has
    #[arg(long)]
    pub no_cache: bool,
    /// Ask every request, even one that has been answered in this run
    #[arg(long)]
    pub no_share: bool,
    #[command(flatten)]
    pub store: StoreArgs,
    #[command(flatten)]
    pub machine: MachineArgs,
}

#[derive(Args)]
pub struct MachineArgs {
    /// Add the adapter in this folder, or use it in place of the bundled one of its name (repeatable)
    #[arg(long = "adapter-dir", value_name = "DIR")]
    pub adapter_dirs: Vec<PathBuf>,
    /// Use this Bitcoin Core binary
    #[arg(long, value_name = "PATH")]
    pub bitcoind: Option<PathBuf>,
    /// A folder of vector packs, with the BIPs' files under `bips/`
    #[arg(long, value_name = "DIR", env = "PSBT_FARM_VECTORS")]
    pub vectors: Option<PathBuf>,
    /// Where the node, bundles and vectors are kept [default: ~/.cache/psbt-farm]
    #[arg(long, value_name = "DIR", env = "PSBT_FARM_CACHE")]
    pub cache_dir: Option<PathBuf>,
    #[arg(from_global)]
    pub offline: bool,
    /// Let libraries build and run with all of your access to files and the network
    #[arg(long)]
    pub no_sandbox: bool,
    /// How many cores to keep busy [default: all]
    #[arg(long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
}
