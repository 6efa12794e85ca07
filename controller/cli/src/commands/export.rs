//! `show --export`: a cell as a folder that can go to a library's maintainers.

use std::{
    fs::{self, File, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use farm_proto::{CellResult, Library, Plan, Target, Version};
use farm_report::{BugReport, CellStory};
use serde_json::{Value, json};

use crate::{args::RunName, exit::Failure, machine};

pub const REPORT: &str = "README.md";

pub fn export(story: &CellStory<'_>, plan: &Plan, run: &RunName, folder: &Path) -> Result<(), Failure> {
    let checkpoints = &story.result.checkpoints;
    let width = checkpoints.len().to_string().len().max(2);
    let names: Vec<_> = (checkpoints.iter().zip(1..))
        .map(|(checkpoint, number)| format!("{number:0width$}-{}.psbt", file_name(&checkpoint.stage)))
        .collect();
    let report = BugReport { story, order: &plan.order, command: &command(story.result, plan, run), files: &names };
    let psbts = checkpoints.iter().map(|checkpoint| format!("{}\n", story.evidence.psbts[&checkpoint.digest].base64));
    let others = [("exchanges.json", format!("{:#}\n", exchanges(story))), (REPORT, report.to_string())];

    let cannot = |error: io::Error| Failure::input(format!("cannot export to {}: {error}", folder.display()));
    make_private(folder).map_err(cannot)?;
    let mut files = names.iter().map(String::as_str).zip(psbts).chain(others);
    files.try_for_each(|(name, text)| File::create_new(folder.join(name))?.write_all(text.as_bytes())).map_err(cannot)
}

fn make_private(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    if fs::read_dir(folder)?.next().is_some() {
        return Err(io::Error::other("it is not empty; name a new folder"));
    }
    fs::set_permissions(folder, Permissions::from_mode(0o700))
}

fn file_name(stage: &str) -> String {
    stage.chars().take(100).map(|character| if character.is_ascii_alphanumeric() { character } else { '-' }).collect()
}

fn exchanges(story: &CellStory<'_>) -> Value {
    let to_adapters = story.exchanges.iter().filter_map(|exchange| {
        let Target::Adapter { library, operation } = &exchange.request.target else { return None };
        let (payload, answer, stderr) = (&exchange.request.payload, &exchange.answer, &exchange.stderr);
        Some(
            json!({"library": library, "operation": operation, "payload": payload, "answer": answer, "stderr": stderr}),
        )
    });
    to_adapters.collect()
}

/// One that anybody can run, unless the cell has a library that only this machine has.
fn command(result: &CellResult, plan: &Plan, run: &RunName) -> String {
    let quoted = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
    let cast = || plan.order.libraries.iter().filter(|library| result.libraries.contains(&library.key()));
    let bundled = machine::bundled();
    let is_public = |library: &Library| {
        machine::library_names(&bundled).contains(&&*library.name) && !Version::of(&library.release).is_checkout()
    };
    if !cast().all(is_public) {
        let name = if run.run == "latest" { plan.run.clone() } else { quoted(&run.run) };
        let run = run.store.reference(&name);
        return format!("psbt-farm rerun {run} {}", quoted(&result.cell().key()));
    }
    // Partners are always the pinned releases, so a release that is not pinned has to be the one that is named.
    let is_blamed = |library: &Library| result.violations().any(|finding| finding.library == library.key());
    let subject = cast().min_by_key(|library| (library.pinned, !is_blamed(library)));
    let library = subject.map(|library| format!(" --library {}", quoted(&library.key()))).unwrap_or_default();
    format!("psbt-farm run --no-cache --known-failures /dev/null --cell {}{library}", quoted(&result.id))
}
