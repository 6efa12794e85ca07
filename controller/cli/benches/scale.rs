//! The farm's own cost: cells of one request each to a trivial adapter, through gRPC on loopback and a folder store.
//!
//! This one program is also the worker and the adapter, in processes of their own.

use std::{
    env, fs,
    io::{BufRead, Write},
    ops::Range,
    path::Path,
    process::Command,
    sync::Arc,
    time::{Duration, Instant},
};

use farm_engine::{Case, Catalog, Engine, Need, Scenario};
use farm_proto::{
    Bundle, Cell, Digest, Library, Order,
    adapter::{Operation::NativeParse, PROTOCOL},
    grpc,
};
use farm_runtime::{Child, CpuMeter, Inventory, Program, Runtime, Sandbox};
use farm_scheduler::{Access, Controller, Settings, Steward};
use serde_json::json;
use tonic::transport::{Channel, Server, server::TcpIncoming};

const LIBRARIES: usize = 10;
const CELLS_PER_CASE: usize = LIBRARIES.pow(3);
const SIZES: [usize; 2] = [250_000, 1_000_000];

fn catalog(cells: usize) -> Arc<Catalog> {
    let case = |number: usize| {
        Case::new(number.to_string(), [(); 3].map(|()| Need::of(NativeParse)), move |cx| async move {
            let answer = cx.ask_adapter(0, NativeParse, &json!({"psbt": number})).await?.answer.clone();
            cx.assert_reference(
                "answered",
                matches!(answer, farm_proto::Answer::Ok(_)).then_some(()).ok_or_else(String::new),
            )
        })
    };
    let scenario =
        Scenario { id: "trivial", title: "", category: "", cases: (0..cells / CELLS_PER_CASE).map(case).collect() };
    Arc::new(Catalog::new(vec![Engine { scenarios: vec![scenario], grants: |_| Default::default() }]))
}

fn names() -> impl Iterator<Item = String> {
    (0..LIBRARIES).map(|number| format!("library-{number}"))
}

fn adapter(name: &str) {
    let implementation = json!({"name": name, "version": "1", "artifactDigest": Digest::default()});
    let hello = r#"{"operations":[],"roles":[],"psbtVersions":[],"scriptTypes":[]}"#;
    let (implementation, mut stdout) = (implementation.to_string(), std::io::stdout().lock());
    for (number, _) in (1..).zip(std::io::stdin().lock().lines()) {
        let output = if number == 1 { hello } else { "{}" };
        let line = format!(
            r#"{{"protocol":"{PROTOCOL}","id":"request-{number}","status":"ok","implementation":{implementation},"output":{output}}}"#
        );
        stdout.write_all((line + "\n").as_bytes()).unwrap();
    }
}

async fn worker(cells: usize, url: &str, folder: &Path) {
    let (command, jobs) = (env::current_exe().unwrap(), std::thread::available_parallelism().unwrap().get());
    let program = |name: String| {
        fs::create_dir_all(folder.join(&name)).unwrap();
        Program {
            release: "1".into(),
            digest: Digest::of(&name),
            bundle: folder.into(),
            command: command.clone(),
            args: vec!["adapter".into(), name.clone()],
            env: Default::default(),
            readable: vec![command.clone()],
            child_processes: false,
            timeout: Duration::from_secs(60),
            name,
        }
    };
    let inventory = Inventory { programs: names().map(program).collect(), ..Inventory::default() };
    let runtime = Arc::new(Runtime::new(inventory, Default::default(), Sandbox::Enforced, jobs).unwrap());
    let hello = grpc::Hello {
        build: Digest::default().to_string(),
        name: "bench".into(),
        offers: Order::default().needs().into(),
        only: None,
    };
    let agent =
        farm_agent::Agent { catalog: catalog(cells), supplier: Arc::new(runtime), hello, jobs, idle_limit: None };
    agent.serve(client(url), tokio::sync::watch::channel(false).1).await.unwrap();
}

fn client(url: &str) -> grpc::Client {
    grpc::client(Channel::from_shared(url.to_owned()).unwrap().http2_adaptive_window(true).connect_lazy(), "none")
}

struct Planner(Arc<Catalog>);

#[tonic::async_trait]
impl Steward for Planner {
    fn plan(&self, order: &Order) -> Result<(Vec<Cell>, Vec<Range<usize>>), String> {
        farm_plan::plan(&self.0, order).map_err(|error| error.to_string())
    }

    async fn admit(&self, _: &Order) -> Result<(), tonic::Status> {
        Ok(())
    }
}

fn peak_megabytes(process: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<u64>().unwrap() / 1000
}

async fn controller(cells: usize) {
    let folder = tempfile::tempdir().unwrap();
    let (store, incoming) =
        (farm_store::Store::create(folder.path()).unwrap(), TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap());
    let url = format!("http://{}", incoming.local_addr().unwrap());
    let settings = Settings {
        build: Digest::default(),
        access: Access::private(),
        deadlines: Default::default(),
        store_patience: Duration::ZERO,
    };
    let service = Controller::new(store, Arc::new(Planner(catalog(cells))), settings).into_service();
    tokio::spawn(
        Server::builder()
            .http2_adaptive_window(Some(true))
            .add_service(service)
            .serve_with_incoming(incoming.with_nodelay(Some(true))),
    );
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["worker", &cells.to_string(), &url]).arg(folder.path()).env("TMPDIR", folder.path());
    let worker = Child::spawn(command, &CpuMeter::default()).unwrap();

    let library = |name: String| {
        let mut bundle = Bundle { digest: Digest::of(&name), ..Bundle::default() };
        bundle.capabilities.operations.insert(NativeParse);
        Library { name, release: "1".into(), language: "rust".into(), pinned: true, bundle: Ok(bundle) }
    };
    let (order, started) = (Order { libraries: names().map(library).collect(), ..Order::default() }, Instant::now());
    let controller = farm_client::Controller::new(client(&url), |remark| eprintln!("{remark}"));
    let manifest = controller.watch(&controller.submit(&order).await.unwrap(), drop).await.unwrap();
    let seconds = started.elapsed().as_secs_f64();
    assert_eq!(manifest.tally.counts.passed, cells as u64);
    println!(
        "{cells:>9} cells in {seconds:5.1} s: {:6.0} a second; controller {:4.1} CPU-µs a cell and {} MB; worker {} MB",
        cells as f64 / seconds,
        manifest.seconds.farm_cpu * 1e6 / cells as f64,
        peak_megabytes("self"),
        peak_megabytes(&worker.id().to_string()),
    );
}

fn main() {
    let (args, runtime) = (env::args().skip(1).collect::<Vec<_>>(), || tokio::runtime::Runtime::new().unwrap());
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["adapter", name] => adapter(name),
        ["worker", cells, url, folder] => runtime().block_on(worker(cells.parse().unwrap(), url, folder.as_ref())),
        ["controller", cells] => runtime().block_on(controller(cells.parse().unwrap())),
        // Each size in a process of its own, so that each has its own peak of memory.
        _ => {
            for cells in SIZES {
                assert!(
                    Command::new(env::current_exe().unwrap())
                        .args(["controller", &cells.to_string()])
                        .status()
                        .unwrap()
                        .success()
                );
            }
        }
    }
}
