//! The whole catalog over every bundled library.

use std::collections::{BTreeMap, BTreeSet};

use farm_proto::{Plan, adapter::Operation};

use crate::support::{Farm, has_vectors, items, text};

/// psbt-lab's 59 scenarios, by category.
#[rustfmt::skip]
const LAB: [(&str, &str); 25] = [
    ("cross-library-signing", "happy-path p2wsh-sign-btcsuite-go p2wsh-sign-bitcoinjs-lib p2wpkh-sign-rust-bitcoin \
        p2wpkh-sign-btcsuite-go p2wpkh-sign-bitcoinjs-lib p2wsh-sign-bdk-wallet-current p2wpkh-sign-bdk-wallet-current"),
    ("legacy-signing", "p2pkh-sign-rust-bitcoin"),
    ("taproot-key-path", "p2tr-keypath-sign-rust-bitcoin p2tr-keypath-sign-btcsuite-go p2tr-keypath-sign-bitcoinjs-lib \
        p2tr-keypath-sign-bdk-wallet-current"),
    ("musig2", "bip373-musig2-keypath"),
    ("hardware-signing", "hwi-simulator-p2wpkh"),
    ("cross-library-multisig", "same-input-2-of-3-multisig nested-p2sh-p2wsh-2-of-3-multisig"),
    ("sighash-safety", "ecdsa-sighash-matrix-rust-bitcoin taproot-sighash-matrix-rust-bitcoin"),
    ("signer-safety", "adversarial-signer-inputs-rust-bitcoin"),
    ("combiner-safety", "combiner-conflicts-bitcoinjs-lib"),
    ("multi-library-handoff", "four-library-roundtrip-chain"),
    ("parallel-signing", "parallel-sign-and-combine"),
    ("transaction-intent", "transaction-intent-preservation"),
    ("invalid-inputs", "invalid-and-unsupported-inputs"),
    ("metadata-preservation", "proprietary-metadata-preservation"),
    ("historical-regression", "bdk-finalize-regression bdk-regression-btcsuite-go bdk-regression-bitcoinjs-lib"),
    ("script-profile-roundtrip", "nested-segwit-roundtrip-matrix taproot-scriptpath-roundtrip-matrix"),
    ("taproot-scriptpath", "taproot-scriptpath-rust-to-bdk taproot-scriptpath-bdk-to-rust taproot-scriptpath-negative-canaries"),
    ("psbtv2-conformance", "bip370-official-vectors-rust-psbt-v2 bip370-official-vectors-libwally"),
    ("psbtv2-interop", "psbtv2-p2wpkh-rust-to-libwally psbtv2-p2wpkh-libwally-to-rust psbtv2-2-of-3-cross-library"),
    ("psbtv2-constructor", "psbtv2-constructor-workflow psbtv2-locktime-workflow"),
    ("taproot-conformance", "bip371-official-vectors-rust-bitcoin bip371-official-vectors-btcsuite-go \
        bip371-official-vectors-bitcoinjs-lib bip371-official-vectors-bdk-wallet-current"),
    ("psbtv2-taproot", "psbtv2-taproot-rust-to-libwally psbtv2-taproot-libwally-to-rust"),
    ("silent-payment-conformance", "bip375-official-reference-vectors"),
    ("silent-payment-interop", "bip375-official-vectors-rust-psbt-v2 bip375-sender-workflow-rust-psbt-v2 \
        bip375-advanced-sender-workflows-rust-psbt-v2 bip375-core-funded-sender-rust-psbt-v2 \
        bip375-core-funded-multi-input-rust-psbt-v2 bip376-spend-workflow-rust-psbt-v2"),
    ("silent-payment-interop", "bip352-sender-receiver-lifecycle-rust-psbt-v2 bip352-multi-output-lifecycle-rust-psbt-v2 \
        bip352-labels-spdk bip352-multi-receiver-spdk bip352-spdk-wallet-interop"),
];

/// The kinds of fault, and the role that each tests.
const KINDS: [(Operation, &str); 6] = [
    (
        Operation::Roundtrip,
        "roundtrip boundary-values boundary-shapes many-inputs field-loss utxo-forms invalid-encodings relay",
    ),
    (
        Operation::Sign,
        "sign handoff sighash-declared sighash-undefined utxo-forms lying-inputs boundary-values field-loss",
    ),
    (Operation::Combine, "combine combine-conflicts combine-different-transactions multisig-combine"),
    (
        Operation::Finalize,
        "finalize finalize-signatures finalize-sighash-mismatch finalize-already-final sighash-finalize",
    ),
    (Operation::Extract, "extract extract-unfinished"),
    (Operation::Convert, "convert"),
];

#[test]
fn the_whole_catalog_passes_over_all_nineteen_libraries_and_replays() {
    if !has_vectors("the whole catalog") {
        return;
    }
    let farm = Farm::new();
    let run = farm.run("run --json").json();
    let unexpected: Vec<_> = items(&run["causes"]).iter().filter(|cause| cause["status"] != "known").collect();
    assert!(unexpected.is_empty() && run["outcome"] == "passed", "{unexpected:#?} {}", run["stale"]);
    assert!(run["counts"]["passed"].as_u64() > Some(10_000));

    let cells = farm.cells();
    let mut ran: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for cell in cells.values().filter(|cell| cell["status"] != "unsupported") {
        for library in items(&cell["libraries"]) {
            ran.entry(text(library)).or_default().insert(text(&cell["scenario"]));
        }
    }
    assert_eq!(ran.len(), 19);
    let plan = Plan::decode(&std::fs::read(format!("{}/plan", text(&run["artifacts"]))).unwrap()).unwrap();
    for library in &plan.order.libraries {
        let capabilities = &library.bundle.as_ref().unwrap().capabilities;
        let kinds = KINDS.iter().filter(|(operation, _)| farm_engine::Need::of(*operation).gap(capabilities).is_none());
        for scenario in kinds.flat_map(|(_, scenarios)| scenarios.split(' ')) {
            assert!(ran[library.key().as_str()].contains(scenario), "{scenario} did not run on {}", library.name);
        }
    }
    // An entry whose example is not a failure of this run could never go stale.
    for entry in &plan.order.known_failures {
        for library in plan
            .order
            .libraries
            .iter()
            .filter(|library| entry.libraries.iter().any(|range| range.contains(&library.key())))
        {
            let status = &cells[&entry.example.replace("{library}", &library.name)]["status"];
            assert!(status == "known" || library.name == "bitcoin-core" && status == "unsupported", "{}", entry.id);
        }
    }
    assert_eq!(farm.run("replay latest --json").exits(0).json()["judgedAgain"], cells.len());
}

#[test]
fn each_of_psbt_labs_scenarios_is_listed_and_runs_alone() {
    let farm = Farm::new();
    let listed = farm.run("list --json").exits(0).json();
    let scenarios: Vec<_> =
        LAB.iter().flat_map(|(category, ids)| ids.split_whitespace().map(move |id| (id, *category))).collect();
    assert_eq!(scenarios.len(), 59);
    for (id, category) in &scenarios {
        assert!(
            items(&listed).iter().any(|scenario| scenario["id"] == *id && scenario["category"] == *category),
            "{id}"
        );
    }
    if has_vectors("psbt-lab's scenarios") {
        for (id, _) in scenarios {
            let run = farm.run(&format!("run --json --scenario {id}")).exits(0).json();
            if id.starts_with("bdk-") {
                assert_eq!(
                    (&run["causes"][0]["status"], &run["causes"][0]["library"]),
                    (&"known".into(), &"bdkpython@2.3.1".into())
                );
            }
        }
    }
}
