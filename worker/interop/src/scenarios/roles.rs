//! Each library alone in each role, on every way of spending. Whatever it is given comes from Core or the farm.

use farm_engine::{Case, Scenario};
use farm_fixtures::{
    Key::{K1, K2},
    named,
};
use farm_proto::adapter::Operation::{Combine, Extract, Finalize, FinalizeInputs, Roundtrip, Sign};

use crate::{
    actor::cast,
    job::Job,
    material::{self, MULTISIG},
    node, reference,
};

const CATEGORY: &str = "roles";

pub fn scenarios() -> Vec<Scenario> {
    let spends = || Job::each(material::spends().chain(["mixed-p2wpkh-p2tr"]));
    let scenario = |id, title, cases| Scenario { id, title, category: CATEGORY, cases };
    let fixtures = Job::each(named::all().iter().map(|fixture| fixture.id.as_str())).map(roundtrip);
    let pairs = material::spends().map(material::pair).collect::<Vec<_>>();
    vec![
        scenario(
            "roundtrip",
            "Parse and serialize each fixture",
            fixtures.chain(spends().flat_map(roundtrip_later)).collect(),
        ),
        scenario("sign", "Sign each way of spending", spends().map(sign).collect()),
        scenario("combine", "Combine two signers' copies", Job::each(MULTISIG).map(combine).collect()),
        scenario("finalize", "Finalize each way of spending", spends().map(finalize).collect()),
        scenario(
            "finalize-one-input",
            "Finalize one input of two",
            Job::each(pairs.iter().map(String::as_str)).map(finalize_one).collect(),
        ),
        scenario("extract", "Extract the transaction of each way of spending", spends().map(extract).collect()),
    ]
}

pub fn roundtrip(job: Job) -> Case {
    Case::new(job.name(), [job.need(Roundtrip)], move |cx| async move {
        let [parser] = cast(&cx);
        let psbt = job.unsigned(&cx).await?;
        cx.checkpoint("core-created", &psbt);
        parser.parse_and_roundtrip(&psbt).await.map(drop)
    })
}

fn roundtrip_later(job: Job) -> [Case; 2] {
    [("signed", false), ("finalized", true)].map(|(stage, is_final)| {
        Case::new(format!("{}.{stage}", job.name()), [job.need(Roundtrip)], move |cx| async move {
            let [parser] = cast(&cx);
            let psbt = if is_final { job.finalized(&cx).await? } else { job.signed(&cx).await? };
            cx.checkpoint(format!("farm-reference-{stage}"), &psbt);
            parser.parse_and_roundtrip(&psbt).await.map(drop)
        })
    })
}

pub fn sign(job: Job) -> Case {
    Case::new(job.name(), [job.need(Sign)], move |cx| async move {
        let [signer] = cast(&cx);
        let psbt = job.unsigned(&cx).await?;
        cx.checkpoint("core-created", &psbt);
        signer.sign_for_core(job.fixture, &psbt).await.map(drop)
    })
}

fn combine(job: Job) -> Case {
    Case::new(job.name(), [job.need(Combine)], move |cx| async move {
        let [combiner] = cast(&cx);
        let psbt = job.unsigned(&cx).await?;
        let [first, second] = [K1, K2].map(|key| reference::sign(&psbt, job.fixture, &[key]));
        let combined = combiner.combine(&[&psbt, &first, &second]).await?;
        combiner.core_completes(Combine, job.fixture, &combined).await.map(drop)
    })
}

pub fn finalize(job: Job) -> Case {
    Case::new(job.name(), [job.need(Finalize)], move |cx| async move {
        let [finalizer] = cast(&cx);
        let signed = job.signed(&cx).await?;
        cx.checkpoint("farm-reference-signed", &signed);
        node::control(&cx, job.fixture, &signed).await?;
        finalizer.finalize(job.fixture, &signed).await.map(drop)
    })
}

fn finalize_one(job: Job) -> Case {
    Case::new(job.name(), [job.need(FinalizeInputs)], move |cx| async move {
        let [finalizer] = cast(&cx);
        let signed = job.signed(&cx).await?;
        node::control(&cx, job.fixture, &signed).await?;
        finalizer.finalize_input(job.fixture, &signed, 1).await.map(drop)
    })
}

pub fn extract(job: Job) -> Case {
    Case::new(job.name(), [job.need(Extract)], move |cx| async move {
        let [extractor] = cast(&cx);
        let finalized = job.finalized(&cx).await?;
        cx.checkpoint("farm-reference-finalized", &finalized);
        node::control(&cx, job.fixture, &finalized).await?;
        extractor.extract(&finalized).await
    })
}
