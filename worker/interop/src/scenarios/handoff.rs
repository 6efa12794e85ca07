//! Each library's output as every other library's input.

use farm_engine::{Case, Scenario};
use farm_fixtures::Key::{K1, K2};

use super::scenario;
use crate::{
    job::Job,
    material::{MULTISIG, SINGLE_KEY},
    pipeline::{
        Step::{self, *},
        pipeline,
    },
    solo::prefixed,
};

const CATEGORY: &str = "handoff";

pub const SIGN_AND_COMBINE: [Step; 3] = [SignCopy(K1), SignCopy(K2), Combine];

/// For each role that makes a PSBT and each role that can take it next: the steps that bring a multisig there.
#[rustfmt::skip]
const RELAYS: &[&[Step]] = &[
    &[ReferenceSign(K1), Roundtrip, Roundtrip],
    &[ReferenceSign(K1), Roundtrip, SignWith(K2)],
    &[ReferenceSign(K1), Roundtrip, ReferenceSignCopy(K2), Combine],
    &[ReferenceSign(K1), ReferenceSign(K2), Roundtrip, Finalize],
    &[ReferenceSign(K1), ReferenceSign(K2), ReferenceFinalize, Roundtrip, Extract],
    &[ReferenceSign(K1), Roundtrip, Convert],

    &[SignWith(K1), Roundtrip],
    &[SignWith(K1), SignWith(K2)],
    &[SignWith(K1), ReferenceSignCopy(K2), Combine],
    &[ReferenceSign(K1), SignWith(K2), Finalize],
    &[SignWith(K1), Convert],

    &[ReferenceSignCopy(K1), Combine, Roundtrip],
    &[ReferenceSignCopy(K1), Combine, SignWith(K2)],
    &[ReferenceSignCopy(K1), Combine, ReferenceSignCopy(K2), Combine],
    &[ReferenceSign(K1), ReferenceSignCopy(K2), Combine, Finalize],
    &[ReferenceSign(K1), ReferenceSign(K2), ReferenceFinalize, ReferenceSignCopy(K1), Combine, Extract],
    &[ReferenceSignCopy(K1), Combine, Convert],

    &[ReferenceSign(K1), ReferenceSign(K2), Finalize, Roundtrip],
    &[ReferenceSign(K1), ReferenceSign(K2), Finalize, ReferenceSignCopy(K1), Combine],
    &[ReferenceSign(K1), ReferenceSign(K2), Finalize, Extract],
    &[ReferenceSign(K1), ReferenceSign(K2), Finalize, Convert],

    &[ReferenceSign(K1), Convert, Roundtrip],
    &[ReferenceSign(K1), Convert, SignWith(K2)],
    &[ReferenceSign(K1), Convert, ReferenceSignCopy(K2), Combine],
    &[ReferenceSign(K1), ReferenceSign(K2), Convert, Finalize],
    &[ReferenceSign(K1), ReferenceSign(K2), ReferenceFinalize, Convert, Extract],
    &[ReferenceSign(K1), Convert, Convert],
];

pub fn scenarios() -> Vec<Scenario> {
    let four_roles = |job| pipeline(job, &[SignCopy(K1), SignCopy(K2), Combine, Finalize]).each_pair_once();
    let relays =
        Job::each(["p2wsh-2-of-3", "p2tr-2-of-2"]).flat_map(|job| RELAYS.iter().map(move |steps| relay(job, steps)));
    // For libraries that hold PSBTv2 but claim no multisig: an input for each key.
    let single_keys = Job::each(["bip375-multi"]).flat_map(|job| {
        RELAYS
            .iter()
            .filter(move |steps| job.version == 2 || steps.contains(&Convert))
            .map(move |steps| relay(job, steps))
    });
    let relays = relays.chain(single_keys);
    vec![
        scenario(
            CATEGORY,
            "handoff",
            "One library signs, another finalizes, and Core accepts",
            Job::each(SINGLE_KEY).map(|job| pipeline(job, &[Sign, Finalize])),
        ),
        scenario(
            CATEGORY,
            "multisig-handoff",
            "Two libraries sign a 2-of-3, a third combines, a fourth finalizes, and Core accepts",
            Job::each(["p2wsh-2-of-3"]).map(four_roles),
        ),
        scenario(
            CATEGORY,
            "multisig-combine",
            "Two libraries sign, a third combines, and Core finalizes and accepts",
            Job::each(MULTISIG).map(|job| pipeline(job, &SIGN_AND_COMBINE).each_pair_once()),
        ),
        scenario(CATEGORY, "relay", "What one library makes in each role, another takes in each role", relays),
    ]
}

fn relay(job: Job, steps: &[Step]) -> Case {
    let roles: Vec<_> = steps.iter().filter_map(|step| step.operation()).map(|operation| operation.name()).collect();
    prefixed(&roles.join("-"), pipeline(job, steps).two_different())
}
