//! Sweeps of the tiny library.

use serde_json::{Value, json};

use crate::{
    support::{Farm, Ran, items, text},
    tiny::Tiny,
};

fn steps(sweep: &Value) -> Vec<String> {
    let step = |found: &Value| ["from", "to", "classification"].map(|member| text(&found[member])).join(" ");
    items(&sweep["transitions"]).iter().map(step).collect()
}

fn manifest(farm: &Farm, run: &Value) -> Value {
    let path = farm.path(&format!("artifacts/runs/{}/manifest.json", text(run)));
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

#[test]
fn a_fault_that_comes_and_goes_is_found_each_time_and_across_a_release_that_will_not_load() {
    let tiny = Tiny::new();
    let command = "sweep tiny@1.0..1.6 --scenario roundtrip --scenario invalid-encodings";
    let sweep = tiny.run(&format!("{command} --json")).exits(1).json();
    assert_eq!(
        steps(&sweep),
        ["1.1 1.2 regression", "1.2 1.4 improvement", "1.4 1.5 regression", "1.5 1.6 improvement"]
    );
    let states: Vec<_> = items(&sweep["releases"]).iter().map(|release| text(&release["state"])).collect();
    assert_eq!(states, ["tested", "tested", "tested", "will-not-load", "tested", "tested", "tested"]);
    assert!(text(&sweep["releases"][3]["reason"]).contains("no such luck"));

    let broke = &sweep["transitions"][0];
    assert_eq!(broke["dependencies"], json!([{"name": "psbt_farm_helper", "before": [], "after": ["3.0"]}]));
    assert_eq!(broke["flaky"], json!([]));
    for change in items(&broke["changes"]) {
        let seen = ["before", "after", "library", "label", "direction"].map(|member| text(&change[member]));
        assert_eq!(seen, ["passed", "failed", "tiny", "violation", "regression"]);
        assert!(text(&change["field"]).ends_with("WITNESS_UTXO"), "{change}");
    }

    let (throughout, spanned): (Vec<_>, Vec<_>) =
        items(&sweep["violations"]).iter().partition(|violation| violation["throughout"] == true);
    assert!(throughout.iter().any(|violation| violation["rule"] == "bip174.map-keys.unique"), "{throughout:?}");
    let dropped = spanned.iter().find(|violation| violation["field"] == "PSBT_IN_WITNESS_UTXO").unwrap();
    assert_eq!((&dropped["releases"], items(&dropped["spans"]).len()), (&json!(["1.2", "1.5"]), 2));
    assert!(text(&dropped["example"]).ends_with("/tiny@1.5"));

    // Both sides ran a second time, and not from the first run's results.
    let confirmation = manifest(&tiny.0, &sweep["confirmation"]);
    assert_eq!(confirmation["cached"], 0);
    assert!(confirmation["counts"]["passed"].as_u64() > Some(0) && confirmation["counts"]["failed"].as_u64() > Some(0));

    let said =
        ["1.0..1.1: alike", "1.1 -> 1.2: REGRESSION", "1.3 will not load", "in 1.2, 1.5", "every release tested"];
    said.into_iter().fold(tiny.run(command).exits(1), Ran::says);
    let again = tiny.run(&format!("{command} --json")).exits(1).json();
    assert_eq!(again["transitions"], sweep["transitions"]);
    for run in [&again["run"], &again["confirmation"]] {
        assert_eq!(manifest(&tiny.0, run)["seconds"]["adapterCpu"], 0.0);
    }
}

#[test]
fn only_a_regression_fails_the_gate_and_what_was_not_tested_does_not_pass_it() {
    let tiny = Tiny::new();
    let sweep = |releases: &str, code| tiny.run(&format!("sweep {releases} --json --scenario roundtrip")).exits(code);
    assert_eq!(steps(&sweep("tiny@1.4 tiny@1.2", 0).json()), ["1.2 1.4 improvement"]);
    for alone in ["tiny@1.2", "tiny@1.2..1.2"] {
        assert_eq!(steps(&sweep(alone, 1).json()), ["1.0 1.2 regression"]);
    }
    let alike = sweep("tiny@1.1", 0).json();
    assert_eq!((&alike["transitions"], &alike["confirmation"]), (&json!([]), &Value::Null));
    assert_eq!(sweep("tiny@1.1,1.3,1.4", 3).json()["transitions"], json!([]));
    tiny.run("sweep tiny@1.1 --scenario sign").exits(3).says("Nothing was checked");
    sweep("tiny@1.0", 2).says("needs two releases");
    sweep("bitcoin-core", 2).says("--bitcoind");
}

#[test]
fn a_change_that_does_not_repeat_is_flaky_and_no_regression() {
    let sweep = Tiny::new().run("sweep tiny@1.6,2.0 --json --scenario roundtrip --no-share --jobs 1").exits(0).json();
    assert_eq!(steps(&sweep), ["1.6 2.0 unchanged"]);
    assert_eq!(sweep["transitions"][0]["changes"], json!([]));
    assert_eq!(sweep["transitions"][0]["flaky"][0]["direction"], "regression");
    assert_eq!(sweep["violations"], json!([]));
}

#[test]
fn a_bare_name_is_every_release() {
    let sweep = Tiny::new().run("sweep tiny --json --scenario invalid-encodings").exits(3).json();
    assert_eq!(items(&sweep["releases"]).len(), 8);
}
