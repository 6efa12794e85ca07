//! `show`, with a cell's key and with `--export`.

use std::{fs, os::unix::fs::PermissionsExt};

use farm_judge::Psbt;
use farm_proto::Digest;
use serde_json::Value;

use crate::{
    own_psbt::indiscreet_adapter,
    support::{Farm, Ran, items, text},
};

/// Exports a failed cell, and runs the report's command. Gives the report.
fn export_and_reproduce(farm: &Farm, cell: &str) -> String {
    let shown = farm.run(&format!("show latest {cell} --export bug/report --json")).exits(0).json();
    let report = fs::read_to_string(farm.path("bug/report/README.md")).unwrap();
    let commands: Vec<_> = report.lines().filter_map(|line| line.strip_prefix("psbt-farm ")).collect();
    let [command] = commands[..] else { panic!("{report}") };
    Ran::of(farm.command("").args(shlex::split(command).unwrap())).exits(1);
    let again = farm.run("cells latest --json").json();
    let [again] = items(&again) else { panic!("{again}") };
    assert!(again["cachedFrom"].is_null() && again["status"] == "failed");
    let findings =
        |cell: &Value| items(&cell["findings"]).iter().filter(|seen| seen["label"] != "note").cloned().collect();
    assert_eq!((&again["key"], findings(again)), (&shown["key"], findings(&shown) as Vec<Value>));
    report
}

#[test]
fn an_export_holds_the_evidence_and_the_command_that_reproduces_it() {
    let (farm, id) = (Farm::new(), "combine/p2tr-2-of-2/libwally");
    farm.run("run --scenario combine --library libwally").exits(0);
    let report = export_and_reproduce(&farm, id);
    let command = format!("psbt-farm run --no-cache --known-failures /dev/null --cell {id} --library libwally@1.");
    for part in [&command, "No signature is lost", "PSBT_IN_TAP_SCRIPT_SIG", "`wallycore@1.", "python 3."] {
        assert!(report.contains(part), "no `{part}` in {report}");
    }
    let read = |name: &str| fs::read_to_string(farm.path("bug/report").join(name)).unwrap();
    for (checkpoint, number) in items(&farm.cells()[id]["checkpoints"]).iter().zip(1..) {
        let saved = read(&format!("{number:02}-{}.psbt", text(&checkpoint["stage"])));
        let psbt = Psbt::from_base64(saved.strip_suffix('\n').unwrap()).unwrap();
        assert_eq!(checkpoint["digest"], Digest::of(psbt.to_bytes()).to_string());
    }
    let exchanges: Value = serde_json::from_str(&read("exchanges.json")).unwrap();
    assert_eq!(exchanges[0]["answer"]["ok"]["psbt"], read("04-libwally-combine.psbt").trim_end());
    assert_eq!(fs::metadata(farm.path("bug/report")).unwrap().permissions().mode() & 0o777, 0o700);
    farm.run(&format!("show latest {id} --export bug/report")).exits(2).says("it is not empty");
    assert_eq!(read("README.md"), report);
}

#[test]
fn an_adapter_of_ones_own_is_rerun_and_its_words_stay_text() {
    let (farm, id) = (Farm::new(), "invalid-encodings/trailing-bytes/quotes");
    farm.run(&format!("run --cell {id} {}", indiscreet_adapter(&farm, "quotes"))).exits(1);
    let report = export_and_reproduce(&farm, id);
    assert!(report.contains("psbt-farm rerun ") && !report.contains("cHNidP8"), "{report}");
    let quoted: Vec<_> = report.lines().filter(|line| line.contains("<b>")).collect();
    assert!(quoted[0].contains("): ```` quotes@1.0 refused") && quoted[0].ends_with(" ````"), "{report}");
    assert!(quoted.len() == 2 && report.contains(&format!("{}\n````\n", quoted[1])), "{report}");
}

#[test]
fn several_releases_of_a_library_are_told_apart_by_key() {
    let (farm, id) = (Farm::new(), "invalid-encodings/xpub-deeper-than-its-path/bitcoinjs-lib");
    farm.run(&format!("run --cell {id} --library bitcoinjs-lib@7.0.1,6.1.5")).exits(1);
    let listed = farm.run("cells latest").exits(0).stdout;
    let keys: Vec<_> = listed.lines().filter_map(|line| line.split_whitespace().nth(1)).collect();
    assert_eq!(keys, [format!("{id}@6.1.5"), format!("{id}@7.0.1")]);
    farm.run(&format!("show latest {id}")).exits(2).says(&format!("by its key:\n  {}\n  {}", keys[0], keys[1]));
    farm.run(&format!("show latest {id}@6.1.4")).exits(2).says(&format!("the nearest is `{}`", keys[0]));
    assert!(export_and_reproduce(&farm, keys[0]).contains("--library bitcoinjs-lib@6.1.5\n"));
}
