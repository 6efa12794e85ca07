//! Altered payments and spends. No library takes part: the judge or Core must catch each.

use bitcoin::{Amount, ScriptBuf, TxOut, WitnessProgram, WitnessVersion, consensus::serialize};
use farm_engine::{Case, Context, Flow};
use farm_fixtures::Key::{K3, K4};
use farm_judge::{
    Field, Map, Psbt, field,
    silent_payment::{
        self,
        Class::{self, *},
        Invalid, Stage,
    },
};

use super::{
    ensure,
    payment::{LIFECYCLES, MULTI, MULTI_OUTPUT, MULTI_RECEIVER, Payment, SINGLE},
    receiver::{ALICE, Address, BOB},
    sender::{self, Shares},
    spend::{self, Spend},
    workflow::{self, Crew},
};
use crate::{node, reference};

type Edit = fn(&mut Psbt);

pub fn all() -> Vec<Case> {
    let payments = [SINGLE, MULTI, MULTI_OUTPUT].into_iter().flat_map(of_payment);
    payments
        .chain(LIFECYCLES.into_iter().flat_map(of_spend))
        .chain([wrong_tweak(), other_receiver(MULTI_RECEIVER)])
        .collect()
}

fn flip_last_byte(map: &mut Map, field: Field) {
    let values = map.0.iter_mut().filter(|entry| entry.key_type == field.key_type);
    values.filter_map(|entry| entry.value.last_mut()).for_each(|byte| *byte ^= 1);
}

/// The map that holds the first share and proof, and their fields.
fn first_share(psbt: &mut Psbt) -> (&mut Map, Field, Field) {
    match psbt.global.has(field::GLOBAL_SP_ECDH_SHARE) {
        true => (&mut psbt.global, field::GLOBAL_SP_ECDH_SHARE, field::GLOBAL_SP_DLEQ),
        false => (&mut psbt.inputs[0], field::IN_SP_ECDH_SHARE, field::IN_SP_DLEQ),
    }
}

fn alices_keys() -> [[u8; 33]; 2] {
    Address { wallet: ALICE, label: None }.keys().map(|key| key.serialize())
}

fn swap_values(maps: &mut [Map], field: Field) {
    let [first, second] = [0, 1].map(|index| maps[index].get(field).unwrap_or_default().to_vec());
    maps[0].set(field, second);
    maps[1].set(field, first);
}

/// One satoshi less, in a value that starts with an amount.
pub fn lower_amount(map: &mut Map, field: Field) {
    let mut value = map.get(field).unwrap_or_default().to_vec();
    let amount = value.first_chunk_mut().expect("the field starts with an amount");
    *amount = (u64::from_le_bytes(*amount) - 1).to_le_bytes();
    map.set(field, value);
}

const OF_ANY_PAYMENT: [(&str, Class, Edit); 10] = [
    ("changed-input", OutputScriptMismatch, |psbt| {
        psbt.inputs[0].remove(field::IN_NON_WITNESS_UTXO);
        psbt.inputs[0].set(field::IN_PREVIOUS_TXID, [0; 32]);
    }),
    ("changed-input-key", InvalidDleq, |psbt| {
        psbt.inputs[0].remove(field::IN_BIP32_DERIVATION);
        psbt.inputs[0].set_keyed(field::IN_BIP32_DERIVATION, K4.public().to_bytes(), K4.fingerprint());
    }),
    ("changed-recipient", OutputScriptMismatch, |psbt| {
        psbt.outputs[0].set(field::OUT_SP_V0_INFO, [&alices_keys()[0][..], &K4.public().to_bytes()].concat());
    }),
    ("changed-script", OutputScriptMismatch, |psbt| flip_last_byte(&mut psbt.outputs[0], field::OUT_SCRIPT)),
    ("changed-share", InvalidDleq, |psbt| {
        let (map, share, _) = first_share(psbt);
        map.set_keyed(share, alices_keys()[0], K3.public().to_bytes());
    }),
    ("changed-proof", InvalidDleq, |psbt| {
        let (map, _, proof) = first_share(psbt);
        flip_last_byte(map, proof);
    }),
    ("dropped-share", IncompleteCoverage, |psbt| {
        let (map, share, _) = first_share(psbt);
        map.remove(share);
    }),
    ("dropped-proof", IncompleteCoverage, |psbt| {
        let (map, _, proof) = first_share(psbt);
        map.remove(proof);
    }),
    ("sighash-none", SighashNotAllowed, |psbt| psbt.inputs[0].set(field::IN_SIGHASH_TYPE, [2, 0, 0, 0])),
    ("modifiable-again", FieldsInvalid, |psbt| psbt.global.set(field::GLOBAL_TX_MODIFIABLE, [1])),
];

const SEGWIT_V2_INPUT: (&str, Class, Edit) = ("segwit-v2-input", SegwitVersionNotAllowed, |psbt| {
    let program = WitnessProgram::new(WitnessVersion::V2, &[0; 32]).expect("32 bytes are a program");
    let spent = TxOut { value: Amount::ONE_BTC, script_pubkey: ScriptBuf::new_witness_program(&program) };
    let mut input = Map::default();
    input.set(field::IN_WITNESS_UTXO, serialize(&spent));
    input.set(field::IN_PREVIOUS_TXID, [0xff; 32]);
    input.set(field::IN_OUTPUT_INDEX, [0; 4]);
    psbt.inputs.push(input);
    psbt.global.set(field::GLOBAL_INPUT_COUNT, farm_judge::compact_size(psbt.inputs.len()));
});

const SWAPPED_SCRIPTS: (&str, Class, Edit) =
    ("swapped-scripts", OutputOrderMismatch, |psbt| swap_values(&mut psbt.outputs, field::OUT_SCRIPT));

/// The judge has refused something, and for the expected reason.
pub fn assert_class(cx: &Context, name: &str, verdict: Result<(), Invalid>, expected: Class) -> Flow {
    let outcome = match verdict {
        Err(invalid) if invalid.class == expected => Ok(()),
        Err(invalid) => Err(format!("the judge says {invalid}")),
        Ok(()) => Err("the judge finds it valid".into()),
    };
    cx.assert_reference(&format!("{name}-is-{}", expected.name()), outcome)
}

/// For a payment whose first output is Alice's.
pub fn of_payment(payment: Payment) -> [Case; 2] {
    Shares::ALL.map(|shares| {
        Case::new(format!("tampered.{}.{}", payment.name(), shares.name()), [], move |cx| async move {
            let (computed, fixture) = (workflow::prepare(&cx, payment, shares).await?, payment.job().fixture);
            let swapped = payment.outputs_of(ALICE).starts_with(&[0, 1]).then_some(SWAPPED_SCRIPTS);
            for (name, class, edit) in OF_ANY_PAYMENT.into_iter().chain([SEGWIT_V2_INPUT]).chain(swapped) {
                let verdict = silent_payment::validate_bytes(&computed.edited(edit).to_bytes(), &Stage::ALL);
                assert_class(&cx, name, verdict.map_err(|(_, invalid)| invalid), class)?;
            }
            // No share commits to an amount, so it takes the signatures to protect it.
            let signed = reference::sign(&computed, fixture, &fixture.signers());
            node::control(&cx, fixture, &signed).await?;
            let cheaper =
                sender::finalize(&signed, fixture).edited(|psbt| lower_amount(&mut psbt.outputs[0], field::OUT_AMOUNT));
            let verdict = node::accept(&cx, fixture.standing, &cheaper.extract().expect("it is final")).await?;
            ensure(&cx, "core-refused-changed-amount", verdict.is_err_and(|why| why.contains(BAD_SIGNATURE)))
        })
    })
}

/// In Core's reason for refusing a transaction whose scripts fail.
const BAD_SIGNATURE: &str = "script-verify-flag";

/// Core refuses a spend that is signed as `psbt` describes it, with `reason`.
async fn core_refuses(cx: &Context, name: &str, spend: &Spend, psbt: &Psbt, reason: &str) -> Flow {
    let outcome = match spend.ask_core(cx, &spend.finalize(&spend.sign(psbt))).await? {
        Err(why) if why.contains(reason) => Ok(()),
        Err(why) => Err(format!("Core says {why}")),
        Ok(()) => Err("Core accepts it".into()),
    };
    cx.assert_reference(&format!("core-refused-{name}"), outcome)
}

/// The judge sees that the spend's key and tweaks do not give the output keys, and Core that the signatures are bad.
async fn both_refuse(cx: &Context, name: &str, spend: &Spend, psbt: &Psbt) -> Flow {
    assert_class(cx, name, silent_payment::check_tweaks(psbt, spend.key.public().inner), OutputKeyMismatch)?;
    core_refuses(cx, name, spend, psbt, BAD_SIGNATURE).await
}

/// Alice's spend of a payment.
pub fn of_spend(payment: Payment) -> [Case; 2] {
    payment.output_orders().map(|payment| {
        Case::new(format!("tampered-spend.{}", payment.name()), [], move |cx| async move {
            let spend = &Crew::without_libraries(&cx).pay_for_spending(payment, Shares::PerInput).await?[0];
            workflow::sign_spend(&cx, spend).await?;
            let edited = |edit: Edit| spend.updated().edited(edit);
            let changed_tweak = edited(|psbt| flip_last_byte(&mut psbt.inputs[0], field::IN_SP_TWEAK));
            both_refuse(&cx, "changed-tweak", spend, &changed_tweak).await?;
            let changed_value = edited(|psbt| lower_amount(&mut psbt.inputs[0], field::IN_WITNESS_UTXO));
            core_refuses(&cx, "changed-value", spend, &changed_value, BAD_SIGNATURE).await?;
            let other_parent = edited(|psbt| flip_last_byte(&mut psbt.inputs[0], field::IN_PREVIOUS_TXID));
            core_refuses(&cx, "other-parent", spend, &other_parent, "missing-inputs").await?;
            if spend.tweaks.len() > 1 {
                let swapped = edited(|psbt| swap_values(&mut psbt.inputs, field::IN_SP_TWEAK));
                both_refuse(&cx, "swapped-tweaks", spend, &swapped).await?;
                let doubled = edited(|psbt| psbt.inputs[1] = psbt.inputs[0].clone());
                core_refuses(&cx, "doubled-input", spend, &doubled, "inputs-duplicate").await?;
            }
            Ok(())
        })
    })
}

/// Neither receiver can spend the other's outputs, even when told their tweaks.
pub fn other_receiver(payment: Payment) -> Case {
    Case::new(format!("other-receiver.{}", payment.name()), [], move |cx| async move {
        let spends = Crew::without_libraries(&cx).pay_for_spending(payment, Shares::PerInput).await?;
        for (spend, thief) in spends.into_iter().zip([BOB, ALICE]) {
            workflow::sign_spend(&cx, &spend).await?;
            let stolen = Spend { key: thief.spend, ..spend };
            both_refuse(&cx, &format!("spend-by-{}", thief.name), &stolen, &stolen.updated()).await?;
        }
        Ok(())
    })
}

pub fn wrong_tweak() -> Case {
    Case::new("wrong-tweak.mined", [], |cx| async move {
        let spend = Spend::mined();
        workflow::sign_spend(&cx, &spend).await?;
        let wrong = spend.updated().edited(|psbt| spend::describe(&mut psbt.inputs[0], spend.key, K3.secret().into()));
        both_refuse(&cx, "wrong-tweak", &spend, &wrong).await
    })
}
