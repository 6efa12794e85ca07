//! Bad input, and machines that lack something.

use std::fs;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use crate::support::{Farm, Ran, has_vectors, items, repository, text};

#[test]
fn bad_input_is_refused_before_anything_starts() {
    let farm = Farm::new();
    fs::write(farm.path("broken.toml"), "[[failure]\n").unwrap();
    fs::create_dir_all(farm.path("vectors/bips")).unwrap();
    fs::write(farm.path("vectors/bips/bip-0174.mediawiki"), "another version").unwrap();
    let mistakes = [
        ("run --scenario hapy-path", "there is no scenario `hapy-path`; the nearest is `happy-path`"),
        ("matrix --category handof", "there is no category `handof`; the nearest is `handoff`"),
        ("quickstart --library wally", "there is no library `wally`; the nearest is `libwally`"),
        ("run --library libwally@0.1", "there is no libwally@0.1; nearest to it: 0."),
        ("run --library libwally@^1.5", "`^1.5` names no release"),
        ("run --library libwally@90..91", "libwally has no release in that range"),
        ("run --library libwally@path:absent", "absent: No such file"),
        ("run --library libwally@git:http://127.0.0.1:9/wally#main", "with --offline"),
        ("run --library hwi-simulator@0.2.0", "there is no hwi-simulator@0.2.0"),
        ("run --library bitcoin-core@27.0", "--bitcoind"),
        ("run --cell sign/p2wpk/libwally", "there is no case `p2wpk`; the nearest is `p2wpkh`"),
        ("run --scenario happy-path --library libwally", "the selection has no cells"),
        ("run --library libwally --cell handoff/p2wpkh/embit/btclib", "the selection has no cells"),
        ("run --known-failures absent.toml", "absent.toml: No such file"),
        ("run --known-failures broken.toml", "line 1"),
        ("run --bitcoind /bin/true", "cannot use /bin/true as the node"),
        ("run --vectors vectors", "bip-0174.mediawiki is not the file"),
        ("run --vectors tmp", "has no `bips` folder"),
        ("run --adapter-dir tmp", "tmp/adapter.toml"),
        ("run --artifacts ftp://bucket", "starts with s3://, gs:// or az://"),
        ("run --jobs 0", "--jobs"),
        ("cells latest", "has no runs"),
        ("cells latest --status good", "the statuses are"),
        ("replay 20270105093000-0a1b2c3d", "is not a run"),
    ];
    for (arguments, message) in mistakes {
        let refused = farm.run(&format!("{arguments} --json")).exits(2).says(message);
        assert!(refused.stdout.is_empty() && !farm.path("artifacts").exists(), "{arguments}");
    }
    farm.run("run --cell sign/p2wpkh/embit --cell sign/p2wpkh/embit@0.4.0")
        .exits(2)
        .says("no cell `sign/p2wpkh/embit@0.4.0`");
    farm.run("run --scenario happy-path").exits(0);
    farm.run("show latest happy-path")
        .exits(2)
        .says("the nearest is `happy-path/happy-path/rust-bitcoin/rust-bitcoin`");
}

#[test]
fn without_a_sandbox_the_run_refuses_and_names_the_flag() {
    // The filter is this thread's alone, and the farms that it starts inherit it: to them the kernel has no Landlock.
    let test = || {
        let (calls, absent) =
            ([(libc::SYS_landlock_create_ruleset, Vec::new())].into(), SeccompAction::Errno(libc::ENOSYS as u32));
        let filter =
            SeccompFilter::new(calls, SeccompAction::Allow, absent, std::env::consts::ARCH.try_into().unwrap());
        seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
        let farm = Farm::new();
        farm.run("run --scenario happy-path").exits(2).says("--no-sandbox");
        farm.run("doctor").exits(3).says("FAIL  sandbox");
        farm.run("run --scenario happy-path --no-sandbox").exits(0).says("Adapters ran without a sandbox.");
    };
    std::thread::spawn(test).join().unwrap();
}

#[test]
fn what_is_missing_is_unverified_or_left_out_and_never_passed() {
    let farm = Farm::new();
    let bare = |arguments: &str| {
        let mut command = farm.command(&format!("{arguments} --cache-dir empty"));
        Ran::of(command.env("PATH", farm.path("tmp")).env_remove("PSBT_FARM_VECTORS"))
    };
    bare("doctor")
        .exits(3)
        .says("FAIL  bitcoin-core: building Bitcoin Core needs")
        .says("MISS  btcsuite-go: `go` is not installed")
        .says("MISS  vectors");
    bare("setup").exits(3).says("apt-get install golang-go");
    bare("run --scenario sign").exits(3).says("apt-get install golang-go").says("Nothing was checked.");
    assert!(farm.cells().values().all(|cell| cell["status"] == "unverified"));

    // With a node but no toolchain, Core is the one library that there is.
    fs::create_dir_all(farm.path("empty/node")).unwrap();
    std::os::unix::fs::symlink(crate::support::node(&farm), farm.path("empty/node/bitcoind")).unwrap();
    let selection = "--scenario sign --scenario bip371-vectors";
    bare(&format!("run {selection}")).exits(3);
    bare(&format!("quickstart {selection}"))
        .exits(0)
        .says("Left out btcsuite-go: `go` is not installed")
        .says("pass --vectors");
    for (id, cell) in farm.cells() {
        assert!(id.ends_with("/bitcoin-core"), "{id}");
        assert_eq!(cell["status"] == "unverified", id.starts_with("bip371"), "{id}");
    }
}

#[test]
fn a_run_in_which_nothing_is_claimed_does_not_pass() {
    Farm::new().run("run --scenario sign --library hwi").exits(3).says("Nothing was checked.");
}

#[test]
fn doctor_finds_all_well_after_set_up() {
    let checks = Farm::new().run("doctor --json").exits(0).json();
    let vectors = has_vectors("doctor's check of the vectors");
    assert!(
        items(&checks).iter().all(|check| check["ok"] == true || check["name"] == "vectors" && !vectors),
        "{checks}"
    );
}

#[test]
fn self_test_catches_each_planted_fault() {
    let report = Farm::new().run("self-test --json").exits(0).json();
    let caught: Vec<_> = items(&report["faults"])
        .iter()
        .filter(|fault| fault["caught"] == true)
        .map(|fault| text(&fault["id"]))
        .collect();
    let expected = "proprietary-field-drop unknown-field-drop-during-signing output-amount-change sequence-change \
                    signature-removal invalid-signature";
    assert_eq!(caught.join(" "), expected);
}

#[test]
fn the_generated_pages_have_not_drifted() {
    for page in ["rules", "findings"] {
        let committed = fs::read_to_string(repository().join(format!("docs/{page}.md"))).unwrap();
        assert!(
            Farm::new().run(&format!("docs {page}")).exits(0).stdout == committed,
            "docs/{page}.md is out of date; run `make docs`"
        );
    }
}
