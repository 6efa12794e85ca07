//! A library in one role of a cell. Every step asks it, judges the answer, and puts the findings down to it.
//!
//! This file has the steps that all roles share; each role's own are beside it.

mod constructor;
mod container;
mod control;
mod finalizer;
mod guard;
mod musig2;
mod signer;

use farm_engine::{Context, Flow, Stop};
use farm_fixtures::Fixture;
use farm_judge::{Code, Malformed, Observation, Psbt, Rule, rules};
use farm_proto::{Answer, BITCOIN_CORE, Label, adapter::Operation};
pub use musig2::Seat;
use serde_json::{Value, json};

use crate::{job::Leave, node};

/// What a library made of a request that it was free to refuse.
pub type Attempt<T> = Result<T, Refusal>;

pub struct Refusal {
    pub class: String,
    pub message: String,
}

impl Refusal {
    fn is_by_parser(&self) -> bool {
        matches!(self.class.as_str(), "psbt.native_parse_failed" | "psbt.parse_failed")
    }

    /// From a step that the library leaves to its caller, and so not the library's.
    fn is_by_adapter(&self) -> bool {
        self.class.starts_with("reference.")
    }
}

#[derive(Clone, Copy)]
pub struct Actor<'a> {
    pub cx: &'a Context,
    role: usize,
}

/// The libraries of a cell, in the order of its roles.
pub fn cast<const N: usize>(cx: &Context) -> [Actor<'_>; N] {
    std::array::from_fn(|role| Actor::new(cx, role))
}

/// The payload keys that name a grant.
pub fn granted(psbt: &Psbt, grant: &str) -> Value {
    json!({"psbt": psbt.to_base64(), "network": "regtest", "fixtureId": grant})
}

impl<'a> Actor<'a> {
    pub fn new(cx: &'a Context, role: usize) -> Self {
        Self { cx, role }
    }

    pub fn name(self) -> &'a str {
        &self.cx.library(self.role).name
    }

    pub fn claims(self, operation: Operation) -> bool {
        self.cx
            .library(self.role)
            .bundle
            .as_ref()
            .is_ok_and(|bundle| bundle.capabilities.operations.contains(&operation))
    }

    pub fn claims_version(self, version: u32) -> bool {
        self.cx
            .library(self.role)
            .bundle
            .as_ref()
            .is_ok_and(|bundle| bundle.capabilities.psbt_versions.contains(&version))
    }

    /// Records one assertion. The cell ends if the PSBT is no longer worth taking to Core.
    pub fn assert(self, operation: Operation, name: &str, observations: impl IntoIterator<Item = Observation>) -> Flow {
        let mut spoiled = false;
        let observations = observations.into_iter().inspect(|observation| spoiled |= spoils(observation));
        self.cx.assert(self.role, operation.name(), name, observations);
        if spoiled { Err(Stop::Blamed) } else { Ok(()) }
    }

    /// Records a violation, after which the cell cannot go on.
    pub fn blame(self, operation: Operation, name: &str, violation: Observation) -> Stop {
        self.cx.assert(self.role, operation.name(), name, [violation]);
        Stop::Blamed
    }

    /// Asks, and settles everything but success and refusal: faults are the library's, and a kit's refusal is ours.
    pub async fn ask(self, operation: Operation, payload: &Value) -> Flow<Attempt<Value>> {
        let violation =
            |rule, summary: String| self.blame(operation, "responded", Observation::violation(rule, summary));
        match self.cx.ask_adapter(self.role, operation, payload).await?.answer.clone() {
            Answer::Ok(output) => Ok(Ok(output)),
            Answer::Rejected { class, message }
                if ["protocol.", "policy.", "adapter."].iter().any(|kit| class.starts_with(kit)) =>
            {
                Err(Stop::Error(format!("the kit of {} refused {operation} ({class}): {message}", self.name())))
            }
            Answer::Rejected { class, message } => Ok(Err(Refusal { class, message })),
            // A constructor's claim is per action, and some lack one of an action's options.
            Answer::Unsupported { message } if operation == Operation::Construct => Err(self.unsupported(&message)),
            Answer::Unsupported { message } => Err(violation(
                &rules::CAPABILITY_DECLARED,
                format!("claims `{operation}`, and answered `unsupported`: {message}"),
            )),
            Answer::Fault { message, .. } => Err(violation(&rules::ADAPTER_RESPONDS, message)),
        }
    }

    /// Asks for a PSBT, which must be a valid one.
    pub async fn ask_psbt(self, operation: Operation, payload: &Value) -> Flow<Attempt<Psbt>> {
        match self.ask(operation, payload).await? {
            Ok(output) => self.read_psbt(operation, &output).map(Ok),
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    /// The `psbt` of an output, as a checkpoint.
    pub fn read_psbt(self, operation: Operation, output: &Value) -> Flow<Psbt> {
        let psbt = Psbt::from_base64(self.text(operation, output, "psbt")?).map_err(|malformed| {
            let summary = format!("returned an invalid PSBT: {malformed}");
            let violation = match malformed {
                Malformed::DuplicateKey { field, .. } => {
                    Observation::violation(&rules::KEYS_UNIQUE, summary).about(field)
                }
                Malformed::Field { field, .. } => {
                    Observation::violation(&rules::OUTPUT_WELL_FORMED, summary).about(field)
                }
                _ => Observation::violation(&rules::OUTPUT_WELL_FORMED, summary),
            };
            self.blame(operation, "well-formed", violation)
        })?;
        self.cx.checkpoint(format!("{}-{operation}", self.name()), &psbt);
        Ok(psbt)
    }

    fn text<'v>(self, operation: Operation, output: &'v Value, key: &str) -> Flow<&'v str> {
        let missing = || Observation::violation(&rules::ADAPTER_RESPONDS, format!("answered without a string `{key}`"));
        output[key].as_str().ok_or_else(|| self.blame(operation, "responded", missing()))
    }

    /// The result of valid work, which the library was not free to refuse.
    pub fn require<T>(self, operation: Operation, attempt: Attempt<T>) -> Flow<T> {
        self.require_under(&rules::VALID_ACCEPTED, operation, attempt)
    }

    /// The same, with the rule that a refusal by the library's parser breaks.
    pub fn require_under<T>(self, parse_rule: &'static Rule, operation: Operation, attempt: Attempt<T>) -> Flow<T> {
        attempt.map_err(|refusal| {
            let (rule, summary) = match &refusal.message {
                message if refusal.is_by_adapter() => {
                    return Stop::Error(format!("the adapter of {} could not {operation}: {message}", self.name()));
                }
                message if refusal.is_by_parser() => (parse_rule, format!("refused to parse a valid PSBT: {message}")),
                message => (&rules::WORKFLOW_COMPLETED, format!("refused to {operation} a valid PSBT: {message}")),
            };
            self.blame(operation, "accepted", Observation::violation(rule, summary))
        })
    }

    /// The result of work that the library may refuse only if it has `leave`. `None` if it did.
    pub fn settle<T>(self, operation: Operation, attempt: Attempt<T>, leave: Option<Leave>) -> Flow<Option<T>> {
        match (attempt, leave) {
            (Err(refusal), Some(_)) => self.refused(operation, &refusal, leave).map(|()| None),
            (attempt, _) => self.require(operation, attempt).map(Some),
        }
    }

    /// Records a refusal that was right, or with `remark` one that is worth knowing about.
    pub fn refused(self, operation: Operation, refusal: &Refusal, remark: Option<Leave>) -> Flow {
        if refusal.is_by_adapter() {
            return Err(self.unsupported(&format!("leaves this to its caller ({})", refusal.message)));
        }
        let summary = format!("refused to {operation}: {}", refusal.message);
        self.assert(operation, "refused", remark.map(|(rule, label)| Observation::new(rule, label, summary)))
    }

    pub fn unsupported(self, why: &str) -> Stop {
        self.cx.note(self.role, "hello", Observation::new(&rules::CAPABILITY_DECLARED, Label::Note, why));
        Stop::Unsupported(format!("{} {why}", self.cx.library(self.role).key()))
    }

    /// Has Core finalize and accept what this library returned from `operation`. Gives Core's finalized PSBT.
    pub async fn core_completes(self, operation: Operation, fixture: &Fixture, signed: &Psbt) -> Flow<Psbt> {
        let completed = node::complete(self.cx, fixture.standing, signed).await?;
        self.core_said(operation, completed)
    }

    pub fn core_said<T>(self, operation: Operation, verdict: Result<T, String>) -> Flow<T> {
        if self.name() == BITCOIN_CORE {
            let note =
                Observation::new(&rules::POLICY_ACCEPTED, Label::Note, "checks itself here: it is also the node");
            self.cx.note(self.role, operation.name(), note);
        }
        let violation = |why| Observation::violation(&rules::POLICY_ACCEPTED, format!("returned a PSBT, but {why}"));
        let accepted = verdict.map_err(|why| self.blame(operation, "core-accepted", violation(why)))?;
        self.assert(operation, "core-accepted", [])?;
        Ok(accepted)
    }
}

/// Whether Core's verdict after this would only repeat it.
fn spoils(observation: &Observation) -> bool {
    let fatal = [
        &rules::SIGNATURE_VALID,
        &rules::SIGNER_SIGHASH_TYPE,
        &rules::SIGNER_CHECKS_INPUT,
        &rules::SIGNATURES_PRESERVED,
        &rules::LOCKTIME_DETERMINATION,
        &rules::WORK_DONE,
    ];
    let identity = observation.code == Some(Code::TransactionIdentityChanged)
        || observation.field.is_some_and(|field| field.purpose() == farm_judge::field::Purpose::Identity);
    observation.is_violation() && (identity || fatal.contains(&observation.rule))
}
