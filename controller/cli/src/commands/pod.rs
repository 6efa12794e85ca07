//! What the containers of the controller's Jobs run. People have no use for them.

use std::path::PathBuf;

use clap::Subcommand;
use farm_bundler::Choice;
use farm_client::Controller;
use farm_proto::{
    Digest, Provision,
    grpc::{Delivery, delivery::Outcome},
};
use tonic::{Code, Status};

use crate::{
    args::MachineArgs,
    exit::{Exit, Failure},
    machine::Machine,
    remote::LinkArgs,
    terminal, tokens, uploading,
};

/// Of an adapter container's memory, what its supervisor and a second process may need.
const SUPERVISOR_BYTES: u64 = 192 << 20;

#[derive(Subcommand)]
pub enum PodCommand {
    /// Unpack bundles from the controller, each into the folder of its digest
    #[command(hide = true)]
    Fetch {
        digests: Vec<Digest>,
        #[arg(long)]
        into: PathBuf,
        #[command(flatten)]
        link: LinkArgs,
    },
    /// Serve one bundle on a Unix socket
    #[command(hide = true)]
    Supervise {
        bundle: PathBuf,
        #[arg(long)]
        socket: PathBuf,
        /// The container's limit
        #[arg(long, value_name = "BYTES")]
        memory: u64,
    },
    /// Print the interpreters that bundles can be started with here
    #[command(hide = true)]
    Interpreters,
    /// Build what the controller asks for, and deliver it
    #[command(hide = true)]
    Build {
        errand: String,
        #[command(flatten)]
        link: LinkArgs,
        #[command(flatten)]
        machine: MachineArgs,
    },
}

pub async fn pod(command: PodCommand) -> Result<Exit, Failure> {
    match command {
        PodCommand::Fetch { digests, into, link } => {
            let mut controller = link.client(tokens::WORKER).await?;
            for digest in digests {
                let archive =
                    farm_agent::fetch(&mut controller, &digest.to_string(), digest).await.map_err(Failure::farm)?;
                farm_bundler::place(digest, &archive, &into.join(digest.hex())).map_err(Failure::farm)?;
            }
        }
        PodCommand::Supervise { bundle, socket, memory } => {
            let program = farm_bundler::placed_program(&bundle).await.map_err(Failure::input)?;
            farm_runtime::supervise(&socket, program, memory.saturating_sub(SUPERVISOR_BYTES))
                .await
                .map_err(Failure::farm)?;
        }
        PodCommand::Interpreters => {
            terminal::print(&farm_bundler::interpreters().await.map_err(Failure::farm)?.join("\n"))?
        }
        PodCommand::Build { errand, link, machine } => {
            let controller = link.controller(tokens::BUILDER).await?;
            let outcome = Some(match build(&controller, &errand, &machine).await.map_err(Status::from) {
                Ok(provision) => Outcome::Provision(farm_proto::to_json(&provision)),
                Err(status) if status.code() == Code::InvalidArgument => Outcome::Refusal(status.message().into()),
                Err(status) => Outcome::Failure(status.message().into()),
            });
            controller.deliver(&Delivery { errand, outcome }).await?;
        }
    }
    Ok(Exit::Well)
}

async fn build(controller: &Controller, errand: &str, args: &MachineArgs) -> Result<Provision, Failure> {
    // This container has a network and a token, so here nothing stands in for Landlock.
    let (machine, request) = (Machine::sandboxed(args)?, controller.take_errand(errand).await?);
    let choices =
        request.chosen.iter().map(|text| text.parse()).collect::<Result<Vec<Choice>, _>>().map_err(Failure::input)?;
    let releases = machine.releases(&choices, None).await?;
    let (libraries, chosen) = uploading::build_and_send(&machine, controller, &releases, &request.partners).await?;
    Ok(Provision { libraries, chosen, ..Provision::default() })
}
