//! The forms in which an input can say what it spends. Forms that lie are in `signer_safety`.

use bitcoin::{Witness, consensus::serialize};
use farm_engine::{Case, Scenario};
use farm_judge::{field, rules};
use farm_proto::{
    Label::{Allowed, Unspecified},
    adapter::Operation::Sign,
};

use super::scenario;
use crate::{
    actor::{cast, granted},
    job::Job,
    material::{DIGESTS, SPENDS, pair},
    solo::{self, prefixed},
};

pub fn scenarios() -> Vec<Scenario> {
    let cases =
        Job::each(SPENDS).flat_map(forms).chain(Job::each(DIGESTS.map(pair)).flat_map(missing_for_another_input));
    vec![scenario(
        "utxo",
        "utxo-forms",
        "Both UTXO forms, either alone, a previous transaction with witnesses, and none for another input",
        cases,
    )]
}

/// The job with exactly these UTXO fields.
pub fn in_form(job: Job, name: &str, previous: bool, output: bool) -> Job {
    let coin = &job.fixture.coins[0];
    job.with(name, move |psbt| {
        let forms = [
            (field::IN_NON_WITNESS_UTXO, previous, serialize(&coin.transaction)),
            (field::IN_WITNESS_UTXO, output, serialize(coin.output())),
        ];
        for (field, present, value) in forms {
            if present { psbt.inputs[0].set(field, value) } else { psbt.inputs[0].remove(field) }
        }
    })
}

fn forms(job: Job) -> Vec<Case> {
    let coin = &job.fixture.coins[0];
    let (both, previous_only, witness_only) = (
        in_form(job, "both", true, true),
        in_form(job, "previous-only", true, false),
        in_form(job, "witness-only", false, true),
    );
    let mut previous = coin.transaction.clone();
    previous.input[0].witness = Witness::from_slice(&[[0; 32]]);
    let with_witnesses = job.with("previous-with-witnesses", move |psbt| {
        psbt.inputs[0].set(field::IN_NON_WITNESS_UTXO, serialize(&previous))
    });

    let rule = &rules::SIGNER_CHECKS_INPUT;
    let roles = |carried: Job, signed: Job, finalized: Job| {
        [
            ("roundtrip", solo::roundtrip(carried)),
            ("convert", solo::convert(carried)),
            ("sign", solo::sign(signed)),
            ("finalize", solo::finalize(finalized)),
        ]
        .map(|(role, case)| prefixed(role, case))
    };
    let plainly = |job| roles(job, job, job);
    if coin.template.is_legacy() {
        // A witness UTXO "should only be present for inputs which spend segwit outputs".
        return [plainly(previous_only), plainly(with_witnesses), plainly(both.declinable(rule, Allowed))].concat();
    }
    // A signer may insist on the previous transaction, which Taproot has no use for. BIP174 never says that it alone is enough.
    let cautious = if coin.template.is_taproot() { witness_only } else { witness_only.declinable(rule, Allowed) };
    let open = previous_only.declinable(rule, Unspecified);
    [
        plainly(both),
        plainly(with_witnesses),
        roles(witness_only, cautious, witness_only),
        roles(previous_only, open, open),
    ]
    .concat()
}

fn missing_for_another_input(job: Job) -> [Case; 2] {
    let job = job.with("missing-for-another-input", |psbt| {
        psbt.inputs[1].remove(field::IN_NON_WITNESS_UTXO);
        psbt.inputs[1].remove(field::IN_WITNESS_UTXO);
    });
    let sign = job.case(Sign, move |cx| async move {
        let [signer] = cast(&cx);
        let psbt = job.unsigned(&cx).await?;
        let leave = Some((&rules::SIGNER_CHECKS_INPUT, Allowed));
        signer.sign_unless_declined(&granted(&psbt, &job.fixture.id), &psbt, leave).await.map(drop)
    });
    [prefixed("roundtrip", solo::roundtrip(job)), prefixed("sign", sign)]
}
