//! `compare` and `history`, on real runs.

use std::{collections::BTreeSet, fs};

use serde_json::{Value, json};

use crate::{
    support::{Farm, Ran, items, text},
    tiny::Tiny,
};

/// Runs the tiny library's releases, and gives the run's id.
fn run(tiny: &Tiny, releases: &str, options: &str) -> String {
    text(&tiny.run(&format!("run --json --library tiny@{releases} --scenario roundtrip {options}")).json()["run"])
        .into()
}

fn of_kind<'a>(comparison: &'a Value, kind: &str) -> Vec<&'a Value> {
    items(&comparison["changes"]).iter().filter(|change| change["kind"] == kind).collect()
}

#[test]
fn two_runs_of_one_selection_are_unchanged_although_nonces_and_signatures_vary() {
    let farm = Farm::new();
    let run =
        "run --json --no-cache --category musig2 --category roles --library btclib --library musig2-scure-signer-2";
    let [base, head] = [(); 2].map(|()| (farm.run(run).exits(0).json(), farm.cells()));
    let varied = base.1.iter().filter(|(id, cell)| cell["checkpoints"] != head.1[*id]["checkpoints"]);
    let varied: BTreeSet<_> = varied.map(|(_, cell)| text(&cell["scenario"])).collect();
    assert!(varied.contains("musig2-keypath") && varied.contains("sign"), "{varied:?}");
    farm.run(&format!("compare {} latest", text(&base.0["run"]))).exits(0).says("Run comparison: UNCHANGED");
}

#[test]
fn a_regression_is_listed_at_every_level_and_a_fix_passes_the_gate() {
    let tiny = Tiny::new();
    let (farm, sound, broken) = (&tiny.0, run(&tiny, "1.1", ""), run(&tiny, "1.2", ""));
    let found =
        farm.run(&format!("compare {sound} artifacts/runs/{broken} --json --fail-on-regression")).exits(1).json();
    let changes = items(&found["changes"]);
    assert_eq!(
        changes[0],
        json!({"kind": "run-outcome-changed", "direction": "regression", "before": "passed", "after": "failed"})
    );
    assert_eq!(
        ["kind", "adapter", "before", "after"].map(|key| text(&changes[1][key])),
        ["adapter-changed", "tiny", "1.1", "1.2"]
    );
    assert_eq!(
        ["kind", "scenarioId", "direction"].map(|key| text(&changes[2][key])),
        ["scenario-outcome-changed", "roundtrip", "regression"]
    );
    let failed = farm.cells().values().filter(|cell| cell["status"] == "failed").count();
    assert_eq!(
        (of_kind(&found, "cell-status-changed").len(), &found["summary"]["cellChanges"]),
        (failed, &failed.into())
    );
    assert_eq!(of_kind(&found, "assertion-changed").len(), failed);
    let finding = of_kind(&found, "finding-added")[0];
    assert_eq!(["findingId", "implementation"].map(|key| text(&finding[key])), ["lab.fields.preserved", "tiny"]);
    assert_eq!(text(&finding["afterKey"]), format!("{}@1.2", text(&finding["cell"])));
    let checkpoint = of_kind(&found, "checkpoint-facts-changed")[0];
    assert_eq!(checkpoint["beforeFacts"]["sha256"], checkpoint["beforeSha256"]);
    let entries = |side: &str| checkpoint[side]["maps"][1]["entryCount"].as_u64().unwrap();
    assert!(entries("afterFacts") < entries("beforeFacts"));
    assert!(text(&changes[changes.len() - 1]["kind"]).starts_with("checkpoint-"));

    let lines = [
        "Run comparison: CHANGED",
        "\nRUN   passed -> failed\n",
        "\nSCEN  roundtrip passed -> failed\n",
        "--json lists",
    ];
    lines.into_iter().fold(farm.run(&format!("compare {sound} latest")).exits(1), Ran::says);
    farm.run(&format!("compare {broken} {sound}")).exits(1);
    farm.run(&format!("compare {broken} {sound} --fail-on-regression")).exits(0).says("(improvement)");
}

#[test]
fn a_new_scenario_or_a_release_that_will_not_load_is_no_regression() {
    let tiny = Tiny::new();
    let base = run(&tiny, "1.1", "");
    let against = |head: String, code| {
        tiny.0.run(&format!("compare {base} {head} --json --fail-on-regression")).exits(code).json()
    };
    let wider = against(run(&tiny, "1.1", "--scenario invalid-encodings"), 0);
    assert_eq!((&wider["head"]["outcome"], &wider["classification"]), (&json!("failed"), &json!("changed")));
    assert_eq!(of_kind(&wider, "scenario-added")[0]["after"], "failed");
    assert_eq!(wider["summary"]["cellChanges"], of_kind(&wider, "cell-added").len());

    // It checked nothing, so it has not shown that it is no worse.
    let unloaded = against(run(&tiny, "1.3", ""), 3);
    assert!(of_kind(&unloaded, "cell-status-changed").iter().all(|change| change["direction"] == "unknown"));
    assert_eq!(unloaded["signals"]["unknown"], tiny.0.cells().len() + 2);
    assert_eq!([&unloaded["summary"]["assertionChanges"], &unloaded["summary"]["checkpointChanges"]], [0, 0]);
}

#[test]
fn a_new_release_is_compared_with_the_highest_of_the_night_before() {
    let tiny = Tiny::new();
    let base = run(&tiny, "1.0,1.1,1.2", "");
    let head = run(&tiny, "1.0,1.4", "");
    let found = tiny.0.run(&format!("compare {base} {head} --json --fail-on-regression")).exits(0).json();
    let releases = |kind, side: &str| {
        let keys = of_kind(&found, kind).into_iter().map(|change| text(&change[side]));
        keys.map(|key| key.split_once('@').unwrap().1).collect::<BTreeSet<_>>()
    };
    assert_eq!(releases("finding-removed", "beforeKey"), ["1.2"].into());
    assert_eq!(releases("finding-removed", "afterKey"), ["1.4"].into());
    assert_eq!(releases("cell-removed", "beforeKey"), ["1.1"].into());
    assert_eq!(of_kind(&found, "adapter-removed")[0]["before"], "1.1");
}

#[test]
fn a_history_classifies_each_transition_and_refuses_runs_that_are_out_of_order_or_damaged() {
    let tiny = Tiny::new();
    let (farm, runs) = (&tiny.0, ["1.1", "1.1", "1.2", "1.4", "1.6"].map(|release| run(&tiny, release, "")));
    let history = |runs: &[String], options: &str| farm.run(&format!("history {} {options}", runs.join(" ")));
    let printed = history(&runs, "--fail-on-regression --output out").exits(0).says("    RUN   passed -> failed");
    assert_eq!(fs::read_to_string(farm.path("out/history.md")).unwrap(), printed.stdout);
    let saved: Value = serde_json::from_slice(&fs::read(farm.path("out/history.json")).unwrap()).unwrap();
    assert_eq!(history(&runs, "--json").exits(0).json(), saved);
    let classes: Vec<_> = items(&saved["transitions"]).iter().map(|found| text(&found["classification"])).collect();
    assert_eq!(classes, ["unchanged", "regression", "improvement", "changed"]);
    assert_eq!(
        saved["summary"],
        json!({"runs": 5, "transitions": 4, "unchanged": 1, "regressions": 1, "improvements": 1, "mixed": 0, "changed": 1})
    );
    assert_eq!(saved["transitions"][1]["changes"][0]["change"]["kind"], "run-outcome-changed");
    assert_eq!(text(&saved["runs"][0]["completedAt"]).len(), "2027-01-05T09:30:00.250Z".len());
    history(&runs[..3], "").exits(0);
    history(&runs[..3], "--fail-on-regression").exits(1);

    history(&runs, "--output out").exits(2).says("exists already");
    history(&runs[..1], "").exits(2).says("2 to 64");
    history(&runs, "latest").exits(2).says("given twice");
    history(&runs[1..2], &runs[0]).exits(2).says("oldest first");
    fs::write(farm.path(&format!("artifacts/runs/{}/packs/000000", runs[0])), "x").unwrap();
    history(&runs, "").exits(2).says("is damaged");
    farm.run(&format!("compare latest {}", runs[0])).exits(2).says("is damaged");
}
