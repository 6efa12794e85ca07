//! `cells` and `show`.

use farm_proto::Status;
use farm_report::{CellStory, cell_json, cell_line};

use crate::{
    args::RunName,
    exit::{Exit, Failure},
    terminal::Output,
};

pub async fn cells(out: Output, name: &RunName, status: Option<Status>) -> Result<Exit, Failure> {
    let run = super::open(name).await?;
    let mut cells = Vec::new();
    for shard in run.shards() {
        let results = run
            .results(shard)
            .await
            .map_err(Failure::input)?
            .into_iter()
            .map(|result| run.known_failures().apply(result));
        cells.extend(results.filter(|result| status.is_none_or(|status| result.status == status)));
    }
    cells.sort_by(|left, right| left.id.cmp(&right.id));
    out.print(
        || cells.iter().map(cell_json).collect(),
        || cells.iter().map(|cell| cell_line(cell) + "\n").collect::<String>(),
    )?;
    Ok(Exit::Well)
}

pub async fn show(out: Output, name: &RunName, id: &str) -> Result<Exit, Failure> {
    let run = super::open(name).await?;
    let mut others = Vec::new();
    for shard in run.shards() {
        let results = run.results(shard).await.map_err(Failure::input)?;
        if let Some(index) = results.iter().position(|result| result.id == id) {
            let pack = run.pack(shard).await.map_err(Failure::input)?;
            let result = run.known_failures().apply(pack.results[index].clone());
            let story = CellStory { result: &result, exchanges: &pack.exchanges(index), evidence: &pack.evidence };
            out.print(|| story.json(), || &story)?;
            return Ok(Exit::Well);
        }
        others.extend(results.into_iter().map(|result| result.id));
    }
    farm_plan::check_name("cell", id, others.iter().map(String::as_str))
        .map(|()| Exit::BadInput)
        .map_err(Failure::input)
}
