//! Runs in a bucket, what goes wrong with one, and `gc`.

use std::{fs, path::Path, time::Duration};

use serde_json::{Value, json};

use crate::{
    s3::{ACCESS_KEY, Mode, S3, SECRET_KEY, URL},
    support::{Farm, Ran, items, text},
};

const RUN: &str = "run --json --scenario sign --library libwally";

fn names(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_run_in_a_bucket_is_the_same_as_one_in_a_folder() {
    let (Some(s3), farm) = (S3::start("runs on S3"), Farm::new()) else { return };
    s3.run(&farm, "cells latest").exits(2).says("s3://farm/ci/store has no runs");
    s3.proxy.set(Mode::LoseAnswer);
    let first = s3.run(&farm, RUN).exits(0).json();
    assert!(s3.proxy.mode() == Mode::Pass, "a put was repeated after it had landed");
    let url = format!("{URL}/runs/{}", text(&first["run"]));
    assert_eq!(first["artifacts"], url);
    assert_eq!(names(&s3.path()), ["runs"]);
    assert!(!farm.path("artifacts").exists() && !farm.path("s3:").exists());

    farm.run(RUN).exits(0);
    let cells = farm.run("cells latest --json").exits(0).json();
    assert_eq!(s3.run(&farm, "cells latest --json").exits(0).json(), cells);
    assert_eq!(Ran::of(&mut s3.command(&farm, &format!("cells {url}/ --json"))).exits(0).json(), cells);
    assert_eq!(s3.run(&farm, "replay latest --json").exits(0).json()["judgedAgain"], items(&cells).len());
    Ran::of(&mut s3.command(&farm, &format!("replay {URL}"))).exits(2).says("store/plan is missing");

    s3.proxy.set(Mode::Delay(Duration::from_millis(50)));
    let second = s3.run(&farm, RUN).exits(0).json();
    assert_eq!((&second["cached"], &second["counts"]), (&items(&cells).len().into(), &first["counts"]));
}

#[test]
fn a_bucket_that_cannot_serve_is_refused_with_the_cause_and_no_secret() {
    let (Some(s3), farm) = (S3::start("S3's refusals"), Farm::new()) else { return };
    for command in [RUN, "cells latest", "replay 20270105093000-0a1b2c3d", "gc --keep 1"] {
        for (variable, value, cause) in [
            ("AWS_SECRET_ACCESS_KEY", "another-secret-key", "403 SignatureDoesNotMatch; check the credentials"),
            ("AWS_ACCESS_KEY_ID", "another-access-key", "403 InvalidAccessKeyId; check the credentials"),
            ("AWS_ALLOW_HTTP", "false", "AWS_ALLOW_HTTP"),
        ] {
            let mut command = s3.command(&farm, &format!("{command} --artifacts {URL}"));
            let refused = Ran::of(command.env(variable, value)).exits(2).says(cause);
            assert!([ACCESS_KEY, SECRET_KEY, "another-"].iter().all(|secret| !refused.stderr.contains(secret)));
        }
        let mut absent = s3.command(&farm, &format!("{command} --artifacts s3://absent"));
        Ran::of(&mut absent).exits(2).says("the bucket does not exist");
        let mut with_user = s3.command(&farm, &format!("{command} --artifacts s3://{ACCESS_KEY}:{SECRET_KEY}@farm"));
        assert!(!Ran::of(&mut with_user).exits(2).says("has no user").stderr.contains(SECRET_KEY));
    }
    s3.proxy.set(Mode::IgnoreConditions);
    s3.run(&farm, RUN).exits(2).says("it ignores create-only puts");
    assert_eq!(names(&s3.path()), [""; 0]);
}

#[test]
fn a_store_that_is_down_silent_or_full_is_no_mistake_of_the_users() {
    let (Some(s3), farm) = (S3::start("S3's outages"), Farm::new()) else { return };
    for (mode, command, cause) in [
        (Mode::Refuse, "cells latest", "it cannot be reached"),
        (Mode::Delay(Duration::MAX), RUN, "timed out"),
        (Mode::Full, RUN, "it answered 507"),
    ] {
        s3.proxy.set(mode);
        s3.run(&farm, command).exits(3).says(cause);
    }
}

/// `store` is the folder in which the store's objects can be seen.
fn gc_keeps_the_newest_run_whole(run: impl Fn(&str) -> Ran, store: &Path) {
    let ids: Vec<Value> = (0..3).map(|_| run(RUN).exits(0).json()["run"].take()).collect();
    let cells = run("cells latest --json").exits(0).json();
    assert!(items(&cells).iter().all(|cell| cell["cachedFrom"] == ids[0]));
    for options in ["--keep 3", "--older-than 1d", "--keep 1 --older-than 1h", "--keep 3 --older-than 0s"] {
        assert_eq!(run(&format!("gc --json {options}")).exits(0).json()["removed"], json!([]), "{options}");
    }
    run("gc --keep 1 --dry-run").exits(0).says("Would remove 2 runs and 0 bundles");
    assert_eq!(names(&store.join("runs")).len(), 3);

    let collected = run("gc --keep 1 --older-than 0s --json").exits(0).json();
    assert_eq!(collected["removed"], json!(ids[..2]));
    assert_eq!(collected["kept"], json!([{"run": ids[2], "reason": "count"}]));
    assert_eq!(names(&store.join("runs")), [text(&ids[2])]);
    assert_eq!(run("replay latest --json").exits(0).json()["judgedAgain"], items(&cells).len());
    run(&format!("replay {}", text(&ids[0]))).exits(2).says("is not a run");
    run("gc --keep 0").exits(0).says("Removed 1 run ");
    assert_eq!(names(store), [""; 0]);
}

#[test]
fn gc_in_a_folder_leaves_a_cached_run_that_replays() {
    let farm = Farm::new();
    gc_keeps_the_newest_run_whole(|arguments| farm.run(arguments), &farm.path("artifacts"));
}

#[test]
fn gc_in_a_bucket_leaves_a_cached_run_that_replays() {
    let (Some(s3), farm) = (S3::start("gc on S3"), Farm::new()) else { return };
    gc_keeps_the_newest_run_whole(|arguments| s3.run(&farm, arguments), &s3.path());
}

#[test]
fn gc_refuses_to_guess_what_to_keep() {
    let farm = Farm::new();
    farm.run("gc --keep 1").exits(2).says("has no runs");
    fs::create_dir(farm.path("artifacts")).unwrap();
    for (options, message) in [
        ("--dry-run", "--keep <N>|--older-than <DURATION>"),
        ("--older-than 6m", "minutes or months"),
        ("--older-than 30", "such as 90min"),
        ("--older-than=-1d", "such as 90min"),
    ] {
        farm.run(&format!("gc {options}")).exits(2).says(message);
    }
    farm.run("gc --older-than 2w").exits(0).says("Removed 0 runs");
}
