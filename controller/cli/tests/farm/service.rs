//! A served farm on a good day.

use rustix::process::Signal;

use crate::{
    served::{Process, SELECTION, Served, open_gate, stored},
    support::{Farm, Ran, eventually, has_vectors, items, text},
};

#[test]
fn workers_with_nothing_but_the_binary_give_a_laptops_results() {
    let farm = Farm::new();
    let served = Served::new(&farm, "");
    let bare_worker = |name: &str| {
        let mut command = served.command(&format!("worker --jobs 1 --name {name} --cache-dir {name}"));
        command.env_remove("PSBT_FARM_VECTORS");
        Process::start(&farm, command)
    };
    let workers = ["one", "two"].map(bare_worker);
    workers.iter().for_each(|worker| worker.logs("connected"));
    let run = served.finishes_undisturbed(served.start(&format!("run --json {SELECTION}")));
    assert!(workers.iter().all(|worker| worker.log().contains("fetching what=\"the node\"")));

    served.run("replay latest").exits(1).says("Replay verified");
    served.run("show latest sign/p2wpkh/libwally").exits(0).says("libwally-core-accepted");
    assert_eq!(served.run("rerun latest --json").exits(1).json()["counts"]["failed"], run["counts"]["failed"]);
    let cached = served.run(&format!("run --json {}", SELECTION.replace("--no-cache", ""))).exits(1).json();
    assert_eq!(cached["cached"], crate::served::UNDISTURBED.len());
    served.run(&format!("compare {} latest", text(&run["run"]))).exits(0).says("UNCHANGED");
    served.run("sweep embit@0.3.1,0.4.0 --scenario boundary-values").exits(1).says("lab.fields.immutable");
    if has_vectors("vectors that a worker fetches") {
        served.run("run --scenario bip371-vectors --library bitcoin-core").exits(0).says(" 0 unverified");
    }
}

#[test]
fn a_client_detaches_attaches_and_cancels_and_a_small_run_is_not_held_up() {
    let farm = Farm::new();
    let mut served = Served::new(&farm, "");
    let (_worker, client) = served.stuck_run();
    client.logs("Run 2");
    client.signal(Signal::INT);
    client.wait().exits(130).says("stays with the controller");
    let first = text(&served.run("status --json").exits(0).json()["runs"][0]["run"]).to_owned();
    served.run("run --scenario sign --library bitcoin-core").exits(0);

    let second = served.run(&format!("run --detach {SELECTION}")).exits(0).stdout.trim().to_owned();
    let watcher = served.start(&format!("attach {second}"));
    watcher.logs("Run 2");
    served.run("cancel latest").exits(0).says(&second);
    watcher.wait().exits(2).says("was cancelled");
    served.kill_and_restart();
    served.run(&format!("attach {second}")).exits(2).says("was cancelled");

    served.finishes_undisturbed(served.start(&format!("attach {first} --json")));
    served.run(&format!("cancel {first}")).exits(2).says("has finished already");
    assert!(items(&served.run("status --json").json()["runs"]).is_empty());
}

#[test]
fn sigterm_lets_a_worker_finish_its_shards() {
    let farm = Farm::new();
    let served = Served::new(&farm, "");
    let (mut worker, client) = served.stuck_run();
    worker.signal(Signal::TERM);
    eventually("it drains", || served.run("status --json").json()["workers"][0]["draining"] == true);
    assert!(!worker.has_ended());
    open_gate(&farm);
    worker.wait().exits(0);
    let _successor = served.start("worker");
    served.finishes_undisturbed(client);
    assert_eq!(stored(&farm, "attempts"), 0);
}

#[test]
fn a_run_says_what_it_is_waiting_for() {
    let farm = Farm::new();
    let served = Served::new(&farm, "");
    let mut without_python = served.command("worker");
    without_python.env("PATH", farm.path("tmp"));
    let _worker = Process::start(&farm, without_python);
    let client = served.start("run --scenario sign --library libwally");
    client.logs("none of the 1 connected has all that");
    assert!(client.log().contains("Waiting for a worker with") && client.log().contains("python 3."));

    for bundle in farm.path("artifacts/bundles").read_dir().unwrap().flatten() {
        std::fs::copy(bundle.path(), bundle.path().with_extension("whole")).unwrap();
        std::fs::write(bundle.path(), "damaged").unwrap();
    }
    let _able = served.start("worker --name able --cache-dir empty");
    client.logs("able cannot: the node that it was sent does not have the digest");
    for whole in
        farm.path("artifacts/bundles").read_dir().unwrap().flatten().filter(|file| file.path().extension().is_some())
    {
        std::fs::rename(whole.path(), whole.path().with_extension("")).unwrap();
    }
    client.wait().exits(0);
}

#[test]
fn a_controller_that_is_not_there_is_said_to_be_so_at_once() {
    let farm = Farm::new();
    let served = Served::new(&farm, "");
    let mut run = served.command("run --scenario happy-path");
    served.controller.signal(Signal::TERM);
    served.controller.wait().exits(0);
    Ran::of(&mut run).exits(3).says("cannot reach http://127.0.0.1:").says("refused");
}
