//! Every signer hands to every finalizer.

use farm_engine::{Case, Context, Flow, Scenario};
use farm_fixtures::Key::{K1, K2};
use farm_judge::Psbt;
use farm_proto::adapter::Operation::{Combine, Finalize, Sign};

use crate::{
    actor::cast,
    job::Job,
    material::{MULTISIG, SINGLE_KEY},
};

pub fn scenarios() -> Vec<Scenario> {
    let scenario = |id, title, cases| Scenario { id, title, category: "handoff", cases };
    vec![
        scenario(
            "handoff",
            "One library signs, another finalizes, and Core accepts",
            Job::each(SINGLE_KEY).map(single_key).collect(),
        ),
        scenario(
            "multisig-handoff",
            "Two libraries sign a 2-of-3, a third combines, a fourth finalizes, and Core accepts",
            Job::each(["p2wsh-2-of-3"]).map(multisig).collect(),
        ),
        scenario(
            "multisig-combine",
            "Two libraries sign, a third combines, and Core finalizes and accepts",
            Job::each(MULTISIG).map(|job| combined(job).each_pair_once()).collect(),
        ),
    ]
}

fn single_key(job: Job) -> Case {
    Case::new(job.name(), [job.need(Sign), job.need(Finalize)], move |cx| async move {
        let [signer, finalizer] = cast(&cx);
        let psbt = job.unsigned(&cx).await?;
        cx.checkpoint("core-created", &psbt);
        // Core sees it first, so a finalizer is never blamed for a PSBT that nobody could finalize.
        let signed = signer.sign_for_core(job.fixture, &psbt).await?;
        finalizer.finalize(job.fixture, &signed).await.map(drop)
    })
}

pub fn combined(job: Job) -> Case {
    Case::new(job.name(), [Sign, Sign, Combine].map(|role| job.need(role)), move |cx| async move {
        sign_and_combine(&cx, job).await.map(drop)
    })
}

fn multisig(job: Job) -> Case {
    let case =
        Case::new(job.name(), [Sign, Sign, Combine, Finalize].map(|role| job.need(role)), move |cx| async move {
            let [_, _, _, finalizer] = cast(&cx);
            finalizer.finalize(job.fixture, &sign_and_combine(&cx, job).await?).await.map(drop)
        });
    case.each_pair_once()
}

/// The first two roles sign separate copies with K1 and K2, and the third combines them.
async fn sign_and_combine(cx: &Context, job: Job) -> Flow<Psbt> {
    let [first, second, combiner] = cast(cx);
    let psbt = job.unsigned(cx).await?;
    cx.checkpoint("core-created", &psbt);
    let copies = [first.sign(job.fixture, &[K1], &psbt).await?, second.sign(job.fixture, &[K2], &psbt).await?];
    let combined = combiner.combine(&[&copies[0], &copies[1]]).await?;
    combiner.core_completes(Combine, job.fixture, &combined).await?;
    Ok(combined)
}
