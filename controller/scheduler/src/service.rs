//! The gRPC edge of the controller.

use std::sync::atomic::{AtomicU64, Ordering};

use farm_proto::{
    Digest, Order,
    grpc::{
        ControllerMessage, MAX_MESSAGE_BYTES, RunEvent, SubmitRequest, WorkerMessage,
        farm_server::{Farm, FarmServer},
        worker_message::Message,
    },
};
use farm_store::Store;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use crate::{
    Planner,
    dispatch::{Dispatcher, Event},
    run,
};

pub struct Controller {
    store: Store,
    planner: Planner,
    build: Digest,
    dispatcher: UnboundedSender<Event>,
    workers: AtomicU64,
}

impl Controller {
    /// Must be called inside tokio. The dispatcher's task ends with the last stream and the service itself.
    pub fn service(store: Store, planner: Planner, build: Digest) -> FarmServer<Self> {
        let (dispatcher, events) = mpsc::unbounded_channel();
        tokio::spawn(Dispatcher::default().serve(events));
        FarmServer::new(Self { store, planner, build, dispatcher, workers: AtomicU64::new(0) })
            .max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    fn require_same_build(&self, who: &str, build: &str) -> Result<(), Status> {
        let refusal = || {
            Status::failed_precondition(format!("the {who} is of build {build}, and the controller of {}", self.build))
        };
        (build == self.build.to_string()).then_some(()).ok_or_else(refusal)
    }
}

#[tonic::async_trait]
impl Farm for Controller {
    type SubmitStream = UnboundedReceiverStream<Result<RunEvent, Status>>;
    type WorkStream = UnboundedReceiverStream<Result<ControllerMessage, Status>>;

    async fn submit(&self, request: Request<SubmitRequest>) -> Result<Response<Self::SubmitStream>, Status> {
        let order: Order = serde_json::from_slice(&request.get_ref().order)
            .map_err(|error| Status::invalid_argument(format!("the order is malformed: {error}")))?;
        self.require_same_build("client", &order.farm.build.to_string())?;
        let planned = (self.planner)(&order).map_err(Status::invalid_argument)?;
        let (store, dispatcher) = (self.store.clone(), self.dispatcher.clone());
        let (client, events) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            tokio::select! {
                outcome = run::conduct(&store, &dispatcher, &client, order, planned) => {
                    if let Err(status) = outcome {
                        let _ = client.send(Err(status));
                    }
                }
                () = client.closed() => {}
            }
        });
        Ok(Response::new(events.into()))
    }

    async fn work(&self, request: Request<Streaming<WorkerMessage>>) -> Result<Response<Self::WorkStream>, Status> {
        let mut messages = request.into_inner();
        let Some(WorkerMessage { message: Some(Message::Hello(hello)) }) = messages.message().await? else {
            return Err(Status::invalid_argument("a worker's first message must be hello"));
        };
        self.require_same_build("worker", &hello.build)?;
        let (id, dispatcher) = (self.workers.fetch_add(1, Ordering::Relaxed), self.dispatcher.clone());
        let (outbox, outgoing) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            dispatcher.send(Event::WorkerJoined(id, outbox.clone())).ok()?;
            while let Ok(Some(WorkerMessage { message: Some(message) })) =
                messages.message().await.inspect_err(|status| drop(outbox.send(Err(status.clone()))))
            {
                dispatcher.send(Event::WorkerSaid(id, message)).ok()?;
            }
            dispatcher.send(Event::WorkerLeft(id)).ok()
        });
        Ok(Response::new(outgoing.into()))
    }
}
