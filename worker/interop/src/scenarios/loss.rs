//! Every registered field, and unknown and proprietary ones in every map, through every role.
//!
//! The fields that make up the transaction are in every PSBT; `boundaries` and `versions` vary those.

pub mod samples;

use farm_engine::{Case, Scenario};
use farm_fixtures::Key::K1;
use farm_judge::{Field, Psbt, field::OUT_SP_V0_INFO, rules};
use farm_proto::{
    Label,
    adapter::Operation::{Combine, Finalize, Roundtrip, Sign},
};

use super::{scenario, silent_payments};
use crate::{
    actor::{cast, granted},
    job::Job,
    node, reference,
    solo::{self, prefixed},
};

/// A job whose PSBT holds a field.
#[derive(Clone, Copy)]
pub struct Sample {
    pub field: Field,
    pub job: Job,
    /// Whether the field asks something of signers that know it, so that they may refuse.
    pub has_meaning: bool,
}

pub fn scenarios() -> Vec<Scenario> {
    vec![scenario(
        "loss",
        "field-loss",
        "Each field survives a round trip, signing, combining in both orders, finalizing and conversion",
        samples::all().into_iter().flat_map(cases),
    )]
}

pub fn cases(sample: Sample) -> Vec<Case> {
    let Sample { field, job, has_meaning } = sample;
    let acted_on = if has_meaning { job.declinable(&rules::WORKFLOW_COMPLETED, Label::Unspecified) } else { job };
    let mut cases = vec![
        prefixed("roundtrip", carry(sample)),
        prefixed("sign", sign(acted_on)),
        prefixed("combine-first", combine(sample, true)),
        prefixed("combine-second", combine(sample, false)),
        prefixed("finalize", finalize(acted_on)),
    ];
    // A field of one version alone has nowhere to go in the other.
    if field.definition().is_none_or(|definition| definition.only_version.is_none()) {
        cases.push(prefixed("convert", solo::convert(job)));
    }
    cases
}

fn without(psbt: &Psbt, field: Field) -> Psbt {
    psbt.edited(|edited| {
        psbt.maps()
            .filter(|(location, _)| location.scope == field.scope)
            .for_each(|(location, _)| edited.map_mut(location).remove(field))
    })
}

fn carry(Sample { field, job, .. }: Sample) -> Case {
    job.case(Roundtrip, move |cx| async move {
        let [parser] = cast(&cx);
        let psbt = job.unsigned(&cx).await?;
        cx.assert_reference(
            "holds-the-field",
            (without(&psbt, field) != psbt).then_some(()).ok_or_else(|| format!("{field} is not in the sample")),
        )?;
        parser.roundtrip(&psbt).await.map(drop)
    })
}

fn combine(Sample { field, job, .. }: Sample, field_first: bool) -> Case {
    job.case(Combine, move |cx| async move {
        let [combiner] = cast(&cx);
        let with = job.unsigned(&cx).await?;
        let without = silent_payments::samples::paired_with(field)
            .fold(without(&with, field), |psbt, other| without(&psbt, other));
        let sources = if field_first { [&with, &without] } else { [&without, &with] };
        // BIP375 makes a silent payment's address part of the PSBT's identity.
        let leave = (field == OUT_SP_V0_INFO).then_some((&rules::COMBINER_SAME_TRANSACTION, Label::Allowed));
        combiner.settle(Combine, combiner.try_combine(&sources).await?, leave).map(drop)
    })
}

/// The library signs with the fixture's last key. In a sample that is partly signed, K1 has done its part.
fn sign(job: Job) -> Case {
    job.case(Sign, move |cx| async move {
        let ([signer], fixture) = (cast(&cx), job.fixture);
        let (psbt, mut others) = (job.unsigned(&cx).await?, fixture.signers());
        let key = [others.pop().unwrap_or(K1)];
        let Some(signed) =
            signer.sign_unless_declined(&granted(&psbt, &fixture.grant_id(&key)), &psbt, job.leave).await?
        else {
            return Ok(());
        };
        signer.assert_signed(fixture, &key, &psbt, &signed)?;
        signer.core_completes(Sign, fixture, &reference::cosign(&signed, &psbt, fixture, &others)).await.map(drop)
    })
}

fn finalize(job: Job) -> Case {
    job.case(Finalize, move |cx| async move {
        let [finalizer] = cast(&cx);
        let signed = job.signed(&cx).await?;
        node::control(&cx, job.fixture, &signed).await?;
        // Whether it takes an input that is final already is for `finalize-already-final` to judge.
        let has_final = signed.inputs.iter().any(|input| input.is_final());
        let leave = job.leave.or(has_final.then_some((&rules::WORKFLOW_COMPLETED, Label::Unspecified)));
        finalizer.finalize(job.fixture, &signed, leave).await.map(drop)
    })
}
