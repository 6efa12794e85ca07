//! Building a PSBTv2 (BIP370). The judge works out from the wire what each action must give, or that it must be refused.

use std::sync::Arc;

use bitcoin::{Amount, OutPoint, TxOut, Txid, consensus::serialize, hashes::Hash};
use farm_engine::{Case, Scenario};
use farm_fixtures::{Fixture, Key::K1, Template};
use farm_judge::{
    Psbt,
    construct::{
        Action::{self, *},
        HAS_SINGLE, INPUTS, OUTPUTS, Required,
    },
    field::{GLOBAL_FALLBACK_LOCKTIME, GLOBAL_TX_MODIFIABLE, IN_WITNESS_UTXO},
    signature::ANYONECANPAY,
};
use farm_proto::adapter::{Operation::Construct, feature};

use super::{
    lab::{self, V2},
    scenario,
};
use crate::{
    actor::cast,
    job,
    material::{self, TIME},
    reference,
};

const CATEGORY: &str = "psbtv2-constructor";
const BOTH: u8 = INPUTS | OUTPUTS;
const FALLBACK: u32 = 99;
/// Not final, so the locktime counts.
const SEQUENCE: u32 = 0xffff_fffd;

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario(CATEGORY, "construct-actions", "Each constructor action makes its change and no other", actions()),
        scenario(CATEGORY, "construct-flags", "Add and remove only what the modifiable flags allow", flags()),
        scenario(
            CATEGORY,
            "construct-locktimes",
            "Work out the locktime, and add no input that spoils it",
            locktimes(),
        ),
        scenario(
            CATEGORY,
            "construct-chains",
            "Build a PSBTv2 from nothing, step by step",
            [workflows(), locktime_workflows()].concat(),
        ),
        scenario(
            CATEGORY,
            "psbtv2-constructor-workflow",
            "psbt-v2 builds and seals a PSBTv2",
            lab::with(&[V2], workflows()),
        ),
        scenario(
            CATEGORY,
            "psbtv2-locktime-workflow",
            "psbt-v2 works out the locktime as inputs are added",
            lab::with(&[V2], locktime_workflows()),
        ),
    ]
}

/// One library takes `start` through `actions`, each time from what it returned.
fn case(name: impl Into<String>, start: Psbt, actions: impl Into<Arc<[Action]>>) -> Case {
    let actions = actions.into();
    let need = actions.iter().fold(job::need(Construct, 2), |need, action| {
        need.feature(match action {
            Create { .. } | AddInput { .. } | AddOutput(_) => feature::CONSTRUCTOR,
            RemoveInput(_) | RemoveOutput(_) => feature::CONSTRUCTOR_REMOVE,
            SetSequence { .. } => feature::CONSTRUCTOR_SEQUENCE,
            Seal(_) => feature::CONSTRUCTOR_SEAL,
        })
    });
    Case::new(name, [need], move |cx| {
        let (mut psbt, actions) = (start.clone(), actions.clone());
        async move {
            let [constructor] = cast(&cx);
            if psbt != Psbt::default() {
                cx.checkpoint("farm-reference-prepared", &psbt);
            }
            for action in actions.iter() {
                psbt = constructor.construct(action, &psbt).await?;
            }
            Ok(())
        }
    })
}

/// Two inputs and two outputs, no two alike, so that a mix-up shows. The first input is K1's.
fn fixture() -> &'static Fixture {
    material::get("bip375-multi")
}

fn with_flags(flags: u8) -> Psbt {
    reference::in_version(&reference::blank(&fixture().transaction), 2).edited(|psbt| {
        psbt.global.set(GLOBAL_TX_MODIFIABLE, [flags]);
        psbt.global.set(GLOBAL_FALLBACK_LOCKTIME, FALLBACK.to_le_bytes());
        for (input, coin) in psbt.inputs.iter_mut().zip(&fixture().coins) {
            input.set(IN_WITNESS_UTXO, serialize(coin.output()));
        }
    })
}

fn requiring(flags: u8, required: [Required; 2]) -> Psbt {
    with_flags(flags).edited(|psbt| psbt.inputs.iter_mut().zip(required).for_each(|(input, lock)| lock.write(input)))
}

const FREE: Required = Required { height: None, time: None };

const fn height(height: u32) -> Required {
    Required { height: Some(height), time: None }
}

const fn time(time: u32) -> Required {
    Required { height: None, time: Some(time) }
}

const fn either(height: u32, time: u32) -> Required {
    Required { height: Some(height), time: Some(time) }
}

fn create(flags: u8) -> Action {
    Create { flags, fallback_locktime: FALLBACK, transaction_version: None }
}

/// Its txid reads differently backwards.
fn outpoint(vout: u32) -> OutPoint {
    OutPoint { txid: Txid::from_byte_array(std::array::from_fn(|index| index as u8)), vout }
}

fn input(vout: u32, required: Required) -> Action {
    AddInput { outpoint: outpoint(vout), sequence: Some(SEQUENCE), required }
}

fn output(sats: u64) -> Action {
    AddOutput(TxOut { value: Amount::from_sat(sats), script_pubkey: Template::P2wpkh.script_pubkey() })
}

fn actions() -> Vec<Case> {
    let creating =
        |fallback_locktime, transaction_version| Create { flags: BOTH, fallback_locktime, transaction_version };
    let creations = [
        ("flags-00", create(0)),
        ("flags-01", create(INPUTS)),
        ("flags-02", create(OUTPUTS)),
        ("flags-03", create(BOTH)),
        ("fallback-0", creating(0, None)),
        ("fallback-last-time", creating(u32::MAX, None)),
        ("version-3", creating(FALLBACK, Some(3))),
    ];
    let sequenced = |sequence| AddInput { outpoint: outpoint(1), sequence, required: FREE };
    let edits = [
        ("txid-order", input(1, FREE)),
        ("index-0", input(0, FREE)),
        ("no-sequence", sequenced(None)),
        ("sequence-0", sequenced(Some(0))),
        ("sequence-final", sequenced(Some(u32::MAX))),
        ("plain", output(50_000)),
        ("amount-0", output(0)),
        ("amount-past-32-bits", output((1 << 32) + 1)),
        ("first", RemoveInput(0)),
        ("last", RemoveInput(1)),
        ("first", RemoveOutput(0)),
        ("last", RemoveOutput(1)),
        ("plain", SetSequence { index: 1, sequence: 144 }),
        ("sequence-0", SetSequence { index: 0, sequence: 0 }),
        ("sequence-final", SetSequence { index: 0, sequence: u32::MAX }),
        ("inputs", Seal(INPUTS)),
        ("outputs", Seal(OUTPUTS)),
        ("all", Seal(BOTH)),
    ];
    let empty = create(BOTH).apply(&Psbt::default());
    let others = [
        ("to-empty", empty.clone(), input(1, FREE)),
        ("to-empty", empty, output(50_000)),
        ("keeps-sighash-single", with_flags(BOTH | HAS_SINGLE), Seal(BOTH)),
        ("sealed", with_flags(0), SetSequence { index: 1, sequence: 144 }),
    ];
    let creations = creations.map(|(name, action)| (name, Psbt::default(), action));
    let edits = edits.map(|(name, action)| (name, with_flags(BOTH), action));
    let all = creations.into_iter().chain(edits).chain(others);
    all.map(|(name, start, action)| case(format!("{}.{name}", action.name()), start, [action])).collect()
}

fn flags() -> Vec<Case> {
    let starts = [
        ("flags-absent", with_flags(0).edited(|psbt| psbt.global.remove(GLOBAL_TX_MODIFIABLE))),
        ("flags-00", with_flags(0)),
        ("flags-01", with_flags(INPUTS)),
        ("flags-02", with_flags(OUTPUTS)),
    ];
    let cases = starts.iter().flat_map(|(name, start)| {
        [input(1, FREE), output(50_000), RemoveInput(0), RemoveOutput(0)]
            .map(|action| case(format!("{}.{name}", action.name()), start.clone(), [action]))
    });
    cases.collect()
}

/// What an earlier input requires, and then a later one.
const LOCKS: [(&str, [Required; 2]); 11] = [
    ("fallback", [FREE, FREE]),
    ("height-below-fallback", [FREE, height(FALLBACK - 1)]),
    ("greater-height", [height(100), height(250)]),
    ("lesser-height", [height(250), height(100)]),
    ("one-time", [FREE, time(TIME)]),
    ("greater-time", [time(TIME), time(TIME + 1)]),
    ("height-wins-a-tie", [either(100, TIME + 1), either(250, TIME)]),
    ("only-height-fits-both", [either(250, TIME), height(100)]),
    ("only-time-fits-both", [either(100, TIME + 1), time(TIME)]),
    ("time-against-height", [height(100), time(TIME)]),
    ("height-against-time", [time(TIME), height(100)]),
];

fn locktimes() -> Vec<Case> {
    let mut cases = Vec::new();
    for (name, [earlier, later]) in LOCKS {
        cases.push(case(format!("add-input.{name}"), requiring(BOTH, [earlier, FREE]), [input(1, later)]));
        // Any action returns the locktime, so this also tests a library that cannot set a requirement.
        cases.push(case(format!("read.{name}"), requiring(BOTH, [earlier, later]), [output(50_000)]));
    }
    let no_fallback = with_flags(BOTH).edited(|psbt| psbt.global.remove(GLOBAL_FALLBACK_LOCKTIME));
    cases.push(case("read.no-fallback", no_fallback, [output(50_000)]));

    // SIGHASH_ALL with ANYONECANPAY leaves the inputs modifiable, but commits to the locktime.
    let signed = |required| {
        let declared = reference::declaring(&requiring(INPUTS, [required, FREE]), (ANYONECANPAY | 1).into());
        reference::sign(&declared, fixture(), &[K1])
    };
    let finalized = reference::finalize_inputs(&signed(height(100)), fixture(), [0]);
    let after_signing = [
        ("signed.no-requirement", signed(height(100)), FREE),
        ("signed.lesser-height", signed(height(250)), height(100)),
        ("signed.greater-height", signed(height(100)), height(250)),
        ("signed.replaces-fallback", signed(FREE), height(250)),
        ("signed.height-to-time", signed(either(100, TIME)), time(TIME)),
        ("finalized.greater-height", finalized, height(250)),
    ];
    cases.extend(after_signing.map(|(name, start, lock)| case(format!("add-input.{name}"), start, [input(1, lock)])));
    cases
}

/// The shorter chains are for libraries that lack an action of the longer.
fn workflows() -> Vec<Case> {
    let build = [
        create(BOTH),
        input(0, FREE),
        input(1, FREE),
        output(50_000),
        output(25_000),
        SetSequence { index: 1, sequence: 144 },
    ];
    let remove = [RemoveInput(0), RemoveOutput(0)];
    let seal = [Seal(BOTH), input(2, FREE), output(10_000)];
    let chains = [
        ("build", build.to_vec()),
        ("build-seal", [&build[..], &seal].concat()),
        ("build-remove-seal", [&build[..], &remove, &seal].concat()),
    ];
    chains.map(|(name, actions)| case(name, Psbt::default(), actions)).into()
}

fn locktime_workflows() -> Vec<Case> {
    let chosen = ["greater-height", "greater-time", "height-wins-a-tie", "time-against-height"];
    let chain = |(name, [earlier, later]): (&str, [Required; 2])| {
        case(name, Psbt::default(), [create(BOTH), input(0, earlier), input(1, later)])
    };
    LOCKS.into_iter().filter(|(name, _)| chosen.contains(name)).map(chain).collect()
}
