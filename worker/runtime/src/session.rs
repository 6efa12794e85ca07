//! One run on one worker: routes its cells' requests, and asks each distinct one once.

use std::{
    collections::{HashMap, HashSet, hash_map::Entry},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::{Arc, Mutex},
};

use farm_engine::{Flow, Stop, Transport};
use farm_fixtures::vectors;
use farm_proto::{
    Answer, BITCOIN_CORE, Digest, Exchange, Order, Request, Target,
    adapter::{Operation, feature},
    library_name,
};
use futures::{FutureExt, future::BoxFuture};
use tokio::sync::OnceCell;
use tracing::{Instrument, Span};

use crate::{
    Runtime, lock,
    node::Node,
    pool::{Hold, Pool},
};

/// One in this many repeated requests is asked again, to catch a library that varies.
const SAMPLE: u64 = 16;

/// A request is forgotten once the payloads of others have come to this twice since it was last made.
const MEMO_BYTES: usize = 32 << 20;

pub struct Session {
    runtime: Arc<Runtime>,
    bundles: HashMap<String, Digest>,
    node: Option<Digest>,
    randomized: HashSet<String>,
    share: bool,
    memo: Mutex<Memo>,
}

#[derive(Default)]
struct Memo {
    answers: HashMap<Request, Arc<OnceCell<Arc<Exchange>>>>,
    older: HashMap<Request, Arc<OnceCell<Arc<Exchange>>>>,
    bytes: usize,
    /// Libraries that were caught varying. Their answers are no longer shared.
    varying: HashSet<String>,
    /// Hashes of the operations and requests that have been asked again.
    sampled: HashSet<u64>,
}

impl Session {
    pub fn new(runtime: Arc<Runtime>, order: &Order) -> Arc<Self> {
        runtime.forget_faults();
        let libraries = || order.libraries.iter();
        Arc::new(Self {
            runtime,
            bundles: libraries()
                .filter_map(|library| Some((library.key(), library.bundle.as_ref().ok()?.digest)))
                .collect(),
            node: order.node.as_ref().map(|node| node.digest),
            randomized: libraries()
                .filter(|library| library.has_feature(feature::RANDOMIZED_SIGNATURES))
                .map(|library| library.key())
                .collect(),
            share: order.share,
            memo: Mutex::default(),
        })
    }

    /// The transport of one attempt at one cell.
    pub fn link(self: &Arc<Self>, is_retry: bool) -> Box<dyn Transport> {
        Box::new(Link { session: self.clone(), is_retry, dedicated: Default::default() })
    }

    fn pool(&self, library: &str) -> Flow<Arc<Pool>> {
        // An order could give one library the digest of another's bundle, whose answers would then be put down to it.
        let pool =
            self.bundles.get(library).and_then(|&digest| self.runtime.pool(digest)).filter(|pool| pool.serves(library));
        pool.ok_or_else(|| Stop::Unverified(format!("the worker does not have the bundle of {library}")))
    }

    fn node(&self) -> Flow<&Node> {
        let node = self.runtime.node.as_ref().filter(|node| Some(node.identity.digest) == self.node);
        node.ok_or_else(|| Stop::Unverified("there is no Bitcoin Core; `psbt-farm doctor` says how to get it".into()))
    }

    async fn ask_afresh(&self, request: Request) -> Flow<Exchange> {
        let span = span_of(&request.target);
        self.route(request).instrument(span).await
    }

    async fn route(&self, request: Request) -> Flow<Exchange> {
        let payload = &request.payload;
        let answer = match &request.target {
            Target::Adapter { library, operation } if library_name(library) == BITCOIN_CORE => {
                self.node()?.as_library(*operation, &payload.to_value(), &self.runtime.grants).await?
            }
            Target::Adapter { library, operation } => {
                let reply = self.pool(library)?.ask(*operation, payload).await?;
                return Ok(Exchange { stderr: reply.stderr, ..Exchange::new(request, reply.answer) });
            }
            Target::Node { method } => self.node()?.call(method, payload.to_value()).await?,
            Target::Vectors { list } => self.vector(list, payload.text())?,
        };
        Ok(Exchange::new(request, answer))
    }

    fn vector(&self, list: &str, index: &str) -> Flow<Answer> {
        let list = vectors::LISTS.iter().find(|known| known.name == list).expect("scenarios name pinned lists");
        let missing =
            || format!("the vector file {} is missing; pass --vectors, or run once without --offline", list.pin.path);
        let vectors = self.runtime.vectors.list(list).ok_or_else(|| Stop::Unverified(missing()))?;
        let vector = index.parse().ok().and_then(|index: usize| vectors.get(index));
        Ok(Answer::Ok(serde_json::to_value(vector).unwrap_or_default()))
    }

    /// The library to ask again, if this reuse of its answer falls in the sample: the first of each of its
    /// operations, and the first of one in [`SAMPLE`] of its requests.
    fn sampled<'a>(&self, shared: &'a Exchange) -> Option<&'a str> {
        let target @ Target::Adapter { library, operation } = &shared.request.target else { return None };
        // A fault has repeated already.
        if *operation == Operation::Sign && self.randomized.contains(library)
            || matches!(shared.answer, Answer::Fault { .. })
        {
            return None;
        }
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        let (operation, request) = (hasher.hash_one(target), hasher.hash_one(&shared.request));
        let sampled = &mut lock(&self.memo).sampled;
        (sampled.insert(operation) || request.is_multiple_of(SAMPLE) && sampled.insert(request)).then_some(library)
    }

    /// Where the answer to `request` is kept, if it may be shared.
    fn slot(&self, request: &Request) -> Option<Arc<OnceCell<Arc<Exchange>>>> {
        let mut memo = lock(&self.memo);
        let shared = match &request.target {
            Target::Adapter { library, .. } => self.share && !memo.varying.contains(library),
            // Making a fixture is set-up, not a check.
            Target::Node { method } => self.share || matches!(method.as_str(), "createpsbt" | "utxoupdatepsbt"),
            Target::Vectors { .. } => true,
        };
        if !shared {
            return None;
        }
        if let Some(slot) = memo.answers.get(request) {
            return Some(slot.clone());
        }
        let slot = memo.older.remove(request).unwrap_or_default();
        memo.bytes += request.payload.text().len();
        if memo.bytes > MEMO_BYTES {
            memo.bytes = 0;
            memo.older = std::mem::take(&mut memo.answers);
        }
        memo.answers.insert(request.clone(), slot.clone());
        Some(slot)
    }
}

fn span_of(target: &Target) -> Span {
    match target {
        Target::Adapter { library, operation } => {
            tracing::debug_span!("adapter call", library, operation = operation.name())
        }
        Target::Node { method } => tracing::debug_span!("node call", method),
        Target::Vectors { .. } => Span::none(),
    }
}

struct Link {
    session: Arc<Session>,
    is_retry: bool,
    dedicated: tokio::sync::Mutex<HashMap<String, Hold>>,
}

impl Transport for Link {
    fn ask(&self, request: Request) -> BoxFuture<'_, Flow<Arc<Exchange>>> {
        match request.target.clone() {
            Target::Adapter { library, operation } if operation.is_stateful() => {
                self.ask_dedicated(library, operation, request).boxed()
            }
            _ => self.ask_shared(request).boxed(),
        }
    }
}

impl Link {
    async fn ask_shared(&self, request: Request) -> Flow<Arc<Exchange>> {
        let session = &self.session;
        let Some(slot) = session.slot(&request) else { return session.ask_afresh(request).await.map(Arc::new) };
        let mut asked = false;
        let first = async {
            asked = true;
            session.ask_afresh(request).await.map(Arc::new)
        };
        let shared = slot.get_or_try_init(|| first).await?.clone();
        let Some(library) = (!asked).then(|| session.sampled(&shared)).flatten() else { return Ok(shared) };
        let again = session.ask_afresh(shared.request.clone()).await?;
        if again.answer == shared.answer {
            return Ok(shared);
        }
        lock(&session.memo).varying.insert(library.to_owned());
        Ok(Arc::new(Exchange { earlier: Some(shared.answer.clone()), ..again }))
    }

    async fn ask_dedicated(&self, library: String, operation: Operation, request: Request) -> Flow<Arc<Exchange>> {
        let mut dedicated = self.dedicated.lock().await;
        let hold = match dedicated.entry(library) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let hold = self.session.pool(entry.key())?.dedicate().await?;
                entry.insert(hold)
            }
        };
        let reply = hold.ask(operation, &request.payload).instrument(span_of(&request.target)).await?;
        // The process's state died with it, so it is the whole cell that must show the fault a second time.
        if reply.is_fault() && !self.is_retry {
            return Err(Stop::Error(format!("a fault in {operation} has yet to repeat")));
        }
        Ok(Arc::new(Exchange { stderr: reply.stderr, ..Exchange::new(request, reply.answer) }))
    }
}
