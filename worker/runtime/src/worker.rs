//! What one worker owns.

use std::{
    collections::HashMap,
    fs, io,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use farm_fixtures::vectors::Vectors;
use farm_proto::{
    Digest, NodeIdentity,
    adapter::{Grants, GrantsFile},
};

use crate::{
    Adapter, CpuMeter, Launcher, Program, Sandbox, Scratch,
    node::Node,
    pool::{Idle, Pool},
};

/// More processes of one adapter than this cost more memory than they save time.
const MOST_PROCESSES_PER_ADAPTER: usize = 8;

/// What a machine has for a worker to use.
#[derive(Clone, Default)]
pub struct Inventory {
    pub programs: Vec<Program>,
    pub node: Option<(PathBuf, NodeIdentity)>,
    pub vectors: Vectors,
}

/// The adapters and the node. Each starts when it is first asked, and stays warm.
pub struct Runtime {
    pools: Mutex<HashMap<Digest, Arc<Pool>>>,
    launcher: Launcher,
    idle: Idle,
    jobs: usize,
    pub(crate) node: Option<Node>,
    pub(crate) vectors: Vectors,
    pub(crate) grants: Grants,
    node_cpu: CpuMeter,
}

impl Runtime {
    /// Must be called inside tokio, which runs the node's task.
    pub fn new(inventory: Inventory, grants: Grants, sandbox: Sandbox, jobs: usize) -> io::Result<Self> {
        let scratch = Arc::new(Scratch::new()?);
        let grants_file = scratch.path().join("grants.json");
        fs::write(&grants_file, farm_proto::to_json(&GrantsFile::from(&grants)))?;
        let node_cpu = CpuMeter::default();
        let runtime = Self {
            pools: Mutex::default(),
            launcher: Launcher {
                sandbox,
                scratch: scratch.clone(),
                grants: Some(grants_file),
                meter: CpuMeter::default(),
            },
            idle: Idle::default(),
            jobs,
            node: inventory.node.map(|(binary, identity)| Node::new(binary, identity, scratch, node_cpu.clone())),
            vectors: inventory.vectors,
            grants,
            node_cpu,
        };
        inventory.programs.into_iter().for_each(|program| runtime.add(program.into()));
        Ok(runtime)
    }

    pub fn add(&self, adapter: Adapter) {
        let (digest, most) = (adapter.digest(), self.jobs.min(MOST_PROCESSES_PER_ADAPTER));
        let pool = || Arc::new(Pool::new(adapter, self.launcher.clone(), self.idle.clone(), most));
        crate::lock(&self.pools).entry(digest).or_insert_with(pool);
    }

    /// What was given up in one run is tried again in the next: a worker lives longer than most faults.
    pub(crate) fn forget_faults(&self) {
        crate::lock(&self.pools).values().for_each(|pool| pool.forget_faults());
        self.node.iter().for_each(Node::forget_faults);
    }

    pub fn has(&self, bundle: Digest) -> bool {
        self.pool(bundle).is_some()
    }

    pub(crate) fn pool(&self, bundle: Digest) -> Option<Arc<Pool>> {
        crate::lock(&self.pools).get(&bundle).cloned()
    }

    /// The CPU seconds that the adapters, and the node, have used so far.
    pub fn cpu_seconds(&self) -> (f64, f64) {
        (self.launcher.meter.seconds(), self.node_cpu.seconds())
    }
}
