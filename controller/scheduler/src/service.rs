//! The gRPC edge of the controller.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use farm_proto::{
    Digest, Order,
    grpc::{
        self, Chunk, ControllerMessage, Description, Empty, FetchRequest, ProvideEvent, ProvideRequest, ReadRequest,
        RunEvent, RunName, RunPlace, SubmitRequest, UploadPart, WorkerMessage,
        farm_server::{Farm, FarmServer},
        provide_event, read_request, run_event,
        worker_message::Message,
    },
};
use farm_store::{RunObject, Store, StoreError};
use futures::{Stream, StreamExt, stream};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_stream::wrappers::{ReceiverStream, UnboundedReceiverStream};
use tonic::{Request, Response, Status, Streaming, service::interceptor::InterceptedService};

use crate::{
    Access, Fleet, Settings, Steward,
    access::{Role, allow},
    dispatch::{Dispatcher, Event},
    run::State,
    runs::Shared,
    status_of,
};

/// A client needs no more progress than it can show.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// Of a worker's name, of each thing that it offers, and of their number.
const MOST_IN_HELLO: usize = 256;

type Events<T> = Pin<Box<dyn Stream<Item = Result<T, Status>> + Send>>;
type Answer<T> = Result<Response<T>, Status>;

pub struct Controller {
    shared: Arc<Shared>,
    access: Access,
    workers: AtomicU64,
}

impl Controller {
    /// Must be called inside tokio. The dispatcher's task ends with the last run, stream and the controller itself.
    pub fn new(store: Store, steward: Arc<dyn Steward>, settings: Settings) -> Self {
        let Settings { build, access, deadlines, store_patience } = settings;
        let (dispatcher, events) = mpsc::unbounded_channel();
        tokio::spawn(Dispatcher::new(deadlines).serve(events));
        let shared =
            Shared { store, steward, build: build.to_string(), store_patience, dispatcher, runs: Default::default() };
        Self { shared: Arc::new(shared), access, workers: AtomicU64::new(0) }
    }

    /// Takes up the runs that the store has unfinished. One that it cannot run, it leaves as it is.
    pub async fn resume_all(&self) -> Result<(), StoreError> {
        self.shared.store.unfinished_runs().await?.iter().for_each(|id| drop(self.shared.launch(id, None, "")));
        Ok(())
    }

    pub fn fleet(&self) -> Fleet {
        Fleet(self.shared.clone())
    }

    pub fn into_service(self) -> InterceptedService<FarmServer<Self>, Access> {
        let access = self.access.clone();
        InterceptedService::new(FarmServer::new(self).max_decoding_message_size(grpc::MAX_MESSAGE_BYTES), access)
    }

    async fn resolve(&self, name: &str) -> Result<String, Status> {
        match self.shared.following(name) {
            // Its clients can follow it even while the store is down.
            Some(_) => Ok(name.to_owned()),
            None => self.shared.store.resolve(name).await.map_err(status_of),
        }
    }

    fn place(&self, run: String) -> RunPlace {
        RunPlace { location: self.shared.store.run_location(&run), run }
    }
}

fn chunks(bytes: Vec<u8>) -> Answer<Events<Chunk>> {
    let starts = (0..bytes.len()).step_by(grpc::CHUNK_BYTES);
    let chunk =
        move |start: usize| Ok(Chunk { data: bytes[start..bytes.len().min(start + grpc::CHUNK_BYTES)].to_vec() });
    Ok(Response::new(stream::iter(starts).map(chunk).boxed()))
}

fn digest(text: &str) -> Result<Digest, Status> {
    text.parse().map_err(|_| Status::invalid_argument("a digest is `sha256:` and 64 hex digits"))
}

async fn follow(mut state: watch::Receiver<State>, client: mpsc::Sender<Result<RunEvent, Status>>) -> Option<()> {
    let tell = async |event| client.send(Ok(RunEvent { event: Some(event) })).await.ok();
    let mut announced = false;
    loop {
        let now = state.borrow_and_update().clone();
        if let Some(started) = now.started.clone().filter(|_| !announced) {
            announced = true;
            tell(run_event::Event::Started(started)).await?;
        }
        match now.end {
            Some(Ok(manifest)) => return tell(run_event::Event::Manifest(manifest)).await,
            Some(Err(status)) => return client.send(Err(status)).await.ok(),
            None => tell(run_event::Event::Progress(now.progress())).await?,
        }
        let _ = tokio::time::timeout(PROGRESS_INTERVAL, state.clone().wait_for(|state| state.end.is_some())).await;
        tokio::select! {
            changed = state.changed() => changed.ok()?,
            () = client.closed() => return None,
        }
    }
}

#[tonic::async_trait]
impl Farm for Controller {
    type ProvideStream = Events<ProvideEvent>;
    type WatchStream = Events<RunEvent>;
    type ReadStream = Events<Chunk>;
    type FetchStream = Events<Chunk>;
    type WorkStream = Events<ControllerMessage>;

    async fn provide(&self, request: Request<ProvideRequest>) -> Answer<Self::ProvideStream> {
        let (request, steward) = (allow(Role::Submitter, request)?, self.shared.steward.clone());
        let (remarks, remarked) = mpsc::unbounded_channel();
        let event = |event| ProvideEvent { event: Some(event) };
        let provided = async move {
            let provision = steward.provide(request, remarks).await?;
            Ok(event(provide_event::Event::Provision(farm_proto::to_json(&provision))))
        };
        let remarked =
            UnboundedReceiverStream::new(remarked).map(move |remark| Ok(event(provide_event::Event::Remark(remark))));
        Ok(Response::new(stream::select(remarked, stream::once(provided)).boxed()))
    }

    async fn upload(&self, request: Request<Streaming<UploadPart>>) -> Answer<Empty> {
        let mut named = None;
        let data = |part: UploadPart| {
            named.get_or_insert(part.digest);
            part.data
        };
        let archive = grpc::gather(allow(Role::Uploader, request)?, data).await?;
        let digest = digest(&named.unwrap_or_default())?;
        self.shared.steward.check_upload(digest, archive.clone()).await?;
        self.shared.store.put_bundle(digest, archive).await.map_err(status_of)?;
        Ok(Response::new(Empty {}))
    }

    async fn has(&self, request: Request<FetchRequest>) -> Answer<grpc::Presence> {
        let digest = digest(&allow(Role::Uploader, request)?.digest)?;
        Ok(Response::new(grpc::Presence { present: self.shared.store.has_bundle(digest).await.map_err(status_of)? }))
    }

    async fn take_errand(&self, request: Request<grpc::Errand>) -> Answer<ProvideRequest> {
        let errand = self.shared.steward.errand(&allow(Role::Builder, request)?.name);
        errand.map(Response::new).ok_or_else(|| Status::failed_precondition("nobody waits for that errand any more"))
    }

    async fn deliver(&self, request: Request<grpc::Delivery>) -> Answer<Empty> {
        self.shared.steward.deliver(allow(Role::Builder, request)?);
        Ok(Response::new(Empty {}))
    }

    async fn list(&self, request: Request<Empty>) -> Answer<grpc::RunNames> {
        allow(Role::Submitter, request)?;
        Ok(Response::new(grpc::RunNames { runs: self.shared.store.run_ids().await.map_err(status_of)? }))
    }

    async fn name_run(&self, request: Request<Empty>) -> Answer<RunName> {
        allow(Role::Submitter, request)?;
        Ok(Response::new(RunName { run: farm_store::new_run_id() }))
    }

    async fn submit(&self, request: Request<SubmitRequest>) -> Answer<Empty> {
        let SubmitRequest { run, order, traceparent } = allow(Role::Submitter, request)?;
        let order: Order = serde_json::from_slice(&order)
            .map_err(|error| Status::invalid_argument(format!("the order is malformed: {error}")))?;
        if !farm_store::is_run_id(&run) {
            return Err(Status::invalid_argument("a run's id comes from NameRun"));
        }
        let mut state = self.shared.launch(&run, Some(order), &traceparent);
        let state = state
            .wait_for(|state| state.started.is_some() || state.end.is_some() || !state.progress().waiting.is_empty())
            .await;
        match state.map_err(|_| Status::unavailable("the controller is stopping"))?.clone() {
            State { started: Some(_), .. } => Ok(Response::new(Empty {})),
            State { end: Some(Err(refusal)), .. } => Err(refusal),
            held_up => Err(Status::unavailable(format!("it is waiting for {}", held_up.progress().waiting))),
        }
    }

    async fn watch(&self, request: Request<RunName>) -> Answer<Self::WatchStream> {
        let id = self.resolve(&allow(Role::Submitter, request)?.run).await?;
        let state = match self.shared.following(&id) {
            Some(state) => state,
            None => match self.shared.store.finished_manifest(&id).await.map_err(status_of)? {
                Some(manifest) => {
                    let started = run_event::Event::Started(grpc::Started { place: Some(self.place(id)), cells: 0 });
                    let events = [started, run_event::Event::Manifest(manifest)]
                        .map(|event| Ok(RunEvent { event: Some(event) }));
                    return Ok(Response::new(stream::iter(events).boxed()));
                }
                None => self.shared.launch(&id, None, ""),
            },
        };
        let (client, events) = mpsc::channel(1);
        tokio::spawn(follow(state, client));
        Ok(Response::new(ReceiverStream::new(events).boxed()))
    }

    async fn cancel(&self, request: Request<RunName>) -> Answer<RunName> {
        let run = self.resolve(&allow(Role::Submitter, request)?.run).await?;
        self.shared.cancel(&run).await?;
        Ok(Response::new(RunName { run }))
    }

    async fn locate(&self, request: Request<RunName>) -> Answer<RunPlace> {
        Ok(Response::new(self.place(self.resolve(&allow(Role::Submitter, request)?.run).await?)))
    }

    async fn read(&self, request: Request<ReadRequest>) -> Answer<Self::ReadStream> {
        let ReadRequest { run, object } = allow(Role::Submitter, request)?;
        let object = match object.ok_or_else(|| Status::invalid_argument("no object is named"))? {
            read_request::Object::Plan(_) => RunObject::Plan,
            read_request::Object::Manifest(_) => RunObject::Manifest,
            read_request::Object::Pack(shard) => RunObject::Pack(shard as usize),
        };
        chunks(self.shared.store.read_run(&run, object).await.map_err(status_of)?)
    }

    async fn describe(&self, request: Request<Empty>) -> Answer<Description> {
        allow(Role::Submitter, request)?;
        let (reply, workers) = oneshot::channel();
        self.shared.tell(Event::Describe(reply));
        let workers = workers.await.map_err(|_| Status::unavailable("the controller is stopping"))?;
        Ok(Response::new(Description {
            build: self.shared.build.clone(),
            runs: self.shared.describe_runs(),
            workers,
            libraries: self.shared.steward.libraries(),
            fits: self.shared.steward.fits(),
        }))
    }

    async fn fetch(&self, request: Request<FetchRequest>) -> Answer<Self::FetchStream> {
        let digest = digest(&allow(Role::Worker, request)?.digest)?;
        chunks(self.shared.store.get_bundle(digest).await.map_err(status_of)?)
    }

    async fn work(&self, request: Request<Streaming<WorkerMessage>>) -> Answer<Self::WorkStream> {
        let mut messages = allow(Role::Worker, request)?;
        let Some(WorkerMessage { message: Some(Message::Hello(hello)) }) = messages.message().await? else {
            return Err(Status::invalid_argument("a worker's first message must be hello"));
        };
        let texts = || hello.offers.iter().chain([&hello.name]);
        if hello.offers.len() > MOST_IN_HELLO
            || texts().any(|text| text.len() > MOST_IN_HELLO || text.contains(char::is_control))
        {
            return Err(Status::invalid_argument(
                "a worker's name and offers are at most 256 plain texts of 256 bytes",
            ));
        }
        crate::require_same_build("worker", &hello.build, &self.shared.build).inspect_err(|refusal| {
            tracing::warn!(worker = hello.name, why = refusal.message(), "a worker was refused");
        })?;
        let (id, shared) = (self.workers.fetch_add(1, Ordering::Relaxed), self.shared.clone());
        let (outbox, outgoing) = mpsc::unbounded_channel();
        shared.tell(Event::WorkerJoined(id, hello, outbox.clone()));
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    message = messages.message() => match message {
                        Ok(Some(WorkerMessage { message: Some(message) })) => shared.tell(Event::WorkerSaid(id, message)),
                        Ok(_) => break,
                        Err(status) => break drop(outbox.send(Err(status))),
                    },
                    () = outbox.closed() => break,
                }
            }
            shared.tell(Event::WorkerLeft(id));
        });
        Ok(Response::new(UnboundedReceiverStream::new(outgoing).boxed()))
    }
}
