//! Known failures brought in line with a run.

use farm_proto::{Cell, CellResult, Finding, KnownFailure, Label, Order, Status, Tally};
use farm_store::{KnownFailures, Observed, Revision, Tallier};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::json;

/// The library's result in `s/case`, where it drops `fields`.
fn result(case: &str, release: &str, fields: &[&str]) -> CellResult {
    let cell = Cell { scenario: "s".into(), case: case.into(), libraries: vec![format!("lib@{release}")] };
    let finding = |field: &&str| Finding {
        rule: "r".into(),
        level: "must".into(),
        source: String::new(),
        label: Label::Violation,
        library: cell.libraries[0].clone(),
        operation: "sign".into(),
        field: Some(field.to_string()),
        summary: format!("dropped {field}"),
    };
    CellResult {
        id: cell.id(),
        status: if fields.is_empty() { Status::Passed } else { Status::Failed },
        findings: fields.iter().map(finding).collect(),
        scenario: cell.scenario,
        case: cell.case,
        libraries: cell.libraries,
        detail: None,
        cached_from: None,
        assertions: Vec::new(),
        checkpoints: Vec::new(),
    }
}

/// About the field A in every case, with the example `s/one`.
fn entry(releases: &[&str]) -> KnownFailure {
    let libraries: Vec<_> = releases.iter().map(|release| format!("lib@{release}")).collect();
    let entry = json!({
        "id": "ours", "libraries": libraries, "rules": ["r"], "operations": ["sign"], "fields": ["A"],
        "example": "s/one/{library}", "reason": "our words",
    });
    serde_json::from_value(entry).unwrap()
}

fn revise(entries: &[KnownFailure], results: &[CellResult]) -> Revision {
    let mut observed = Observed::default();
    results.iter().cloned().for_each(|result| observed.add(result));
    Revision::of(entries, &Order::default(), &observed, str::to_owned)
}

fn tally(entries: &[KnownFailure], results: &[CellResult]) -> Tally {
    let mut tallier = Tallier::default();
    results.iter().for_each(|result| tallier.add(KnownFailures(entries), result));
    tallier.finish()
}

fn story(revision: &Revision) -> Vec<String> {
    let amendments = revision.amendments.iter();
    amendments.map(|change| format!("{} {} {}", change.action, change.id, change.libraries.join(" "))).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn afterwards_the_run_passes_and_nothing_more_changes(
        releases in select(vec![&["1"][..], &["1", "3"], &["1..3"], &["2..9", "2"], &["9"]]),
        cells in vec(proptest::option::of(select(vec![&[][..], &["A"], &["B"], &["A", "B"]])), 9),
    ) {
        let places = ["one", "two", "three"].into_iter().flat_map(|case| ["1", "2", "3"].map(|release| (case, release)));
        let results = places.zip(cells).filter_map(|((case, release), fields)| Some(result(case, release, fields?)));
        let results: Vec<_> = results.collect();
        let revision = revise(&[entry(releases)], &results);
        let after = tally(&revision.entries, &results);
        prop_assert_eq!((after.counts.failed, after.stale.len(), revision.uncovered.len()), (0, 0, 0));
        let again = revise(&revision.entries, &results);
        prop_assert_eq!((&again.entries, again.amendments.len()), (&revision.entries, 0));

        // No new entry covers a fault that the run could have shown and did not.
        let new: Vec<_> = revision.entries.into_iter().filter(|entry| entry.id != "ours").collect();
        for (ran, field) in results.iter().flat_map(|ran| [(ran, "A"), (ran, "B"), (ran, "C")]) {
            let next = result(&ran.case, &ran.libraries[0]["lib@".len()..], &[field]);
            prop_assert!(ran.findings.contains(&next.findings[0]) || KnownFailures(&new).status(&next) == Status::Failed);
        }
    }
}

#[test]
fn releases_come_and_go_and_the_reason_stays() {
    let (passes, fails) = (|release| result("one", release, &[]), |release| result("one", release, &["A"]));
    let moved = revise(&[entry(&["1"])], &[passes("1"), fails("2"), fails("3+path.0a1b2c3d")]);
    assert_eq!(moved.entries, [entry(&["2", "3"])]);
    assert_eq!(story(&moved), ["extended ours lib@2 lib@3", "narrowed ours lib@1"]);

    let holed = revise(&[entry(&["1..3"])], &[passes("2")]).entries;
    assert_eq!(holed, [KnownFailure { except: entry(&["2"]).libraries, ..entry(&["1..3"]) }]);
    assert_eq!(revise(&holed, &[fails("2")]).entries, [entry(&["1..3"])]);

    let gone = revise(&[entry(&["1"])], &[passes("1")]);
    assert_eq!((gone.entries.len(), gone.amendments[0].reason.as_deref()), (0, Some("our words")));
    let untested = [result("two", "1", &[]), passes("1+path.0a1b2c3d"), passes("2")];
    assert_eq!(revise(&[entry(&["1"])], &untested).entries, [entry(&["1"])]);
}

#[test]
fn a_release_that_passes_the_example_has_another_fault() {
    let results =
        [result("one", "2", &[]), result("two", "2", &["A"]), result("two", "3", &["B"]), result("three", "3", &["B"])];
    let revision = revise(&[entry(&["1"])], &results);
    assert_eq!(story(&revision), ["added lib-sign-a lib@2", "added lib-sign-b lib@3"]);
    let new: Vec<_> =
        revision.entries[1..].iter().map(|entry| (entry.cases.join(" "), entry.reason.as_str())).collect();
    assert_eq!(new, [("s/two".into(), "dropped A"), ("s/*".into(), "dropped B")]);
}

#[test]
fn a_checkout_that_fails_where_its_release_passes_cannot_be_covered() {
    let revision = revise(&[], &[result("one", "1", &[]), result("one", "1+path.0a1b2c3d", &["A"])]);
    assert_eq!((revision.entries, revision.uncovered), (Vec::new(), ["s/one/lib@1+path.0a1b2c3d".to_owned()].into()));
}
