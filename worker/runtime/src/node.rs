//! The worker's regtest node: started on first use, asked in batches, and started again if it dies.

mod library;
mod process;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use farm_engine::{Flow, Stop};
use farm_proto::{Answer, Digest, Fault, NodeIdentity};
pub use library::core_library;
use process::Bitcoind;
pub use process::{http_client, install_tls};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::{CpuMeter, Scratch, lock};

/// Core works through a batch on one thread, so calls go in a few batches at once.
const BATCH: usize = 32;
const BATCHES_AT_ONCE: usize = 4;

/// The first release with `descriptorprocesspsbt`.
const OLDEST_MAJOR: u64 = 26;

/// A PSBTv2 with no inputs and no outputs.
const EMPTY_V2: &str = "cHNidP8BAgQCAAAAAQQBAAEFAQAB+wQCAAAAAA==";

struct Call {
    rpc: (String, Value),
    reply: oneshot::Sender<Flow<Answer>>,
}

/// Since the last start that worked.
type FailedStarts = Arc<Mutex<Vec<String>>>;

pub(crate) struct Node {
    pub identity: NodeIdentity,
    calls: mpsc::UnboundedSender<Call>,
    failed_starts: FailedStarts,
}

impl Node {
    pub fn new(binary: PathBuf, identity: NodeIdentity, scratch: Arc<Scratch>, meter: CpuMeter) -> Self {
        let (calls, queue) = mpsc::unbounded_channel();
        let failed_starts = FailedStarts::default();
        tokio::spawn(
            Keeper { binary, scratch, meter, running: None, failed_starts: failed_starts.clone() }.serve(queue),
        );
        Self { identity, calls, failed_starts }
    }

    pub fn forget_faults(&self) {
        lock(&self.failed_starts).clear();
    }

    pub async fn call(&self, method: &str, mut params: Value) -> Flow<Answer> {
        // A node that knows PSBTv2 makes it by default, and one that does not refuses the parameter.
        if method == "createpsbt" && self.identity.psbt_v2 {
            params["psbt_version"] = 0.into();
        }
        let (reply, answer) = oneshot::channel();
        let _ = self.calls.send(Call { rpc: (method.to_owned(), params), reply });
        answer.await.unwrap_or_else(|_| Err(Stop::Error("the node's task has ended".into())))
    }
}

/// Owns the process. It ends when the [`Node`] is dropped.
struct Keeper {
    binary: PathBuf,
    scratch: Arc<Scratch>,
    meter: CpuMeter,
    running: Option<Bitcoind>,
    failed_starts: FailedStarts,
}

impl Keeper {
    async fn serve(mut self, mut queue: mpsc::UnboundedReceiver<Call>) {
        let mut calls = Vec::new();
        while queue.recv_many(&mut calls, BATCH * BATCHES_AT_ONCE).await > 0 {
            let (rpcs, replies): (Vec<_>, Vec<_>) = calls.drain(..).map(|call| (call.rpc, call.reply)).unzip();
            for (reply, answer) in replies.into_iter().zip(self.answer(&rpcs).await) {
                let _ = reply.send(answer);
            }
        }
    }

    async fn answer(&mut self, rpcs: &[(String, Value)]) -> Vec<Flow<Answer>> {
        if let Ok(node) = self.node().await
            && let Ok(batches) = futures::future::try_join_all(rpcs.chunks(BATCH).map(|batch| node.batch(batch))).await
        {
            return batches.into_iter().flatten().map(Ok).collect();
        }
        self.running = None;
        let mut answers = Vec::new();
        for rpc in rpcs {
            answers.push(self.answer_alone(rpc).await);
        }
        answers
    }

    /// A call is taken to have killed the node only if it also kills a fresh one.
    async fn answer_alone(&mut self, rpc: &(String, Value)) -> Flow<Answer> {
        loop {
            let fresh = self.running.is_none();
            match self.node().await?.call(&rpc.0, &rpc.1).await {
                Ok(answer) => return Ok(answer),
                Err(why) => {
                    self.running = None;
                    if fresh {
                        return Ok(Answer::fault(Fault::Crashed, format!("gave no answer ({why})")));
                    }
                }
            }
        }
    }

    async fn node(&mut self) -> Flow<&Bitcoind> {
        while self.running.is_none() && lock(&self.failed_starts).len() < 3 {
            let started = async { Bitcoind::start(&self.binary, &self.scratch, &self.meter).await?.funded().await };
            match started.await {
                Ok(node) => (self.running, *lock(&self.failed_starts)) = (Some(node), Vec::new()),
                Err(why) => lock(&self.failed_starts).push(why),
            }
        }
        let why = || lock(&self.failed_starts).last().cloned().unwrap_or_default();
        self.running.as_ref().ok_or_else(|| Stop::Error(format!("the node does not start: {}", why())))
    }
}

/// Starts a binary to ask what it is and what it supports; its version number does not tell.
///
/// # Errors
///
/// Says why it is not a node that the farm can use.
pub async fn probe(binary: &Path) -> Result<NodeIdentity, String> {
    let digest = std::fs::File::open(binary).and_then(Digest::of_reader).map_err(|error| error.to_string())?;
    let scratch = Arc::new(Scratch::new().map_err(|error| format!("no temporary folder: {error}"))?);
    let node = Bitcoind::start(binary, &scratch, &CpuMeter::default()).await?;
    let network = node.expect("getnetworkinfo", &json!([])).await?;
    let (version, subversion) =
        (network["version"].as_u64().unwrap_or(0), network["subversion"].as_str().unwrap_or_default());
    if version / 10_000 < OLDEST_MAJOR {
        return Err(format!("it is {subversion}, and the farm needs Bitcoin Core {OLDEST_MAJOR} or later"));
    }
    // A fork adds its own name to the subversion. What it does is not to be put down to a release of Core.
    let fork = subversion.split(['/', ':']).nth(3).filter(|name| !name.is_empty());
    let fork = fork.map(|name| format!("+{}", name.to_lowercase())).unwrap_or_default();
    Ok(NodeIdentity {
        release: format!("{}.{}.{}{fork}", version / 10_000, version / 100 % 100, version % 100),
        subversion: subversion.to_owned(),
        digest,
        psbt_v2: matches!(node.call("decodepsbt", &json!([EMPTY_V2])).await?, Answer::Ok(_)),
    })
}
