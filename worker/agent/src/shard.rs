//! Runs the cells of a shard.

use std::{
    collections::BTreeSet,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use farm_engine::{Catalog, Libraries, Recorded};
use farm_proto::{
    Cell, Order, Status,
    grpc::{CellStart, Lease, WorkerMessage, worker_message::Message},
};
use farm_runtime::Session;
use tokio::{
    sync::{Notify, mpsc::UnboundedSender},
    task::{JoinError, JoinSet},
};
use tracing::Instrument;

use crate::{Agent, Supplier};

/// How often a cell is run before the farm's own fault stands as its result.
const ATTEMPTS: usize = 3;

const KILLER: &str = "it was given up after three tries or more, each of which ended or hung the worker that had it";

#[derive(Clone)]
pub(crate) struct Outbox(pub UnboundedSender<WorkerMessage>);

impl Outbox {
    pub fn send(&self, message: Message) {
        // A closed stream shows on the receiving side.
        let _ = self.0.send(WorkerMessage { message: Some(message) });
    }
}

/// Of one lease.
#[derive(Default)]
pub(crate) struct Progress {
    /// Whether it has its bundles.
    pub is_running: AtomicBool,
    pub done: AtomicU64,
    /// The controller knows which cell of a careful lease is next.
    pub proceed: Notify,
}

/// What the shards of one run share.
pub(crate) struct Run {
    catalog: Arc<Catalog>,
    supplier: Arc<dyn Supplier>,
    order: Order,
    libraries: Libraries,
    session: OnceLock<Arc<Session>>,
    /// Set whenever a cell finishes.
    pub progressed: AtomicBool,
}

impl Run {
    pub fn new(agent: &Agent, order: Order) -> Arc<Self> {
        let (catalog, supplier, libraries) =
            (agent.catalog.clone(), agent.supplier.clone(), order.libraries.as_slice().into());
        Arc::new(Self {
            catalog,
            supplier,
            order,
            libraries,
            session: OnceLock::new(),
            progressed: AtomicBool::new(false),
        })
    }

    /// The shard's pack, or why this worker cannot run it.
    ///
    /// Unless the lease is careful, all its cells are in flight at once, which is what fills the node's batches.
    pub async fn shard(
        self: Arc<Self>,
        lease: Lease,
        progress: Arc<Progress>,
        outbox: Outbox,
    ) -> Result<Result<Vec<u8>, String>, JoinError> {
        if lease.skip.len() == lease.cells.len() {
            // Getting its bundles may be what ended the others.
            return Ok(Ok(farm_engine::into_pack(
                lease.cells.iter().map(|cell| Recorded::abandoned(cell, KILLER)).collect(),
            )
            .encode()));
        }
        let keys: BTreeSet<&String> = lease.cells.iter().flat_map(|cell| &cell.libraries).collect();
        let libraries: Vec<_> = keys.into_iter().filter_map(|key| self.libraries.get(key)).collect();
        let session = match self.supplier.runtime(&self.order, &libraries).await {
            Ok(runtime) => self.session.get_or_init(|| Session::new(runtime, &self.order)),
            Err(why) => return Ok(Err(why)),
        };
        progress.is_running.store(true, Ordering::Relaxed);

        let (mut tasks, mut recorded) = (JoinSet::new(), Vec::new());
        for (place, cell) in (0..).zip(lease.cells) {
            if lease.skip.contains(&place) {
                recorded.push((place, Recorded::abandoned(&cell, KILLER)));
                continue;
            }
            let span = tracing::debug_span!("cell", cell = cell.key(), status = tracing::field::Empty);
            let run = self.clone().cell(session.clone(), progress.clone(), cell).instrument(span);
            if lease.careful {
                outbox.send(Message::Starting(CellStart { lease: lease.id, place }));
                progress.proceed.notified().await;
                recorded.push((place, run.await));
            } else {
                tasks.spawn(async move { (place, run.await) });
            }
        }
        while let Some(cell) = tasks.join_next().await {
            recorded.push(cell?);
        }
        recorded.sort_by_key(|(place, _)| *place);
        Ok(Ok(farm_engine::into_pack(recorded.into_iter().map(|(_, cell)| cell).collect()).encode()))
    }

    async fn cell(self: Arc<Self>, session: Arc<Session>, progress: Arc<Progress>, cell: Cell) -> Recorded {
        let mut attempt = 1;
        loop {
            let recorded = self.catalog.run(&cell, &self.libraries, session.link(attempt > 1)).await;
            if recorded.result.status != Status::Error || attempt == ATTEMPTS {
                self.progressed.store(true, Ordering::Relaxed);
                progress.done.fetch_add(1, Ordering::Relaxed);
                tracing::Span::current().record("status", recorded.result.status.name());
                return recorded;
            }
            farm_telemetry::metrics::retried("cell");
            attempt += 1;
        }
    }
}
