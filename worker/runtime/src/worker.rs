//! What one worker owns.

use std::{collections::HashMap, fs, io, path::PathBuf, sync::Arc};

use farm_fixtures::vectors::Vectors;
use farm_proto::{
    Digest, NodeIdentity,
    adapter::{Grants, GrantsFile},
};

use crate::{
    CpuMeter, Launcher, Program, Sandbox, Scratch,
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
    pub(crate) pools: HashMap<Digest, Arc<Pool>>,
    pub(crate) node: Option<Node>,
    pub(crate) vectors: Vectors,
    pub(crate) grants: Grants,
    adapter_cpu: CpuMeter,
    node_cpu: CpuMeter,
}

impl Runtime {
    /// Must be called inside tokio, which runs the node's task.
    pub fn new(inventory: Inventory, grants: Grants, sandbox: Sandbox, jobs: usize) -> io::Result<Self> {
        let scratch = Arc::new(Scratch::new()?);
        let grants_file = scratch.path().join("grants.json");
        fs::write(&grants_file, farm_proto::to_json(&GrantsFile::from(&grants)))?;
        let (adapter_cpu, node_cpu) = (CpuMeter::default(), CpuMeter::default());
        let launcher =
            Launcher { sandbox, scratch: scratch.clone(), grants: Some(grants_file), meter: adapter_cpu.clone() };
        let idle = Idle::default();
        let pool = |program: Program| {
            (
                program.digest,
                Arc::new(Pool::new(program, launcher.clone(), idle.clone(), jobs.min(MOST_PROCESSES_PER_ADAPTER))),
            )
        };
        Ok(Self {
            pools: inventory.programs.into_iter().map(pool).collect(),
            node: inventory.node.map(|(binary, identity)| Node::new(binary, identity, scratch, node_cpu.clone())),
            vectors: inventory.vectors,
            grants,
            adapter_cpu,
            node_cpu,
        })
    }

    /// The CPU seconds that the adapters, and the node, have used so far.
    pub fn cpu_seconds(&self) -> (f64, f64) {
        (self.adapter_cpu.seconds(), self.node_cpu.seconds())
    }
}
