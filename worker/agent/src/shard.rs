//! Runs the cells of a shard.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use farm_engine::{Catalog, Libraries, Recorded};
use farm_proto::{Cell, Order, Status};
use farm_runtime::{Runtime, Session};
use tokio::task::{JoinError, JoinSet};

/// How often a cell is run before the farm's own fault stands as its result.
const ATTEMPTS: usize = 3;

/// What the shards of one run share.
pub(crate) struct Run {
    catalog: Arc<Catalog>,
    libraries: Libraries,
    session: Arc<Session>,
    /// Set whenever a cell finishes.
    pub progressed: AtomicBool,
}

impl Run {
    pub fn new(catalog: Arc<Catalog>, runtime: Arc<Runtime>, order: &Order) -> Arc<Self> {
        let (libraries, session) = (order.libraries.as_slice().into(), Session::new(runtime, order));
        Arc::new(Self { catalog, libraries, session, progressed: AtomicBool::new(false) })
    }

    /// The shard's pack. All its cells are in flight at once, which is what fills the node's batches.
    pub async fn shard(self: Arc<Self>, cells: Vec<Cell>) -> Result<Vec<u8>, JoinError> {
        let mut tasks: JoinSet<_> =
            cells.into_iter().enumerate().map(|(index, cell)| self.clone().cell(index, cell)).collect();
        let mut recorded = Vec::new();
        while let Some(cell) = tasks.join_next().await {
            recorded.push(cell?);
        }
        recorded.sort_by_key(|(index, _)| *index);
        Ok(farm_engine::into_pack(recorded.into_iter().map(|(_, cell)| cell).collect()).encode())
    }

    async fn cell(self: Arc<Self>, index: usize, cell: Cell) -> (usize, Recorded) {
        let mut attempt = 1;
        loop {
            let recorded = self.catalog.run(&cell, &self.libraries, self.session.link(attempt > 1)).await;
            if recorded.result.status != Status::Error || attempt == ATTEMPTS {
                self.progressed.store(true, Ordering::Relaxed);
                return (index, recorded);
            }
            attempt += 1;
        }
    }
}
