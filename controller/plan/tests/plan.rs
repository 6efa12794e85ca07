use std::collections::HashSet;

use farm_engine::{Case, Catalog, Engine, Need, Scenario};
use farm_plan::{check_name, libraries_needed, parse_known_failures, plan};
use farm_proto::{
    Bundle, Library, Missing, Order, Selection,
    adapter::Operation::{self, Combine, Roundtrip},
};

fn catalog() -> Catalog {
    let case = |name: &str, roles: &[Operation]| {
        Case::new(name, roles.iter().map(|&role| Need::of(role)).collect::<Vec<_>>(), |_| async { Ok(()) })
    };
    let scenario = |id, category, cases| Scenario { id, title: "", category, cases };
    let scenarios = vec![
        scenario("alone", "one", (0..100).map(|number| case(&format!("case-{number}"), &[Roundtrip])).collect()),
        scenario("pairs", "two", vec![case("case", &[Roundtrip, Combine]).two_different()]),
        scenario("fixed", "two", vec![case("case", &[Roundtrip, Combine]).only_with(&["parser", "missing"])]),
    ];
    Catalog::new(vec![Engine { scenarios, grants: |_| Default::default() }])
}

const NAMES: [&str; 3] = ["both", "missing", "parser"];

fn order(selection: Selection) -> Order {
    let library = |name: &str, operations: Option<&[Operation]>| {
        let mut bundle = Bundle::default();
        bundle.capabilities.operations.extend(operations.unwrap_or_default());
        let bundle = operations.map(|_| bundle).ok_or_else(|| Missing::not_installed("no toolchain"));
        Library { name: name.into(), release: "1".into(), language: "rust".into(), pinned: true, bundle }
    };
    let libraries = vec![
        library("both", Some(&[Roundtrip, Combine])),
        library("missing", None),
        library("parser", Some(&[Roundtrip])),
    ];
    Order { selection, libraries, ..Order::default() }
}

fn select(scenarios: &[&str], categories: &[&str], libraries: &[&str]) -> Selection {
    let owned = |names: &[&str]| names.iter().map(|name| name.to_string()).collect();
    Selection {
        scenarios: owned(scenarios),
        categories: owned(categories),
        libraries: owned(libraries),
        ..Selection::default()
    }
}

fn ids(selection: Selection) -> Vec<String> {
    plan(&catalog(), &order(selection)).unwrap().0.iter().map(|cell| cell.id()).collect()
}

#[test]
fn shards_hold_every_cell_once() {
    let (cells, shards) = plan(&catalog(), &order(Selection::default())).unwrap();
    assert_eq!(cells.iter().map(|cell| cell.id()).collect::<HashSet<_>>().len(), 303);
    assert!(shards.len() > 1 && shards.into_iter().flatten().eq(0..303));
}

#[test]
fn several_roles_go_only_to_libraries_that_claim_them() {
    assert_eq!(ids(select(&["pairs"], &[], &[])), ["pairs/case/missing/missing", "pairs/case/parser/both"]);
}

#[test]
fn selectors_combine() {
    assert_eq!(ids(select(&[], &["two"], &["both"])), ["pairs/case/parser/both"]);
    assert_eq!(ids(select(&["fixed", "alone"], &["two"], &[])), ["fixed/case/parser/missing"]);
    assert!(plan(&catalog(), &order(select(&["alone"], &["two"], &[]))).is_err());
}

#[test]
fn a_missing_library_keeps_its_cells_unless_only_what_is_available_is_asked_for() {
    let count = |available_only| {
        ids(Selection { available_only, ..Selection::default() }).iter().filter(|id| id.contains("missing")).count()
    };
    assert_eq!((count(false), count(true)), (102, 0));
}

#[test]
fn only_the_libraries_of_selected_cells_are_needed() {
    let needed = |selection| libraries_needed(&catalog(), &selection, &NAMES).map(Vec::from_iter).ok();
    assert_eq!(needed(select(&["alone"], &[], &["both"])), Some(vec!["both"]));
    assert_eq!(needed(select(&["fixed"], &[], &[])), Some(vec!["missing", "parser"]));
    assert_eq!(needed(select(&["pairs"], &[], &["both"])), Some(NAMES.into()));
    assert_eq!(needed(select(&["fixed"], &[], &["both"])), None);
}

#[test]
fn the_nearest_name_is_a_misspelling_or_a_part() {
    let names = ["libwally", "hwi", "hwi-simulator", "embit", "bitcoinjs-lib"];
    for (typed, nearest) in [
        ("libwaly", "libwally"),
        ("wally", "libwally"),
        ("bitcoinjs", "bitcoinjs-lib"),
        ("HWI", "hwi"),
        ("emibt", "embit"),
    ] {
        let error = check_name("library", typed, names).unwrap_err().to_string();
        assert_eq!(error, format!("there is no library `{typed}`; the nearest is `{nearest}`"));
    }
}

const ENTRY: &str = r#"[[failure]]
id = "drops"
libraries = ["parser@1"]
rules = ["lab.fields.preserved"]
operations = ["roundtrip"]
fields = ["PSBT_IN_WITNESS_UTXO"]
example = "alone/case-1/{library}"
reason = """
It drops the field."""
"#;

#[test]
fn a_known_failures_file_reads_the_same_as_windows_saves_it() {
    let parse = |text: &str| parse_known_failures(text, &catalog(), &NAMES).unwrap();
    assert_eq!(parse(ENTRY)[0].reason, "It drops the field.");
    assert_eq!(parse(&format!("\u{feff}{}", ENTRY.replace('\n', "\r\n"))), parse(ENTRY));
    assert_eq!(parse(""), []);
}

#[test]
fn a_mistake_in_a_known_failures_file_is_named() {
    let mistakes = [
        ("lab.fields.preserved", "lab.field.preserved", "the nearest is `lab.fields.preserved`"),
        ("PSBT_IN_WITNESS_UTXO", "IN_WITNESS_UTXO", "the nearest is `PSBT_IN_WITNESS_UTXO`"),
        ("parser@1", "parsr@1", "the nearest is `parser`"),
        ("parser@1", "parser", "names no release"),
        ("\"roundtrip\"", "", "`operations` is empty"),
        ("case-1/", "case-100/", "is not the id of a cell"),
        ("{library}", "both", "in which parser takes part"),
        ("fields =", "field =", "line 6"),
    ];
    for (right, wrong, message) in mistakes {
        let error = parse_known_failures(&ENTRY.replace(right, wrong), &catalog(), &NAMES).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    let twice = parse_known_failures(&ENTRY.repeat(2), &catalog(), &NAMES).unwrap_err();
    assert_eq!(twice.to_string(), "in the entry `drops`: its id is used twice");
}

#[test]
fn another_release_takes_its_pinned_ones_place_and_meets_only_pinned_partners() {
    let mut order = order(select(&["pairs"], &[], &["both@2", "parser@2", "parser"]));
    order.libraries.retain(|library| library.bundle.is_ok());
    let others =
        order.libraries.iter().map(|library| Library { release: "2".into(), pinned: false, ..library.clone() });
    order.libraries.extend(others.collect::<Vec<_>>());
    let casts: Vec<_> = plan(&catalog(), &order).unwrap().0.iter().map(|cell| cell.libraries.join(" ")).collect();
    assert_eq!(casts, ["parser@1 both@1", "parser@1 both@2", "parser@2 both@1"]);
}

#[test]
fn a_slow_librarys_cells_come_first_and_in_smaller_shards() {
    let mut order = order(select(&["alone"], &[], &["both", "parser"]));
    order.libraries[2].bundle.as_mut().unwrap().effort = 16;
    let (cells, shards) = plan(&catalog(), &order).unwrap();
    assert!(cells[..100].iter().all(|cell| cell.libraries == ["parser@1"]));
    assert_eq!((shards[0].len(), shards.last().unwrap().len()), (16, 100));
}
