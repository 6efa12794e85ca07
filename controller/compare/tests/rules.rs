//! The change rules, on cells that are played out step by step as the engines do it.

use farm_compare::{Behaviour, Changed, Classification, Direction, Signals, changes};
use farm_proto::{Assertion, CellResult, Checkpoint, Comparison, Digest, Finding, Label, Status};
use proptest::{prelude::*, test_runner::RngSeed};

/// What a library does at its step.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Does {
    Well,
    OtherBytes,
    Notes,
    Drops(&'static str),
    DropsInOtherWords(&'static str),
    MayDrop(&'static str),
    Refuses,
    Crashes,
    Unsupported,
    Errs,
}

use Does::*;

type Steps<'a> = &'a [(&'static str, Does)];

fn play(steps: Steps) -> Behaviour {
    let mut result = CellResult {
        id: String::new(),
        scenario: String::new(),
        case: String::new(),
        libraries: steps.iter().map(|(name, _)| format!("{name}@1")).collect(),
        status: Status::Passed,
        detail: None,
        cached_from: None,
        findings: Vec::new(),
        assertions: Vec::new(),
        checkpoints: Vec::new(),
    };
    for &(library, does) in steps {
        let (assertion, finding) = match does {
            Well | OtherBytes => ("roundtrip", None),
            Notes => ("roundtrip", Some(("noted", Label::Note, None))),
            Drops(field) | DropsInOtherWords(field) => ("roundtrip", Some(("kept", Label::Violation, Some(field)))),
            MayDrop(field) => ("roundtrip", Some(("kept", Label::Allowed, Some(field)))),
            Refuses => ("accepted", Some(("accepted", Label::Violation, None))),
            Crashes => ("responded", Some(("responds", Label::Violation, None))),
            Unsupported | Errs => {
                result.status = if does == Errs { Status::Error } else { Status::Unsupported };
                break;
            }
        };
        result.findings.extend(finding.map(|(rule, label, field)| Finding {
            rule: rule.into(),
            level: String::new(),
            source: String::new(),
            label,
            library: format!("{library}@1"),
            operation: "roundtrip".into(),
            field: field.map(Into::into),
            summary: format!("{does:?}"),
        }));
        if assertion == "roundtrip" {
            let digest = Digest::of([u8::from(does == OtherBytes)]);
            result.checkpoints.push(Checkpoint { stage: library.into(), digest, comparison: Comparison::Bytes });
        }
        let passed = result.violations().next().is_none();
        result.assertions.push(Assertion { name: format!("{library}-{assertion}"), passed });
        if !passed {
            result.status = Status::Failed;
            break;
        }
    }
    Behaviour::take(&mut result)
}

/// `new` and `hwi-simulator` change release; the rest are partners.
fn is_partner(library: &str) -> bool {
    !["new", "hwi-simulator"].contains(&library)
}

fn classify(base: Steps, head: Steps) -> Classification {
    changes(&play(base), &play(head), is_partner)
        .iter()
        .map(|change| change.direction)
        .collect::<Signals>()
        .classification()
}

#[test]
fn one_librarys_changes_have_their_directions() {
    use Classification::{Changed, Improvement, Mixed, Regression, Unchanged};
    let cases = [
        (Well, Well, Unchanged),
        (Well, Notes, Unchanged),
        (Errs, Errs, Unchanged),
        (Well, Drops("a"), Regression),
        (Well, Unsupported, Regression),
        (Unsupported, Drops("a"), Regression),
        (MayDrop("a"), Drops("a"), Regression),
        (Drops("a"), Refuses, Regression),
        (Refuses, Crashes, Regression),
        (Drops("a"), Drops("b"), Mixed),
        (Refuses, Drops("a"), Mixed),
        (Drops("a"), Well, Improvement),
        (Drops("a"), MayDrop("a"), Improvement),
        (Unsupported, Well, Improvement),
        (Drops("a"), Unsupported, Changed),
        (Drops("a"), DropsInOtherWords("a"), Changed),
        (Well, MayDrop("a"), Changed),
        (Well, OtherBytes, Changed),
        (Errs, Drops("a"), Changed),
        (Drops("a"), Errs, Changed),
    ];
    for (before, after, want) in cases {
        assert_eq!(classify(&[("new", before)], &[("new", after)]), want, "{before:?} -> {after:?}");
    }
}

#[test]
fn a_partner_is_blamed_only_where_the_base_reached_it() {
    use Classification::{Improvement, Mixed, Regression};
    let cases: [(&str, Steps, Steps, _); 7] = [
        ("uncovered", &[("new", Refuses), ("old", Crashes)], &[("new", Well), ("old", Crashes)], Improvement),
        ("reached before", &[("new", Well), ("old", Well)], &[("new", OtherBytes), ("old", Refuses)], Regression),
        (
            "its name begins another's",
            &[("hwi-simulator", Refuses), ("hwi", Crashes)],
            &[("hwi-simulator", Well), ("hwi", Crashes)],
            Improvement,
        ),
        (
            "its release changed too",
            &[("new", Refuses), ("hwi-simulator", Crashes)],
            &[("new", Well), ("hwi-simulator", Crashes)],
            Mixed,
        ),
        (
            "the base did not fail",
            &[("new", Unsupported), ("old", Crashes)],
            &[("new", Well), ("old", Crashes)],
            Regression,
        ),
        (
            "uncovered in its second role",
            &[("old", Well), ("new", Refuses), ("old", Crashes)],
            &[("old", Well), ("new", Well), ("old", Crashes)],
            Improvement,
        ),
        ("stops earlier", &[("old", Well), ("new", Refuses)], &[("old", Crashes), ("new", Refuses)], Regression),
    ];
    for (name, base, head, want) in cases {
        assert_eq!(classify(base, head), want, "{name}");
    }
}

fn any_cell() -> impl Strategy<Value = Vec<(&'static str, Does)>> {
    let others = vec![OtherBytes, Notes, Drops("a"), Drops("b"), MayDrop("a"), Refuses, Crashes, Unsupported, Errs];
    let libraries = prop::sample::select(vec!["new", "old", "hwi", "hwi-simulator"]);
    prop::collection::vec((libraries, prop_oneof![Just(Well), prop::sample::select(others)]), 1..6)
}

fn is_fault(does: Does) -> bool {
    matches!(does, Drops(_) | Refuses | Crashes)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(174), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_pure_fix_is_never_a_regression(base in any_cell()) {
        let fixed = |&(library, does): &(&'static str, Does)| (library, if is_fault(does) && !is_partner(library) { Well } else { does });
        prop_assert!(!classify(&base, &base.iter().map(fixed).collect::<Vec<_>>()).has_regression());
    }

    #[test]
    fn a_fault_ahead_of_all_that_went_wrong_is_a_regression_and_hides_nothing_as_a_fix(base in any_cell(), at in 0..5usize) {
        let mut head = base.clone();
        if at < base.len() && base[..=at].iter().all(|step| step.1 == Well) && base.iter().all(|step| step.1 != Errs) {
            head[at].1 = Drops("c");
        }
        let want = if head == base { Classification::Unchanged } else { Classification::Regression };
        prop_assert_eq!(classify(&base, &head), want);
    }

    #[test]
    fn an_error_of_the_farm_is_only_an_unknown_status(cell in any_cell()) {
        let (cell, erred) = (play(&cell), play(&[("new", Errs)]));
        for change in [changes(&cell, &erred, is_partner), changes(&erred, &cell, is_partner)].concat() {
            prop_assert_eq!((change.direction, change.what), (Direction::Unknown, Changed::Status));
        }
    }
}
