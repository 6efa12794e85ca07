//! One run, from its plan to its manifest.

use std::{collections::BTreeMap, fmt::Display, ops::Range, sync::Arc, time::Instant};

use farm_proto::{
    Cell, CellResult, Order, Pack, Seconds,
    grpc::{Progress, RunEvent, ShardResult, Started, run_event},
};
use farm_store::{KnownFailures, ResultCache, RunWriter, Store, StoreError, Tallier};
use futures::{StreamExt, stream};
use rustix::time::{ClockId, clock_gettime};
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Status;

use crate::dispatch::{Event, Run};

const PACKS_AT_ONCE: usize = 8;

pub(crate) type Client = UnboundedSender<Result<RunEvent, Status>>;

/// Takes the run out of the queue however its task ends.
struct Queued<'a>(&'a UnboundedSender<Event>, String);

impl Drop for Queued<'_> {
    fn drop(&mut self) {
        let _ = self.0.send(Event::RunEnded(std::mem::take(&mut self.1)));
    }
}

pub(crate) async fn conduct(
    store: &Store,
    dispatcher: &UnboundedSender<Event>,
    client: &Client,
    order: Order,
    (cells, shards): (Vec<Cell>, Vec<Range<usize>>),
) -> Result<(), Status> {
    // A client that has gone is noticed by whoever awaits this.
    let tell = |event| drop(client.send(Ok(RunEvent { event: Some(event) })));
    let (started, cpu_before) = (Instant::now(), own_cpu_seconds());
    let cache = if order.cache {
        ResultCache::search(store, &order, &cells).await.map_err(store_failed)?
    } else {
        ResultCache::default()
    };
    let writer = RunWriter::begin(store, order, shards.clone()).await.map_err(store_failed)?;
    let (id, work) = (writer.plan.run.clone(), Arc::new(Work { cells, shards, cache }));
    tell(run_event::Event::Started(Started { run: id.clone(), cells: work.cells.len() as u64 }));

    let all = (0..work.shards.len()).map(|shard| (shard, work.uncached(shard).cloned().collect::<Vec<_>>()));
    let (leased, cached): (BTreeMap<_, _>, _) = all.partition(|(_, cells)| !cells.is_empty());
    let (results, arriving) = mpsc::unbounded_channel();
    let _queued = Queued(dispatcher, id.clone());
    let _ = dispatcher
        .send(Event::RunStarted(id, Run { order: farm_proto::to_json(&writer.plan.order), shards: leased, results }));

    let (mut tallier, mut seconds) = (Tallier::default(), Seconds::default());
    let arriving = UnboundedReceiverStream::new(arriving).map(|(shard, result): (_, ShardResult)| {
        seconds.adapter_cpu += result.adapter_cpu_seconds;
        seconds.node_cpu += result.node_cpu_seconds;
        (shard, Some(result.pack))
    });
    let ready = stream::select(stream::iter(cached.into_keys()).map(|shard| (shard, None)), arriving);
    // Each is a task of its own, for the cores' sake. They end by themselves, having only read.
    let mut packs =
        ready.map(|(shard, fresh)| tokio::spawn(work.clone().assemble(shard, fresh))).buffer_unordered(PACKS_AT_ONCE);
    for _ in &work.shards {
        let assembled = packs.next().await.ok_or_else(|| Status::unavailable("the controller is stopping"))?;
        let (shard, pack, results) = assembled.map_err(|error| Status::internal(error.to_string()))??;
        writer.commit(shard, pack).await.map_err(store_failed)?;
        results.iter().for_each(|result| tallier.add(KnownFailures(&writer.plan.order.known_failures), result));
        tell(run_event::Event::Progress(Progress { done: tallier.counts.total(), failed: tallier.counts.failed }));
    }
    drop(packs);
    let [wall, adapter_cpu, node_cpu, farm_cpu] =
        [started.elapsed().as_secs_f64(), seconds.adapter_cpu, seconds.node_cpu, own_cpu_seconds() - cpu_before]
            .map(|seconds| (seconds * 1000.0).round() / 1000.0);
    let manifest = writer.finish(tallier.finish(), Seconds { wall, adapter_cpu, node_cpu, farm_cpu }).await;
    tell(run_event::Event::Manifest(manifest.map_err(store_failed)?));
    Ok(())
}

struct Work {
    cells: Vec<Cell>,
    shards: Vec<Range<usize>>,
    cache: ResultCache,
}

impl Work {
    fn uncached(&self, shard: usize) -> impl Iterator<Item = &Cell> {
        self.shards[shard].clone().filter(|&index| !self.cache.has(index)).map(|index| &self.cells[index])
    }

    /// The shard's whole pack and its results, from what a worker returned and what the cache has.
    async fn assemble(
        self: Arc<Self>,
        shard: usize,
        fresh: Option<Vec<u8>>,
    ) -> Result<(usize, Vec<u8>, Vec<CellResult>), Status> {
        let unusable =
            |why: &dyn Display| Status::internal(format!("a worker's pack for shard {shard} is unusable: {why}"));
        let results = fresh
            .as_deref()
            .map(Pack::decode_results)
            .transpose()
            .map_err(|error| unusable(&error))?
            .unwrap_or_default();
        if !results.iter().map(CellResult::cell).eq(self.uncached(shard).cloned()) {
            return Err(unusable(&"it does not hold exactly the leased cells"));
        }
        let fresh = match fresh {
            Some(whole) if results.len() == self.shards[shard].len() => return Ok((shard, whole, results)),
            Some(part) => Pack::decode(&part).map_err(|error| unusable(&error))?,
            None => Pack::default(),
        };
        let pack = self.cache.complete(self.shards[shard].clone(), &fresh).await.map_err(store_failed)?;
        Ok((shard, pack.encode(), pack.results))
    }
}

fn store_failed(error: StoreError) -> Status {
    Status::internal(error.to_string())
}

/// Of this process, which also holds the worker when the farm is embedded.
fn own_cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}
