//! `setup`.

use farm_report::clean_block;
use serde_json::json;

use crate::{
    args::MachineArgs,
    exit::{Exit, Failure},
    machine::{self, Machine},
    terminal::Output,
};

pub async fn setup(out: Output, args: &MachineArgs) -> Result<Exit, Failure> {
    let machine = Machine::sandboxed(args)?;
    let all: Vec<_> = machine::library_names(&machine.sources).into_iter().map(str::to_owned).collect();
    let libraries = machine.provide(machine.local(args).await?, &[], &[], &all).await.0.libraries;
    let missing: Vec<_> =
        libraries.iter().filter_map(|library| Some((&library.name, &library.bundle.as_ref().err()?.reason))).collect();
    out.print(
        || json!({"missing": missing.iter().map(|(name, why)| json!({"library": name, "reason": why})).collect::<Vec<_>>()}),
        || {
            let lines = missing.iter().map(|(name, why)| clean_block(&format!("{name}: {why}"), "") + "\n");
            format!("{} of {} libraries are ready.\n{}", libraries.len() - missing.len(), libraries.len(), lines.collect::<String>())
        },
    )?;
    Ok(if missing.is_empty() { Exit::Well } else { Exit::CouldNotTell })
}
