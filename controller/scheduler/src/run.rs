//! One run, from its plan to its manifest. It may be cut off anywhere: all that it knows is in the store.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use farm_proto::{
    CellResult, Digest, FORMAT, Order, Seconds,
    grpc::{Progress, RunPlace, Started},
};
use farm_store::{Commit, KnownFailures, ResultCache, RunWriter, StoreError, Tallier};
use farm_telemetry::metrics;
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
};
use tonic::{Code, Status};

use crate::{
    dispatch::{Event, Report, Run},
    queue::Loss,
    runs::Shared,
    work::{Unassembled, Work},
};

const PACKS_AT_ONCE: usize = 16;

/// How often the store is asked whether another controller has finished or cancelled the run.
const LOOK_INTERVAL: Duration = Duration::from_secs(5);

const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// What clients are told.
#[derive(Clone, Default)]
pub(crate) struct State {
    pub started: Option<Started>,
    done: u64,
    failed: u64,
    lack: String,
    store_trouble: String,
    /// The manifest, or why there is none.
    pub end: Option<Result<Vec<u8>, Status>>,
}

impl State {
    pub fn progress(&self) -> Progress {
        let waiting = if self.store_trouble.is_empty() { &self.lack } else { &self.store_trouble };
        Progress { done: self.done, failed: self.failed, waiting: waiting.clone() }
    }
}

#[derive(Serialize, Deserialize)]
struct Attempt {
    format: u32,
    #[serde(flatten)]
    loss: Loss,
}

/// Where a shard's pack comes from.
enum Source {
    Store,
    Cache,
    Worker(Vec<u8>),
}

pub(crate) struct Conductor {
    pub shared: Arc<Shared>,
    pub id: String,
    pub state: watch::Sender<State>,
    pub span: tracing::Span,
}

/// Takes the run out of the queue however its task ends.
struct Queued<'a>(&'a Conductor);

impl Drop for Queued<'_> {
    fn drop(&mut self) {
        self.0.shared.tell(Event::RunEnded(self.0.id.clone()));
    }
}

impl Conductor {
    /// Begins the run if there is an order, and otherwise takes up what the store has. Gives the manifest.
    pub async fn conduct(self: Arc<Self>, order: Option<Order>) -> Result<Vec<u8>, Status> {
        let (started, cpu_before) = (Instant::now(), own_cpu_seconds());
        let (writer, work, committed) = self.open(order).await?;
        let (writer, work) = (Arc::new(writer), Arc::new(work));
        let notes = self.patiently(|| writer.notes()).await.map_err(stopped)?;
        let losses =
            notes.values().filter_map(|note| serde_json::from_slice(note).ok()).map(|attempt: Attempt| attempt.loss);

        let (mut ready, mut queued) = (VecDeque::new(), Vec::new());
        for shard in 0..work.shards.len() {
            match (committed.contains(&shard), work.to_queue(shard)) {
                (true, _) => ready.push_back((shard, Source::Store)),
                (false, None) => ready.push_back((shard, Source::Cache)),
                (false, Some(shard)) => queued.push(shard),
            }
        }
        let ((reports, mut arriving), _queued) = (mpsc::unbounded_channel(), Queued(&self));
        let run = Run::new(farm_proto::to_json(&writer.plan.order), work.clone(), reports, self.span.clone());
        self.shared.tell(Event::RunStarted(self.id.clone(), run, queued, losses.collect()));

        let (mut tallier, mut seconds, mut left) =
            (Tallier::new(&writer.plan.order), Seconds::default(), work.shards.len());
        let (mut commits, mut chores) = (JoinSet::new(), JoinSet::new());
        let mut elsewhere = std::pin::pin!(self.ended_elsewhere());
        while left > 0 {
            while commits.len() < PACKS_AT_ONCE
                && let Some((shard, source)) = ready.pop_front()
            {
                commits.spawn(self.clone().commit(writer.clone(), work.clone(), shard, source));
            }
            tokio::select! {
                Some(report) = arriving.recv() => match report {
                    Report::Result(shard, result) => {
                        // JSON has no infinity, so one such figure would make the manifest unreadable.
                        let sane = |seconds: f64| if (0.0..1e9).contains(&seconds) { seconds } else { 0.0 };
                        seconds.adapter_cpu += sane(result.adapter_cpu_seconds);
                        seconds.node_cpu += sane(result.node_cpu_seconds);
                        // Before the cache's, since workers get no leases while too many of theirs wait.
                        ready.push_front((shard, Source::Worker(result.pack)));
                    }
                    Report::Lost(loss) => drop(chores.spawn(self.clone().note(writer.clone(), loss))),
                    Report::Hopeless(cause) => return Err(Status::aborted(format!("the run has given up waiting for {cause}"))),
                    Report::Lack(lack) => self.state.send_modify(|state| state.lack = lack),
                },
                Some(commit) = commits.join_next() => {
                    let Some(results) = commit.map_err(|error| Status::aborted(error.to_string()))?? else { continue };
                    results.iter().for_each(|result| tallier.add(KnownFailures(&writer.plan.order.known_failures), result));
                    self.state.send_modify(|state| (state.done, state.failed) = (tallier.counts.total(), tallier.counts.failed));
                    left -= 1;
                }
                end = &mut elsewhere => return end,
            }
        }
        chores.join_all().await;
        let [wall, adapter_cpu, node_cpu, farm_cpu] =
            [started.elapsed().as_secs_f64(), seconds.adapter_cpu, seconds.node_cpu, own_cpu_seconds() - cpu_before]
                .map(|seconds| (seconds * 1000.0).round() / 1000.0);
        let (tally, seconds) = (tallier.finish(), Seconds { wall, adapter_cpu, node_cpu, farm_cpu });
        self.patiently(|| writer.finish(tally.clone(), seconds)).await.map_err(stopped)
    }

    /// Also gives the shards that are committed already.
    async fn open(&self, order: Option<Order>) -> Result<(RunWriter, Work, BTreeSet<usize>), Status> {
        let store = &self.shared.store;
        let mut planned = None;
        if let Some(order) = order {
            let (_, shards) = planned.insert(self.plan(&order).await?);
            self.patiently(|| RunWriter::begin_as(store, &self.id, order.clone(), shards.clone()))
                .await
                .map_err(stopped)?;
        }
        // Also after beginning, which a client repeats if the controller ended before it had answered.
        let (writer, committed) = self.patiently(|| RunWriter::resume(store, &self.id)).await.map_err(stopped)?;
        let order = &writer.plan.order;
        let planned = match planned {
            Some(planned) => planned,
            None => self.plan(order).await?,
        };
        if planned.1 != writer.plan.shards {
            return Err(Status::failed_precondition("the run's plan does not have the shards that its order gives"));
        }
        let place = Some(RunPlace { run: self.id.clone(), location: store.run_location(&self.id) });
        self.state.send_modify(|state| state.started = Some(Started { place, cells: planned.0.len() as u64 }));
        tracing::info!(run = self.id, cells = planned.0.len(), committed_shards = committed.len(), "a run started");
        let cache = match order.cache {
            true => self.patiently(|| ResultCache::search(store, order, &planned.0)).await.map_err(stopped)?,
            false => ResultCache::default(),
        };
        let work = Work::new(order, planned, cache);
        Ok((writer, work, committed))
    }

    async fn plan(&self, order: &Order) -> Result<(Vec<farm_proto::Cell>, Vec<std::ops::Range<usize>>), Status> {
        crate::require_same_build("run", &order.farm.build.to_string(), &self.shared.build)?;
        let admit = || async {
            match self.shared.steward.admit(order).await {
                Err(status) if status.code() == Code::Unavailable => {
                    Err(StoreError::Relayed { message: status.message().into(), transient: true })
                }
                admitted => Ok(admitted),
            }
        };
        self.patiently(admit).await.map_err(stopped)??;
        let (steward, order) = (self.shared.steward.clone(), order.clone());
        let planned = tokio::task::spawn_blocking(move || steward.plan(&order)).await;
        planned.map_err(|error| Status::aborted(error.to_string()))?.map_err(Status::invalid_argument)
    }

    /// The results that the store now has for the shard, or none if it had to be queued again.
    async fn commit(
        self: Arc<Self>,
        writer: Arc<RunWriter>,
        work: Arc<Work>,
        shard: usize,
        source: Source,
    ) -> Result<Option<Vec<CellResult>>, Status> {
        let unusable = |why: String| Status::data_loss(format!("the pack of shard {shard} is unusable: {why}"));
        let stored = |pack: Vec<u8>| work.results(&pack, work.shards[shard].clone()).map(Some).map_err(unusable);
        let fresh = match &source {
            Source::Store => return stored(self.patiently(|| writer.committed(shard)).await.map_err(stopped)?),
            Source::Cache => None,
            Source::Worker(pack) => Some(pack.as_slice()),
        };
        let assemble = || async {
            match work.assemble(shard, fresh).await {
                Ok(assembled) => Ok(Ok(assembled)),
                Err(Unassembled::Unusable(why)) => Ok(Err(why)),
                Err(Unassembled::Cache(error)) => Err(error),
            }
        };
        let outcome = match self.patiently(assemble).await {
            Ok(assembled) => {
                let (pack, results) = assembled.map_err(unusable)?;
                match self.patiently(|| writer.commit(shard, pack.clone())).await.map_err(stopped)? {
                    Commit::Ours => {
                        metrics::committed(
                            results.len(),
                            results.iter().filter(|result| result.cached_from.is_some()).count(),
                        );
                        Ok(Some(results))
                    }
                    Commit::Theirs(pack) => stored(pack),
                }
            }
            Err(error) => {
                tracing::warn!(run = self.id, shard, %error, "cached results are gone, so their cells are run");
                work.forget_cache(shard);
                work.to_queue(shard)
                    .into_iter()
                    .for_each(|shard| self.shared.tell(Event::Reopened(self.id.clone(), shard)));
                Ok(None)
            }
        };
        if fresh.is_some() {
            self.shared.tell(Event::Stored(self.id.clone()));
        }
        outcome
    }

    /// So that a restarted controller does not give a killing cell its tries again.
    async fn note(self: Arc<Self>, writer: Arc<RunWriter>, loss: Loss) {
        let name = format!("{:06}-{}", loss.shard, Digest::of(farm_store::new_run_id()).short());
        let note = farm_proto::to_json(&Attempt { format: FORMAT, loss });
        if let Err(error) = self.patiently(|| writer.note(&name, note.clone())).await {
            tracing::warn!(run = self.id, %error, "a lost attempt could not be stored");
        }
    }

    async fn ended_elsewhere(&self) -> Result<Vec<u8>, Status> {
        let store = &self.shared.store;
        loop {
            tokio::time::sleep(LOOK_INTERVAL).await;
            if let Ok(Some(manifest)) = store.finished_manifest(&self.id).await {
                return Ok(manifest);
            }
            if let Ok(true) = store.is_cancelled(&self.id).await {
                return Err(stopped(StoreError::Cancelled { location: store.run_location(&self.id) }));
            }
        }
    }

    /// Repeats a call for as long as the store is down, slow or full, and tells the run's clients so.
    async fn patiently<T, Call>(&self, call: impl Fn() -> Call) -> Result<T, StoreError>
    where
        Call: Future<Output = Result<T, StoreError>>,
    {
        let (began, mut pause, mut has_failed) = (Instant::now(), Duration::from_millis(100), false);
        loop {
            match call().await {
                Err(error) if error.is_transient() && began.elapsed() < self.shared.store_patience => {
                    has_failed = true;
                    metrics::retried("store");
                    self.state.send_if_modified(|state| {
                        let is_news = state.store_trouble.is_empty();
                        if is_news {
                            tracing::warn!(run = self.id, %error, "waiting for the store");
                            state.store_trouble = format!("the store: {error}");
                        }
                        is_news
                    });
                }
                outcome => {
                    self.state
                        .send_if_modified(|state| has_failed && !std::mem::take(&mut state.store_trouble).is_empty());
                    return outcome;
                }
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }
}

/// Never as UNAVAILABLE, at which a client would have the run taken up again, and wait again, for good.
fn stopped(error: StoreError) -> Status {
    if error.is_transient() { Status::aborted(error.to_string()) } else { crate::status_of(error) }
}

/// Of this process, which also holds the worker when the farm is embedded.
fn own_cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}
