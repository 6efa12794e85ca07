//! The workflows of one library in one role. Whatever it is given comes from Core or the farm.

use farm_engine::Case;
use farm_judge::{Psbt, rules};
use farm_proto::adapter::Operation::{Convert, Extract, Finalize, Roundtrip, Sign};

use crate::{
    actor::{Actor, cast, granted},
    job::Job,
    node, reference,
};

/// Tells the cases of one job apart: `sign.p2wpkh`.
pub fn prefixed(prefix: &str, mut case: Case) -> Case {
    case.name = format!("{prefix}.{}", case.name);
    case
}

/// A job through each role that takes one PSBT.
pub fn every_role(job: Job) -> [Case; 5] {
    let cases = [
        ("roundtrip", roundtrip(job)),
        ("sign", sign(job)),
        ("finalize", finalize(job)),
        ("extract", extract(job)),
        ("convert", convert(job)),
    ];
    cases.map(|(role, case)| prefixed(role, case))
}

pub fn roundtrip(job: Job) -> Case {
    job.case(Roundtrip, move |cx| async move {
        let [parser] = cast(&cx);
        let psbt = job.unsigned(&cx).await?;
        if job.leave.is_none() {
            parser.parse(&rules::VALID_ACCEPTED, &psbt).await?;
        }
        parser.settle(Roundtrip, parser.try_roundtrip(&psbt).await?, job.leave).map(drop)
    })
}

pub fn sign(job: Job) -> Case {
    job.case(Sign, move |cx| async move {
        let [signer] = cast(&cx);
        sign_job(signer, job, &job.unsigned(&cx).await?).await.map(drop)
    })
}

/// Has the library sign with all the job's keys, and Core finalize and accept. Gives what Core finalized, unless the
/// library declined.
pub async fn sign_job(signer: Actor<'_>, job: Job, psbt: &Psbt) -> farm_engine::Flow<Option<Psbt>> {
    let (fixture, keys) = (job.fixture, job.fixture.signers());
    let Some(signed) = signer.sign_unless_declined(&granted(psbt, &fixture.id), psbt, job.leave).await? else {
        return Ok(None);
    };
    signer.assert_signed(fixture, &keys, psbt, &signed)?;
    signer.core_completes(Sign, fixture, &signed).await.map(Some)
}

pub fn finalize(job: Job) -> Case {
    job.case(Finalize, move |cx| async move {
        let [finalizer] = cast(&cx);
        let signed = job.signed(&cx).await?;
        node::control(&cx, job.fixture, &signed).await?;
        finalizer.finalize(job.fixture, &signed, job.leave).await.map(drop)
    })
}

pub fn extract(job: Job) -> Case {
    job.case(Extract, move |cx| async move {
        let [extractor] = cast(&cx);
        let finalized = job.finalized(&cx).await?;
        node::control(&cx, job.fixture, &finalized).await?;
        extractor.settle(Extract, extractor.try_extract(&finalized).await?, job.leave).map(drop)
    })
}

pub fn convert(job: Job) -> Case {
    job.case(Convert, move |cx| async move {
        let [converter] = cast(&cx);
        let psbt = reference::with_paths(&job.unsigned(&cx).await?);
        converter.settle(Convert, converter.try_convert(&psbt).await?, job.leave).map(drop)
    })
}
