//! `inspect` and `diff`.

use farm_judge::Changes;
use farm_report::{Inspection, PsbtDifference};

use super::own_psbts::{Named, PsbtArgs};
use crate::{
    exit::{Exit, Failure},
    terminal::Output,
};

pub async fn inspect(out: Output, args: PsbtArgs) -> Result<Exit, Failure> {
    let [Named { name, saved }] = &args.read().await?[..] else {
        return Err(Failure::input("inspect takes one PSBT"));
    };
    let inspection = Inspection { name, saved };
    out.print(|| inspection.json(), || &inspection)?;
    Ok(if saved.is_valid() { Exit::Well } else { Exit::LibraryFailed })
}

pub async fn diff(out: Output, args: PsbtArgs) -> Result<Exit, Failure> {
    let psbts = if args.files.len() < 2 { Vec::new() } else { args.read().await? };
    let [before, after] = &psbts[..] else { return Err(Failure::input("diff takes two PSBTs")) };
    for Named { name, saved } in [before, after] {
        if let Some(why) = saved.why_invalid() {
            return Err(Failure::input(format!("{name} is an invalid PSBT: {why}; `inspect` shows what it holds")));
        }
    }
    let changes = Changes::between(&before.saved.psbt, &after.saved.psbt);
    let difference =
        PsbtDifference { sides: [before, after].map(|side| (&*side.name, &side.saved)), changes: &changes };
    out.print(|| difference.json(), || &difference)?;
    Ok(if changes.is_empty() { Exit::Well } else { Exit::LibraryFailed })
}
