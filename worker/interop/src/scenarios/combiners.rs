//! Sources that disagree: about one value, or about the transaction.

use bitcoin::{Amount, Transaction, absolute::LockTime, transaction::Version};
use farm_engine::{Case, Scenario};
use farm_fixtures::Key::K1;
use farm_judge::{Map, Observation, field, rules};
use farm_proto::{Label, adapter::Operation::Combine};

use super::{scenario, signer_safety::flip};
use crate::{actor::cast, job::Job, material::Edit, reference, solo::prefixed};

const CATEGORY: &str = "combiners";

/// A name, a fixture, and how to make the first (0) and the second (1) copy of its input.
pub type Conflict = (&'static str, &'static str, fn(&mut Map, u8));

pub const CONFLICTS: [Conflict; 7] = [
    ("witness-utxo", "p2wpkh", |input, copy| (0..copy).for_each(|_| flip(input, field::IN_WITNESS_UTXO, 0))),
    ("redeem-script", "p2sh-p2wsh-2-of-3", |input, copy| {
        (0..copy).for_each(|_| flip(input, field::IN_REDEEM_SCRIPT, 0))
    }),
    ("witness-script", "p2wsh-2-of-3", |input, copy| (0..copy).for_each(|_| flip(input, field::IN_WITNESS_SCRIPT, 0))),
    ("sighash-type", "p2wpkh", |input, copy| input.set(field::IN_SIGHASH_TYPE, [1 + copy, 0, 0, 0])),
    ("derivation", "p2wpkh", |input, copy| {
        input.set_keyed(
            field::IN_BIP32_DERIVATION,
            K1.public().to_bytes(),
            [0xde, 0xad, 0xbe, 0xef, 1 + copy, 0, 0, 0x80],
        );
    }),
    ("partial-signature", "p2wpkh", |input, copy| {
        input.set_keyed(field::IN_PARTIAL_SIG, K1.public().to_bytes(), [0x30, 6, 2, 1, 1 + copy, 2, 1, 1, 1]);
    }),
    ("taproot-signature", "p2tr-keypath", |input, copy| input.set(field::IN_TAP_KEY_SIG, [0x11 * (1 + copy); 64])),
];

const OTHER_TRANSACTIONS: [(&str, Edit); 7] = [
    ("amount", |tx| tx.output[0].value -= Amount::ONE_SAT),
    ("script", |tx| tx.output[0].script_pubkey = farm_fixtures::Template::P2pkh.script_pubkey()),
    ("outpoint", |tx| tx.input[0].previous_output.txid = tx.compute_txid()),
    ("locktime", |tx| tx.lock_time = LockTime::from_consensus(42)),
    ("version", |tx| tx.version = Version(3)),
    ("output-count", |tx| tx.output.push(tx.output[0].clone())),
    ("sequence", |tx| tx.input[0].sequence.0 ^= 1),
];

pub fn scenarios() -> Vec<Scenario> {
    let conflicts =
        CONFLICTS.into_iter().flat_map(|conflict| Job::each([conflict.1]).map(move |job| conflicting(job, conflict)));
    // With nothing but the transaction in them, no other check can stand in for the one under test.
    let others = Job::each(["p2wpkh"])
        .flat_map(|job| OTHER_TRANSACTIONS.map(|(name, edit)| prefixed(name, different(job, name, edit))));
    vec![
        scenario(CATEGORY, "combine-conflicts", "Given two values for one key, pick either or refuse", conflicts),
        scenario(
            CATEGORY,
            "combine-different-transactions",
            "Refuse to combine PSBTs of different transactions",
            others,
        ),
    ]
}

pub fn conflicting(job: Job, (name, _, make): Conflict) -> Case {
    let case = job.case(Combine, move |cx| async move {
        let [combiner] = cast(&cx);
        let psbt = job.unsigned(&cx).await?;
        let [first, second] = [0, 1].map(|copy| psbt.edited(|psbt| make(&mut psbt.inputs[0], copy)));
        let attempt = combiner.try_combine(&[&first, &second]).await?;
        combiner.settle(Combine, attempt, Some((&rules::COMBINER_CONFLICT, Label::Allowed))).map(drop)
    });
    prefixed(&format!("conflicting-{name}"), case)
}

fn different(job: Job, part: &'static str, edit: Edit) -> Case {
    job.case(Combine, move |cx| async move {
        let [combiner] = cast(&cx);
        let mut other: Transaction = job.fixture.transaction.clone();
        edit(&mut other);
        let [first, second] = [&job.fixture.transaction, &other]
            .map(|transaction| reference::in_version(&reference::blank(transaction), job.version));
        // BIP370 leaves sequences out of a PSBT's identity, and lets a combiner change them.
        if (job.version, part) == (2, "sequence") {
            let attempt = combiner.try_combine(&[&first, &second]).await?;
            return combiner.settle(Combine, attempt, Some((&rules::COMBINER_CONFLICT, Label::Allowed))).map(drop);
        }
        // That it takes two copies of the one transaction shows that a refusal is about the difference.
        combiner.require(Combine, combiner.ask_combine(&[&first, &first]).await?)?;
        for sources in [[&first, &second], [&second, &first]] {
            let summary = format!("combined PSBTs whose transactions differ in their {part}");
            match combiner.ask_combine(&sources).await? {
                Ok(_) => combiner.assert(
                    Combine,
                    "refused",
                    [Observation::violation(&rules::COMBINER_SAME_TRANSACTION, summary)],
                )?,
                Err(refusal) => combiner.refused(Combine, &refusal, None)?,
            }
        }
        Ok(())
    })
}
