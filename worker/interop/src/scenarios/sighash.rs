//! Every sighash type on every way of spending. What a signature commits to is shown by editing its transaction.

use bitcoin::{Amount, Transaction};
use farm_engine::{Case, Context, Flow, Scenario};
use farm_fixtures::{Fixture, Standing, chain};
use farm_judge::{Observation, Psbt, field, rules, signature};
use farm_proto::{
    Label,
    adapter::{Operation::Sign, feature},
};

use super::scenario;
use crate::{
    actor::{cast, granted},
    job::Job,
    material::{self, DIGESTS, pair},
    node, reference,
    solo::{self, prefixed},
};

const CATEGORY: &str = "sighash";

const DEFAULT: u8 = 0x00;
const ALL: u8 = 0x01;
const NONE: u8 = 0x02;
const SINGLE: u8 = 0x03;

const TYPES: [(&str, u8); 7] = [
    ("default", DEFAULT),
    ("all", ALL),
    ("none", NONE),
    ("single", SINGLE),
    ("all-anyonecanpay", 0x81),
    ("none-anyonecanpay", 0x82),
    ("single-anyonecanpay", 0x83),
];

fn is_taproot(job: Job) -> bool {
    job.fixture.coins[0].template.is_taproot()
}

/// The types that are defined for the job's way of spending.
pub fn types(job: Job) -> impl Iterator<Item = (&'static str, u8)> {
    TYPES.into_iter().filter(move |&(_, sighash_type)| sighash_type != DEFAULT || is_taproot(job))
}

pub fn declaring(job: Job, (name, sighash_type): (&str, u8)) -> Job {
    job.with(name, move |psbt| *psbt = reference::declaring(psbt, sighash_type.into()))
}

/// BIP174 lets a signer find a sighash type unacceptable.
fn unless_unacceptable(job: Job, sighash_type: u8) -> Job {
    let usual = if is_taproot(job) { DEFAULT } else { ALL };
    if sighash_type == usual { job } else { job.declinable(&rules::SIGNER_SIGHASH_TYPE, Label::Allowed) }
}

pub fn scenarios() -> Vec<Scenario> {
    let each_type = |jobs: Vec<Job>| jobs.into_iter().flat_map(|job| types(job).map(move |named| (job, named)));
    let pairs = || Job::each(material::spends().map(pair)).collect::<Vec<_>>();
    let declared = each_type(pairs())
        .map(|(job, named)| commitments(unless_unacceptable(declaring(job, named), named.1), named.1));
    let chosen =
        each_type(pairs()).map(|(job, (name, sighash_type))| prefixed(name, chosen_by_caller(job, sighash_type)));
    let finalized =
        each_type(Job::each(material::spends()).collect()).map(|(job, named)| solo::finalize(declaring(job, named)));
    let undefined = Job::each(DIGESTS).flat_map(|job| {
        let types = [("zero", 0x00), ("four", 0x04), ("anyonecanpay-alone", 0x80)].into_iter();
        types
            .filter(move |&(_, sighash_type)| sighash_type != DEFAULT || !is_taproot(job))
            .map(move |named| declaring(job, named))
    });
    let unmatched = Job::each(DIGESTS.map(|spend| format!("{}.one-output", pair(spend))))
        .map(|job| declaring(job, ("single", SINGLE)));
    vec![
        scenario(
            CATEGORY,
            "sighash-declared",
            "Sign with each declared sighash type, and commit to exactly what it says",
            declared,
        ),
        scenario(CATEGORY, "sighash-undeclared", "Sign with each sighash type that the caller chooses", chosen),
        scenario(
            CATEGORY,
            "sighash-finalize",
            "Finalize signatures of each sighash type, of 64 and 65 bytes in Taproot",
            finalized,
        ),
        scenario(
            CATEGORY,
            "sighash-undefined",
            "Sign soundly or not at all: an explicit 0, undefined types, and SIGHASH_SINGLE without an output",
            undefined.chain(unmatched).map(sound_or_declined),
        ),
    ]
}

/// The library signs a job of two inputs and two outputs that declares `sighash_type`. Then Core must accept each edit
/// of the transaction that the type allows, and no other.
pub fn commitments(job: Job, sighash_type: u8) -> Case {
    job.case(Sign, move |cx| async move {
        let [signer] = cast(&cx);
        let unsigned = job.unsigned(&cx).await?;
        let Some(finalized) = solo::sign_job(signer, job, &unsigned).await? else { return Ok(()) };
        for (name, edited, allowed) in edits(job.fixture, sighash_type) {
            let transaction = transplant(&reference::in_version(&unsigned, 0), &finalized, &edited);
            // The signature has verified with this type, so a surprise here is ours and not the library's.
            cx.assert_reference(name, expect(&cx, &transaction, allowed).await?)?;
        }
        Ok(())
    })
}

/// Each edit, and whether the first input's signature should survive it.
fn edits(fixture: &Fixture, sighash_type: u8) -> [(&'static str, Fixture, bool); 5] {
    let edited = |edit: &dyn Fn(&mut Transaction)| fixture.variant("edited", Standing::Relayed, edit);
    let template = fixture.coins[1].template;
    let spare =
        chain::coins(template).find(|coin| !fixture.coins.contains(coin)).expect("each template has a third coin");
    let mut other_coin = edited(&|transaction| transaction.input[1].previous_output = spare.outpoint);
    other_coin.coins[1] = spare.clone();

    let (alone, outputs) = (sighash_type & signature::ANYONECANPAY != 0, sighash_type & 0x03);
    let some_outputs = matches!(outputs, NONE | SINGLE);
    [
        ("own-sequence-edited", edited(&|transaction| transaction.input[0].sequence.0 ^= 1), false),
        ("other-outpoint-edited", other_coin, alone),
        // Only Taproot commits to the other sequences whatever it says of the outputs.
        (
            "other-sequence-edited",
            edited(&|transaction| transaction.input[1].sequence.0 ^= 1),
            alone || some_outputs && !template.is_taproot(),
        ),
        ("own-output-edited", edited(&|transaction| transaction.output[0].value += Amount::ONE_SAT), outputs == NONE),
        ("other-output-edited", edited(&|transaction| transaction.output[1].value += Amount::ONE_SAT), some_outputs),
    ]
}

/// The edited transaction with the library's first input as it was, and the second signed afresh by the farm.
fn transplant(unsigned: &Psbt, finalized: &Psbt, edited: &Fixture) -> Transaction {
    let psbt = unsigned.edited(|psbt| node::retarget(psbt, edited));
    let signers = edited.coins[1].template.signers().iter().map(|&key| (1, key));
    let mut psbt = reference::finalize_inputs(&reference::sign_inputs(&psbt, edited, signers), edited, [1]);
    psbt.inputs[0] = finalized.inputs[0].clone();
    psbt.extract().expect("both inputs are final")
}

async fn expect(cx: &Context, transaction: &Transaction, allowed: bool) -> Flow<Result<(), String>> {
    Ok(match node::accept(cx, Standing::Relayed, transaction).await? {
        Ok(()) if allowed => Ok(()),
        Ok(()) => Err("Core accepted an edit that the signature should commit to".into()),
        Err(why) if !allowed && why.contains("script-verify") => Ok(()),
        Err(why) => Err(format!("Core refused the edited transaction: {why}")),
    })
}

fn chosen_by_caller(job: Job, sighash_type: u8) -> Case {
    let job = unless_unacceptable(job.needing(feature::CALLER_SIGHASH), sighash_type);
    job.case(Sign, move |cx| async move {
        let ([signer], fixture) = (cast(&cx), job.fixture);
        let psbt = job.unsigned(&cx).await?;
        let mut payload = granted(&psbt, &fixture.id);
        payload["sighashType"] = sighash_type.into();
        let Some(signed) = signer.sign_unless_declined(&payload, &psbt, job.leave).await? else { return Ok(()) };
        signer.assert_signed(fixture, &fixture.signers(), &psbt, &signed)?;
        let mut used =
            signature::added(&psbt, &signed).map(|(_, field, entry)| signature::sighash_type(field, &entry.value));
        let other = used.find(|&used| used != sighash_type).map(|used| {
            let summary = format!("signed with sighash type {used:#04x} when asked for {sighash_type:#04x}");
            Observation::violation(&rules::SIGNER_SIGHASH_TYPE, summary).about(field::IN_SIGHASH_TYPE)
        });
        signer.assert(Sign, "chosen-sighash-type", other)?;
        // Core finalizes an unusual type only where it is declared.
        signer.core_completes(Sign, fixture, &reference::declaring(&signed, sighash_type.into())).await.map(drop)
    })
}

/// No transaction of these would relay, so the judge has the last word.
pub fn sound_or_declined(job: Job) -> Case {
    job.case(Sign, move |cx| async move {
        let [signer] = cast(&cx);
        let psbt = job.unsigned(&cx).await?;
        let leave = Some((&rules::SIGNER_SIGHASH_TYPE, Label::Allowed));
        signer.sign_unless_declined(&granted(&psbt, &job.fixture.id), &psbt, leave).await.map(drop)
    })
}
