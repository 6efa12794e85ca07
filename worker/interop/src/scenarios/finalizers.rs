//! What finalizers and extractors are handed in the wild.

use farm_engine::{Case, Scenario};
use farm_fixtures::{
    Fixture,
    Key::{self, K1, K2, K3, K4},
};
use farm_judge::{Field, Location, Observation, Psbt, rules, signature};
use farm_proto::{
    Label,
    adapter::Operation::{Extract, Finalize, FinalizeInputs},
};

use super::scenario;
use crate::{
    actor::cast,
    job::Job,
    material::{MULTISIG, SPENDS, pair},
    node, reference,
    solo::prefixed,
};

const CATEGORY: &str = "finalizers";

const ECDSA_MULTISIG: [&str; 3] = ["p2wsh-2-of-3", "p2sh-p2wsh-2-of-3", "p2sh-2-of-3"];

/// The spends whose signatures name their key, so that a stranger's can be among them.
const KEYED: [&str; 5] = ["p2pkh", "p2wpkh", "p2wsh-2-of-3", "p2tr-scriptpath", "p2tr-2-of-2"];

/// Turns a fixture's unsigned PSBT into what the finalizer gets.
type Prepare = fn(&Psbt, &Fixture) -> Psbt;

/// What is right for a finalizer to do with it.
#[derive(Clone, Copy)]
enum Due {
    Finalize,
    FinalizeOrRefuse,
    /// The last input lacks signatures.
    Refuse,
    /// The signature is at odds with the declared type, which the judge itself objects to.
    RefuseSighash,
    /// The signature does not verify. BIP174 does not say that a finalizer must find that out.
    RefuseIfItVerifies,
}

pub fn scenarios() -> Vec<Scenario> {
    let cases = |name: &'static str, spends: &[&str], due, prepare: Prepare| {
        Job::each(spends.to_vec()).map(|job| prefixed(name, finalizer_case(job, due, prepare))).collect::<Vec<_>>()
    };
    let pairs = SPENDS.map(pair);
    let pairs: Vec<&str> = pairs.iter().map(String::as_str).collect();
    let signatures = [
        cases("reversed", &MULTISIG, Due::Finalize, |psbt, fixture| signed_by(psbt, fixture, &[K2, K1])),
        cases("first-and-third", &ECDSA_MULTISIG, Due::Finalize, |psbt, fixture| signed_by(psbt, fixture, &[K3, K1])),
        cases("second-and-third", &ECDSA_MULTISIG, Due::Finalize, |psbt, fixture| signed_by(psbt, fixture, &[K2, K3])),
        cases("surplus", &ECDSA_MULTISIG, Due::Finalize, |psbt, fixture| signed_by(psbt, fixture, &[K1, K2, K3])),
        cases("foreign-extra", &KEYED, Due::FinalizeOrRefuse, |psbt, fixture| {
            signed_by(psbt, fixture, &[&[K4], &fixture.signers()[..]].concat())
        }),
        cases("foreign-instead", &KEYED, Due::Refuse, |psbt, fixture| {
            signed_by(psbt, fixture, &[&fixture.signers()[1..], &[K4]].concat())
        }),
        cases("too-few", &MULTISIG, Due::Refuse, |psbt, fixture| signed_by(psbt, fixture, &[K1])),
        cases("unsigned", &SPENDS, Due::Refuse, |psbt, _| psbt.clone()),
        cases("other-input-unsigned", &pairs, Due::Refuse, |psbt, fixture| {
            signed_by(psbt, fixture, &fixture.signers())
        }),
        cases("invalid", &SPENDS, Due::RefuseIfItVerifies, for_another_transaction),
    ];
    let taproot = ["p2tr-keypath", "p2tr-scriptpath"];
    let sighashes = [
        cases("none-declared-all", &SPENDS, Due::RefuseSighash, |psbt, fixture| at_odds(psbt, fixture, 0x02, 0x01)),
        cases("all-declared-anyonecanpay", &SPENDS, Due::RefuseSighash, |psbt, fixture| {
            at_odds(psbt, fixture, 0x01, 0x81)
        }),
        cases("64-bytes-declared-all", &taproot, Due::RefuseSighash, |psbt, fixture| {
            at_odds(psbt, fixture, 0x00, 0x01)
        }),
        cases("65-bytes-declared-default", &taproot, Due::RefuseSighash, |psbt, fixture| {
            at_odds(psbt, fixture, 0x01, 0x00)
        }),
    ];
    let finals: [(_, &'static [usize]); 3] = [("first", &[0]), ("last", &[1]), ("all", &[0, 1])];
    let already =
        Job::each(&pairs).flat_map(|job| finals.map(|(name, indexes)| prefixed(name, already_final(job, indexes))));
    let unfinished = Job::each(&pairs).flat_map(|job| {
        [("none-final", 0), ("one-final", 1)].map(|(name, finals)| prefixed(name, extract_unfinished(job, finals)))
    });
    vec![
        scenario(
            CATEGORY,
            "finalize-signatures",
            "Finalize with signatures reordered, surplus, foreign, missing or invalid",
            signatures.concat(),
        ),
        scenario(
            CATEGORY,
            "finalize-sighash-mismatch",
            "Refuse a signature at odds with the declared sighash type",
            sighashes.concat(),
        ),
        scenario(CATEGORY, "finalize-already-final", "Finalize a PSBT in which some inputs are final already", already),
        scenario(CATEGORY, "extract-unfinished", "Refuse to extract while an input is not final", unfinished),
    ]
}

/// The first input signed by these keys, whose signatures stand in this order.
fn signed_by(psbt: &Psbt, fixture: &Fixture, keys: &[Key]) -> Psbt {
    reference::sign_inputs(psbt, fixture, keys.iter().map(|&key| (0, key)))
}

fn at_odds(psbt: &Psbt, fixture: &Fixture, used: u32, declared: u32) -> Psbt {
    reference::declaring(&reference::sign(&reference::declaring(psbt, used), fixture, &fixture.signers()), declared)
}

fn for_another_transaction(psbt: &Psbt, fixture: &Fixture) -> Psbt {
    let mut other = fixture.transaction.clone();
    other.output[0].value -= bitcoin::Amount::ONE_SAT;
    let other = reference::in_version(psbt, 0).edited(|psbt| psbt.set_unsigned_transaction(&other));
    reference::cosign(psbt, &other, fixture, &fixture.signers())
}

fn finalizer_case(job: Job, due: Due, prepare: Prepare) -> Case {
    job.case(Finalize, move |cx| async move {
        let ([finalizer], fixture) = (cast(&cx), job.fixture);
        let psbt = prepare(&job.unsigned(&cx).await?, fixture);
        cx.checkpoint("farm-reference-signed", &psbt);
        let (label, why) = match due {
            Due::Finalize | Due::FinalizeOrRefuse => {
                node::control(&cx, fixture, &psbt).await?;
                let leave =
                    matches!(due, Due::FinalizeOrRefuse).then_some((&rules::FINALIZER_COMPLETE, Label::Unspecified));
                return finalizer.finalize(fixture, &psbt, leave).await.map(drop);
            }
            Due::RefuseSighash => (Label::Allowed, ""),
            Due::Refuse => (Label::Violation, "it lacks a signature that its script needs"),
            Due::RefuseIfItVerifies => (Label::Unspecified, "its signature is for another transaction"),
        };
        // Older nodes finalize despite the declared type, so Core is no control for that.
        if !matches!(due, Due::RefuseSighash) {
            let refused = node::finalize(&cx, &psbt).await?.is_err();
            cx.assert_reference("core-refused", refused.then_some(()).ok_or_else(|| "Core finalized it".into()))?;
        }
        let returned = match finalizer.try_finalize(&fixture.id, &psbt).await? {
            Ok(returned) => returned,
            Err(refusal) => return finalizer.refused(Finalize, &refusal, None),
        };
        let last = returned.inputs.len() - 1;
        let observation = match returned.inputs[last].is_final() {
            true if matches!(due, Due::RefuseSighash) => None,
            true => Some(Observation::new(
                &rules::FINALIZER_COMPLETE,
                label,
                format!("finalized {}, although {why}", Location::input(last)),
            )),
            false => {
                Some(Observation::new(&rules::WORK_DONE, Label::Allowed, "left the input as it was, and gave no error"))
            }
        };
        finalizer.assert(Finalize, "refused", observation)
    })
}

fn already_final(job: Job, indexes: &'static [usize]) -> Case {
    job.case(Finalize, move |cx| async move {
        let [finalizer] = cast(&cx);
        let psbt = reference::finalize_inputs(&job.signed(&cx).await?, job.fixture, indexes.iter().copied());
        cx.checkpoint("farm-reference-finalized", &psbt);
        node::control(&cx, job.fixture, &psbt).await?;
        // Refusing stops nobody if there is nothing left to do, or if the caller can ask for the other input alone.
        let harmless = indexes.len() == psbt.inputs.len() || finalizer.claims(FinalizeInputs);
        finalizer
            .finalize(job.fixture, &psbt, harmless.then_some((&rules::WORKFLOW_COMPLETED, Label::Unspecified)))
            .await
            .map(drop)
    })
}

/// The other inputs have no signatures either, so that an extractor which also finalizes cannot finish them.
fn extract_unfinished(job: Job, finals: usize) -> Case {
    job.case(Extract, move |cx| async move {
        let [extractor] = cast(&cx);
        let psbt = reference::finalize_inputs(&job.signed(&cx).await?, job.fixture, 0..finals).edited(|psbt| {
            for input in &mut psbt.inputs {
                let fields: Vec<Field> = signature::signatures(input).map(|(field, _)| field).collect();
                fields.into_iter().for_each(|field| input.remove(field));
            }
        });
        cx.checkpoint("farm-reference-unfinished", &psbt);
        extractor.try_extract(&psbt).await?.or_else(|refusal| extractor.refused(Extract, &refusal, None))
    })
}
