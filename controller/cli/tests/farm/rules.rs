//! For every rule in the catalog, a planted fault that trips it.

use std::collections::BTreeSet;

use farm_judge::{Psbt, Rule, field::*, rules::*};
use farm_proto::{
    Answer, Fault,
    Label::{self, Allowed, Unspecified, Violation},
    adapter::Operation::*,
};
use serde_json::json;

use crate::{
    planting::{Bench, Plant, accept_anything, answer, echo, edit, refuse_to_parse, tamper},
    support::has_vectors,
};

pub fn edit_transaction(psbt: &mut Psbt, edit: fn(&mut bitcoin::Transaction)) {
    let mut transaction = psbt.unsigned_transaction().unwrap();
    edit(&mut transaction);
    psbt.set_unsigned_transaction(&transaction);
}

/// Changes one byte of the first input's first entry of `field`, counting from the end.
pub fn damage(psbt: &mut Psbt, field: Field, from_end: usize) {
    let value = &mut psbt.inputs[0].0.iter_mut().find(|entry| entry.key_type == field.key_type).unwrap().value;
    *value.iter_mut().nth_back(from_end).unwrap() ^= 0x80;
}

pub fn pretend_final(psbt: &mut Psbt) {
    psbt.inputs[0].0.retain(|entry| entry.key_type <= IN_WITNESS_UTXO.key_type);
    psbt.inputs[0].set(IN_FINAL_SCRIPTWITNESS, [1, 1, 1]);
}

/// Adds an input that needs a late height.
fn add_input(psbt: &mut Psbt) {
    let mut input = farm_judge::Map::default();
    input.set(IN_PREVIOUS_TXID, [7; 32]);
    input.set(IN_OUTPUT_INDEX, [0; 4]);
    input.set(IN_REQUIRED_HEIGHT_LOCKTIME, 400_000_000u32.to_le_bytes());
    psbt.inputs.push(input);
    psbt.global.set(GLOBAL_INPUT_COUNT, [psbt.inputs.len() as u8]);
}

fn constant_nonce(psbt: &mut Psbt) {
    let nonces = psbt.inputs[0].0.iter_mut().filter(|entry| entry.key_type == IN_MUSIG2_PUB_NONCE.key_type);
    nonces.for_each(|nonce| nonce.value = farm_fixtures::Key::K3.public().to_bytes().repeat(2));
}

/// Turns each refusal into a success.
fn obey_anyway(operation: farm_proto::adapter::Operation) -> Option<Plant> {
    tamper(operation, |payload, exchange| {
        if let Answer::Rejected { .. } = exchange.answer {
            exchange.answer = Answer::Ok(json!({"psbt": payload["psbt"]}));
        }
    })
}

#[rustfmt::skip]
fn plants() -> Vec<(&'static Rule, Label, &'static str, Option<Plant>)> {
    let (roundtrip, sign, finalize) = ("roundtrip/p2wpkh/rust-bitcoin", "sign/p2wpkh/rust-bitcoin", "finalize/p2wpkh/rust-bitcoin");
    let two_sessions = "musig2-nonces/two-sessions.k1/musig2-rust-signer-1";
    let sign_anyhow = || echo(Sign, |p| p.inputs[0].set_keyed(IN_PARTIAL_SIG, [2; 33], [0x30, 1]));
    vec![
        (&KEYS_UNIQUE, Violation, roundtrip, edit(Roundtrip, |p| p.global.0.push(p.global.0[0].clone()))),
        (&UNKNOWN_PRESERVED, Violation, "field-loss/sign.p2wsh-2-of-3.global-proprietary/rust-bitcoin", edit(Sign, |p| p.global.remove(GLOBAL_PROPRIETARY))),
        (&OUTPUT_WELL_FORMED, Violation, sign, edit(Sign, |p| p.outputs.clear())),
        (&VALID_ACCEPTED, Violation, roundtrip, refuse_to_parse()),
        (&INVALID_REJECTED, Violation, "invalid-encodings/version-1/rust-bitcoin", accept_anything()),
        (&SIGNATURE_VALID, Violation, sign, edit(Sign, |p| damage(p, IN_PARTIAL_SIG, 5))),
        (&SIGNER_SIGHASH_TYPE, Violation, "sighash-declared/p2wpkh.pair.all/rust-bitcoin", edit(Sign, |p| damage(p, IN_PARTIAL_SIG, 0))),
        (&SIGNER_CHECKS_INPUT, Violation, "lying-inputs/witness-script-mismatch.p2wsh-2-of-3/bitcoinjs-lib", sign_anyhow()),
        (&COMBINER_SAME_TRANSACTION, Violation, "combine-different-transactions/amount.p2wpkh/rust-bitcoin", echo(Combine, |_| {})),
        (&COMBINER_CONFLICT, Allowed, "combine-conflicts/conflicting-sighash-type.p2wpkh/bitcoinjs-lib", None),
        (&FINALIZER_COMPLETE, Violation, "finalize-signatures/too-few.p2wsh-2-of-3/rust-bitcoin", echo(Finalize, pretend_final)),
        (&FINALIZER_SIGHASH_TYPE, Violation, "finalize-sighash-mismatch/none-declared-all.p2wpkh/bitcoinjs-lib", echo(Finalize, pretend_final)),
        (&FINALIZER_CLEARS, Violation, finalize, echo(Finalize, |p| p.inputs[0].set(IN_FINAL_SCRIPTWITNESS, [1, 1, 1]))),
        (&EMPTY_FINAL_OMITTED, Violation, finalize, edit(Finalize, |p| p.inputs[0].set(IN_FINAL_SCRIPTSIG, []))),
        (&EXTRACTOR_EXACT, Violation, "extract/p2wpkh/rust-bitcoin", answer(Extract, Answer::Ok(json!({"transaction": "02000000"})))),
        (&BIP174_VALID_VECTORS, Violation, "bip174-vectors/valid-01/rust-bitcoin", refuse_to_parse()),
        (&BIP174_INVALID_VECTORS, Violation, "bip174-vectors/invalid-01/rust-bitcoin", accept_anything()),
        (&BIP370_VALID_VECTORS, Violation, "bip370-vectors/valid-01/libwally", refuse_to_parse()),
        (&BIP370_INVALID_VECTORS, Violation, "bip370-vectors/invalid-01/libwally", accept_anything()),
        (&BIP371_VALID_VECTORS, Violation, "bip371-vectors/valid-01/rust-bitcoin", refuse_to_parse()),
        (&BIP371_INVALID_VECTORS, Violation, "bip371-vectors/invalid-01/rust-bitcoin", accept_anything()),
        (&BIP373_VALID_VECTORS, Violation, "bip373-vectors/valid-01/btclib", refuse_to_parse()),
        (&BIP373_INVALID_VECTORS, Violation, "bip373-vectors/invalid-01/btclib", accept_anything()),
        (&BIP375_VALID_VECTORS, Violation, "bip375-vectors/valid-02/btclib", refuse_to_parse()),
        (&BIP375_INVALID_VECTORS, Violation, "bip375-vectors/invalid-02/btclib", accept_anything()),
        (&LOCKTIME_DETERMINATION, Violation, "required-locktimes/extract.height-against-time/libwally", answer(Extract, Answer::Ok(json!({"transaction": ""})))),
        (&SIGNER_UPDATES_FLAGS, Violation, "modifiable-flags/sign.p2wpkh.flags-03.all.v2/rust-psbt-v2", edit(Sign, |p| p.global.set(GLOBAL_TX_MODIFIABLE, [3]))),
        (&CONSTRUCTOR_EXACT, Violation, "construct-actions/add-input.txid-order/libwally", edit(Construct, |p| p.inputs.last_mut().unwrap().set(IN_PREVIOUS_TXID, [7; 32]))),
        (&CONSTRUCTOR_RESPECTS_FLAGS, Violation, "construct-flags/add-input.flags-00/libwally", echo(Construct, add_input)),
        (&CONSTRUCTOR_KEEPS_LOCKTIME, Violation, "construct-locktimes/add-input.signed.greater-height/scure-btc-signer", echo(Construct, add_input)),
        (&MUSIG2_NONCE_VALID, Violation, two_sessions, edit(Musig2Nonce, |p| damage(p, IN_MUSIG2_PUB_NONCE, 65))),
        (&MUSIG2_NONCE_SINGLE_USE, Violation, two_sessions, edit(Musig2Nonce, constant_nonce)),
        (&MUSIG2_PARTIAL_VALID, Violation, "musig2-nonces/second-signature.k1/musig2-rust-signer-1", edit(Musig2PartialSign, |p| damage(p, IN_MUSIG2_PARTIAL_SIG, 0))),
        (&MUSIG2_SESSION_SINGLE_USE, Violation, "musig2-nonces/repeated-request.k1/musig2-rust-signer-1", obey_anyway(Musig2Nonce)),
        (&USER_REFUSAL, Violation, "user-confirmation/p2wpkh.device-origin/hwi-simulator", obey_anyway(Sign)),
        (&OUTPUT_ORIGIN_CLEANUP, Violation, "finalize-one-input/p2tr-keypath.pair/rust-bitcoin", edit(FinalizeInputs, |p| p.outputs[0].remove(OUT_TAP_BIP32_DERIVATION))),
        (&INTENT_UNCHANGED, Violation, sign, edit(Sign, |p| edit_transaction(p, |tx| tx.input[0].sequence.0 ^= 1))),
        (&MONEY_RANGE, Unspecified, "impossible-amounts/above-max-money/btclib", echo(Roundtrip, |_| {})),
        (&MODIFIABILITY_VALID, Violation, "roundtrip/p2wpkh.v2/libwally", edit(Roundtrip, |p| p.global.set(GLOBAL_TX_MODIFIABLE, [1]))),
        (&SIGNATURES_PRESERVED, Violation, "combine/p2wsh-2-of-3/rust-bitcoin", echo(Combine, |_| {})),
        (&FIELDS_PRESERVED, Violation, roundtrip, edit(Roundtrip, |p| p.inputs[0].remove(IN_WITNESS_UTXO))),
        (&FIELDS_IMMUTABLE, Violation, roundtrip, edit(Roundtrip, |p| damage(p, IN_BIP32_DERIVATION, 0))),
        (&NO_UNEXPECTED_ADDITION, Violation, roundtrip, edit(Roundtrip, |p| p.inputs[0].set(IN_REDEEM_SCRIPT, [0x51]))),
        (&POLICY_ACCEPTED, Violation, finalize, edit(Finalize, |p| damage(p, IN_FINAL_SCRIPTWITNESS, 40))),
        (&WORKFLOW_COMPLETED, Violation, sign, answer(Sign, Answer::rejected("signing.failed", "planted"))),
        (&CAPABILITY_DECLARED, Violation, sign, answer(Sign, Answer::Unsupported { message: "planted".into() })),
        (&WORK_DONE, Violation, sign, echo(Sign, |_| {})),
        (&WORK_DONE, Violation, finalize, echo(Finalize, |_| {})),
        (&ADAPTER_RESPONDS, Violation, sign, answer(Sign, Answer::fault(Fault::Crashed, "planted"))),
        (&ANSWER_REPEATS, Unspecified, sign, tamper(Sign, |_, exchange| exchange.earlier = Some(Answer::Ok(json!({}))))),
        (&ENCODING_EQUIVALENT, Allowed, roundtrip, edit(Roundtrip, |p| p.inputs[0].0.reverse())),
    ]
}

#[tokio::test]
async fn every_rule_is_tripped_by_a_planted_fault() {
    let (bench, vectors) = (Bench::start().await, has_vectors("the rules about official vectors"));
    let (mut wrong, mut tripped) = (Vec::new(), BTreeSet::new());
    for (rule, label, cell, plant) in plants() {
        tripped.insert(rule.id);
        if vectors || !cell.contains("-vectors/") {
            wrong.extend(bench.check(cell, rule.id, label, plant).await);
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));

    // This one is tripped by an entry, not by an answer.
    let failed = bench.run("sign/p2wpkh/rust-bitcoin", echo(Sign, |_| {})).await;
    let entry = json!([{
        "id": "planted", "libraries": failed.libraries, "rules": [WORK_DONE.id], "operations": ["sign"],
        "fields": ["PSBT_IN_PARTIAL_SIG"], "example": failed.id, "reason": "Planted.",
    }]);
    let known = farm_store::KnownFailures(&serde_json::from_value::<Vec<_>>(entry).unwrap()).apply(failed);
    tripped.extend(known.findings.iter().map(|finding| finding.rule.as_str()));
    assert_eq!(tripped, CATALOG.iter().map(|rule| rule.id).collect());
}

#[tokio::test]
async fn blame_goes_to_the_first_library_that_went_wrong_and_a_kits_refusal_to_none() {
    let (bench, handoff) = (Bench::start().await, "handoff/p2wsh-single-key/rust-bitcoin/bitcoinjs-lib");
    let result = bench.run(handoff, edit(Sign, |psbt| psbt.inputs[0].remove(IN_WITNESS_SCRIPT))).await;
    let blamed: BTreeSet<_> = result.violations().map(|finding| finding.library.as_str()).collect();
    assert_eq!(blamed, ["rust-bitcoin@0.32.102"].into());

    let by_kit = || answer(Sign, Answer::rejected("policy.fixture_commitment_mismatch", "planted"));
    for cell in [handoff, "lying-inputs/witness-script-mismatch.p2wsh-2-of-3/rust-bitcoin"] {
        let result = bench.run(cell, by_kit()).await;
        assert_eq!((result.status, result.violations().count()), (farm_proto::Status::Error, 0));
    }
}

/// The other valid signature for the same digest, which Core does not relay.
fn with_high_s(psbt: &mut Psbt) {
    use bitcoin::secp256k1::{SecretKey, ecdsa::Signature};
    let value = &mut psbt.inputs[0].0.iter_mut().find(|entry| entry.key_type == IN_PARTIAL_SIG.key_type).unwrap().value;
    let compact = Signature::from_der(&value[..value.len() - 1]).unwrap().serialize_compact();
    let high = [&compact[..32], &SecretKey::from_slice(&compact[32..]).unwrap().negate().secret_bytes()].concat();
    *value = [&Signature::from_compact(&high).unwrap().serialize_der()[..], &[1]].concat();
}

#[tokio::test]
async fn a_fault_that_only_shows_later_is_still_the_signers() {
    let bench = Bench::start().await;
    let faults = [
        ("multisig-combine/p2wsh-2-of-3/btcsuite-go/libwally/rust-bitcoin", edit(Sign, with_high_s)),
        ("handoff/p2wpkh/btcsuite-go/bitcoinjs-lib", edit(Sign, |psbt| psbt.inputs[0].set(IN_REDEEM_SCRIPT, [0x51]))),
    ];
    for (cell, plant) in faults {
        let result = bench.run(cell, plant).await;
        assert_eq!(
            result.violations().map(|finding| &*finding.library).collect::<Vec<_>>(),
            ["btcsuite-go@1.2.0"],
            "{cell}"
        );
    }
}

#[tokio::test]
async fn no_cell_passes_on_junk_or_on_refusing_everything() {
    let refuse = |operation| answer(operation, Answer::rejected("psbt.parse_failed", "planted"));
    let junk = || edit(Sign, |psbt| damage(psbt, IN_PARTIAL_SIG, 5));
    let cells = [
        ("boundary-values/finalize.p2wpkh.amount-max/rust-bitcoin", echo(Finalize, pretend_final)),
        ("lying-inputs/derivation-mismatch.p2wpkh/rust-bitcoin", junk()),
        ("lying-inputs/wrong-witness-amount.p2wpkh/rust-bitcoin", junk()),
        ("lying-inputs/witness-script-mismatch.p2wsh-2-of-3/bitcoinjs-lib", refuse(Sign)),
        ("sighash-declared/p2wpkh.pair.none/rust-bitcoin", refuse(Sign)),
        ("sighash-declared/p2wpkh.pair.none/rust-bitcoin", echo(Sign, |_| {})),
        ("finalize-signatures/too-few.p2wsh-2-of-3/rust-bitcoin", refuse(Finalize)),
        ("finalize-sighash-mismatch/none-declared-all.p2wpkh/bitcoinjs-lib", echo(Finalize, |_| {})),
        ("extract-unfinished/none-final.p2wpkh.pair/libwally", refuse(Extract)),
        ("combine-conflicts/conflicting-sighash-type.p2wpkh/rust-bitcoin", refuse(Combine)),
    ];
    let bench = Bench::start().await;
    for (cell, plant) in cells {
        let statuses = (bench.run(cell, None).await.status, bench.run(cell, plant).await.status);
        assert_eq!(statuses, (farm_proto::Status::Passed, farm_proto::Status::Failed), "{cell}");
    }
}
