//! From one command to a stored run, and back.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use farm_proto::{Digest, Manifest, Pack, Status};
use serde_json::Value;

use crate::support::{Farm, Ran, items, text, violations};

const FIVE: [&str; 5] = ["bitcoin-core", "bitcoinjs-lib", "btcsuite-go", "libwally", "rust-bitcoin"];

#[test]
fn every_signer_hands_to_every_finalizer_and_core_accepts() {
    let farm = Farm::new();
    let run = farm.run("quickstart --json --scenario handoff --scenario multisig-handoff").exits(0).json();
    assert_eq!(
        (&run["counts"]["failed"], &run["counts"]["unverified"], &run["counts"]["error"]),
        (&0.into(), &0.into(), &0.into())
    );
    assert!(
        ["wall", "adapterCpu", "nodeCpu", "farmCpu"].iter().all(|kind| run["seconds"][kind].as_f64() > Some(0.0)),
        "{run}"
    );

    let cells = farm.cells();
    for spend in ["p2pkh", "p2wpkh", "p2sh-p2wpkh", "p2wsh-single-key", "p2tr-keypath", "p2tr-scriptpath"] {
        // libwally does not claim the script path.
        let libraries = || FIVE.into_iter().filter(|&name| (name, spend) != ("libwally", "p2tr-scriptpath"));
        for (signer, finalizer) in libraries().flat_map(|signer| libraries().map(move |finalizer| (signer, finalizer)))
        {
            let id = format!("handoff/{spend}/{signer}/{finalizer}");
            assert!(["passed", "known"].contains(&text(&cells[&id]["status"])), "{id}");
            assert!(violations(&cells[&id]).all(|finding| finding["operation"] == "finalize"), "{id}");
        }
    }
    let story = farm
        .run("show latest multisig-handoff/p2wsh-2-of-3/btcsuite-go/libwally/bitcoinjs-lib/rust-bitcoin --json")
        .exits(0)
        .json();
    let steps: Vec<_> = items(&story["steps"])
        .iter()
        .map(|step| format!("{} {}", text(&step["operation"]), text(&step["answer"])))
        .collect();
    let expected =
        ["sign ok", "sign ok", "combine ok"].map(|step| format!("{step}, finalizepsbt ok, testmempoolaccept accepted"));
    let expected =
        format!("createpsbt ok, utxoupdatepsbt ok, {}, finalize ok, testmempoolaccept accepted", expected.join(", "));
    assert_eq!(steps.join(", "), expected);
    farm.run("show latest handoff/p2wpkh/bitcoin-core/bitcoin-core").exits(0).says("checks itself");
}

#[test]
fn two_runs_give_the_same_cells_however_they_are_run() {
    let farm = Farm::new();
    let run = |flags: &str| {
        farm.run(&format!(
            "run --no-cache --scenario handoff --library scure-btc-signer --library rust-bitcoin {flags}"
        ))
        .exits(0);
        let mut cells = farm.cells();
        for checkpoint in cells.values_mut().flat_map(|cell| cell["checkpoints"].as_array_mut().unwrap()) {
            if checkpoint["comparison"] == "structure" {
                checkpoint["digest"] = Value::Null;
            }
        }
        cells
    };
    let (first, second) = (run(""), run("--no-share --jobs 1"));
    assert_eq!(first.len(), second.len());
    for (id, cell) in &first {
        assert_eq!(cell, &second[id]);
    }
    let comparisons = |id: &str| {
        items(&first[id]["checkpoints"]).iter().map(|checkpoint| text(&checkpoint["comparison"])).collect::<Vec<_>>()
    };
    assert_eq!(comparisons("handoff/p2tr-keypath/rust-bitcoin/libwally"), ["bytes"; 3]);
    assert_eq!(comparisons("handoff/p2tr-keypath/scure-btc-signer/libwally"), ["bytes", "structure", "structure"]);
}

/// A run of several packs, and its folder.
fn small_run(farm: &Farm) -> PathBuf {
    let run = farm
        .run("run --json --no-cache --scenario roundtrip --library rust-bitcoin --library libwally")
        .exits(0)
        .json();
    farm.path("artifacts/runs").join(text(&run["run"]))
}

/// With no cache and no `PATH` there is no adapter or node to be had.
fn replay(farm: &Farm, arguments: &str) -> Ran {
    Ran::of(farm.command(&format!("replay {arguments}")).env_clear().env("PSBT_FARM_CACHE", farm.path("no-cache")))
}

#[test]
fn replay_needs_only_the_run_and_names_any_object_that_is_damaged_or_missing() {
    let farm = Farm::new();
    let folder = small_run(&farm);
    let id = folder.file_name().unwrap().to_str().unwrap();
    for name in ["latest", id, &format!("artifacts/runs/{id}")] {
        assert_eq!(replay(&farm, &format!("{name} --json")).exits(0).json()["judgedAgain"], farm.cells().len());
    }
    assert!(!farm.path("no-cache").exists());

    let files =
        walkdir::WalkDir::new(&folder).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    let files: Vec<_> = files.map(walkdir::DirEntry::into_path).collect();
    assert!(files.len() >= 4, "a plan, a manifest and packs");
    for file in files {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0, "it is its owner's alone");
        let (bytes, object) = (fs::read(&file).unwrap(), file.strip_prefix(&folder).unwrap().display().to_string());
        for offset in [0, bytes.len() / 2, bytes.len() - 1] {
            let mut damaged = bytes.clone();
            damaged[offset] ^= 1;
            fs::write(&file, damaged).unwrap();
            replay(&farm, "latest").exits(2).says(&format!("{id}/{object} "));
        }
        fs::remove_file(&file).unwrap();
        replay(&farm, "latest").exits(2).says(&format!("{id}/{object} is missing"));
        fs::write(&file, bytes).unwrap();
    }
    replay(&farm, "latest").exits(0).says("Replay verified");
}

/// Edits the first pack, and makes the manifest agree with it.
fn forge(folder: &std::path::Path, edit: impl FnOnce(&mut Pack, usize)) {
    let (path, manifest_path) = (folder.join("packs/000000"), folder.join("manifest.json"));
    let mut pack = Pack::decode(&fs::read(&path).unwrap()).unwrap();
    let passed = pack.results.iter().position(|result| result.status == Status::Passed).unwrap();
    edit(&mut pack, passed);
    let mut manifest = Manifest::decode(&fs::read(&manifest_path).unwrap()).unwrap();
    manifest.objects.insert("packs/000000".into(), Digest::of(pack.encode()));
    fs::write(path, pack.encode()).unwrap();
    fs::write(manifest_path, manifest.encode()).unwrap();
}

#[test]
fn replay_judges_again_instead_of_believing_the_results() {
    let farm = Farm::new();
    forge(&small_run(&farm), |pack, passed| {
        let last = *pack.evidence.traces[passed].last().unwrap();
        std::sync::Arc::make_mut(&mut pack.evidence.exchanges[last]).answer =
            farm_proto::Answer::rejected("psbt.parse_failed", "no");
    });
    replay(&farm, "latest").exits(1).says("(passed -> failed)");

    forge(&small_run(&farm), |pack, _| {
        pack.evidence.psbts.values_mut().next().unwrap().facts.as_mut().unwrap().input_count += 1
    });
    replay(&farm, "latest").exits(2).says("packs/000000 is damaged: the checkpoint");

    forge(&small_run(&farm), |pack, passed| pack.results[passed].case = "since-removed".into());
    replay(&farm, "latest").exits(0).says("Not judged again, because its scenario has changed since the run: 1 cell");
}

#[test]
fn a_known_failure_fails_without_its_entry_and_a_stale_entry_fails_the_run() {
    let farm = Farm::new();
    let run = "run --scenario finalize --library btcsuite-go";
    farm.run(run).exits(0).says("Known failures");
    farm.run("show latest finalize/p2wpkh/btcsuite-go")
        .exits(0)
        .says("finalize/p2wpkh/btcsuite-go: known")
        .says("is known for this");

    fs::write(farm.path("none.toml"), "").unwrap();
    let failed = farm
        .run(&format!("{run} --known-failures none.toml"))
        .exits(1)
        .says("btcsuite-go@1.2.0: lab.fields.preserved in finalize");
    // The command that the summary offers works as it is printed.
    let offered = failed.stdout.lines().find_map(|line| line.trim().strip_prefix("psbt-farm show")).unwrap();
    farm.run(&format!("show {offered}")).exits(0).says(": failed");
    farm.run("cells latest --status failed").exits(0).says("finalize/p2wpkh/btcsuite-go");

    let entry = "[[failure]]\nid = 'fixed'\nlibraries = ['rust-bitcoin@0.32.102']\nrules = ['lab.fields.preserved']\n\
                 operations = ['sign']\nexample = 'sign/p2wpkh/{library}'\nreason = 'It used to.'\n";
    fs::write(farm.path("stale.toml"), entry).unwrap();
    let stale = farm.run("run --scenario sign --library rust-bitcoin --known-failures stale.toml");
    stale.exits(1).says("fixed: rust-bitcoin no longer fails that way in sign/p2wpkh/rust-bitcoin");
}
