//! Talks to a controller: submits runs, follows them and reads them. It rides out restarts and breaks in the network.

mod address;
mod stored;

use std::time::{Duration, Instant};

pub use address::Address;
use farm_proto::{
    Digest, Manifest, Order, Provision,
    grpc::{
        self, Description, Empty, Progress, ProvideRequest, RunName, Started, SubmitRequest, UploadPart, provide_event,
        run_event,
    },
};
use tonic::Status;

/// How long a controller that has answered before may be away.
const PATIENCE: Duration = Duration::from_secs(15 * 60);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Controller {
    grpc: grpc::Client,
    /// For what a person who is waiting would want to know.
    remark: fn(&str),
}

/// What a client hears of a run before its manifest.
pub enum News {
    Started(Started),
    Progress(Progress),
}

impl Controller {
    pub fn new(grpc: grpc::Client, remark: fn(&str)) -> Self {
        Self { grpc, remark }
    }

    /// Asked once, so that a wrong address or token shows at once.
    pub async fn describe(&self) -> Result<Description, Status> {
        Ok(self.grpc.clone().describe(Empty {}).await?.into_inner())
    }

    pub async fn provide(&self, request: ProvideRequest) -> Result<Provision, Status> {
        let request = &request;
        let provide = |mut grpc: grpc::Client| async move {
            let mut events = grpc.provide(request.clone()).await?.into_inner();
            loop {
                match events.message().await?.and_then(|event| event.event).ok_or_else(cut_short)? {
                    provide_event::Event::Remark(remark) => (self.remark)(&remark),
                    provide_event::Event::Provision(json) => return serde_json::from_slice(&json).map_err(unreadable),
                }
            }
        };
        self.patiently(provide).await
    }

    pub async fn has(&self, digest: Digest) -> Result<bool, Status> {
        let has =
            |mut grpc: grpc::Client| async move { grpc.has(grpc::FetchRequest { digest: digest.to_string() }).await };
        Ok(self.patiently(has).await?.into_inner().present)
    }

    /// Sends what `archive` gives, unless the controller has that digest.
    pub async fn upload(
        &self,
        digest: Digest,
        archive: impl FnOnce() -> std::io::Result<Vec<u8>>,
    ) -> Result<(), Status> {
        if self.has(digest).await? {
            return Ok(());
        }
        let archive = &archive().map_err(|error| Status::aborted(format!("cannot read {digest}: {error}")))?;
        let part = |data: &[u8]| UploadPart { digest: digest.to_string(), data: data.to_vec() };
        let parts = || futures::stream::iter(archive.chunks(grpc::CHUNK_BYTES).map(part).collect::<Vec<_>>());
        self.patiently(|mut grpc| async move { grpc.upload(parts()).await.map(drop) }).await
    }

    /// The id of the run, once its plan is stored.
    pub async fn submit(&self, order: &Order) -> Result<String, Status> {
        let run = match &order.confirms {
            Some(sweep) => farm_store::confirmation_id(sweep),
            None => self.patiently(|mut grpc| async move { grpc.name_run(Empty {}).await }).await?.into_inner().run,
        };
        let span = tracing::debug_span!("submit", run);
        let traceparent = farm_telemetry::traceparent(&span);
        let request = &SubmitRequest { run: run.clone(), order: farm_proto::to_json(order), traceparent };
        self.patiently(|mut grpc| async move { grpc.submit(request.clone()).await }).await.map(|_| run)
    }

    /// Follows a run to its end.
    pub async fn watch(&self, run: &str, mut hear: impl FnMut(News)) -> Result<Manifest, Status> {
        let mut run = run.to_owned();
        loop {
            let name = &RunName { run: run.clone() };
            let mut events =
                self.patiently(|mut grpc| async move { grpc.watch(name.clone()).await }).await?.into_inner();
            let broken = loop {
                match events.message().await.and_then(|event| event.and_then(|event| event.event).ok_or_else(cut_short))
                {
                    Ok(run_event::Event::Started(started)) => {
                        // `latest` may mean another run by the time that we have to ask again.
                        run = started.place.as_ref().map_or(run, |place| place.run.clone());
                        hear(News::Started(started));
                    }
                    Ok(run_event::Event::Progress(progress)) => hear(News::Progress(progress)),
                    Ok(run_event::Event::Manifest(bytes)) => return Manifest::decode(&bytes).map_err(unreadable),
                    Err(status) => break status,
                }
            };
            if !grpc::may_pass(&broken) {
                return Err(broken);
            }
            tokio::time::sleep(LONGEST_PAUSE / 10).await;
        }
    }

    /// The oldest first.
    pub async fn run_ids(&self) -> Result<Vec<String>, Status> {
        Ok(self.patiently(|mut grpc| async move { grpc.list(Empty {}).await }).await?.into_inner().runs)
    }

    pub async fn take_errand(&self, name: &str) -> Result<ProvideRequest, Status> {
        Ok(self
            .patiently(|mut grpc| async move { grpc.take_errand(grpc::Errand { name: name.to_owned() }).await })
            .await?
            .into_inner())
    }

    pub async fn deliver(&self, delivery: &grpc::Delivery) -> Result<(), Status> {
        self.patiently(|mut grpc| async move { grpc.deliver(delivery.clone()).await }).await.map(drop)
    }

    /// Gives the run's id.
    pub async fn cancel(&self, run: &str) -> Result<String, Status> {
        Ok(self.grpc.clone().cancel(RunName { run: run.to_owned() }).await?.into_inner().run)
    }

    async fn patiently<T, Call>(&self, call: impl Fn(grpc::Client) -> Call) -> Result<T, Status>
    where
        Call: Future<Output = Result<T, Status>>,
    {
        let (mut failing_since, mut pause) = (None, Duration::from_millis(100));
        loop {
            match call(self.grpc.clone()).await {
                Err(status)
                    if grpc::may_pass(&status)
                        && failing_since.is_none_or(|since: Instant| since.elapsed() < PATIENCE) =>
                {
                    failing_since.get_or_insert_with(|| {
                        (self.remark)(&format!("Waiting for the controller: {}", grpc::explain(&status)));
                        Instant::now()
                    });
                }
                outcome => return outcome,
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }
}

fn cut_short() -> Status {
    Status::unavailable("its answer was cut short")
}

fn unreadable(error: impl std::fmt::Display) -> Status {
    Status::data_loss(format!("the controller's answer cannot be read: {error}"))
}
