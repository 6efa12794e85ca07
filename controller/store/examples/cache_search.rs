//! Times the cache's search for a given number of cells, against one plain reading of a run of that size.

use std::{error::Error, time::Instant};

use farm_proto::{Cell, CellResult, Order, PackBuilder};
use farm_store::{ResultCache, RunWriter, Store, StoredRun};
use serde_json::json;

const SHARD: usize = 256;
const RUNS: usize = 3;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let count: usize = std::env::args().nth(1).ok_or("give the number of cells")?.parse()?;
    let cell = |number| Cell { scenario: "bench".into(), case: format!("case-{number}"), libraries: Vec::new() };
    // The last is in no run, so the search cannot end by having found everything.
    let cells: Vec<Cell> = (0..=count).map(cell).collect();
    let folder = tempfile::tempdir()?;
    let store = Store::create(folder.path())?;

    let passed: CellResult = serde_json::from_value(json!({
        "id": "", "scenario": "bench", "case": "", "libraries": [], "status": "passed",
        "findings": [], "assertions": [], "checkpoints": [],
    }))?;
    let shards: Vec<_> = (0..count).step_by(SHARD).map(|start| start..count.min(start + SHARD)).collect();
    let pack = |cells: &[Cell]| {
        let mut pack = PackBuilder::default();
        for cell in cells {
            let result = CellResult { id: cell.id(), case: cell.case.clone(), ..passed.clone() };
            pack.add(result, Vec::new(), |_, _| unreachable!("there is no checkpoint"));
        }
        pack.finish().encode()
    };
    let packs: Vec<_> = cells[..count].chunks(SHARD).map(pack).collect();
    let started = Instant::now();
    for _ in 0..RUNS {
        let writer = RunWriter::begin(&store, Order::default(), shards.clone()).await?;
        for (shard, pack) in packs.iter().enumerate() {
            writer.commit(shard, pack.clone()).await?;
        }
        writer.finish(Default::default(), Default::default()).await?;
    }
    println!("commit: {:.2?} a pack", started.elapsed() / (RUNS * packs.len()) as u32);

    let (started, run) = (Instant::now(), StoredRun::open(folder.path(), "latest").await?);
    for shard in run.shards() {
        run.results(shard).await?;
    }
    let (reading, started) = (started.elapsed(), Instant::now());
    let cache = ResultCache::search(&store, &Order::default(), &cells).await?;
    let search = started.elapsed();
    let hits = (0..cells.len()).filter(|&index| cache.has(index)).count();
    println!("search: {hits} hits in {search:.2?}, {:.2} times one reading", search.div_duration_f64(reading));
    Ok(())
}
