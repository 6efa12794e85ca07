//! A bad adapter fails its own cells, and nobody else's.

use std::{
    fs,
    net::TcpListener,
    os::unix::{fs::PermissionsExt, net::UnixListener},
};

use serde_json::{Value, json};

use crate::support::{Farm, Ran, items, node, text, violations};

/// Each adapter, a cell of its own, and the rule and words of its finding there.
const FAULTS: [(&str, &str, &str, &str); 9] = [
    ("crashes", "sign/p2wpkh", "farm.adapter.responds", "ended without an answer (exit status: 7)"),
    ("hangs", "sign/p2wpkh", "farm.adapter.responds", "did not answer within 300 ms"),
    ("spins", "sign/p2wpkh", "farm.adapter.responds", "did not answer within 300 ms"),
    ("floods", "sign/p2wpkh", "farm.adapter.responds", "a line of more than 4 MiB"),
    ("bloats", "sign/p2wpkh", "farm.adapter.responds", "many times the size"),
    ("chatters", "sign/p2wpkh", "farm.adapter.responds", "line"),
    ("answers-another-id", "sign/p2wpkh", "farm.adapter.responds", "another id"),
    ("drops-a-field", "roundtrip/p2wpkh", "lab.fields.preserved", "dropped PSBT_IN_WITNESS_UTXO"),
    ("signs-badly", "sign/p2wpkh", "bip174.signature.valid", "does not verify"),
];

#[test]
fn each_faulty_adapter_fails_only_its_own_cells() {
    let farm = Farm::new();
    let selection = "--scenario handoff --scenario sign --scenario roundtrip";
    farm.run(&format!("run {selection}")).exits(0);
    let undisturbed = farm.cells();

    let adapters = FAULTS
        .map(|(name, ..)| farm.faulty_adapter(name, if ["hangs", "spins"].contains(&name) { 300 } else { 60_000 }));
    let summary = farm.run(&format!("run --no-cache {selection} {}", adapters.join(" "))).exits(1);
    let cells = farm.cells();
    for (id, cell) in &cells {
        match undisturbed.get(id) {
            Some(before) => {
                assert_eq!((&cell["status"], &cell["findings"]), (&before["status"], &before["findings"]), "{id}")
            }
            None => {
                // In each of these the faulty adapter goes first.
                assert!(violations(cell).all(|finding| finding["library"] == cell["libraries"][0]), "{cell}");
                assert!(!id.starts_with("handoff/") || cell["status"] == "failed", "{cell}");
                assert_ne!(cell["status"], "error", "{cell}");
            }
        }
    }
    for (name, case, rule, words) in FAULTS {
        let id = format!("{case}/{name}");
        let [finding] = violations(&cells[&id]).collect::<Vec<_>>()[..] else { panic!("{}", cells[&id]) };
        assert!(finding["rule"] == rule && text(&finding["summary"]).contains(words), "{finding}");
        assert!(summary.stdout.contains(&format!("{name}@1.0: {rule}")), "{}", summary.stdout);

        let shown = farm.run(&format!("show latest {id}")).exits(0).says(&format!("stderr | {name} got"));
        assert!(!shown.stdout.contains('\x1b') && shown.stdout.contains(r"\u{1b}[31m<b>"));
    }
    assert_eq!(farm.run("replay latest --json").exits(1).json()["judgedAgain"], cells.len());
}

#[test]
fn a_crash_that_does_not_repeat_in_a_fresh_process_does_not_count() {
    let farm = Farm::new();
    let adapter = farm.faulty_adapter("crashes-when-tired", 60_000);
    let run = farm.run(&format!("run --json --scenario roundtrip --library crashes-when-tired {adapter}")).exits(0);
    assert!(run.json()["counts"]["passed"].as_u64() > Some(5));
}

#[test]
fn a_library_whose_answers_vary_is_caught_although_answers_are_shared() {
    let farm = Farm::new();
    let adapter = farm.faulty_adapter("varies", 60_000);
    let caught = |flags: &str| {
        farm.run(&format!("run --category handoff --library varies {adapter} {flags}")).exits(1);
        let cells = farm.cells();
        cells.values().flat_map(|cell| items(&cell["findings"])).any(|finding| finding["rule"] == "farm.answer.repeats")
    };
    assert!(caught(""));
    assert!(!caught("--no-share"));
}

#[test]
fn an_adapter_of_another_release_than_it_declares_is_unverified() {
    let farm = Farm::new();
    let adapter = farm.faulty_adapter("is-another-release", 60_000);
    let run = farm.run(&format!("run --scenario sign --library is-another-release {adapter}"));
    run.exits(3).says("answered as is-another-release@2.0, not is-another-release@1.0");
    assert!(farm.cells().values().all(|cell| cell["status"] == "unverified"));
}

#[test]
fn an_adapter_reaches_nothing_outside_its_sandbox() {
    let farm = Farm::new();
    let home = tempfile::Builder::new().prefix(".psbt-farm-test").tempdir_in(dirs::home_dir().unwrap()).unwrap();
    let (secret, socket) = (home.path().join("secret"), home.path().join("socket"));
    fs::write(&secret, "secret").unwrap();
    fs::set_permissions(&secret, PermissionsExt::from_mode(0o600)).unwrap();
    let (tcp, _unix) = (TcpListener::bind("127.0.0.1:0").unwrap(), UnixListener::bind(&socket).unwrap());
    tcp.set_nonblocking(true).unwrap();

    let adapter = farm.faulty_adapter("escapes", 60_000);
    let targets =
        json!({"port": tcp.local_addr().unwrap().port(), "socket": socket, "file": secret, "pid": std::process::id()});
    fs::write(farm.path("escapes/targets.json"), targets.to_string()).unwrap();
    // This adapter is another each time, so it gets a cache that goes with the test.
    let node = node(&farm);
    let outcomes = |flags: &str| {
        let mut command =
            farm.command(&format!("run --scenario roundtrip --library escapes --cache-dir cache {adapter} {flags}"));
        Ran::of(command.args(["--bitcoind", &node]).env("FARM_TEST_SECRET", "secret")).exits(0);
        let story = farm.run("show latest roundtrip/p2wpkh/escapes --json").exits(0).json();
        let stderr = text(&items(&story["steps"]).last().unwrap()["stderr"]).to_owned();
        stderr
            .lines()
            .filter_map(|line| line.split_once(": "))
            .map(|(name, outcome)| (name.to_owned(), outcome.to_owned()))
            .collect::<Value>()
    };
    let all = |outcome: &str| {
        let guarded =
            ["tcp", "unix", "read", "list", "write", "chmod", "signal", "spawn", "memory"].map(|name| (name, outcome));
        guarded.into_iter().chain([("scratch", "done"), ("environment", "denied")]).collect::<Value>()
    };

    assert_eq!(outcomes(""), all("denied"));
    assert!(tcp.accept().is_err() && !home.path().join("written").exists());
    assert_eq!(secret.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    // Without the sandbox each succeeds, so it is the sandbox that stopped them.
    assert_eq!(outcomes("--no-sandbox"), all("done"));
    assert!(tcp.accept().is_ok());
}

#[test]
fn an_adapter_that_will_not_start_is_an_error_and_no_verdict_on_its_library() {
    let farm = Farm::new();
    let adapter = farm.faulty_adapter("will-not-start", 60_000);
    let run = farm
        .run(&format!("run --json --scenario roundtrip --library will-not-start {adapter}"))
        .exits(3)
        .says("no such luck")
        .json();
    assert!(run["counts"]["error"].as_u64() > Some(5) && run["counts"]["failed"] == 0);
}
