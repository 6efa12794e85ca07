//! `cells` and `show`.

use std::path::PathBuf;

use clap::Args;
use farm_proto::{CellResult, Status, Version};
use farm_report::{CellStory, cell_json, cell_line};
use farm_store::StoredRun;

use crate::{
    args::RunName,
    exit::{Exit, Failure},
    storing,
    terminal::{self, Output},
};

#[derive(Args)]
pub struct ShowArgs {
    #[command(flatten)]
    run: RunName,
    /// A cell as `cells` lists it: its id, or its key, which has the releases too
    cell: String,
    /// Write the cell's PSBTs, its exchanges and a bug report into this new folder
    #[arg(long, value_name = "DIR")]
    export: Option<PathBuf>,
}

pub async fn cells(out: Output, name: &RunName, status: Option<Status>) -> Result<Exit, Failure> {
    let run = super::open(name).await?;
    let mut cells = Vec::new();
    for shard in run.shards() {
        let results = run
            .results(shard)
            .await
            .map_err(storing::failure)?
            .into_iter()
            .map(|result| run.known_failures().apply(result));
        cells.extend(results.filter(|result| status.is_none_or(|status| result.status == status)));
    }
    cells.sort_by(|left, right| left.id.cmp(&right.id).then_with(|| releases(left).cmp(releases(right))));
    let libraries = &run.plan.order.libraries;
    let needs_keys = libraries.iter().any(|one| libraries.iter().filter(|other| other.name == one.name).count() > 1);
    let json = |cell: &CellResult| {
        let mut json = cell_json(cell);
        json["key"] = cell.cell().key().into();
        json
    };
    let line = |cell: &CellResult| match needs_keys {
        true => cell_line(&CellResult { id: cell.cell().key(), ..cell.clone() }),
        false => cell_line(cell),
    };
    out.print(|| cells.iter().map(json).collect(), || cells.iter().map(|cell| line(cell) + "\n").collect::<String>())?;
    Ok(Exit::Well)
}

fn releases(result: &CellResult) -> impl Iterator<Item = Version> {
    result.libraries.iter().map(|key| Version::of_key(key))
}

pub async fn show(out: Output, args: &ShowArgs) -> Result<Exit, Failure> {
    let run = super::open(&args.run).await?;
    let (shard, index) = find(&run, &args.cell).await?;
    let pack = run.pack(shard).await.map_err(storing::failure)?;
    let result = run.known_failures().apply(pack.results[index].clone());
    let story = CellStory { result: &result, exchanges: &pack.exchanges(index), evidence: &pack.evidence };
    if let Some(folder) = &args.export {
        super::export::export(&story, &run.plan, &args.run, folder)?;
        terminal::say(&format!("The bug report is {}", folder.join(super::export::REPORT).display()));
    }
    let json = || {
        let mut json = story.json();
        json["key"] = result.cell().key().into();
        json
    };
    out.print(json, || &story)?;
    Ok(Exit::Well)
}

/// The shard of the one result that has this id or key, and its place there.
async fn find(run: &StoredRun, name: &str) -> Result<(usize, usize), Failure> {
    let name_of = |result: &CellResult| if name.contains('@') { result.cell().key() } else { result.id.clone() };
    let (mut found, mut others) = (Vec::new(), Vec::new());
    for shard in run.shards() {
        for (index, result) in run.results(shard).await.map_err(storing::failure)?.into_iter().enumerate() {
            match name_of(&result) {
                its_name if its_name == name => found.push((result, (shard, index))),
                other if found.is_empty() => others.push(other),
                _ => {}
            }
        }
    }
    if found.is_empty() {
        farm_plan::check_name("cell", name, others.iter().map(String::as_str)).map_err(Failure::input)?;
    }
    if let [(_, place)] = found[..] {
        return Ok(place);
    }
    found.sort_by(|(left, _), (right, _)| releases(left).cmp(releases(right)));
    let keys: String = found.iter().map(|(result, _)| format!("\n  {}", result.cell().key())).collect();
    Err(Failure::input(format!("the run has several results of `{name}`; name one by its key:{keys}")))
}
