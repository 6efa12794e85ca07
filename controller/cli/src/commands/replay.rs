//! `replay`.

use std::sync::Arc;

use farm_engine::{Libraries, Replayed};
use farm_report::{Outcome, ReplaySummary};
use farm_store::Tallier;
use futures::{StreamExt, TryStreamExt, stream};

use crate::{
    args::RunName,
    exit::{Exit, Failure},
    machine,
    terminal::Output,
};

pub async fn replay(out: Output, name: &RunName) -> Result<Exit, Failure> {
    let run = super::open(name).await?;
    let judge = Arc::new((machine::catalog(), Libraries::from(run.plan.order.libraries.as_slice())));
    let replay_shard = async |shard| {
        let (pack, judge) = (run.pack(shard).await.map_err(Failure::input)?, judge.clone());
        let judged =
            tokio::task::spawn_blocking(move || (farm_engine::replay(&judge.0, &judge.1, &pack), pack.results));
        let (replayed, results) = judged.await.map_err(Failure::farm)?;
        let damaged = |digest| {
            Failure::input(format!(
                "{} is damaged: the checkpoint {digest} is not as recorded",
                run.describe_pack(shard)
            ))
        };
        Ok::<_, Failure>(results.into_iter().zip(replayed.map_err(damaged)?))
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut shards = std::pin::pin!(stream::iter(run.shards()).map(replay_shard).buffered(cores + 1));

    let outcome = Outcome::of(&run.manifest.tally, &run.plan.order);
    let (mut summary, mut tallier) = (ReplaySummary::new(&run.manifest, outcome), Tallier::default());
    while let Some(cells) = shards.try_next().await? {
        for (result, replayed) in cells {
            tallier.add(run.known_failures(), &result);
            summary.checkpoints += result.checkpoints.len() as u64;
            match replayed {
                Replayed::Same => summary.judged += 1,
                Replayed::Differs(now) => summary.differing.push((result, *now)),
                Replayed::NotJudged(why) => summary.not_judged.push((result.id, why)),
            }
        }
    }
    if tallier.counts != run.manifest.tally.counts {
        return Err(Failure::input(format!(
            "{}/manifest.json is damaged: its counts are not those of the packs",
            run.location()
        )));
    }
    out.print(|| summary.json(), || &summary)?;
    Ok(if summary.differing.is_empty() { outcome.into() } else { Exit::LibraryFailed })
}
