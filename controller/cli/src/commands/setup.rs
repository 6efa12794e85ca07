//! `setup`.

use farm_report::clean_block;
use farm_runtime::Sandbox;
use serde_json::json;

use crate::{
    args::MachineArgs,
    exit::{Exit, Failure},
    machine::{self, Machine},
    terminal::Output,
};

pub async fn setup(out: Output, args: &MachineArgs) -> Result<Exit, Failure> {
    let (machine, sandbox) = (Machine::new(args)?, Sandbox::enforced().map_err(Failure::input)?);
    let names = machine::library_names(&machine.sources).into_iter().collect();
    let (libraries, _) = machine.complete(machine.local(args).await?, &names, sandbox).await;
    let missing: Vec<_> =
        libraries.iter().filter_map(|library| Some((&library.name, library.bundle.as_ref().err()?))).collect();
    out.print(
        || json!({"missing": missing.iter().map(|(name, why)| json!({"library": name, "reason": why})).collect::<Vec<_>>()}),
        || {
            let lines = missing.iter().map(|(name, why)| clean_block(&format!("{name}: {why}"), "") + "\n");
            format!("{} of {} libraries are ready.\n{}", libraries.len() - missing.len(), libraries.len(), lines.collect::<String>())
        },
    )?;
    Ok(if missing.is_empty() { Exit::Well } else { Exit::CouldNotTell })
}
