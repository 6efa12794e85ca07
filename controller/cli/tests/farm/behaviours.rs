//! Behaviours seen in real releases, each with the cell that shows it and its right label. The labels are
//! model-labelled readings of the BIPs. Where the pinned release no longer behaves so, the behaviour is planted.

use farm_judge::{Entry, Rule, field::*, rules::*};
use farm_proto::{
    Answer,
    Label::{self, Allowed, Note, Unspecified, Violation},
    adapter::Operation::*,
};

use crate::{
    planting::{Bench, Plant, accept_anything, answer, echo, edit, refuse_to_parse},
    rules::{damage, pretend_final},
    support::has_vectors,
};

#[rustfmt::skip]
fn behaviours() -> [(&'static str, &'static str, &'static Rule, Label, Option<Plant>); 42] {
    let swap_signatures = edit(Finalize, |p| {
        let mut witness = bitcoin::consensus::deserialize::<bitcoin::Witness>(p.inputs[0].get(IN_FINAL_SCRIPTWITNESS).unwrap()).unwrap().to_vec();
        witness.swap(1, 2);
        p.inputs[0].set(IN_FINAL_SCRIPTWITNESS, bitcoin::consensus::serialize(&witness));
    });
    let witness_into_script_sig = edit(Finalize, |p| {
        let witness = p.inputs[0].get(IN_FINAL_SCRIPTWITNESS).unwrap()[1..].to_vec();
        p.inputs[0].remove(IN_FINAL_SCRIPTWITNESS);
        p.inputs[0].set(IN_FINAL_SCRIPTSIG, witness);
    });
    let reverse_txid = edit(Convert, |p| p.inputs[0].0.iter_mut().filter(|e| e.key_type == IN_PREVIOUS_TXID.key_type).for_each(|e| e.value.reverse()));
    let drop_unknown = edit(Sign, |p| p.inputs[0].0.retain(|entry: &Entry| entry.key_type != 0x50));
    [
        ("bdk-combine-drops-sighash", "field-loss/combine-second.p2wsh-2-of-3.in-sighash-type/bdkpython", &FIELDS_PRESERVED, Violation, None),
        ("bdk-finalize-mixed-inputs", "finalize-already-final/first.p2wsh-2-of-3.pair/bdkpython", &WORKFLOW_COMPLETED, Violation, None),
        ("bdk-finalize-sighash-mismatch", "finalize-sighash-mismatch/none-declared-all.p2wpkh/bdkpython", &FINALIZER_SIGHASH_TYPE, Violation, None),
        ("bdk-reorders-tap-tree", "tap-trees/three-leaves/bdkpython", &ENCODING_EQUIVALENT, Allowed, None),
        ("bitcoinjs-both-utxos", "utxo-forms/roundtrip.p2wpkh.both/bitcoinjs-lib", &VALID_ACCEPTED, Violation, refuse_to_parse()),
        ("bitcoinjs-finalize-mixed-inputs", "finalize-already-final/first.p2wsh-2-of-3.pair/bitcoinjs-lib", &WORKFLOW_COMPLETED, Unspecified, None),
        ("bitcoinjs-taproot-check-follows-dependency", "bip371-vectors/invalid-01/bitcoinjs-lib", &BIP371_INVALID_VECTORS, Violation, accept_anything()),
        ("bitcoinjs-tapscript-sighash", "sighash-declared/p2tr-scriptpath.pair.all-anyonecanpay/bitcoinjs-lib", &SIGNATURE_VALID, Violation, edit(Sign, |p| damage(p, IN_TAP_SCRIPT_SIG, 5))),
        ("bitcoinjs-utxo-forms-disagree", "lying-inputs/wrong-witness-amount.p2wpkh/bitcoinjs-lib", &SIGNER_CHECKS_INPUT, Unspecified, None),
        ("bitcoinjs-zero-inputs", "boundary-shapes/roundtrip.no-inputs-one-output/bitcoinjs-lib", &VALID_ACCEPTED, Violation, None),
        ("btclib-finalize-sighash-mismatch", "finalize-sighash-mismatch/none-declared-all.p2wpkh/btclib", &FINALIZER_SIGHASH_TYPE, Violation, echo(Finalize, pretend_final)),
        ("btclib-multisig-signature-order", "finalize-signatures/reversed.p2wsh-2-of-3/btclib", &POLICY_ACCEPTED, Violation, swap_signatures),
        ("btclib-p2wpkh-into-scriptsig", "finalize/p2wpkh/btclib", &POLICY_ACCEPTED, Violation, witness_into_script_sig),
        ("btclib-v2-field-in-v0", "bip370-vectors/invalid-02/btclib", &BIP370_INVALID_VECTORS, Violation, accept_anything()),
        ("btclib-zero-inputs", "boundary-shapes/roundtrip.no-inputs-two-outputs/btclib", &VALID_ACCEPTED, Violation, refuse_to_parse()),
        ("buidl-both-utxos", "utxo-forms/roundtrip.p2wpkh.both/buidl", &FIELDS_PRESERVED, Violation, None),
        ("buidl-empty-final-scriptsig", "utxo-forms/finalize.p2wsh-2-of-3.witness-only/buidl", &EMPTY_FINAL_OMITTED, Violation, None),
        ("caravan-conversion-drops-locktime", "boundary-values/convert.p2wpkh.locktime-last-time/caravan-psbt", &INTENT_UNCHANGED, Violation, edit(Convert, |p| p.global.set(GLOBAL_FALLBACK_LOCKTIME, [0; 4]))),
        ("caravan-conversion-drops-taproot", "convert/signed.p2tr-keypath/caravan-psbt", &SIGNATURES_PRESERVED, Violation, None),
        ("caravan-sequence-zero", "boundary-values/convert.p2wpkh.sequence-0/caravan-psbt", &INTENT_UNCHANGED, Violation, None),
        ("caravan-v2-tx-version-1", "boundary-values/roundtrip.p2wpkh.version-1.v2/caravan-psbt", &VALID_ACCEPTED, Violation, refuse_to_parse()),
        ("electrum-adds-empty-witness", "roundtrip/finalized.p2pkh/embit", &NO_UNEXPECTED_ADDITION, Violation, edit(Roundtrip, |p| p.inputs[0].set(IN_FINAL_SCRIPTWITNESS, [0]))),
        ("embit-final-witness-unparsable", "roundtrip/finalized.p2wpkh/embit", &VALID_ACCEPTED, Violation, refuse_to_parse()),
        ("embit-sequence-zero", "boundary-values/roundtrip.p2wpkh.sequence-0/embit", &FIELDS_IMMUTABLE, Violation, None),
        ("embit-sequence-zero-signature", "boundary-values/sign.p2wpkh.sequence-0/embit", &SIGNATURE_VALID, Violation, None),
        ("embit-tx-version-zero", "boundary-values/roundtrip.p2wpkh.version-0/embit", &FIELDS_IMMUTABLE, Violation, None),
        ("embit-zero-inputs", "boundary-shapes/roundtrip.no-inputs-two-outputs/embit", &VALID_ACCEPTED, Violation, None),
        ("hwi-both-utxos", "utxo-forms/roundtrip.p2wpkh.both/hwi", &VALID_ACCEPTED, Violation, refuse_to_parse()),
        ("hwi-final-witness-malformed", "roundtrip/finalized.p2wpkh/hwi", &OUTPUT_WELL_FORMED, Violation, edit(Roundtrip, |p| p.inputs[0].set(IN_FINAL_SCRIPTWITNESS, [2, 0]))),
        // A library from before BIP373, as earlier releases of HWI are, is not held to it.
        ("hwi-invalid-musig-key", "bip373-vectors/invalid-01/embit", &CAPABILITY_DECLARED, Note, None),
        ("ledger-txid-byte-order", "convert/p2wpkh/ledger-psbtv2", &INTENT_UNCHANGED, Violation, reverse_txid),
        ("scure-combine-drops-musig-nonce", "field-loss/combine-second.p2tr-keypath.in-musig2-pub-nonce/scure-btc-signer", &FIELDS_PRESERVED, Violation, edit(Combine, |p| p.inputs[0].remove(IN_MUSIG2_PUB_NONCE))),
        ("scure-duplicate-key", "invalid-encodings/duplicate-in-bip32-derivation/scure-btc-signer", &KEYS_UNIQUE, Violation, accept_anything()),
        ("scure-finalize-mixed-inputs", "finalize-already-final/first.p2wsh-2-of-3.pair/scure-btc-signer", &WORKFLOW_COMPLETED, Unspecified, None),
        // Seen with an option on; with its defaults scure drops the entry before it signs.
        ("scure-sign-drops-unknown", "field-loss/sign.p2wsh-2-of-3.in-unknown/bitcoinjs-lib", &UNKNOWN_PRESERVED, Violation, drop_unknown),
        ("scure-strips-unknown-by-default", "field-loss/roundtrip.p2wsh-2-of-3.in-unknown/scure-btc-signer", &UNKNOWN_PRESERVED, Violation, None),
        ("scure-undefined-modifiable-bit", "modifiable-flags/roundtrip.p2wsh-2-of-3.flags-08.v2/scure-btc-signer", &MODIFIABILITY_VALID, Violation, None),
        ("scure-zero-inputs", "boundary-shapes/roundtrip.no-inputs-one-output/scure-btc-signer", &VALID_ACCEPTED, Violation, refuse_to_parse()),
        ("wally-rejects-empty-final-scriptsig", "unusual-encodings/roundtrip.p2wpkh.finalized.empty-final-scriptsig/libwally", &EMPTY_FINAL_OMITTED, Unspecified, None),
        ("wally-sign-from-master-key", "sign-from-master-key/p2wpkh/libwally", &WORKFLOW_COMPLETED, Unspecified, answer(Sign, Answer::rejected("signing.failed", "planted"))),
        ("wally-strips-prevtx-witness", "utxo-forms/roundtrip.p2wpkh.previous-with-witnesses/libwally", &ENCODING_EQUIVALENT, Allowed, None),
        ("wally-undefined-modifiable-bit", "modifiable-flags/roundtrip.p2wsh-2-of-3.flags-08.v2/libwally", &VALID_ACCEPTED, Violation, None),
    ]
}

#[tokio::test]
async fn the_catalog_finds_each_known_behaviour_and_labels_it_rightly() {
    let (bench, vectors) = (Bench::start().await, has_vectors("the behaviours that official vectors show"));
    let mut wrong = Vec::new();
    for (name, cell, rule, label, plant) in behaviours() {
        if vectors || !cell.contains("-vectors/") {
            wrong.extend(bench.check(cell, rule.id, label, plant).await.map(|why| format!("{name}: {why}")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
