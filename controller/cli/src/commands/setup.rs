//! `setup`.

use farm_bundler::Release;
use farm_report::clean_block;
use serde_json::json;

use crate::{
    args::MachineArgs,
    exit::{Exit, Failure},
    machine::Machine,
    terminal::Output,
};

pub async fn setup(out: Output, args: &MachineArgs) -> Result<Exit, Failure> {
    let machine = Machine::sandboxed(args)?;
    let releases: Vec<_> = machine.sources.iter().map(Release::pinned).collect();
    let (libraries, _) = machine.complete(machine.local(args).await?, &releases, true).await;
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
