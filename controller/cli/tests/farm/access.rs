//! Who may do what on a served farm.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use farm_proto::{
    Digest, Plan,
    grpc::{
        self, Empty, FetchRequest, Hello, ProvideRequest, ReadRequest, SubmitRequest, UploadPart, WorkerMessage,
        read_request::Object, worker_message::Message,
    },
};
use tonic::{Code, transport::Channel};
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};
use tonic_reflection::pb::v1::{
    ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
    server_reflection_request::MessageRequest,
};

use crate::{
    served::{Process, Served},
    support::{Farm, Ran, text},
};

fn channel(served: &Served) -> Channel {
    Channel::from_shared(served.url.clone()).unwrap().connect_lazy()
}

fn code<T>(answer: Result<T, tonic::Status>) -> Code {
    answer.err().map_or(Code::Ok, |status| status.code())
}

#[test]
fn nothing_but_loopback_goes_without_tls_and_tokens() {
    let farm = Farm::new();
    farm.run("controller --listen 0.0.0.0:0").exits(2).says("needs --tls-cert, --tls-key and --tokens");
    farm.run("controller --listen [::]:0 --tokens tokens").exits(2).says("needs --tls-cert");
    farm.run("status --controller http://127.0.0.1:9").exits(2).says("there is no token");
    let refused = farm.run("status --controller http://me:hunter2@127.0.0.1:9").exits(2);
    assert!(!refused.stderr.contains("hunter2"));
    fs::create_dir(farm.path("tokens")).unwrap();
    for (token, message) in [("short", "16 to 1,024"), ("one-token-for-both-roles", "each role needs its own")] {
        ["worker", "submitter"].iter().for_each(|role| fs::write(farm.path("tokens").join(role), token).unwrap());
        farm.run("controller --listen 127.0.0.1:0 --tokens tokens").exits(2).says(message);
    }
}

#[test]
fn a_run_over_tls_leaves_no_token_anywhere() {
    let farm = Farm::new();
    for name in ["farm", "stranger"] {
        let request = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name} -keyout {name}.key -out {name}.pem \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
        );
        Ran::of(Command::new("openssl").args(request.split_whitespace()).current_dir(farm.path(""))).exits(0);
    }
    let served = Served::new(&farm, "--tls-cert farm.pem --tls-key farm.key --tokens tokens --log-format json");
    // As an editor on Windows would save it.
    fs::write(
        farm.path("mine"),
        format!("\u{feff}{}\r\n", fs::read_to_string(farm.path("tokens/submitter")).unwrap().trim()),
    )
    .unwrap();
    let worker = served.start("worker --tls-ca farm.pem --token-file tokens/worker");
    served.run("status --tls-ca stranger.pem --token-file mine").exits(3).says("certificate");
    served.run("worker --tls-ca farm.pem --token-file mine").exits(2).says("takes the worker's token");
    let run = served.run("run --scenario sign --library libwally --tls-ca farm.pem --token-file mine").exits(0);

    let log = served.controller.log();
    let lines: Vec<serde_json::Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["message"] == "a run started" && line["cells"].is_u64()), "{log}");
    let objects = walkdir::WalkDir::new(farm.path("artifacts/runs"))
        .into_iter()
        .flatten()
        .filter_map(|file| fs::read(file.path()).ok());
    let everything = objects.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect::<String>()
        + &log
        + &worker.log()
        + &run.stdout
        + &run.stderr;
    for file in ["worker", "submitter"].map(|role| farm.path("tokens").join(role)) {
        assert!(!everything.contains(fs::read_to_string(&file).unwrap().trim()));
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn a_local_build_runs_only_for_an_uploader() {
    let farm = Farm::new();
    let run =
        format!("run --scenario roundtrip --library drops-a-field {}", farm.faulty_adapter("drops-a-field", 60_000));
    Served::new(&farm, "").run(&run).exits(2).says("--allow-uploads");

    let served = Served::new(&farm, "--allow-uploads");
    Ran::of(served.command(&run).env("PSBT_FARM_TOKEN", served.token("submitter")))
        .exits(2)
        .says("the uploader's token");
    let _worker: Process = served.start("worker --cache-dir empty");
    served.run(&run).exits(1).says("drops-a-field@1.0: lab.fields.preserved");
}

#[tokio::test]
async fn each_call_is_held_to_its_role_and_its_limits() {
    let farm = Farm::new();
    let served = Served::new(&farm, "--allow-uploads");
    let _worker = served.start("worker");
    let run = served.run("run --json --scenario sign --library libwally").exits(0).json();
    let order = Plan::decode(&fs::read(format!("{}/plan", text(&run["artifacts"]))).unwrap()).unwrap().order;
    let [mut worker, mut submitter, mut uploader] =
        ["worker", "submitter", "uploader"].map(|role| grpc::client(channel(&served), &served.token(role)));
    let fetch = |digest: &str| FetchRequest { digest: digest.into() };
    let node = order.node.as_ref().unwrap().digest.to_string();

    assert_eq!(
        code(grpc::client(channel(&served), "a-token-that-nobody-gave").describe(Empty {}).await),
        Code::Unauthenticated
    );
    assert_eq!(
        code(grpc::farm_client::FarmClient::new(channel(&served)).describe(Empty {}).await),
        Code::Unauthenticated
    );
    assert_eq!(code(worker.describe(Empty {}).await), Code::PermissionDenied);
    assert_eq!(
        (code(worker.fetch(fetch(&node)).await), code(submitter.fetch(fetch(&node)).await)),
        (Code::Ok, Code::PermissionDenied)
    );
    assert_eq!(code(worker.fetch(fetch("../runs")).await), Code::InvalidArgument);
    let read = |run: &str| ReadRequest { run: run.into(), object: Some(Object::Plan(Empty {})) };
    assert_eq!(code(submitter.read(read(text(&run["run"]))).await), Code::Ok);
    assert_eq!(code(submitter.read(read(&format!("../runs/{}", text(&run["run"])))).await), Code::FailedPrecondition);

    for library in [format!("libwally@path:{}", farm.path("").display()), "libwally@git:.#main".into()] {
        let request = ProvideRequest { chosen: vec![library], partners: Vec::new() };
        assert_eq!(code(uploader.provide(request).await.unwrap().into_inner().message().await), Code::PermissionDenied);
    }
    let bundle =
        fs::read(farm.path("artifacts/bundles").join(order.libraries[0].adapter().unwrap().digest.hex())).unwrap();
    let misnamed = UploadPart { digest: Digest::of("another").to_string(), data: bundle };
    assert!(uploader.upload(tokio_stream::iter([misnamed])).await.unwrap_err().message().contains("is not the bundle"));

    // A stored bundle is not a node, and workers run the node unconfined.
    let mut foreign = order.clone();
    foreign.node.as_mut().unwrap().digest = order.libraries[0].adapter().unwrap().digest;
    let submit = |order| SubmitRequest { run: farm_store::new_run_id(), order, traceparent: String::new() };
    assert!(
        uploader.submit(submit(farm_proto::to_json(&foreign))).await.unwrap_err().message().contains("another node")
    );
    assert_eq!(code(submitter.submit(submit(vec![b' '; grpc::MAX_MESSAGE_BYTES + 1])).await), Code::OutOfRange);

    let hello = Message::Hello(Hello { build: Digest::of("another").to_string(), ..Hello::default() });
    let refusal = worker.work(tokio_stream::iter([WorkerMessage { message: Some(hello) }])).await.unwrap_err();
    assert!(!grpc::may_pass(&refusal) && refusal.message().contains("the worker is of psbt-farm build"), "{refusal}");
}

#[tokio::test]
async fn health_needs_no_token_and_reflection_does() {
    let farm = Farm::new();
    let served = Served::new(&farm, "");
    let health =
        HealthClient::new(channel(&served)).check(HealthCheckRequest { service: "psbtfarm.v1.Farm".into() }).await;
    assert_eq!(health.unwrap().into_inner().status(), ServingStatus::Serving);

    let list = || {
        let request = ServerReflectionRequest {
            host: String::new(),
            message_request: Some(MessageRequest::ListServices(String::new())),
        };
        tonic::Request::new(tokio_stream::iter([request]))
    };
    let (mut reflection, mut with_token) = (ServerReflectionClient::new(channel(&served)), list());
    with_token.metadata_mut().insert("authorization", format!("Bearer {}", served.token("submitter")).parse().unwrap());
    assert_eq!(code(reflection.server_reflection_info(list()).await), Code::Unauthenticated);
    let listed = reflection.server_reflection_info(with_token).await.unwrap().into_inner().message().await.unwrap();
    assert!(format!("{listed:?}").contains("psbtfarm.v1.Farm"));
}

#[test]
fn a_token_that_was_found_beside_the_controller_is_not_sent_to_another_user_on_its_port() {
    if !rustix::process::geteuid().is_root() {
        return;
    }
    let farm = Farm::new();
    let served = Served::new(&farm, "");
    let (address, mut status) = (served.address().to_owned(), served.command("status"));
    drop(served);
    // A socket is its maker's, and a thread can be another user by itself.
    let listen = move || {
        rustix::thread::set_thread_uid(rustix::process::Uid::from_raw(65534)).unwrap();
        std::net::TcpListener::bind(address).unwrap()
    };
    let squatter = std::thread::spawn(listen).join().unwrap();
    Ran::of(&mut status).exits(3).says("not a program of yours");
    assert_eq!(std::io::read_to_string(squatter.accept().unwrap().0).unwrap(), "");
}
