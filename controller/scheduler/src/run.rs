//! One run, from its plan to its manifest.

use std::{ops::Range, sync::Arc, time::Instant};

use farm_proto::{
    Cell, CellResult, Order, Pack, Seconds,
    grpc::{Progress, RunEvent, Started, run_event},
};
use farm_store::{KnownFailures, RunWriter, Store, StoreError, Tallier};
use rustix::time::{ClockId, clock_gettime};
use tokio::sync::mpsc::{self, UnboundedSender};
use tonic::Status;

use crate::dispatch::{Event, Run};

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
    let mut writer = RunWriter::begin(store, order, shards.clone()).await.map_err(store_failed)?;
    let (id, cells) = (writer.plan.run.clone(), Arc::new(cells));
    tell(run_event::Event::Started(Started { run: id.clone(), cells: cells.len() as u64 }));

    let (results, mut arriving) = mpsc::unbounded_channel();
    let run =
        Run { order: farm_proto::to_json(&writer.plan.order), cells: cells.clone(), shards: shards.clone(), results };
    let _queued = Queued(dispatcher, id.clone());
    let _ = dispatcher.send(Event::RunStarted(id, run));

    let (mut tallier, mut seconds) = (Tallier::default(), Seconds::default());
    for _ in &shards {
        let (shard, result) = arriving.recv().await.ok_or_else(|| Status::unavailable("the controller is stopping"))?;
        let unusable = |why: String| Status::internal(format!("a worker's pack for shard {shard} is unusable: {why}"));
        let results = Pack::decode_results(&result.pack).map_err(|error| unusable(error.to_string()))?;
        if !results.iter().map(CellResult::cell).eq(cells[shards[shard].clone()].iter().cloned()) {
            return Err(unusable("it does not hold exactly the shard's cells".into()));
        }
        writer.commit(shard, result.pack).await.map_err(store_failed)?;
        results.iter().for_each(|result| tallier.add(KnownFailures(&writer.plan.order.known_failures), result));
        seconds.adapter_cpu += result.adapter_cpu_seconds;
        seconds.node_cpu += result.node_cpu_seconds;
        tell(run_event::Event::Progress(Progress { done: tallier.counts.total(), failed: tallier.counts.failed }));
    }
    let [wall, adapter_cpu, node_cpu, farm_cpu] =
        [started.elapsed().as_secs_f64(), seconds.adapter_cpu, seconds.node_cpu, own_cpu_seconds() - cpu_before]
            .map(|seconds| (seconds * 1000.0).round() / 1000.0);
    let manifest = writer.finish(tallier.finish(), Seconds { wall, adapter_cpu, node_cpu, farm_cpu }).await;
    tell(run_event::Event::Manifest(manifest.map_err(store_failed)?));
    Ok(())
}

fn store_failed(error: StoreError) -> Status {
    Status::internal(error.to_string())
}

/// Of this process, which also holds the worker when the farm is embedded.
fn own_cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}
