use farm_fixtures::{Key, named};
use farm_judge::{Code, Field, Observation, Psbt, Rule, convert, field::*, rules::*, transition};
use farm_proto::Label::{self, Allowed, Unspecified, Violation};

type Judge = fn(&Psbt, &Psbt) -> Vec<Observation>;
type Edit = fn(&mut Psbt);
type Expected = Option<(&'static Rule, Label)>;

const ROUNDTRIP: Judge = transition::roundtrip;
const SIGN: Judge = transition::sign;
const FINALIZE: Judge = transition::finalize;
const UNKNOWN: Field = Field { key_type: 0x50, ..IN_PROPRIETARY };

/// Two inputs, each with a UTXO, a script, a signature and an unknown entry.
fn sent(version: u32) -> Psbt {
    let fixture = named::get("sighash-p2wpkh");
    let psbt = Psbt::default().edited(|psbt| {
        psbt.set_unsigned_transaction(&fixture.transaction);
        for (input, coin) in psbt.inputs.iter_mut().zip(&fixture.coins) {
            input.set(IN_NON_WITNESS_UTXO, bitcoin::consensus::serialize(&coin.transaction));
            input.set_keyed(IN_PARTIAL_SIG, Key::K1.public().to_bytes(), [0x30, 1]);
            input.set(IN_WITNESS_SCRIPT, [0x51]);
            input.set(UNKNOWN, [1]);
        }
        psbt.outputs[0].set_keyed(OUT_TAP_BIP32_DERIVATION, [2; 32], [0; 5]);
        psbt.outputs[0].set(OUT_TAP_TREE, [1, 0xc0, 1, 0x51, 1, 0xc0, 1, 0x52]);
    });
    convert::to_version(&psbt, version).unwrap()
}

fn finalize(psbt: &mut Psbt, index: usize) {
    psbt.inputs[index].remove(IN_PARTIAL_SIG);
    psbt.inputs[index].remove(IN_WITNESS_SCRIPT);
    psbt.inputs[index].set(IN_FINAL_SCRIPTWITNESS, [1, 1, 1]);
}

fn seen(observations: &[Observation]) -> Vec<(&'static str, Label)> {
    observations.iter().map(|observation| (observation.rule.id, observation.label)).collect()
}

#[test]
fn each_difference_gets_its_rule_and_label() {
    #[rustfmt::skip]
    let cases: &[(&str, Judge, u32, Edit, Expected)] = &[
        ("nothing", ROUNDTRIP, 0, |_| {}, None),
        ("map order", ROUNDTRIP, 0, |p| p.inputs[0].0.reverse(), Some((&ENCODING_EQUIVALENT, Allowed))),
        ("explicit version", ROUNDTRIP, 0, |p| p.global.set(GLOBAL_VERSION, [0; 4]), Some((&ENCODING_EQUIVALENT, Allowed))),
        ("explicit flags", ROUNDTRIP, 2, |p| p.global.set(GLOBAL_TX_MODIFIABLE, [0]), Some((&ENCODING_EQUIVALENT, Allowed))),
        ("implicit locktime", SIGN, 2, |p| p.global.remove(GLOBAL_FALLBACK_LOCKTIME), Some((&ENCODING_EQUIVALENT, Allowed))),
        ("swapped siblings", ROUNDTRIP, 0, |p| p.outputs[0].set(OUT_TAP_TREE, [1, 0xc0, 1, 0x52, 1, 0xc0, 1, 0x51]), Some((&ENCODING_EQUIVALENT, Allowed))),
        ("another leaf", ROUNDTRIP, 0, |p| p.outputs[0].set(OUT_TAP_TREE, [1, 0xc0, 1, 0x52, 1, 0xc0, 1, 0x53]), Some((&FIELDS_IMMUTABLE, Violation))),
        ("lost sequence", SIGN, 2, |p| p.inputs[0].remove(IN_SEQUENCE), Some((&INTENT_UNCHANGED, Violation))),
        ("lost input", ROUNDTRIP, 2, |p| drop(p.inputs.pop()), Some((&INTENT_UNCHANGED, Violation))),
        ("other version", ROUNDTRIP, 0, |p| *p = sent(2), Some((&INTENT_UNCHANGED, Violation))),
        ("lost script", ROUNDTRIP, 0, |p| p.inputs[1].remove(IN_WITNESS_SCRIPT), Some((&FIELDS_PRESERVED, Violation))),
        ("parser adds", ROUNDTRIP, 0, |p| p.inputs[0].set(IN_REDEEM_SCRIPT, [1]), Some((&NO_UNEXPECTED_ADDITION, Violation))),
        ("signer updates", SIGN, 0, |p| p.inputs[0].set(IN_SIGHASH_TYPE, [1, 0, 0, 0]), Some((&NO_UNEXPECTED_ADDITION, Allowed))),
        ("signer adds a wrong script", SIGN, 0, |p| p.inputs[0].set(IN_REDEEM_SCRIPT, [0x51]), Some((&NO_UNEXPECTED_ADDITION, Violation))),
        ("signer misdescribes an output", SIGN, 0, |p| p.outputs[1].set(OUT_WITNESS_SCRIPT, [0x51]), Some((&NO_UNEXPECTED_ADDITION, Violation))),
        ("signer adds a wrong UTXO", SIGN, 0, |p| p.inputs[0].set(IN_WITNESS_UTXO, [0; 9]), Some((&NO_UNEXPECTED_ADDITION, Violation))),
        ("signer adds its own", SIGN, 0, |p| p.global.set_keyed(GLOBAL_PROPRIETARY, [0, 0], []), Some((&NO_UNEXPECTED_ADDITION, Unspecified))),
        ("signer finalizes", SIGN, 0, |p| p.inputs[0].set(IN_FINAL_SCRIPTSIG, [1]), Some((&NO_UNEXPECTED_ADDITION, Violation))),
        ("finalizer's work", FINALIZE, 0, |p| finalize(p, 0), None),
        ("cleared but not final", FINALIZE, 0, |p| p.inputs[0].remove(IN_PARTIAL_SIG), Some((&SIGNATURES_PRESERVED, Violation))),
        ("finalizer drops unknown", FINALIZE, 0, |p| { finalize(p, 0); p.inputs[0].remove(UNKNOWN) }, Some((&UNKNOWN_PRESERVED, Violation))),
        ("finalizer drops UTXO", FINALIZE, 0, |p| { finalize(p, 0); p.inputs[0].remove(IN_NON_WITNESS_UTXO) }, Some((&FIELDS_PRESERVED, Violation))),
        ("finalizer keeps script", FINALIZE, 0, |p| { finalize(p, 0); p.inputs[0].set(IN_WITNESS_SCRIPT, [0x51]) }, Some((&FINALIZER_CLEARS, Violation))),
        ("empty scriptSig", FINALIZE, 0, |p| { finalize(p, 0); p.inputs[0].set(IN_FINAL_SCRIPTSIG, []) }, Some((&EMPTY_FINAL_OMITTED, Violation))),
        ("origins go early", FINALIZE, 0, |p| { finalize(p, 0); p.outputs[0].remove(OUT_TAP_BIP32_DERIVATION) }, Some((&OUTPUT_ORIGIN_CLEANUP, Violation))),
        ("origins go last", FINALIZE, 0, |p| { finalize(p, 0); finalize(p, 1); p.outputs[0].remove(OUT_TAP_BIP32_DERIVATION) }, Some((&OUTPUT_ORIGIN_CLEANUP, Allowed))),
    ];
    for (name, judge, version, edit, expected) in cases {
        let sent = sent(*version);
        let expected: Vec<_> = expected.iter().map(|(rule, label)| (rule.id, *label)).collect();
        assert_eq!(seen(&judge(&sent, &sent.edited(edit))), expected, "{name}");
    }
}

#[test]
fn modifiable_flags_move_one_way() {
    let flagged = |flags: u8| sent(2).edited(|psbt| psbt.global.set(GLOBAL_TX_MODIFIABLE, [flags]));
    let moves = [
        (0x03, 0x00, true),
        (0x00, 0x04, true),
        (0x0b, 0x0c, true),
        (0x00, 0x01, false),
        (0x04, 0x00, false),
        (0x08, 0x00, false),
    ];
    for (before, after, allowed) in moves {
        let invalid = [Some(Code::TxModifiableInvalidChange)];
        let codes =
            |judge: Judge| judge(&flagged(before), &flagged(after)).iter().map(|seen| seen.code).collect::<Vec<_>>();
        assert_eq!(codes(FINALIZE), &invalid[..usize::from(!allowed)], "{before:#x} to {after:#x}");
        assert_eq!(codes(ROUNDTRIP), invalid, "{before:#x} to {after:#x}");
    }
}

#[test]
fn a_combiner_returns_the_exact_union_and_may_pick_either_value() {
    let with = |field, value: u8| sent(0).edited(|psbt| psbt.inputs[0].set(field, [value]));
    let (first, second) = (with(IN_REDEEM_SCRIPT, 1), with(IN_POR_COMMITMENT, 2));
    let union = first.edited(|psbt| psbt.inputs[0].set(IN_POR_COMMITMENT, [2]));
    assert_eq!(seen(&transition::combine(&[&first, &second], &union)), []);
    assert_eq!(seen(&transition::combine(&[&first, &second], &first)), [(FIELDS_PRESERVED.id, Violation)]);
    assert_eq!(seen(&transition::combine(&[&first], &union)), [(NO_UNEXPECTED_ADDITION.id, Violation)]);

    let rival = with(IN_REDEEM_SCRIPT, 2);
    assert_eq!(seen(&transition::combine(&[&first, &rival], &rival)), [(COMBINER_CONFLICT.id, Allowed)]);
    let neither = transition::combine(&[&first, &rival], &with(IN_REDEEM_SCRIPT, 3));
    assert_eq!(seen(&neither), [(FIELDS_IMMUTABLE.id, Violation); 2]);
}
