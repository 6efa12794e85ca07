//! Releases other than the pinned one: how they are built, kept and run again.

use std::{fs, net::TcpListener, process::Command};

use serde_json::json;

use crate::{
    served::Process,
    support::{Ran, eventually, items, node, text},
    tiny::Tiny,
};

/// Writes the tiny library's source, with a fault, to `source/`.
fn write_source(Tiny(farm): &Tiny, fault: &str) {
    let library = include_str!("tiny/library.py").replace("FAULT = \"\"", &format!("FAULT = \"{fault}\""));
    let project = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n";
    fs::create_dir_all(farm.path("source")).unwrap();
    for (name, text) in
        [("psbt_farm_tiny.py", &*library), ("backend.py", include_str!("tiny/backend.py")), ("pyproject.toml", project)]
    {
        fs::write(farm.path("source").join(name), text).unwrap();
    }
}

fn git(Tiny(farm): &Tiny, arguments: &str) -> String {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=test", "-c", "user.email=test@localhost"]).args(arguments.split(' '));
    Ran::of(git.current_dir(farm.path("source")).env("GIT_CONFIG_GLOBAL", "/dev/null"))
        .exits(0)
        .stdout
        .trim()
        .to_owned()
}

/// Flags for a cache that goes with the test, since its bundles are others each time.
fn own_cache(Tiny(farm): &Tiny) -> String {
    std::os::unix::fs::symlink(node(farm), farm.path("bitcoind")).unwrap();
    "--cache-dir cache --bitcoind bitcoind".into()
}

#[test]
fn a_pull_request_is_tested_from_its_folder_or_its_revision() {
    let tiny = Tiny::new();
    let cache = own_cache(&tiny);
    let sweep = |release: &str| tiny.run(&format!("sweep tiny@{release} --scenario roundtrip {cache}"));
    write_source(&tiny, "");
    let first = ["init -q -b main", "add .", "commit -qm sound", "rev-parse --short=8 HEAD"]
        .map(|step| git(&tiny, step))[3]
        .clone();
    write_source(&tiny, "drops-utxos");

    sweep("path:source").exits(1).says("1.0+path.").says("PSBT_IN_WITNESS_UTXO");
    assert_eq!(git(&tiny, "status --short"), "M psbt_farm_tiny.py", "the build leaves nothing in the user's folder");
    sweep("git:source#main").exits(0).says(&format!("1.0+git.{first}"));
    git(&tiny, "commit -qam broken");
    sweep("git:source#main").exits(1);
    sweep(&format!("git:source#{first}")).exits(0);
    // Two checkouts are compared in the order in which they are named.
    sweep(&format!("git:source#{first} tiny@git:source#main")).exits(1);
    sweep(&format!("git:source#main tiny@git:source#{first}")).exits(0);
    sweep("git:source#mian").exits(2).says("no revision `mian`");
    write_source(&tiny, "");
    sweep("path:source").exits(0);
}

#[test]
fn a_build_reaches_nothing_outside_its_sandbox() {
    let tiny = Tiny::new();
    let (cache, listener) = (own_cache(&tiny), TcpListener::bind("127.0.0.1:0").unwrap());
    listener.set_nonblocking(true).unwrap();
    fs::write(tiny.0.path("secret"), "the secret").unwrap();
    write_source(&tiny, "");
    let targets = json!({"port": listener.local_addr().unwrap().port(), "file": tiny.0.path("secret")});
    fs::write(tiny.0.path("source/targets.json"), targets.to_string()).unwrap();
    let run = format!("run --scenario roundtrip --library tiny@path:source {cache}");

    tiny.run(&run).exits(0);
    assert!(listener.accept().is_err() && !tiny.0.path("written").exists());

    // Without the sandbox each succeeds, so it is the sandbox that stopped them.
    fs::remove_dir_all(tiny.0.path("cache/bundles")).unwrap();
    tiny.run(&format!("{run} --no-sandbox")).exits(3).says("the secret");
    assert!(listener.accept().is_ok() && tiny.0.path("written").exists());
}

#[test]
fn a_release_that_fails_the_control_is_not_judged() {
    let tiny = Tiny::new();
    write_source(&tiny, "");
    let library = tiny.0.path("source/psbt_farm_tiny.py");
    fs::write(
        &library,
        fs::read_to_string(&library).unwrap() + "\n\ndef parse(text):\n    raise ValueError('expected bytes')\n",
    )
    .unwrap();
    let run =
        tiny.run(&format!("run --json --scenario roundtrip --library tiny@pinned,path:source {}", own_cache(&tiny)));
    let counts = &run.exits(3).says("failed the control case").says("expected bytes").json()["counts"];
    assert!(counts["failed"] == 0 && counts["passed"].as_u64() > Some(0), "{counts}");
}

#[test]
fn a_checkout_of_another_package_does_not_pass_for_the_library() {
    let tiny = Tiny::new();
    write_source(&tiny, "");
    let backend = include_str!("tiny/backend.py")
        .replace("psbt_farm_tiny-1.0", "app-1.0")
        .replace("writestr(\"psbt_farm_tiny.py", "writestr(\"app.py");
    fs::write(
        tiny.0.path("source/backend.py"),
        backend.replace("Name: psbt_farm_tiny", "Name: app\\nRequires-Dist: psbt_farm_tiny==1.0"),
    )
    .unwrap();
    let cache = own_cache(&tiny);
    let base = tiny.run(&format!("run --json --scenario roundtrip --library tiny {cache}")).exits(0).json();
    tiny.run(&format!("run --scenario roundtrip --library tiny@path:source {cache}"))
        .exits(3)
        .says("is app, and not psbt_farm_tiny");
    tiny.0.run(&format!("compare {} latest --fail-on-regression", text(&base["run"]))).exits(3);
}

#[test]
fn builds_survive_each_other_and_being_killed() {
    let tiny = Tiny::new();
    let (farm, run) = (&tiny.0, format!("run --scenario roundtrip --library tiny@1.0,1.1,1.4 {}", own_cache(&tiny)));
    let killed = Process::start(farm, tiny.command(&run));
    eventually("a build is under way", || farm.path("cache/build/tiny-1.1/downloads").exists());
    drop(killed);

    let logs =
        [(); 2].map(|()| Process::start(farm, tiny.command(&run))).map(|run| run.wait().exits(0).stderr).concat();
    assert_eq!(logs.matches("Building tiny@1.4").count(), 1, "{logs}");
    assert!(!tiny.run(&run).exits(0).stderr.contains("Building"));
}

#[test]
fn a_new_release_runs_only_its_own_cells() {
    let tiny = Tiny::new();
    let run = |releases: &str| {
        tiny.run(&format!("run --scenario roundtrip --scenario relay --library tiny@{releases} --library libwally"));
        tiny.0.run("cells latest --json").exits(0).json()
    };
    let (before, after) = (run("1.0"), run("1.0,1.1"));
    let (new, old): (Vec<_>, Vec<_>) = items(&after).iter().partition(|cell| text(&cell["key"]).contains("tiny@1.1"));
    assert!(
        new.iter().any(|cell| items(&cell["libraries"]).len() > 1)
            && new.iter().all(|cell| cell["cachedFrom"].is_null())
    );
    assert!(old.len() == items(&before).len() && old.iter().all(|cell| cell["cachedFrom"].is_string()));
}

#[test]
fn rerun_repeats_what_did_not_pass_with_the_runs_own_bundles() {
    let tiny = Tiny::new();
    let (farm, cache) = (&tiny.0, own_cache(&tiny));
    write_source(&tiny, "drops-utxos");
    let first = tiny.run(&format!("baseline --json --scenario roundtrip --library tiny@pinned,path:source {cache}"));
    let first = first.exits(1).says("PASS  sandbox").json();
    // Neither today's source nor today's adapter has a part in it.
    write_source(&tiny, "");
    fs::remove_dir_all(farm.path("tiny")).unwrap();

    let again = farm.run(&format!("rerun latest --json {cache}")).exits(1).json();
    assert_eq!(
        (&again["counts"]["failed"], &again["counts"]["passed"], &again["cached"]),
        (&first["counts"]["failed"], &0.into(), &0.into())
    );
    let rerun = |rest: &str| farm.run(&format!("rerun {} {rest} {cache}", text(&first["run"])));
    assert_eq!(rerun("roundtrip/p2wpkh/tiny@1.0 --json").exits(0).json()["counts"]["passed"], 1);
    rerun("--status error").exits(0).says("nothing to run again");
    rerun("roundtrip/p2wpkh/nobody").exits(2).says("has no cell");
    fs::remove_dir_all(farm.path("cache/bundles")).unwrap();
    rerun("").exits(2).says("is not in the cache");
}
