//! Whatever befalls the farm, a run ends with exactly the cells and verdicts of an undisturbed one.

use std::{fs, thread::sleep, time::Duration};

use rustix::process::{Pid, Signal, kill_process};

use crate::{
    s3::{self, Mode, Proxy, S3},
    served::{GATED, Process, SELECTION, Served, adapter_at_gate, assert_undisturbed, open_gate, shut_gate, stored},
    support::{Farm, eventually, family, text},
};

#[test]
fn a_worker_is_killed() {
    let farm = Farm::new();
    let served = Served::new(&farm, "");
    let (worker, client) = served.stuck_run();
    drop(worker);
    client.logs("none is connected");
    let _successor = served.start("worker");
    served.finishes_undisturbed(client);
    assert!(stored(&farm, "attempts") > 0);
}

#[test]
fn a_worker_is_frozen_and_thaws_after_its_leases_have_gone() {
    let farm = Farm::new();
    let served = Served::new(&farm, "--heartbeat-deadline 4");
    let (frozen, client) = served.stuck_run();
    frozen.signal(Signal::STOP);
    served.controller.logs("it sent no heartbeat in time");
    let successor = served.start("worker");
    successor.logs("connected");
    // Its adapters now answer, so that it wakes with results which are no longer its to give.
    open_gate(&farm);
    frozen.signal(Signal::CONT);
    served.finishes_undisturbed(client);
    eventually("the thawed worker joins again", || frozen.log().matches("connected to").count() > 1);
}

#[test]
fn a_worker_is_cut_off() {
    let farm = Farm::new();
    let served = Served::new(&farm, "--heartbeat-deadline 4");
    let proxy = Proxy::before(served.address().parse().unwrap());
    shut_gate(&farm);
    let mut worker = farm.command(&format!("worker --controller {}", proxy.address));
    worker.env("PSBT_FARM_TOKEN", served.token("worker"));
    let (_worker, client) = (Process::start(&farm, worker), served.start(&format!("run --json {SELECTION}")));
    adapter_at_gate(&farm);

    // Its results are held up on the way, and arrive after its leases have gone.
    proxy.set(Mode::Delay(Duration::from_secs(600)));
    open_gate(&farm);
    served.controller.logs("it sent no heartbeat in time");
    proxy.set(Mode::Pass);
    served.finishes_undisturbed(client);
}

#[test]
fn a_shard_that_makes_no_progress_is_taken_back_although_its_worker_is_alive() {
    let farm = Farm::new();
    let served = Served::new(&farm, "--progress-deadline 10");
    let (_worker, client) = served.stuck_run();
    served.controller.logs("made no progress in time");
    served.finishes_undisturbed(client);
}

#[test]
fn the_node_and_an_adapter_are_killed_in_the_middle_of_their_work() {
    let farm = Farm::new();
    let served = Served::new(&farm, "");
    shut_gate(&farm);
    let (_worker, client) = (served.start("worker --jobs 1"), served.start(&format!("run --json {SELECTION}")));
    let mut node = None;
    eventually("the node has made a fixture", || {
        let is_node = |process: &std::path::PathBuf| {
            fs::read_to_string(process.join("cmdline")).is_ok_and(|line| line.contains("-regtest"))
        };
        node = family(&farm)
            .into_iter()
            .find(is_node)
            .and_then(|process| Pid::from_raw(process.file_name()?.to_str()?.parse().ok()?));
        node.is_some() && stored(&farm, "packs") > 0
    });
    // As the kernel does when memory runs out.
    kill_process(adapter_at_gate(&farm), Signal::KILL).unwrap();
    kill_process(node.unwrap(), Signal::STOP).unwrap();
    open_gate(&farm);
    sleep(Duration::from_secs(1));
    kill_process(node.unwrap(), Signal::KILL).unwrap();
    served.finishes_undisturbed(client);
    assert_eq!(stored(&farm, "attempts"), 0, "the worker mends that by itself");
}

#[test]
fn the_controller_is_killed_again_and_again() {
    let farm = Farm::new();
    let mut served = Served::new(&farm, "");
    shut_gate(&farm);
    let mut client = served.start(&format!("run --json {SELECTION}"));
    client.logs("Run 2");
    served.kill_and_restart();
    let _worker = served.start("worker --jobs 1");
    adapter_at_gate(&farm);
    served.kill_and_restart();

    open_gate(&farm);
    let mut packs = 0;
    eventually("the run ends", || {
        if std::mem::replace(&mut packs, stored(&farm, "packs")) < packs {
            served.kill_and_restart();
        }
        client.has_ended()
    });
    served.finishes_undisturbed(client);
}

#[test]
fn the_embedded_farm_is_killed_and_resumed() {
    let farm = Farm::new();
    shut_gate(&farm);
    let run = Process::start(&farm, farm.command(&format!("run {SELECTION} {}", farm.faulty_adapter(GATED, 600_000))));
    adapter_at_gate(&farm);
    eventually("some shards are committed", || stored(&farm, "packs") > 0);
    drop(run);
    open_gate(&farm);
    let first = farm.path("artifacts/runs").read_dir().unwrap().next().unwrap().unwrap().path();
    let pack =
        first.join("packs").read_dir().unwrap().flatten().find(|pack| pack.file_name().len() == 6).unwrap().path();
    let committed = fs::read(&pack).unwrap();

    farm.run("resume latest --no-sandbox").exits(2).says("must go on so");
    let summary = farm.run("resume latest --json").exits(1).json();
    assert_undisturbed(&farm.run("cells latest --json").exits(0).json());
    assert!(first.ends_with(text(&summary["run"])) && fs::read(pack).unwrap() == committed);
    assert_eq!(farm.run("resume latest --json").exits(1).json(), summary);
    farm.run("replay latest").exits(1).says("Replay verified");
}

#[test]
fn two_controllers_share_a_store() {
    let farm = Farm::new();
    let first = Served::new(&farm, "");
    let (_worker, client) = first.stuck_run();
    let second = Served::new(&farm, "");
    let (rival, other_client) = (second.start("worker --jobs 1 --name rival"), second.start("attach latest --json"));
    eventually("both have the gated shards leased", || {
        second.run("status --json").json()["workers"][0]["leases"].as_u64() > Some(0)
    });
    assert_eq!(first.finishes_undisturbed(client), second.finishes_undisturbed(other_client));
    drop(rival);
    farm.run("replay latest").exits(1).says("Replay verified");
}

#[test]
fn the_store_is_down_then_full_then_slow() {
    let Some(s3) = S3::start("a store that fails under a controller") else { return };
    let farm = Farm::new();
    let served = Served::with(&farm, |arguments| s3.command(&farm, &format!("{arguments} --artifacts {}", s3::URL)));
    let (_worker, mut client) = served.stuck_run();
    eventually("the worker has all that it needs", || {
        served.run("status --json").json()["runs"][0]["done"].as_u64() > Some(0)
    });
    s3.proxy.set(Mode::Refuse);
    open_gate(&farm);
    client.logs("Waiting for the store");
    s3.proxy.set(Mode::Full);
    sleep(Duration::from_secs(3));
    assert!(!client.has_ended());
    s3.proxy.set(Mode::Delay(Duration::from_millis(100)));
    served.finishes_undisturbed(client);
}

#[test]
fn a_cell_that_kills_its_worker_alone_becomes_an_error_after_three_tries() {
    let farm = Farm::new();
    let selection = "--scenario roundtrip --library libwally --library kills-its-worker";
    // Only outside the sandbox can an adapter do that.
    let mut served = Served::new(&farm, &format!("--no-sandbox {}", farm.faulty_adapter("kills-its-worker", 60_000)));
    let (mut client, mut deaths) = (served.start(&format!("run --json {selection}")), 0);
    while !client.has_ended() {
        let mut worker = served.start("worker --no-sandbox");
        eventually("the worker or the run ends", || worker.has_ended() || client.has_ended());
        deaths += usize::from(worker.has_ended());
        if deaths == 2 && worker.has_ended() {
            // The tries are stored, so they are not counted from one again.
            let names_a_cell = |note: walkdir::DirEntry| {
                // A file with `#` in its name is still being written.
                !note.file_name().to_string_lossy().contains('#')
                    && fs::read_to_string(note.path())
                        .is_ok_and(|note| note.contains("\"cell\":") && !note.contains("\"cell\":null"))
            };
            eventually("the attempt is stored", || {
                walkdir::WalkDir::new(farm.path("artifacts/runs")).into_iter().flatten().any(names_a_cell)
            });
            served.kill_and_restart();
        }
    }
    assert_eq!((deaths, &client.wait().exits(3).json()["counts"]["error"]), (3, &1.into()));
    for (id, cell) in farm.cells() {
        match id == "roundtrip/finalized.p2wpkh/kills-its-worker" {
            true => assert!(cell["status"] == "error" && text(&cell["detail"]).contains("three tries"), "{cell}"),
            false => assert!(["passed", "unsupported"].contains(&text(&cell["status"])), "{cell}"),
        }
    }
}

#[test]
fn an_adapter_that_would_not_start_in_one_run_is_tried_in_the_next() {
    let farm = Farm::new();
    let (served, run) = (Served::new(&farm, ""), format!("run --scenario roundtrip --library {GATED}"));
    served.run(&format!("{run} --detach")).exits(0);
    fs::write(farm.path("tmp/broken"), "").unwrap();
    let _worker = served.start("worker");
    served.run("attach latest").exits(3).says("not now");
    fs::remove_file(farm.path("tmp/broken")).unwrap();
    served.run(&run).exits(0);
}
