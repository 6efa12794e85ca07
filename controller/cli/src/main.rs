//! The command line: arguments and wiring.

mod args;
mod cluster;
mod commands;
mod embedded;
mod errands;
mod exit;
mod farm;
mod loopback;
mod machine;
mod ordering;
mod provision;
mod remote;
mod steward;
mod storing;
mod streaming;
mod terminal;
mod tokens;
mod uploading;

use std::process::ExitCode;

use args::{Cli, Command, LogFormat};
use clap::Parser;
use exit::{Exit, Failure};
use farm_telemetry::{Log, Telemetry};
use tokio::signal::unix::{SignalKind, signal};

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        // The mistake may be a PSBT that was pasted in the wrong place, and clap would repeat it.
        Err(mistake) if mistake.use_stderr() => {
            terminal::remark(&mistake.to_string());
            return Exit::BadInput.into();
        }
        parsed => parsed.unwrap_or_else(|help| help.exit()),
    };
    if !cli.offline {
        farm_store::allow_instance_credentials();
    }
    // A run's files, and the node's cookie, are their owner's alone.
    rustix::process::umask(0o077.into());
    // Dropping the runtime drops every task, and with them every process and temporary folder.
    let outcome = tokio::runtime::Runtime::new()
        .map_err(Failure::farm)
        .and_then(|runtime| runtime.block_on(until_signalled(cli)));
    outcome.unwrap_or_else(Failure::report).into()
}

async fn until_signalled(cli: Cli) -> Result<Exit, Failure> {
    // A service stops in its own way on SIGTERM.
    let is_service = matches!(cli.command, Command::Controller(_) | Command::Worker(_));
    let _telemetry = telemetry(&cli);
    let kinds = [SignalKind::interrupt(), SignalKind::hangup(), SignalKind::terminate()];
    let mut signals = kinds
        .into_iter()
        .take(if is_service { 2 } else { 3 })
        .map(signal)
        .collect::<Result<Vec<_>, _>>()
        .map_err(Failure::farm)?;
    tokio::select! {
        outcome = dispatch(cli) => outcome,
        (_, index, _) = futures::future::select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))) => {
            Err(Failure::interrupted(kinds[index]))
        }
    }
}

/// Only what takes part in a run has any. `check` in particular must tell nobody anything.
fn telemetry(cli: &Cli) -> Option<Telemetry> {
    use Command::{Baseline, Controller, Matrix, Nightly, Quickstart, Rerun, Resume, Run, Sweep, Worker};
    let log = match cli.log_format {
        LogFormat::Text => Log::Text,
        LogFormat::Json => Log::Json,
    };
    let (service, log) = match cli.command {
        Controller(_) => ("psbt-farm-controller", log),
        Worker(_) => ("psbt-farm-worker", log),
        Quickstart(_) | Run(_) | Matrix(_) | Baseline(_) | Rerun(_) | Resume(_) | Sweep(_) | Nightly(_) => {
            ("psbt-farm", Log::Off)
        }
        _ => return None,
    };
    farm_runtime::install_tls();
    let (telemetry, problem) = Telemetry::start(service, log);
    problem.inspect(|problem| terminal::remark(&format!("Going on without telemetry: {problem}")));
    Some(telemetry)
}

async fn dispatch(Cli { command, json, .. }: Cli) -> Result<Exit, Failure> {
    let out = terminal::Output { json };
    let terminations = || signal(SignalKind::terminate()).map_err(Failure::farm);
    match command {
        Command::Quickstart(args) => commands::run(out, args, true).await,
        Command::Run(args) | Command::Matrix(args) => commands::run(out, args, false).await,
        Command::Baseline(args) => commands::baseline(out, args).await,
        Command::Rerun(args) => commands::rerun(out, args).await,
        Command::Sweep(args) => commands::sweep(out, args).await,
        Command::Compare(args) => commands::compare(out, args).await,
        Command::History(args) => commands::history(out, args).await,
        Command::List => commands::list(out),
        Command::Cells { run, status } => commands::cells(out, &run, status).await,
        Command::Show(args) => commands::show(out, &args).await,
        Command::KnownFailures(args) => commands::known_failures(out, &args).await,
        Command::Check(args) => commands::check(out, args).await,
        Command::Inspect(args) => commands::inspect(out, args).await,
        Command::Diff(args) => commands::diff(out, args).await,
        Command::Replay { run } => commands::replay(out, &run).await,
        Command::Resume(args) => commands::resume(out, args).await,
        Command::Cancel(run) => commands::cancel(out, &run).await,
        Command::Controller(args) => commands::controller(out, args, terminations()?).await,
        Command::Worker(args) => commands::worker(args, terminations()?).await,
        Command::Status(link) => commands::status(out, &link).await,
        Command::Nightly(args) => commands::nightly(out, args).await,
        Command::Cluster(command) => commands::cluster(out, command).await,
        Command::Pod(command) => commands::pod(command).await,
        Command::Gc(args) => commands::gc(out, args).await,
        Command::SelfTest => commands::self_test(out),
        Command::Doctor(args) => commands::doctor(out, &args).await,
        Command::Setup(args) => commands::setup(out, &args).await,
        Command::Docs { page } => commands::docs(page),
    }
}
