//! The workflow of several libraries: a PSBT goes from one to the next, and each step is judged before the next begins.

use farm_engine::{Case, Context, Flow};
use farm_fixtures::Key;
use farm_judge::Psbt;
use farm_proto::adapter::Operation;

use crate::{actor::Actor, job::Job, reference};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Roundtrip,
    /// To the other version.
    Convert,
    /// With every key that has not signed yet.
    Sign,
    /// With one key, in place.
    SignWith(Key),
    /// With one key, on a copy that waits for [`Step::Combine`].
    SignCopy(Key),
    /// The waiting copies. If there is only one, the PSBT itself comes first.
    Combine,
    Finalize,
    FinalizeInput(usize),
    Extract,
    /// The farm's own steps, which take no library.
    ReferenceSign(Key),
    ReferenceSignCopy(Key),
    ReferenceFinalize,
    ReferenceFinalizeInput(usize),
}

impl Step {
    pub fn operation(self) -> Option<Operation> {
        Some(match self {
            Self::Roundtrip => Operation::Roundtrip,
            Self::Convert => Operation::Convert,
            Self::Sign | Self::SignWith(_) | Self::SignCopy(_) => Operation::Sign,
            Self::Combine => Operation::Combine,
            Self::Finalize => Operation::Finalize,
            Self::FinalizeInput(_) => Operation::FinalizeInputs,
            Self::Extract => Operation::Extract,
            Self::ReferenceSign(_)
            | Self::ReferenceSignCopy(_)
            | Self::ReferenceFinalize
            | Self::ReferenceFinalizeInput(_) => return None,
        })
    }
}

/// A case with one role for each step that takes a library.
pub fn pipeline(job: Job, steps: &[Step]) -> Case {
    let (mut at, mut roles) = (job, Vec::new());
    for operation in steps.iter().filter_map(|step| step.operation()) {
        roles.push(at.need(operation));
        if operation == Operation::Convert {
            at.version = 2 - at.version;
        }
    }
    let steps = steps.to_vec();
    Case::new(job.name(), roles, move |cx| {
        let steps = steps.clone();
        async move {
            let unsigned = job.unsigned(&cx).await?;
            let mut state = State {
                cx: &cx,
                job,
                psbt: unsigned.clone(),
                unsigned,
                copies: Vec::new(),
                waiting: job.fixture.signers(),
                roles: 0,
            };
            for step in steps {
                state.take(step).await?;
            }
            Ok(())
        }
    })
}

struct State<'a> {
    cx: &'a Context,
    job: Job,
    unsigned: Psbt,
    psbt: Psbt,
    copies: Vec<Psbt>,
    /// The keys that have not signed yet.
    waiting: Vec<Key>,
    /// How many roles have played.
    roles: usize,
}

impl State<'_> {
    async fn take(&mut self, step: Step) -> Flow {
        // Only now: a wallet that signed earlier would have put its own origins back.
        if step == Step::Convert && self.psbt.version() == 0 {
            (self.psbt, self.unsigned) = (reference::with_paths(&self.psbt), reference::with_paths(&self.unsigned));
        }
        let (actor, fixture, psbt) = (Actor::new(self.cx, self.roles), self.job.fixture, &self.psbt);
        self.roles += usize::from(step.operation().is_some());
        let keys = match step {
            Step::Sign => self.waiting.clone(),
            Step::SignWith(key) | Step::SignCopy(key) | Step::ReferenceSign(key) | Step::ReferenceSignCopy(key) => {
                vec![key]
            }
            _ => Vec::new(),
        };
        self.waiting.retain(|key| !keys.contains(key));
        if step.operation().is_none() {
            // The farm's own steps cannot work on what a library has damaged.
            self.cx.stop_if_blamed()?;
        }
        let returned = match step {
            Step::Roundtrip => actor.roundtrip(psbt).await?,
            Step::Convert => actor.convert(psbt).await?,
            Step::Sign | Step::SignWith(_) | Step::SignCopy(_) => actor.sign(fixture, &keys, psbt).await?,
            Step::Combine => {
                let copies = std::mem::take(&mut self.copies);
                let sources: Vec<&Psbt> = (copies.len() < 2).then_some(psbt).into_iter().chain(&copies).collect();
                actor.combine(&sources).await?
            }
            Step::Finalize => actor.finalize(fixture, psbt, None).await?.unwrap_or_default(),
            Step::FinalizeInput(index) => actor.finalize_input(fixture, psbt, index).await?,
            Step::Extract => return actor.extract(psbt).await,
            Step::ReferenceSign(_) => reference::sign(psbt, fixture, &keys),
            Step::ReferenceSignCopy(_) => {
                reference::sign(&reference::in_version(&self.unsigned, psbt.version()), fixture, &keys)
            }
            Step::ReferenceFinalize => reference::finalize(psbt, fixture),
            Step::ReferenceFinalizeInput(index) => reference::finalize_inputs(psbt, fixture, [index]),
        };
        let is_copy = matches!(step, Step::SignCopy(_) | Step::ReferenceSignCopy(_));
        match step.operation() {
            // Core sees it first, so nobody is blamed for a PSBT that could never be finalized.
            Some(operation @ (Operation::Sign | Operation::Combine)) => {
                let others = fixture.signers().into_iter().filter(|key| !keys.contains(key)).collect();
                let absent = if is_copy { &others } else { &self.waiting };
                let cosigned = reference::cosign(&returned, &self.unsigned, fixture, absent);
                actor.core_completes(operation, fixture, &cosigned).await?;
            }
            None => self.cx.checkpoint("farm-reference", &returned),
            _ => {}
        }
        if is_copy {
            self.copies.push(returned)
        } else {
            self.psbt = returned
        }
        Ok(())
    }
}
