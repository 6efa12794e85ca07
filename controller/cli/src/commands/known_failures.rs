//! `known-failures`.

use std::{
    fmt::Display,
    fs,
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use clap::Args;
use farm_report::clean_line;
use farm_store::{Amendment, Observed, Revision};
use serde_json::json;

use crate::{
    args::RunName,
    exit::{Exit, Failure},
    machine, storing,
    terminal::Output,
};

#[derive(Args)]
pub struct KnownFailuresArgs {
    #[command(flatten)]
    run: RunName,
    /// The file to write or update
    file: PathBuf,
}

pub async fn known_failures(out: Output, args: &KnownFailuresArgs) -> Result<Exit, Failure> {
    let (run, file) = (super::open(&args.run).await?, args.file.display());
    let bad = |error: &dyn Display| Failure::input(format!("the known-failures file {file}: {error}"));
    let (order, catalog, bundled) = (&run.plan.order, machine::catalog(), machine::bundled());
    let mut names = machine::library_names(&bundled);
    names.extend(order.libraries.iter().map(|library| library.name.as_str()));
    names.extend(order.known_failures.iter().flat_map(|entry| &entry.libraries).map(|range| range.name.as_str()));
    let parse = |text: &str| farm_plan::parse_known_failures(text, &catalog, &names).map_err(|error| bad(&error));

    let old_text = read(&args.file).map_err(|error| bad(&error))?;
    let text = old_text.as_deref().unwrap_or_default();
    let entries = parse(text)?;
    let mut observed = Observed::default();
    for shard in run.shards() {
        run.results(shard).await.map_err(storing::failure)?.into_iter().for_each(|result| observed.add(result));
    }
    let revision = Revision::of(&entries, order, &observed, clean_line);
    if old_text.is_none() || revision.entries != entries {
        let new_text =
            farm_plan::edit_known_failures(text, &entries, &revision.entries).map_err(|error| bad(&error))?;
        // A run of another build may name cases that this one lacks.
        parse(&new_text)?;
        replace(&args.file, &new_text).map_err(|error| bad(&format!("it cannot be written: {error}")))?;
    }

    let counts = run.manifest.tally.counts;
    let amendment = |Amendment { action, id, libraries, reason }: &Amendment| json!({"action": action, "id": id, "libraries": libraries, "reason": reason});
    let json = || {
        let changes: Vec<_> = revision.amendments.iter().map(amendment).collect();
        json!({"file": file.to_string(), "changes": changes, "uncovered": revision.uncovered})
    };
    out.print(json, || describe(&revision, &file.to_string(), counts.undecided()))?;
    Ok(if revision.uncovered.is_empty() { Exit::Well } else { Exit::LibraryFailed })
}

fn describe(revision: &Revision, file: &str, undecided: u64) -> String {
    let mut lines = Vec::new();
    for Amendment { action, id, libraries, reason } in &revision.amendments {
        lines.push(format!("{action:8}  {id}: {}", libraries.join(", ")));
        let reason = reason.as_ref().map(|reason| reason.split_whitespace().collect::<Vec<_>>().join(" "));
        lines.extend(reason.map(|reason| format!("{:8}  {reason}", "")));
    }
    lines.push(format!("{file} {}.", if revision.amendments.is_empty() { "needs no change" } else { "is written" }));
    if !revision.uncovered.is_empty() {
        lines.push(
            "No entry can cover these, because the same release passes the same cell elsewhere in the run:".into(),
        );
        lines.extend(revision.uncovered.iter().map(|key| format!("  {key}")));
    }
    if undecided > 0 {
        lines.push(format!("No entry covers a cell that is unverified or erred, and the run has {undecided}."));
    }
    lines.iter().map(|line| clean_line(line) + "\n").collect()
}

fn read(path: &Path) -> io::Result<Option<String>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Ok(metadata) if !metadata.is_file() => Err(io::Error::other("it is not a regular file")),
        _ => fs::read_to_string(path).map(Some),
    }
}

/// All of `text` or nothing. A link to the file, and the file's permissions, stay.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    new.write_all(text.as_bytes())?;
    if let Ok(old) = fs::metadata(&path) {
        new.as_file().set_permissions(old.permissions())?;
    }
    new.as_file().sync_all()?;
    new.persist(path).map(drop).map_err(|failed| failed.error)
}
