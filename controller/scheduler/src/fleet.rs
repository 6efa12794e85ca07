//! For whoever starts workers on demand: what the queue holds, and a way to say why none come.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use farm_proto::{Digest, Library};
use tokio::sync::oneshot;

use crate::{dispatch::Event, lock, runs::Shared};

#[derive(Default)]
pub struct Demand {
    /// Whether any run is in progress, even one with no shard waiting.
    pub has_runs: bool,
    /// Whether a run has shards that no connected worker can run.
    pub is_lacking: bool,
    /// For each run that has shards waiting, the smallest first: the bundles of each of its first shards.
    pub runs: Vec<Vec<BTreeSet<Digest>>>,
    pub libraries: HashMap<Digest, Library>,
}

pub struct Fleet(pub(crate) Arc<Shared>);

impl Fleet {
    pub async fn demand(&self) -> Demand {
        let (reply, demand) = oneshot::channel();
        self.0.tell(Event::Demand(reply));
        let demand = demand.await.unwrap_or_default();
        // A run that is still being planned, as after a restart, has pods to keep too.
        Demand { has_runs: !lock(&self.0.runs).is_empty(), ..demand }
    }

    /// What runs that lack a worker are to say that they wait for. If that is `hopeless`, they stop.
    pub fn explain_lack(&self, cause: String, hopeless: bool) {
        self.0.tell(Event::LackExplained(cause, hopeless));
    }
}
