//! Small sweeps of real releases: each violation that is known from them shows where it begins or ends.

use crate::support::{Farm, has_vectors, items, text};

const BEGINS: [bool; 2] = [false, true];
const ENDS: [bool; 2] = [true, false];
const THROUGHOUT: [bool; 2] = [true, true];

/// A scenario and case, a rule, and whether each of two releases breaks it there.
type Violation = (&'static str, &'static str, [bool; 2]);

#[rustfmt::skip]
const HISTORY: &[(&str, &[Violation])] = &[
    ("bdkpython@2.3.1,3.0.0", &[
        ("field-loss/combine-second.p2wsh-2-of-3.in-sighash-type", "lab.fields.preserved", THROUGHOUT),
        ("finalize-already-final/first.p2wsh-2-of-3.pair", "lab.workflow.completed", ENDS),
        ("finalize-sighash-mismatch/none-declared-all.p2wpkh", "bip174.finalizer.sighash-type", THROUGHOUT),
    ]),
    ("bitcoinjs-lib@5.1.10,5.2.0", &[
        ("utxo-forms/roundtrip.p2wpkh.both", "bip174.valid-psbt.accepted", ENDS),
        ("bip371-vectors/invalid-01", "bip371.invalid-vectors.rejected", ENDS),
        ("boundary-shapes/roundtrip.no-inputs-one-output", "bip174.valid-psbt.accepted", THROUGHOUT),
    ]),
    ("bitcoinjs-lib@6.1.5..6.1.6", &[("sighash-declared/p2tr-scriptpath.pair.all-anyonecanpay", "bip174.signature.valid", ENDS)]),
    ("btclib@2023.7.12,2026.8.7", &[
        ("finalize-sighash-mismatch/none-declared-all.p2wpkh", "bip174.finalizer.sighash-type", ENDS),
        ("finalize-signatures/reversed.p2wsh-2-of-3", "core.transaction.policy-accepted", ENDS),
        ("finalize/p2wpkh", "core.transaction.policy-accepted", ENDS),
        ("bip370-vectors/invalid-02", "bip370.invalid-vectors.rejected", ENDS),
        ("boundary-shapes/roundtrip.no-inputs-two-outputs", "bip174.valid-psbt.accepted", ENDS),
    ]),
    ("buidl@0.2.26,0.2.36", &[
        ("utxo-forms/roundtrip.p2wpkh.both", "lab.fields.preserved", THROUGHOUT),
        ("utxo-forms/finalize.p2wsh-2-of-3.witness-only", "bip174.final-scriptsig.empty-omitted", THROUGHOUT),
    ]),
    ("caravan-psbt@1.4.2,1.8.0", &[
        ("boundary-values/convert.p2wpkh.locktime-last-time", "lab.transaction-intent.unchanged", ENDS),
        ("convert/signed.p2tr-keypath", "lab.signatures.preserved", THROUGHOUT),
        ("boundary-values/convert.p2wpkh.sequence-0", "lab.transaction-intent.unchanged", THROUGHOUT),
        ("boundary-values/roundtrip.p2wpkh.version-1.v2", "bip174.valid-psbt.accepted", ENDS),
    ]),
    ("embit@0.1.1,0.1.2", &[("roundtrip/finalized.p2wpkh", "bip174.valid-psbt.accepted", ENDS)]),
    ("embit@0.3.1,0.4.0", &[
        ("boundary-values/roundtrip.p2wpkh.sequence-0", "lab.fields.immutable", BEGINS),
        ("boundary-values/sign.p2wpkh.sequence-0", "bip174.signature.valid", BEGINS),
        ("boundary-values/roundtrip.p2wpkh.version-0", "lab.fields.immutable", BEGINS),
        ("boundary-shapes/roundtrip.no-inputs-two-outputs", "bip174.valid-psbt.accepted", THROUGHOUT),
    ]),
    ("hwi@1.1.0,1.1.1", &[("bip174-vectors/roles-07", "bip174.output.well-formed", ENDS)]),
    ("hwi@1.1.1,1.1.2", &[("utxo-forms/roundtrip.p2wpkh.both", "bip174.valid-psbt.accepted", ENDS)]),
    ("ledger-psbtv2@0.1.0,0.3.0", &[("convert/p2wpkh", "lab.transaction-intent.unchanged", ENDS)]),
    ("libwally@0.9.1", &[("modifiable-flags/roundtrip.p2wsh-2-of-3.flags-08.v2", "bip174.valid-psbt.accepted", THROUGHOUT)]),
    ("scure-btc-signer@1.3.2,1.4.0", &[("boundary-shapes/roundtrip.no-inputs-one-output", "bip174.valid-psbt.accepted", ENDS)]),
    ("scure-btc-signer@2.0.1,2.2.0", &[("invalid-encodings/duplicate-in-bip32-derivation", "bip174.map-keys.unique", ENDS)]),
    ("scure-btc-signer@2.3.0,2.4.1", &[
        ("field-loss/combine-second.p2tr-keypath.in-musig2-pub-nonce", "lab.fields.preserved", ENDS),
        ("field-loss/roundtrip.p2wsh-2-of-3.in-unknown", "bip174.unknown-keypairs.preserved", BEGINS),
        ("bip370-vectors/valid-08", "lab.psbtv2.modifiability.valid", BEGINS),
    ]),
];

#[test]
fn sweeps_find_each_known_violation_where_it_begins_or_ends() {
    let (farm, vectors) = (Farm::new(), has_vectors("the history that official vectors show"));
    for (releases, violations) in HISTORY {
        let name = farm_proto::library_name(releases);
        for (case, rule, broken) in violations.iter().filter(|(case, ..)| vectors || !case.contains("-vectors/")) {
            let ran = farm.run(&format!("sweep {releases} --json --cell {case}/{name}"));
            let (sweep, about) = (ran.json(), format!("{releases} {case}: {}", ran.stdout));
            let showing = items(&sweep["violations"]).iter().filter(|violation| violation["rule"] == *rule);
            let showing: Vec<_> = showing.flat_map(|violation| items(&violation["releases"])).collect();
            let tested = items(&sweep["releases"]).iter().filter(|release| release["state"] == "tested");
            assert!(tested.map(|release| showing.contains(&&release["release"])).eq(*broken), "{about}");

            let changes = items(&sweep["transitions"]).iter().flat_map(|transition| items(&transition["changes"]));
            let changed = changes.filter(|change| change["rule"] == *rule && change["label"] == "violation");
            let directions: Vec<_> = changed.map(|change| text(&change["direction"])).collect();
            match *broken {
                BEGINS => assert!(directions.contains(&"regression") && ran.code == 1, "{about}"),
                ENDS => assert!(directions.contains(&"improvement"), "{about}"),
                _ => assert!(directions.is_empty() && ran.code == 0, "{about}"),
            }
        }
    }
}

#[test]
fn cargo_go_and_maven_give_their_releases_too() {
    let libraries = "rust-bitcoin@0.30.0..0.30.0 btcsuite-go@1.1.9 bitcoin-kmp@0.29.0..0.29.0";
    let ran = Farm::new().run(&format!("sweep {libraries} --json --scenario roundtrip --scenario finalize"));
    let (sweep, names) = (ran.json(), |release: &serde_json::Value| {
        ["library", "release", "state"].map(|member| text(&release[member])).join(" ")
    });
    let expected = [
        "bitcoin-kmp 0.29.0 tested",
        "bitcoin-kmp 0.30.0 tested",
        "btcsuite-go 1.1.9 tested",
        "btcsuite-go 1.2.0 tested",
        "rust-bitcoin 0.30.0 tested",
        "rust-bitcoin 0.32.102 tested",
    ];
    assert_eq!(items(&sweep["releases"]).iter().map(names).collect::<Vec<_>>(), expected);
    assert_ne!(ran.code, 3, "{}", ran.stdout);
}
