//! The judge of constructors, against results with a planted fault.

use bitcoin::{OutPoint, Txid, hashes::Hash};
use farm_judge::{
    Observation, Psbt, Rule,
    construct::{Action, INPUTS, OUTPUTS, Required, judge_locktime},
    field, rules,
};

const TIME: u32 = 1_200_000_000;

fn input(vout: u32, height: Option<u32>, time: Option<u32>) -> Action {
    let outpoint = OutPoint { txid: Txid::from_byte_array(std::array::from_fn(|index| index as u8)), vout };
    Action::AddInput { outpoint, sequence: Some(0), required: Required { height, time } }
}

/// One input, which requires the height 100.
fn start(flags: u8) -> Psbt {
    let create = Action::Create { flags, fallback_locktime: 99, transaction_version: None };
    input(0, Some(100), None).apply(&create.apply(&Psbt::default()))
}

fn broken(action: &Action, sent: &Psbt, fault: impl FnOnce(&mut Psbt)) -> Vec<&'static Rule> {
    let returned = Psbt::parse(&action.apply(sent).edited(fault).to_bytes()).unwrap();
    action.judge(sent, &returned).into_iter().filter(Observation::is_violation).map(|seen| seen.rule).collect()
}

#[test]
fn any_other_change_than_the_one_asked_for_is_inexact() {
    let (action, sent) = (input(1, None, None), start(INPUTS));
    assert!(broken(&action, &sent, |_| {}).is_empty());
    let faults: [fn(&mut Psbt); 5] = [
        |psbt| psbt.inputs[1].set(field::IN_PREVIOUS_TXID, (0..32).rev().collect::<Vec<u8>>()),
        |psbt| psbt.inputs[1].remove(field::IN_SEQUENCE),
        |psbt| psbt.inputs[0].remove(field::IN_REQUIRED_HEIGHT_LOCKTIME),
        |psbt| psbt.global.set(field::GLOBAL_TX_MODIFIABLE, [0]),
        |psbt| *psbt = start(INPUTS),
    ];
    for fault in faults {
        assert_eq!(broken(&action, &sent, fault), [&rules::CONSTRUCTOR_EXACT]);
    }
}

#[test]
fn a_creator_chooses_its_transaction_version_from_2_up() {
    let create = Action::Create { flags: INPUTS, fallback_locktime: 0, transaction_version: None };
    let choosing = |version: u32| {
        broken(&create, &Psbt::default(), |psbt| psbt.global.set(field::GLOBAL_TX_VERSION, version.to_le_bytes()))
    };
    assert!(choosing(3).is_empty());
    assert_eq!(choosing(1), [&rules::CONSTRUCTOR_EXACT]);
}

#[test]
fn inputs_change_only_under_their_own_flag() {
    for action in [input(1, None, None), Action::RemoveInput(0)] {
        assert!(broken(&action, &start(INPUTS), |_| {}).is_empty());
        assert_eq!(broken(&action, &start(OUTPUTS), |_| {}), [&rules::CONSTRUCTOR_RESPECTS_FLAGS]);
        assert_eq!(broken(&action, &start(OUTPUTS), |psbt| *psbt = start(OUTPUTS)), [&rules::WORK_DONE]);
    }
}

#[test]
fn a_new_input_leaves_a_locktime_and_once_signed_the_same_one() {
    let unsigned = start(INPUTS);
    let signed = unsigned.edited(|psbt| psbt.inputs[0].set(field::IN_TAP_KEY_SIG, [1; 64]));
    assert_eq!(broken(&input(1, None, Some(TIME)), &unsigned, |_| {}), [&rules::LOCKTIME_DETERMINATION]);
    assert!(broken(&input(1, Some(101), None), &unsigned, |_| {}).is_empty());
    assert!(broken(&input(1, Some(100), None), &signed, |_| {}).is_empty());
    assert_eq!(broken(&input(1, Some(101), None), &signed, |_| {}), [&rules::CONSTRUCTOR_KEEPS_LOCKTIME]);
}

#[test]
fn a_locktime_is_given_exactly_when_there_is_one() {
    let (sound, conflicting) = (start(INPUTS), input(1, None, Some(TIME)).apply(&start(INPUTS)));
    let wrong = |psbt| [None, Some(99), Some(100)].map(|computed| judge_locktime(psbt, computed).is_some());
    assert_eq!(wrong(&sound), [true, true, false]);
    assert_eq!(wrong(&conflicting), [false, true, true]);
}
