use farm_proto::{CellResult, KnownFailure, Label, Status, Tally};
use farm_store::{KnownFailures, Tallier};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

fn merged<T: serde::de::DeserializeOwned>(mut base: Value, changes: Value) -> T {
    base.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    serde_json::from_value(base).unwrap()
}

fn entry(changes: Value) -> KnownFailure {
    let entry = json!({
        "id": "drops", "libraries": ["lib@1.0..1.2"], "rules": ["rule"], "operations": ["sign"], "fields": ["FIELD"],
        "example": "sign/a/{library}", "reason": "It drops the field.",
    });
    merged(entry, changes)
}

/// A cell of lib@1.1 with one violation for each of `findings`.
fn cell(case: &str, findings: &[Value]) -> CellResult {
    let finding = json!({
        "rule": "rule", "level": "must", "source": "BIP", "label": "violation", "library": "lib@1.1",
        "operation": "sign", "field": "FIELD", "summary": "dropped it",
    });
    let findings: Vec<Value> = findings.iter().map(|changes| merged(finding.clone(), changes.clone())).collect();
    let status = if findings.is_empty() { "passed" } else { "failed" };
    let cell = json!({"id": format!("sign/{case}/lib"), "scenario": "sign", "case": case, "libraries": ["lib@1.1"]});
    merged(cell, json!({"status": status, "findings": findings, "assertions": [], "checkpoints": []}))
}

fn tally(entries: &[KnownFailure], cells: &[CellResult]) -> Tally {
    let mut tallier = Tallier::default();
    cells.iter().for_each(|cell| tallier.add(KnownFailures(entries), cell));
    tallier.finish()
}

#[test]
fn a_cell_is_known_only_if_it_fails_exactly_as_an_entry_says() {
    let status = |changes, findings: &[Value]| KnownFailures(&[entry(changes)]).status(&cell("a", findings));
    assert_eq!(status(json!({}), &[json!({})]), Status::Known);
    assert_eq!(status(json!({"cases": ["s*/?"], "messages": ["dropped"]}), &[json!({})]), Status::Known);
    assert_eq!(status(json!({}), &[]), Status::Passed);

    let others = [
        ("rule", "other"),
        ("operation", "combine"),
        ("field", "OTHER"),
        ("library", "lib@1.3"),
        ("library", "other@1.1"),
    ];
    for (key, value) in others {
        assert_eq!(status(json!({}), &[json!({key: value})]), Status::Failed, "{key}");
        assert_eq!(status(json!({}), &[json!({}), json!({key: value})]), Status::Failed, "{key}, beside a known one");
    }
    for narrower in [json!({"cases": ["sign/b*"]}), json!({"messages": ["refused"]}), json!({"fields": []})] {
        assert_eq!(status(narrower.clone(), &[json!({})]), Status::Failed, "{narrower}");
    }
}

#[test]
fn a_known_cell_says_which_entry_covers_it() {
    let shown = KnownFailures(&[entry(json!({}))]).apply(cell("a", &[json!({})]));
    let note = shown.findings.last().unwrap();
    assert_eq!(
        (shown.status, note.label, note.rule.as_str()),
        (Status::Known, Label::Note, "lab.known-regression.recorded")
    );
    assert_eq!(note.summary, "is known for this (drops): It drops the field.");
}

#[test]
fn an_entry_is_stale_only_if_its_example_ran_and_did_not_show_it() {
    let stale = |changes, cell| !tally(&[entry(changes)], &[cell]).stale.is_empty();
    assert!(stale(json!({}), cell("a", &[])));
    assert!(stale(json!({}), cell("a", &[json!({"rule": "other"})])));

    assert!(!stale(json!({}), cell("a", &[json!({})])));
    assert!(!stale(json!({}), cell("b", &[])));
    assert!(!stale(json!({"libraries": ["lib@0.9"]}), cell("a", &[])));
    assert!(!stale(json!({}), cell("a", &[json!({"library": "earlier@1"})])));
    for status in [Status::Unsupported, Status::Unverified, Status::Error] {
        assert!(!stale(json!({}), CellResult { status, ..cell("a", &[]) }));
    }
}

fn assorted() -> Vec<CellResult> {
    let findings = [json!({}), json!({"field": "OTHER"}), json!({"field": "THIRD"}), json!({"rule": "other"})];
    (0..16)
        .map(|number| cell(&format!("case-{number}"), &findings[number % 4..(number % 4).max(number / 3).min(4)]))
        .collect()
}

#[test]
fn one_fault_is_one_cause_however_many_cells_and_fields_show_it() {
    let cells = [cell("long", &[json!({}), json!({"field": "OTHER"})]), cell("a", &[json!({})])];
    let [cause] = &tally(&[], &cells).causes[..] else { panic!("one cause") };
    assert_eq!((cause.cells, cause.example.as_str(), cause.fields.join(",")), (2, "sign/a/lib", "FIELD,OTHER".into()));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn arrival_order_never_changes_the_tally(shuffled in Just(assorted()).prop_shuffle()) {
        let entries = [entry(json!({}))];
        prop_assert_eq!(tally(&entries, &shuffled), tally(&entries, &assorted()));
    }
}
