//! Each library alone in each role, on every way of spending.

use farm_engine::{Case, Scenario};
use farm_fixtures::{
    Key::{K1, K2},
    named,
};
use farm_proto::adapter::Operation::{Convert, FinalizeInputs, Roundtrip};

use super::scenario;
use crate::{
    actor::cast,
    job::Job,
    material::{self, MULTISIG},
    node,
    pipeline::{
        Step::{Combine, ReferenceSignCopy},
        pipeline,
    },
    reference,
    solo::{self, prefixed},
};

const CATEGORY: &str = "roles";

pub fn scenarios() -> Vec<Scenario> {
    let spends = || Job::each(material::spends().chain(["mixed-p2wpkh-p2tr", "bip375-multi"]));
    let fixtures = Job::each(named::all().iter().map(|fixture| &fixture.id));
    let roundtrips = fixtures.map(solo::roundtrip).chain(spends().flat_map(|job| later_stages(job, false)));
    let conversions = spends().map(solo::convert).chain(spends().flat_map(|job| later_stages(job, true)));
    let combine = |job| pipeline(job, &[ReferenceSignCopy(K1), ReferenceSignCopy(K2), Combine]);
    vec![
        scenario(CATEGORY, "roundtrip", "Parse and serialize each fixture: unsigned, signed and finalized", roundtrips),
        scenario(CATEGORY, "sign", "Sign each way of spending", spends().map(solo::sign)),
        scenario(CATEGORY, "combine", "Combine two signers' copies", Job::each(MULTISIG).map(combine)),
        scenario(CATEGORY, "finalize", "Finalize each way of spending", spends().map(solo::finalize)),
        scenario(
            CATEGORY,
            "finalize-one-input",
            "Finalize one input of two",
            Job::each(material::spends().map(material::pair)).map(finalize_one),
        ),
        scenario(CATEGORY, "extract", "Extract the transaction of each way of spending", spends().map(solo::extract)),
        scenario(
            CATEGORY,
            "convert",
            "Convert each way of spending to the other PSBT version",
            conversions.chain([convert_without_paths()]),
        ),
    ]
}

fn later_stages(job: Job, converts: bool) -> [Case; 2] {
    [("signed", false), ("finalized", true)].map(|(stage, is_final)| {
        let case =
            Case::new(job.name(), [job.need(if converts { Convert } else { Roundtrip })], move |cx| async move {
                let [library] = cast(&cx);
                let psbt = if is_final { job.finalized(&cx).await? } else { job.signed(&cx).await? };
                if converts {
                    library.convert(&reference::with_paths(&psbt)).await
                } else {
                    library.parse_and_roundtrip(&psbt).await
                }
                .map(drop)
            });
        prefixed(stage, case)
    })
}

/// Every other conversion from v0 gets origins with paths, so that a library which needs them is still tested.
fn convert_without_paths() -> Case {
    let job = Job::new("p2wpkh", 0);
    Case::new("origin-without-path", [job.need(Convert)], move |cx| async move {
        let [converter] = cast(&cx);
        converter.convert(&job.unsigned(&cx).await?).await.map(drop)
    })
}

fn finalize_one(job: Job) -> Case {
    job.case(FinalizeInputs, move |cx| async move {
        let [finalizer] = cast(&cx);
        let signed = job.signed(&cx).await?;
        node::control(&cx, job.fixture, &signed).await?;
        finalizer.finalize_input(job.fixture, &signed, 1).await.map(drop)
    })
}
