//! `worker`.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use clap::Args;
use farm_agent::{Agent, AgentError, Fetched};
use farm_proto::{
    Order,
    grpc::{Bundles, Hello},
};
use tokio::{
    signal::unix::{Signal, SignalKind},
    sync::watch,
};

use crate::{
    args::MachineArgs,
    exit::{Exit, Failure},
    machine::{self, Machine},
    remote::LinkArgs,
    tokens,
};

#[derive(Args)]
#[command(mut_arg("adapter_dirs", |arg| arg.hide(true)), mut_arg("vectors", |arg| arg.hide(true)))]
pub struct WorkerArgs {
    #[command(flatten)]
    link: LinkArgs,
    /// What the controller calls it [default: the machine's name and the process id]
    #[arg(long)]
    name: Option<String>,
    /// Drain and exit after this long without a shard
    #[arg(long, value_name = "SECONDS")]
    idle_exit: Option<u64>,
    /// In a pod: the adapters are other containers', with a folder here for each
    #[arg(long, value_name = "DIR", hide = true)]
    supervised: Option<PathBuf>,
    /// An interpreter that those containers have
    #[arg(long = "offer", hide = true, requires = "supervised")]
    offers: Vec<String>,
    #[command(flatten)]
    machine: MachineArgs,
}

fn bundles_in(sockets: &Path) -> io::Result<Bundles> {
    let digests = sockets.read_dir()?.map(|folder| Ok(format!("sha256:{}", folder?.file_name().display())));
    Ok(Bundles { digests: digests.collect::<io::Result<_>>()? })
}

pub async fn worker(args: WorkerArgs, mut terminate: Signal) -> Result<Exit, Failure> {
    if !args.machine.adapter_dirs.is_empty() {
        return Err(Failure::input(
            "a worker gets its adapters from the controller; give --adapter-dir to that, or to `run`",
        ));
    }
    let controller = args.link.client(tokens::WORKER).await?;
    let Machine { cache, .. } =
        if args.supervised.is_some() { Machine::new(&args.machine)? } else { Machine::sandboxed(&args.machine)? };
    cache.check_writable().map_err(Failure::input)?;
    let node = cache.local_node(args.machine.bitcoind.as_deref()).await.map_err(Failure::input)?;

    let (farm, catalog, jobs) = (machine::build(), Arc::new(machine::catalog()), cache.jobs);
    let only = args.supervised.as_deref().map(bundles_in).transpose().map_err(Failure::input)?;
    let mut offers =
        if only.is_some() { args.offers } else { farm_bundler::interpreters().await.map_err(Failure::farm)? };
    offers.extend(Order::setting(&farm.platform, !args.machine.no_sandbox));
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    let own_name = || format!("{}/{}", host.trim(), std::process::id());
    let hello = Hello { build: farm.build.to_string(), name: args.name.unwrap_or_else(own_name), offers, only };
    let mut supplier = Fetched::new(catalog.clone(), cache, node, controller.clone());
    supplier.sockets = args.supervised;
    let (supplier, idle_limit) = (Arc::new(supplier), args.idle_exit.map(Duration::from_secs));
    let (agent, (drain, draining)) = (Agent { catalog, supplier, hello, jobs, idle_limit }, watch::channel(false));
    let insisting = async {
        terminate.recv().await;
        drain.send_replace(true);
        terminate.recv().await
    };
    tokio::select! {
        served = agent.serve(controller, draining) => match served {
            Ok(()) => Ok(Exit::Well),
            Err(AgentError::Stream(refusal)) => Err(refusal.into()),
            Err(error) => Err(Failure::farm(error)),
        },
        _ = insisting => Err(Failure::interrupted(SignalKind::terminate())),
    }
}
