//! The chart on a real Kubernetes. `make test-cluster` starts one, and runs these on its network, one at a time.

use std::{collections::BTreeSet, env, fs, net::TcpListener, process::Command};

use serde_json::{Value, json};

use crate::{
    nightly::posted,
    served::Process,
    support::{Farm, Ran, eventually, items, repository, text, violations},
};

/// Adapters in four languages, and the node.
const MATRIX: &str = "--no-cache --no-share --scenario sign --scenario finalize --scenario field-loss --scenario boundary-values \
                      --scenario bip371-vectors --library libwally --library bitcoinjs-lib --library rust-bitcoin \
                      --library bitcoin-kmp --library bitcoin-core";

const WORKERS: &str = "--selector app.kubernetes.io/component=worker";

fn kubectl(arguments: &str) -> Ran {
    Ran::of(Command::new("kubectl").args(["--namespace", "psbt-farm"]).args(arguments.split(' ')))
}

fn listed(what: &str) -> Vec<Value> {
    items(&kubectl(&format!("get {what} --output json")).exits(0).json()["items"]).to_vec()
}

struct Cluster(Farm);

impl Cluster {
    /// Installs or upgrades the chart, with `values` over those for the test images.
    fn with(values: Value) -> Self {
        let farm = Farm::new();
        kubectl("create namespace psbt-farm");
        kubectl("label namespace psbt-farm pod-security.kubernetes.io/enforce=restricted").exits(0);
        let images = json!({"farm": "psbt-farm:test", "node": "psbt-farm-node:test", "python": "psbt-farm-python:test", "java": "psbt-farm-jvm:test", "builder": "psbt-farm-builder:test"});
        let base = json!({
            "images": images, "imagePullPolicy": "Never", "allowUploads": true, "offline": true,
            "runtimes": farm.run("interpreters").exits(0).stdout.lines().collect::<Vec<_>>(),
            "workers": {"maxPods": 2, "giveUpSeconds": 60}, "store": {"size": "1Gi"}, "builder": {"cacheSize": "1Gi"},
            "resources": {"worker": {"requests": {"cpu": "100m"}}, "builder": {"requests": {"cpu": "100m"}}},
        });
        let mut helm = Command::new("helm");
        helm.args(["upgrade", "--install", "psbt-farm", "--namespace", "psbt-farm", "--wait"])
            .arg(repository().join("deploy/chart"));
        for (name, values) in [("base.json", base), ("values.json", values)] {
            fs::write(farm.path(name), values.to_string()).unwrap();
            helm.arg("--values").arg(farm.path(name));
        }
        Ran::of(&mut helm).exits(0);
        Self(farm)
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = self.0.command(&format!("{arguments} --controller cluster"));
        command.env("PSBT_FARM_KUBECONFIG", env::var_os("KUBECONFIG").unwrap());
        command
    }

    fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    fn start(&self, arguments: &str) -> Process {
        Process::start(&self.0, self.command(arguments))
    }

    fn done(&self) -> u64 {
        serde_json::from_str::<Value>(&self.run("status --json").stdout)
            .ok()
            .and_then(|status| status["runs"][0]["done"].as_u64())
            .unwrap_or(0)
    }
}

fn no_job_is_left() {
    eventually("no Job or pod is left", || listed(&format!("jobs,pods {WORKERS}")).is_empty());
}

#[test]
#[ignore = "needs the test cluster"]
fn a_matrix_gives_a_laptops_results_even_when_a_worker_and_the_controller_are_deleted() {
    let cluster = Cluster::with(json!({}));
    let local = cluster.0.run(&format!("run --json {MATRIX}")).exits(0).json();
    let is_as_local = |client: Process| {
        client.wait().exits(0);
        cluster.run(&format!("compare artifacts/runs/{} latest", text(&local["run"]))).exits(0).says("UNCHANGED");
        no_job_is_left();
    };
    let (mut client, mut working) = (cluster.start(&format!("run {MATRIX}")), BTreeSet::new());
    eventually("the run ends", || {
        let status = cluster.run("status --json").json();
        working.extend(
            items(&status["workers"])
                .iter()
                .filter(|worker| worker["leases"] != 0)
                .map(|worker| text(&worker["name"]).to_owned()),
        );
        client.has_ended()
    });
    assert!(working.len() >= 2, "{working:?}");
    is_as_local(client);

    let mut client = cluster.start(&format!("run {MATRIX}"));
    eventually("shards are committed", || cluster.done() > 0);
    let workers = cluster.run("status --json").json();
    let busy = items(&workers["workers"]).iter().find(|worker| worker["leases"] != 0).unwrap();
    kubectl(&format!("delete pod {} --force --grace-period=0", text(&busy["name"]).split_once('/').unwrap().0))
        .exits(0);
    kubectl("delete pod --selector app.kubernetes.io/component=controller --wait=false").exits(0);
    assert!(!client.has_ended());
    is_as_local(client);
    let log = kubectl("logs deployment/psbt-farm").stdout;
    assert!(log.contains("committed_shards=") && !log.contains("committed_shards=0"), "{log}");
}

#[test]
#[ignore = "needs the test cluster"]
fn a_sweep_needs_no_new_image_and_an_upgrade_keeps_the_tokens() {
    let cluster = Cluster::with(json!({}));
    let secret = || kubectl("get secret psbt-farm --output json").exits(0).json()["data"].take();
    let before = secret();
    cluster
        .run("sweep embit@0.3.1,0.4.0 --scenario boundary-values")
        .exits(1)
        .says("0.3.1 -> 0.4.0")
        .says("lab.fields.immutable");
    Cluster::with(json!({"workers": {"idleSeconds": 16}}));
    assert_eq!(secret(), before);
    cluster.run("replay latest").says("Replay verified");
}

#[test]
#[ignore = "needs the test cluster"]
fn an_adapter_reaches_nothing_of_its_pod_and_its_faults_restart_no_container() {
    let cluster = Cluster::with(json!({}));
    let names = ["looks-around", "crashes", "hogs-memory"];
    let adapters = names.map(|name| format!("--library {name} {}", cluster.0.faulty_adapter(name, 60_000))).join(" ");
    let mut client = cluster.start(&format!("run --no-cache --scenario roundtrip --library libwally {adapters}"));
    let mut restarts = Vec::new();
    eventually("the run ends", || {
        let pods = listed(&format!("pods {WORKERS}"));
        let containers = pods.iter().filter_map(|pod| pod["status"]["initContainerStatuses"].as_array()).flatten();
        restarts.extend(containers.map(|container| container["restartCount"].clone()));
        client.has_ended()
    });
    client.wait().exits(1).says(" 0 unverified, 0 error");
    assert!(!restarts.is_empty() && restarts.iter().all(|count| count == 0));

    let story = |name: &str| cluster.run(&format!("show latest roundtrip/p2wpkh/{name} --json")).exits(0).json();
    let seen = text(&items(&story("looks-around")["steps"]).last().unwrap()["stderr"]).to_owned();
    assert!(
        seen.ends_with("tcp: denied\nunix: denied\nneighbours: denied\ntoken: denied\naccount: denied\nscratch: done"),
        "{seen}"
    );
    for name in ["crashes", "hogs-memory"] {
        assert!(violations(&story(name)).any(|finding| finding["rule"] == "farm.adapter.responds"), "{name}");
    }
    assert_eq!(story("libwally")["status"], "passed");
}

#[test]
#[ignore = "needs the test cluster"]
fn whatever_keeps_pods_from_starting_is_named() {
    let run = "run --no-cache --scenario sign --library libwally";
    let waits_for = |cluster: &Cluster, cause: &str| {
        let client = cluster.start(run);
        client.logs(cause);
        cluster.run("cancel latest").exits(0);
        client.wait().exits(2);
    };
    let cluster = Cluster::with(json!({"images": {"python": "psbt-farm-python:absent"}}));
    waits_for(&cluster, "psbt-farm-python:absent");
    no_job_is_left();

    let cluster =
        Cluster::with(json!({"resources": {"worker": {"requests": {"cpu": "64"}}}, "workers": {"giveUpSeconds": 3}}));
    cluster.run(run).exits(3).says("has given up waiting").says("Insufficient cpu");
    cluster.run("cancel latest").exits(0);
    no_job_is_left();

    let cluster = Cluster::with(json!({}));
    kubectl("create quota one-pod --hard pods=1").exits(0);
    waits_for(&cluster, "quota: one-pod");
    kubectl("delete quota one-pod").exits(0);
    no_job_is_left();

    // The next upgrade puts it back.
    kubectl("delete rolebinding psbt-farm").exits(0);
    waits_for(&cluster, "jobs.batch is forbidden");
}

#[test]
#[ignore = "needs the test cluster"]
fn the_nightly_builds_in_the_cluster_and_reports_a_planted_regression() {
    // The builder's only source is a folder of wheels, served on the node's own address.
    let node = text(&listed("nodes")[0]["status"]["addresses"][0]["address"]).to_owned();
    let (webhook, index) =
        (TcpListener::bind((&*node, 0)).unwrap(), TcpListener::bind((&*node, 0)).unwrap().local_addr().unwrap());
    let variable = |name: &str, value: String| json!({"name": name, "value": value});
    let pip = [
        variable("PIP_NO_INDEX", "1".into()),
        variable("PIP_FIND_LINKS", format!("http://{index}/")),
        variable("PIP_TRUSTED_HOST", node.clone()),
    ];
    let nightly = json!({"enabled": true, "schedule": "0 0 29 2 *", "webhookSecret": "webhook", "args": ["--library=libwally", "--scenario=roundtrip"]});
    let Cluster(farm) = Cluster::with(json!({"builder": {"env": pip}, "nightly": nightly}));
    kubectl(&format!("create secret generic webhook --from-literal url=http://{}", webhook.local_addr().unwrap()))
        .exits(0);
    let publish = |release: &str| {
        let script = ["-c", include_str!("cluster/publish.py"), &env::var("PSBT_FARM_TEST_WHEELS").unwrap(), release];
        Ran::of(Command::new("python3").args(script).current_dir(farm.path("tmp"))).exits(0);
    };
    let mut server = Command::new("python3");
    server.args(["-m", "http.server", "--bind", &node, &index.port().to_string()]).current_dir(farm.path("tmp"));
    let _server = Process::start(&farm, server);
    let receiver = std::thread::spawn(move || [posted(&webhook), posted(&webhook)]);

    let night = |name: &str| {
        kubectl(&format!("create job {name} --from cronjob/psbt-farm-nightly")).exits(0);
        let status = || kubectl(&format!("get job {name} --output json")).exits(0).json()["status"].take();
        eventually("the night ends", || status()["succeeded"] == 1 || status()["failed"] == 1);
        (status()["succeeded"] == 1, kubectl(&format!("logs job/{name}")).exits(0))
    };
    publish("pinned");
    let (succeeded, log) = night("first");
    assert!(succeeded, "{}", log.stdout);
    publish("9.0.0");
    let (succeeded, log) = night("second");
    log.says("Building libraries in the cluster").says("REGRESSION").says("libwally@9.0.0");
    assert!(!succeeded && receiver.join().unwrap().map(|summary| summary["regressions"] != 0) == [false, true]);
    eventually("no builder is left", || listed("jobs --selector app.kubernetes.io/component=builder").is_empty());
}
