//! Plants faults between two PSBTs, to show that the judge catches them. It needs no node and no adapter.

use bitcoin::{Amount, Sequence, Transaction, consensus::serialize};
use farm_judge::{Code, Field, Observation, Psbt, Rule, field, rules, transition};

use crate::{material, reference};

/// One fault, and whether it was reported as it must be.
pub struct Planted {
    pub id: &'static str,
    pub rule: &'static Rule,
    pub caught: bool,
}

type Judge = fn(&Psbt, &Psbt) -> Vec<Observation>;

const UNKNOWN: Field = Field { key_type: 0x50, ..field::IN_PROPRIETARY };

fn edit_transaction(psbt: &mut Psbt, edit: fn(&mut Transaction)) {
    let mut transaction = psbt.unsigned_transaction().expect("a PSBTv0 has a locktime");
    edit(&mut transaction);
    psbt.set_unsigned_transaction(&transaction);
}

pub fn self_test() -> Vec<Planted> {
    let fixture = material::get("p2wpkh");
    let unsigned = reference::blank(&fixture.transaction).edited(|psbt| {
        psbt.inputs[0].set(field::IN_WITNESS_UTXO, serialize(fixture.coins[0].output()));
        psbt.inputs[0].set_keyed(field::IN_PROPRIETARY, *b"\x09psbt-farm\x01", *b"kept");
        psbt.inputs[0].set(UNKNOWN, *b"kept");
    });
    let signed = reference::sign(&unsigned, fixture, &fixture.signers());
    let roundtrip: (Judge, _) = (transition::roundtrip, &signed);
    let sign: (Judge, _) = (transition::sign, &unsigned);
    let combine: (Judge, _) = (|sent, returned| transition::combine(&[sent], returned), &signed);

    let plant = |id, (judge, sent): (Judge, &Psbt), fault: fn(&mut Psbt), rule, code, field| {
        // A judge that objects to everything catches nothing.
        let innocent = !judge(sent, &signed).iter().any(Observation::is_violation);
        let reported =
            |seen: &Observation| seen.is_violation() && (seen.rule, seen.code, seen.field) == (rule, code, Some(field));
        Planted { id, rule, caught: innocent && judge(sent, &signed.edited(fault)).iter().any(reported) }
    };
    let (removed, identity) = (Some(Code::EntryRemoved), Some(Code::TransactionIdentityChanged));
    vec![
        plant(
            "proprietary-field-drop",
            roundtrip,
            |psbt| psbt.inputs[0].remove(field::IN_PROPRIETARY),
            &rules::UNKNOWN_PRESERVED,
            removed,
            field::IN_PROPRIETARY,
        ),
        plant(
            "unknown-field-drop-during-signing",
            sign,
            |psbt| psbt.inputs[0].remove(UNKNOWN),
            &rules::UNKNOWN_PRESERVED,
            removed,
            UNKNOWN,
        ),
        plant(
            "output-amount-change",
            sign,
            |psbt| edit_transaction(psbt, |transaction| transaction.output[0].value -= Amount::ONE_SAT),
            &rules::INTENT_UNCHANGED,
            identity,
            field::GLOBAL_UNSIGNED_TX,
        ),
        plant(
            "sequence-change",
            sign,
            |psbt| edit_transaction(psbt, |transaction| transaction.input[0].sequence = Sequence::MAX),
            &rules::INTENT_UNCHANGED,
            identity,
            field::GLOBAL_UNSIGNED_TX,
        ),
        plant(
            "signature-removal",
            combine,
            |psbt| psbt.inputs[0].remove(field::IN_PARTIAL_SIG),
            &rules::SIGNATURES_PRESERVED,
            removed,
            field::IN_PARTIAL_SIG,
        ),
        plant(
            "invalid-signature",
            sign,
            |psbt| {
                let signatures =
                    psbt.inputs[0].0.iter_mut().filter(|entry| entry.key_type == field::IN_PARTIAL_SIG.key_type);
                // Inside R, so that it is still DER.
                signatures.for_each(|signature| signature.value[10] ^= 1);
            },
            &rules::SIGNATURE_VALID,
            None,
            field::IN_PARTIAL_SIG,
        ),
    ]
}
