//! The warm processes of one adapter.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Duration,
};

use farm_engine::{Flow, Stop};
use farm_proto::{Digest, Payload, adapter::Operation};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{self, Instant},
};

use crate::{
    Adapter, Launcher,
    adapter::{self, Reply},
    hangs::Hangs,
    lock,
    supervised::Supervised,
};

/// Starting a process costs as much as hundreds of requests, so another starts only after a queue has lasted this long.
const PATIENCE: Duration = Duration::from_secs(1);

/// After this many in a row, thousands of cells do not each try again.
const MOST_FAILED_STARTS: usize = 3;

/// A sweep has a pool for each of hundreds of releases, and is done with most of them.
const MOST_IDLE: usize = 48;

enum Process {
    Own(Box<adapter::Process>),
    Supervised(Supervised),
}

/// The waiting processes of all of a worker's pools, the longest unused first.
#[derive(Clone, Default)]
pub(crate) struct Idle(Arc<Mutex<VecDeque<(Digest, Process)>>>);

impl Idle {
    fn take(&self, bundle: Digest) -> Option<Process> {
        let mut idle = lock(&self.0);
        let place = idle.iter().rposition(|(digest, _)| *digest == bundle)?;
        idle.remove(place).map(|(_, process)| process)
    }

    /// Gives back the process that has to make room, for the caller to end outside the lock.
    fn put(&self, bundle: Digest, process: Process) -> Option<(Digest, Process)> {
        let mut idle = lock(&self.0);
        idle.push_back((bundle, process));
        if idle.len() > MOST_IDLE { idle.pop_front() } else { None }
    }
}

pub(crate) struct Pool {
    idle: Idle,
    adapter: Adapter,
    /// `name@release`.
    library: String,
    launcher: Launcher,
    turns: Arc<Semaphore>,
    state: Mutex<State>,
}

struct State {
    room_to_grow: usize,
    grown_at: Instant,
    hangs: Hangs,
    /// Since the last start that worked.
    failed_starts: Vec<Stop>,
}

impl Pool {
    pub fn new(adapter: Adapter, launcher: Launcher, idle: Idle, most_processes: usize) -> Self {
        let state = State {
            room_to_grow: most_processes.saturating_sub(1),
            grown_at: Instant::now(),
            hangs: Hangs::default(),
            failed_starts: Vec::new(),
        };
        Self {
            idle,
            library: adapter.library(),
            adapter,
            launcher,
            turns: Arc::new(Semaphore::new(1)),
            state: Mutex::new(state),
        }
    }

    pub fn forget_faults(&self) {
        let mut state = lock(&self.state);
        (state.hangs, state.failed_starts) = Default::default();
    }

    /// Whether it is the adapter of `name@release`.
    pub fn serves(&self, library: &str) -> bool {
        library == self.library
    }

    /// Asks any process. A fault counts only if it repeats in a fresh process that has been asked nothing else.
    pub async fn ask(self: &Arc<Self>, operation: Operation, payload: &Payload) -> Flow<Reply> {
        let mut hold = self.hold(Some(self.turn().await));
        if lock(&self.state).hangs.is_hopeless(operation) {
            return Err(Stop::Unverified(format!(
                "{} was not asked: it has hung on every recent `{operation}`",
                self.library
            )));
        }
        let mut reply = hold.ask(operation, payload).await?;
        if reply.is_fault() {
            hold.process = Some(self.start().await?);
            reply = hold.ask(operation, payload).await?;
        }
        lock(&self.state).hangs.record(operation, &reply.answer, reply.timeout);
        Ok(reply)
    }

    /// A process for one cell alone, whose answers may depend on what it was asked before.
    ///
    /// It takes no turn: cells that each held one adapter while waiting for the other's would wait forever.
    pub async fn dedicate(self: &Arc<Self>) -> Flow<Hold> {
        let mut hold = self.hold(None);
        hold.process = Some(self.start().await?);
        Ok(hold)
    }

    fn hold(self: &Arc<Self>, turn: Option<OwnedSemaphorePermit>) -> Hold {
        let process = turn.as_ref().and_then(|_| self.idle.take(self.adapter.digest()));
        Hold { pool: self.clone(), process, turn }
    }

    async fn turn(&self) -> OwnedSemaphorePermit {
        let mut turn = std::pin::pin!(self.turns.clone().acquire_owned());
        loop {
            if let Ok(turn) = time::timeout(PATIENCE, &mut turn).await {
                return turn.expect("the semaphore is never closed");
            }
            let mut state = lock(&self.state);
            if state.room_to_grow > 0 && state.grown_at.elapsed() >= PATIENCE {
                (state.room_to_grow, state.grown_at) = (state.room_to_grow - 1, Instant::now());
                self.turns.add_permits(1);
            }
        }
    }

    async fn start(&self) -> Flow<Process> {
        if let Some(hopeless) = lock(&self.state).failed_starts.get(MOST_FAILED_STARTS - 1) {
            return Err(hopeless.clone());
        }
        let started = match &self.adapter {
            Adapter::Program(program) => {
                self.launcher.start(program).await.map(|(process, _)| Process::Own(process.into()))
            }
            Adapter::Supervised { socket, .. } => {
                Supervised::start(socket, &self.library, &self.launcher).await.map(Process::Supervised)
            }
        };
        let started = started.map_err(|why| Stop::Error(format!("the adapter of {} {why}", self.library)));
        let failed_starts = &mut lock(&self.state).failed_starts;
        started.inspect(|_| failed_starts.clear()).inspect_err(|stop| failed_starts.push(stop.clone()))
    }
}

/// The use of one process.
pub(crate) struct Hold {
    pool: Arc<Pool>,
    process: Option<Process>,
    turn: Option<OwnedSemaphorePermit>,
}

impl Hold {
    pub async fn ask(&mut self, operation: Operation, payload: &Payload) -> Flow<Reply> {
        // Taken out while it works, so that a request that is abandoned takes the process with it.
        let mut process = match self.process.take() {
            Some(process) => process,
            None => self.pool.start().await?,
        };
        let reply = match &mut process {
            Process::Own(process) => process.ask(operation, payload).await,
            Process::Supervised(process) => process.ask(operation, payload).await?,
        };
        self.process = (!reply.is_fault()).then_some(process);
        Ok(reply)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        if let Some(process) = self.process.take().filter(|_| self.turn.is_some()) {
            drop(self.pool.idle.put(self.pool.adapter.digest(), process));
        }
    }
}
