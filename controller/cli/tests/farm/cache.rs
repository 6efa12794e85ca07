//! Results that an earlier run in the store has are not worked out again.

use std::fs;

use serde_json::Value;

use crate::support::{Farm, text};

#[test]
fn an_unchanged_run_starts_nothing_and_stands_without_the_run_that_it_reused() {
    let farm = Farm::new();
    let run = "run --json --scenario sign --library libwally";
    let (first, cells) = (farm.run(run).exits(0).json(), farm.cells());
    farm.run(run).exits(0);
    let third = farm.run(run).exits(0).json();
    assert_eq!(
        (&first["cached"], &third["cached"], &third["counts"]),
        (&0.into(), &cells.len().into(), &first["counts"])
    );
    assert_eq!((&third["seconds"]["adapterCpu"], &third["seconds"]["nodeCpu"]), (&0.0.into(), &0.0.into()));
    for (id, mut cell) in farm.cells() {
        assert_eq!(cell["cachedFrom"].take(), first["run"]);
        assert_eq!(cell, cells[&id]);
    }

    fs::remove_dir_all(text(&first["artifacts"])).unwrap();
    assert_eq!(farm.run("replay latest --json").exits(0).json()["judgedAgain"], cells.len());
    assert_eq!(farm.run(&format!("{run} --no-cache")).exits(0).json()["cached"], 0);
}

#[test]
fn only_a_changed_librarys_cells_and_crashes_run_again() {
    let farm = Farm::new();
    let run = format!("run --scenario handoff --library libwally {}", farm.faulty_adapter("signs-badly", 60_000));
    farm.run(&run).exits(1);
    let manifest = farm.path("signs-badly/adapter.toml");
    fs::write(&manifest, fs::read_to_string(&manifest).unwrap() + "options = ['another build']\n").unwrap();
    farm.run(&run).exits(1);

    let crashed =
        |cell: &Value| crate::support::violations(cell).any(|finding| finding["rule"] == "farm.adapter.responds");
    let cells = farm.cells();
    assert!(cells.values().any(crashed), "psbt-v2's finalizer panics on P2PKH");
    for (id, cell) in &cells {
        assert_eq!(cell["cachedFrom"].is_null(), id.contains("signs-badly") || crashed(cell), "{id}");
    }
    assert_eq!(farm.run("replay latest --json").exits(1).json()["judgedAgain"], cells.len());
}
