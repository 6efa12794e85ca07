//! What PSBTv2 adds: required locktimes, optional fields and modifiable flags.

use farm_engine::{Case, Scenario};
use farm_fixtures::Key::{K1, K2};
use farm_judge::{
    Psbt,
    construct::Required,
    field::{GLOBAL_FALLBACK_LOCKTIME, GLOBAL_TX_MODIFIABLE, IN_SEQUENCE},
    rules,
};
use farm_proto::{
    Label,
    adapter::Operation::{Combine, Convert, Extract},
};

use super::{scenario, sighash};
use crate::{
    actor::cast,
    job::Job,
    material::{HEIGHT, LOCKED_BY_HEIGHT, LOCKED_BY_TIME, TIME},
    pipeline::{Step, pipeline},
    solo::{self, prefixed},
};

const CATEGORY: &str = "psbt-v2";

/// The height and the time that each of two inputs requires.
type Requirements = [(Option<u32>, Option<u32>); 2];

const LOCKTIMES: [(&str, &str, Requirements); 6] = [
    ("one-height", LOCKED_BY_HEIGHT, [(None, None), (Some(HEIGHT), None)]),
    ("greater-height", LOCKED_BY_HEIGHT, [(Some(HEIGHT), None), (Some(HEIGHT - 1), None)]),
    ("height-wins-a-tie", LOCKED_BY_HEIGHT, [(Some(HEIGHT - 1), Some(TIME)), (Some(HEIGHT), Some(TIME))]),
    ("one-time", LOCKED_BY_TIME, [(None, Some(TIME)), (None, None)]),
    ("greater-time", LOCKED_BY_TIME, [(None, Some(TIME - 1)), (None, Some(TIME))]),
    ("only-time-fits-both", LOCKED_BY_TIME, [(Some(HEIGHT), Some(TIME)), (None, Some(TIME - 1))]),
];

pub fn scenarios() -> Vec<Scenario> {
    let locktimes = LOCKTIMES.into_iter().flat_map(|(name, fixture, required)| {
        solo::every_role(Job::new(fixture, 2).with(name, move |psbt| require(psbt, required)))
    });
    let defaults = [
        Job::new("p2wpkh", 2).with("no-fallback-locktime", |psbt| psbt.global.remove(GLOBAL_FALLBACK_LOCKTIME)),
        Job::new("p2wpkh.sequence-final", 2).with("no-sequence", |psbt| psbt.inputs[0].remove(IN_SEQUENCE)),
    ];
    vec![
        scenario(
            CATEGORY,
            "required-locktimes",
            "Take the locktime from what the inputs require",
            locktimes.chain(conflicting_locktimes()),
        ),
        scenario(
            CATEGORY,
            "omitted-defaults",
            "An absent fallback locktime is 0, and an absent sequence is final",
            defaults.into_iter().flat_map(solo::every_role),
        ),
        scenario(
            CATEGORY,
            "modifiable-flags",
            "Carry the modifiable flags, and update them when signing",
            modifiable_flags(),
        ),
    ]
}

fn require(psbt: &mut Psbt, required: Requirements) {
    // A library that uses the fallback gets a locktime that nobody asked for.
    psbt.global.set(GLOBAL_FALLBACK_LOCKTIME, 7u32.to_le_bytes());
    for (input, (height, time)) in psbt.inputs.iter_mut().zip(required) {
        Required { height, time }.write(input);
    }
}

/// No transaction comes of it. Nobody is asked to sign it, because no grant can commit to it.
fn conflicting_locktimes() -> [Case; 2] {
    let job = Job::new(LOCKED_BY_HEIGHT, 2);
    [Convert, Extract].map(|operation| {
        Case::new(format!("{operation}.height-against-time"), [job.need(operation)], move |cx| async move {
            let [library] = cast(&cx);
            let psbt =
                job.finalized(&cx).await?.edited(|psbt| require(psbt, [(Some(HEIGHT), None), (None, Some(TIME))]));
            cx.checkpoint("farm-reference-conflicting", &psbt);
            let attempt = if operation == Convert {
                library.try_convert(&psbt).await?.map(drop)
            } else {
                library.try_extract(&psbt).await?
            };
            attempt.or_else(|refusal| library.refused(operation, &refusal, None))?;
            library.control(operation, job).await
        })
    })
}

fn flagged(job: Job, flags: u8) -> Job {
    job.with(&format!("flags-{flags:02x}"), move |psbt| psbt.global.set(GLOBAL_TX_MODIFIABLE, [flags]))
}

fn modifiable_flags() -> Vec<Case> {
    let mut cases = Vec::new();
    let multisig = Job::new("p2wsh-2-of-3", 2);
    for flags in [0x00, 0x01, 0x02, 0x03, 0x04, 0x07, 0x08, 0xff] {
        let job = flagged(multisig, flags);
        cases.push(prefixed("roundtrip", solo::roundtrip(job)));
        cases.push(prefixed("combine", combine_with(job, flags)));
    }
    for flags in [0x04, 0x08] {
        cases.push(prefixed("finalize", solo::finalize(flagged(multisig, flags))));
        cases
            .push(prefixed("sign", pipeline(flagged(multisig, flags), &[Step::ReferenceSign(K1), Step::SignWith(K2)])));
    }
    cases.push(prefixed("combine-with-sealed", combine_with(flagged(multisig, 0x03), 0x00)));
    for job in ["p2wpkh", "p2tr-keypath"].map(|spend| flagged(Job::new(spend, 2), 0x03)) {
        // A signer may want the constructors to have finished.
        let signing = |named| {
            solo::sign(sighash::declaring(job, named).declinable(&rules::SIGNER_UPDATES_FLAGS, Label::Unspecified))
        };
        cases.extend(sighash::types(job).map(|named| prefixed("sign", signing(named))));
    }
    cases
}

fn combine_with(job: Job, other_flags: u8) -> Case {
    job.case(Combine, move |cx| async move {
        let [combiner] = cast(&cx);
        let psbt = job.unsigned(&cx).await?;
        let other = psbt.edited(|psbt| psbt.global.set(GLOBAL_TX_MODIFIABLE, [other_flags]));
        let leave = (other != psbt).then_some((&rules::COMBINER_CONFLICT, Label::Allowed));
        combiner.settle(Combine, combiner.try_combine(&[&psbt, &other]).await?, leave).map(drop)
    })
}
