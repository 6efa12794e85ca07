//! The farm in one process: the same controller and worker as anywhere, talking gRPC over pipes in memory.

use std::{io, sync::Arc};

use farm_agent::Agent;
use farm_proto::{
    Manifest, Order,
    grpc::{MAX_MESSAGE_BYTES, SubmitRequest, farm_client::FarmClient, run_event::Event},
};
use farm_scheduler::Controller;
use farm_store::Store;
use hyper_util::rt::TokioIo;
use tokio::{io::DuplexStream, sync::mpsc};
use tokio_stream::{StreamExt, wrappers::UnboundedReceiverStream};
use tonic::{
    Code, Status,
    transport::{Channel, Endpoint, Server},
};

use crate::{exit::Failure, terminal::Bar};

const PIPE_BYTES: usize = 1 << 20;

pub async fn run(store: Store, agent: Agent, order: &Order) -> Result<Manifest, Failure> {
    let catalog = Arc::clone(&agent.catalog);
    let planner = Box::new(move |order: &Order| farm_plan::plan(&catalog, order).map_err(|error| error.to_string()));
    let (listener, connections) = mpsc::unbounded_channel();
    let server = Server::builder()
        .add_service(Controller::service(store, planner, agent.build))
        .serve_with_incoming(UnboundedReceiverStream::new(connections).map(io::Result::Ok));
    tokio::select! {
        manifest = submit(connect(listener.clone()), order) => manifest,
        worked = agent.work(connect(listener)) => Err(worked.map_or_else(Failure::farm, |()| Failure::farm("the worker stopped"))),
        served = server => Err(served.map_or_else(Failure::farm, |()| Failure::farm("the controller stopped"))),
    }
}

fn connect(listener: mpsc::UnboundedSender<DuplexStream>) -> FarmClient<Channel> {
    let connector = tower::service_fn(move |_| {
        let (near, far) = tokio::io::duplex(PIPE_BYTES);
        std::future::ready(
            listener.send(far).map(|()| TokioIo::new(near)).map_err(|_| io::Error::other("the controller has stopped")),
        )
    });
    // The address is never resolved.
    let channel = Endpoint::from_static("http://localhost").connect_with_connector_lazy(connector);
    FarmClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES)
}

async fn submit(mut controller: FarmClient<Channel>, order: &Order) -> Result<Manifest, Failure> {
    let refused = |status: Status| match status.code() {
        Code::InvalidArgument => Failure::input(status.message()),
        _ => Failure::farm(status.message()),
    };
    let mut events =
        controller.submit(SubmitRequest { order: farm_proto::to_json(order) }).await.map_err(refused)?.into_inner();
    let mut bar = None;
    loop {
        match events.message().await.map_err(refused)?.and_then(|event| event.event) {
            Some(Event::Started(started)) => bar = Some(Bar::of_cells(&started.run, started.cells)),
            Some(Event::Progress(progress)) => {
                bar.iter().for_each(|bar| bar.advance(progress.done, format!(", {} failed", progress.failed)));
            }
            Some(Event::Manifest(bytes)) => return Manifest::decode(&bytes).map_err(Failure::farm),
            None => return Err(Failure::farm("the controller ended the run without a manifest")),
        }
    }
}
