//! `resume` and `cancel`: what can be done about a run that is not finished.

use std::{path::Path, sync::Arc};

use clap::Args;
use farm_store::{RunWriter, Store, StoredRun};
use serde_json::json;

use crate::{
    args::{MachineArgs, RunName},
    embedded::Embedded,
    exit::{Exit, Failure},
    farm::Farm,
    machine::{self, Machine},
    storing,
    terminal::Output,
};

#[derive(Args)]
pub struct ResumeArgs {
    #[command(flatten)]
    run: RunName,
    #[command(flatten)]
    machine: MachineArgs,
}

pub async fn resume(out: Output, ResumeArgs { run: name, machine }: ResumeArgs) -> Result<Exit, Failure> {
    let run = match name.store.link.connect().await? {
        Some((controller, _)) => Farm::Remote(controller.clone()).follow(&controller, &name.run).await?,
        None => resume_here(&name.store.place.artifacts, &name.run, &machine).await?,
    };
    super::run::report(out, &run, &name.store)
}

async fn resume_here(artifacts: &Path, name: &str, args: &MachineArgs) -> Result<StoredRun, Failure> {
    let (store, id) = Store::find_run(artifacts, name).await.map_err(storing::failure)?;
    if store.finished_manifest(&id).await.map_err(storing::failure)?.is_some() {
        return StoredRun::in_store(&store, &id).await.map_err(storing::failure);
    }
    let order = RunWriter::resume(&store, &id).await.map_err(storing::failure)?.0.plan.order;
    if order.farm != machine::build() {
        return Err(Failure::input(format!(
            "run {id} was begun by another build of psbt-farm, and only that one can finish it"
        )));
    }
    if order.sandboxed == args.no_sandbox {
        return Err(Failure::input(format!(
            "run {id} was begun {} --no-sandbox, and must go on so",
            if order.sandboxed { "without" } else { "with" }
        )));
    }
    let machine = Machine::sandboxed(args)?;
    let built = order.libraries.iter().filter(|library| library.bundle.is_ok());
    let (provision, inventory) = machine.provide_again(args, &order, built).await?;
    if provision.vectors != order.vectors {
        return Err(Failure::input(format!(
            "run {id} had {} vector files; pass the same --vectors",
            order.vectors.len()
        )));
    }
    let farm = Farm::Embedded(Embedded { catalog: Arc::new(machine::catalog()), machine, inventory, store });
    farm.with_controller(&order, async |controller| farm.follow(&controller, &id).await).await
}

pub async fn cancel(out: Output, name: &RunName) -> Result<Exit, Failure> {
    let id = match name.store.link.connect().await? {
        Some((controller, _)) => controller.cancel(&name.run).await?,
        None => {
            let (store, id) =
                Store::find_run(&name.store.place.artifacts, &name.run).await.map_err(storing::failure)?;
            farm_scheduler::mark_cancelled(&store, &id).await.map(|()| id)?
        }
    };
    out.print(
        || json!({"run": id, "cancelled": true}),
        || farm_report::clean_line(&format!("Run {id} is cancelled.")),
    )?;
    Ok(Exit::Well)
}
