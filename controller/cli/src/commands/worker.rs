//! `worker`.

use std::sync::Arc;

use clap::Args;
use farm_agent::{Agent, AgentError, Fetched};
use farm_proto::{Order, grpc::Hello};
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
    #[command(flatten)]
    machine: MachineArgs,
}

pub async fn worker(args: WorkerArgs, mut terminate: Signal) -> Result<Exit, Failure> {
    if !args.machine.adapter_dirs.is_empty() {
        return Err(Failure::input(
            "a worker gets its adapters from the controller; give --adapter-dir to that, or to `run`",
        ));
    }
    let controller = args.link.client(&args.link.required()?, tokens::WORKER)?;
    let Machine { cache, .. } = Machine::sandboxed(&args.machine)?;
    cache.check_writable().map_err(Failure::input)?;
    let node = cache.local_node(args.machine.bitcoind.as_deref()).await.map_err(Failure::input)?;

    let (farm, catalog, jobs) = (machine::build(), Arc::new(machine::catalog()), cache.jobs);
    let mut offers = farm_bundler::interpreters().await.map_err(Failure::farm)?;
    offers.extend(Order::setting(&farm.platform, !args.machine.no_sandbox));
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    let own_name = || format!("{}/{}", host.trim(), std::process::id());
    let hello = Hello { build: farm.build.to_string(), name: args.name.unwrap_or_else(own_name), offers };
    let supplier = Arc::new(Fetched::new(catalog.clone(), cache, node, controller.clone()));
    let (agent, (drain, draining)) = (Agent { catalog, supplier, hello, jobs }, watch::channel(false));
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
