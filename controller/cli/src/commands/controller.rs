//! `controller`.

use std::{
    fs,
    net::SocketAddr,
    num::NonZeroU32,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use clap::Args;
use farm_kube::Jobs;
use farm_proto::grpc::{self, farm_server::FarmServer};
use farm_scheduler::{Controller, Settings, queue::Deadlines};
use farm_store::{Retention, Store};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tokio::{signal::unix::Signal, task::JoinSet};
use tonic::{
    service::interceptor::InterceptedService,
    transport::{Identity, Server, ServerTlsConfig, server::TcpIncoming},
};

use crate::{
    args::{ArtifactsArgs, MachineArgs},
    errands::Errands,
    exit::{Exit, Failure},
    machine::{self, Machine},
    steward::Steward,
    storing,
    terminal::Output,
    tokens,
};

/// A connection that has been silent this long is pinged, and is dropped if that takes as long again.
const SILENCE: Duration = Duration::from_secs(60);

#[derive(Args)]
pub struct ControllerArgs {
    /// Any address but loopback needs --tls-cert, --tls-key and --tokens
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7878", value_parser = listen_address)]
    listen: SocketAddr,
    /// The controller's certificate chain, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The folder with the files `worker` and `submitter`, which are made if they are missing
    #[arg(long, value_name = "DIR")]
    tokens: Option<PathBuf>,
    /// Let whoever has the token in the file `uploader` have workers run local builds
    #[arg(long)]
    allow_uploads: bool,
    /// Take a worker's shards back when it has been silent this long
    #[arg(long, value_name = "SECONDS", default_value = "60")]
    heartbeat_deadline: NonZeroU32,
    /// Take a worker's shards back when one of them has finished no cell for this long
    #[arg(long, value_name = "SECONDS", default_value = "3600")]
    progress_deadline: NonZeroU32,
    /// Remove the runs that are older than this, every hour: 12h, 30d or 2w
    #[arg(long, value_name = "DURATION", value_parser = super::gc::age)]
    keep_for: Option<SignedDuration>,
    /// Start workers and builders as Kubernetes Jobs, by the settings that the Helm chart writes
    #[arg(long, value_name = "FILE")]
    pods: Option<PathBuf>,
    #[command(flatten)]
    store: ArtifactsArgs,
    #[command(flatten)]
    machine: MachineArgs,
}

fn listen_address(text: &str) -> Result<SocketAddr, &'static str> {
    text.replacen("localhost:", "127.0.0.1:", 1)
        .parse()
        .map_err(|_| "write an IP address and a port, as in 127.0.0.1:7878")
}

pub async fn controller(out: Output, args: ControllerArgs, mut terminate: Signal) -> Result<Exit, Failure> {
    if !args.listen.ip().is_loopback() && (args.tls_cert.is_none() || args.tokens.is_none()) {
        return Err(Failure::input(format!(
            "other machines can reach {}, so it needs --tls-cert, --tls-key and --tokens",
            args.listen
        )));
    }
    let mut server = server(&args)?;
    let jobs = args.pods.as_deref().map(jobs).transpose()?;
    // With pods it builds nothing itself.
    let machine = if jobs.is_some() { Machine::new(&args.machine)? } else { Machine::sandboxed(&args.machine)? };
    machine.local(&args.machine).await?;
    let incoming = TcpIncoming::bind(args.listen)
        .map_err(|error| Failure::input(format!("cannot listen on {}: {error}", args.listen)))?;
    let address = incoming.local_addr().map_err(Failure::farm)?;
    let folder = args.tokens.clone().map_or_else(|| tokens::local_folder(address.port()), Ok)?;
    let access = tokens::access(&folder, args.allow_uploads, jobs.is_some())?;
    let store = args.store.create().await?;
    store.check().await.map_err(storing::failure)?;

    let [heartbeat, progress] =
        [args.heartbeat_deadline, args.progress_deadline].map(|seconds| Duration::from_secs(seconds.get().into()));
    let settings = Settings {
        build: machine::build().build,
        access: access.clone(),
        deadlines: Deadlines { heartbeat, progress },
        store_patience: Duration::MAX,
    };
    let errands = jobs.clone().map(Errands::new);
    let steward =
        Steward { catalog: Arc::new(machine::catalog()), args: args.machine, machine, store: store.clone(), errands };
    let controller = Controller::new(store.clone(), Arc::new(steward), settings);
    controller.resume_all().await.map_err(storing::failure)?;

    let mut chores = JoinSet::new();
    if let Some((jobs, fleet)) = jobs.map(|jobs| (jobs, controller.fleet())) {
        // An earlier controller's, whose errands nobody waits for. Any trouble shows again when a Job is made.
        let _ = jobs.remove_builders().await;
        chores.spawn(async move { jobs.keep_workers(fleet).await });
    }

    let (health, health_service) = tonic_health::server::health_reporter();
    health.set_serving::<FarmServer<Controller>>().await;
    let reflection = || {
        let builder =
            tonic_reflection::server::Builder::configure().register_encoded_file_descriptor_set(grpc::DESCRIPTORS);
        builder.register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let served = server
        // Without a token, since probes have none and it tells nothing.
        .add_service(health_service)
        .add_service(InterceptedService::new(reflection().build_v1().map_err(Failure::farm)?, access.clone()))
        .add_service(InterceptedService::new(reflection().build_v1alpha().map_err(Failure::farm)?, access))
        .add_service(controller.into_service())
        .serve_with_incoming(incoming.with_nodelay(Some(true)));

    let url = format!("{}://{address}", if args.tls_cert.is_some() { "https" } else { "http" });
    out.print(
        || json!({"url": url, "tokens": folder.to_string_lossy(), "artifacts": store.location()}),
        || format!("Listening on {url}\nTokens: {}\nArtifacts: {}", folder.display(), store.location()),
    )?;
    tokio::select! {
        served = served => Err(served.map_or_else(Failure::farm, |()| Failure::farm("the controller stopped"))),
        Some(ended) = chores.join_next() => Err(ended.map_or_else(Failure::farm, |()| Failure::farm("a task of the controller stopped"))),
        () = prune(&store, args.keep_for.unwrap_or_default()), if args.keep_for.is_some() => Err(Failure::farm("the pruning stopped")),
        // There is nothing to save: whoever starts next on this store goes on with its runs.
        _ = terminate.recv() => Ok(Exit::Well),
    }
}

fn jobs(file: &Path) -> Result<Arc<Jobs>, Failure> {
    let bad = |error: &dyn std::fmt::Display| Failure::input(format!("{}: {error}", file.display()));
    let settings =
        farm_kube::Settings::parse(&fs::read(file).map_err(|error| bad(&error))?).map_err(|error| bad(&error))?;
    Jobs::in_cluster(settings, machine::build().build).map(Arc::new).map_err(Failure::input)
}

async fn prune(store: &Store, age: SignedDuration) {
    loop {
        // The newest stay however old, so that a farm that was off has something to compare with.
        match store.gc(Retention { count: 10, age: Some(age) }, Timestamp::now(), false).await {
            Ok(collected) if collected.runs.is_empty() => {}
            Ok(collected) => tracing::info!(runs = collected.runs.len(), bytes = collected.bytes, "removed old runs"),
            Err(error) => tracing::warn!(%error, "old runs could not be removed"),
        }
        tokio::time::sleep(Duration::from_secs(60 * 60)).await;
    }
}

fn server(args: &ControllerArgs) -> Result<Server, Failure> {
    let server = Server::builder()
        .http2_adaptive_window(Some(true))
        .http2_keepalive_interval(Some(SILENCE))
        .http2_keepalive_timeout(Some(SILENCE));
    let Some((certificate, key)) = args.tls_cert.as_deref().zip(args.tls_key.as_deref()) else { return Ok(server) };
    let read = |file: &Path| {
        fs::read(file).map_err(|error| Failure::input(format!("cannot read {}: {error}", file.display())))
    };
    farm_runtime::install_tls();
    let tls = ServerTlsConfig::new().identity(Identity::from_pem(read(certificate)?, read(key)?)).timeout(SILENCE);
    server
        .tls_config(tls)
        .map_err(|error| Failure::input(format!("cannot use --tls-cert and --tls-key: {}", Failure::cause(&error))))
}
