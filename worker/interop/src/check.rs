//! A user's own PSBT through one library, as a cell of a scenario that is made for it. Nothing is asked but to parse,
//! write and convert.

mod latitude;

use std::sync::Arc;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use farm_engine::{Case, Catalog, Context, Engine, Flow, Need, Recorded, Scenario, Transport};
use farm_judge::{
    Observation, rules,
    saved::Saved,
    silent_payment,
    verdict::{Outcome, Verdict},
};
use farm_proto::{
    Answer, Cell, Fault, Label, Library, Status,
    adapter::{
        MAX_LINE_BYTES,
        Operation::{Convert, NativeParse, Roundtrip},
        feature,
    },
};
use serde_json::json;

use crate::{actor::cast, job::need};

const SCENARIO: &str = "check";

/// In base64 it leaves a line room for the envelope, and for an answer that has grown.
const MAX_BYTES: usize = 3_000_000;
const _: () = assert!(MAX_BYTES / 3 * 4 + (128 << 10) < MAX_LINE_BYTES);

pub struct Check {
    subject: Arc<Subject>,
    catalog: Catalog,
}

struct Subject {
    saved: Saved,
    base64: String,
}

impl Check {
    pub fn new(saved: Saved) -> Self {
        let mut parser = saved.version().into_iter().fold(Need::of(NativeParse).and(Roundtrip), Need::version);
        // BIP375: until every script is computed, it is no PSBTv2 to a library that does not know the fields.
        if saved.is_valid() && saved.psbt.outputs.iter().any(silent_payment::is_pending) {
            parser = parser.feature(feature::BIP375_FIELDS);
        }
        let subject = Arc::new(Subject { base64: BASE64_STANDARD.encode(&saved.bytes), saved });
        let case = |name: &str, need: Need, converts: bool| {
            let subject = subject.clone();
            Case::new(name, [need], move |cx| subject.clone().offer(cx, converts))
        };
        let cases = vec![case(Roundtrip.name(), parser, false), case(Convert.name(), need(Convert, 0), true)];
        let scenario = Scenario { id: SCENARIO, title: "A user's own PSBT", category: SCENARIO, cases };
        let catalog = Catalog::new(vec![Engine { scenarios: vec![scenario], grants: |_| Default::default() }]);
        Self { subject, catalog }
    }

    pub fn saved(&self) -> &Saved {
        &self.subject.saved
    }

    /// The PSBT as the libraries get it.
    pub fn base64(&self) -> &str {
        &self.subject.base64
    }

    pub async fn run(&self, library: &Library, transport: Box<dyn Transport>) -> Verdict {
        let claims_v0 = library.bundle.as_ref().is_ok_and(|bundle| bundle.capabilities.psbt_versions.contains(&0));
        let is_conversion = self.saved().version() == Some(0) && !claims_v0 && library.has_feature(feature::V0_TO_V2);
        let verdict = |outcome, detail, findings| Verdict {
            library: library.name.clone(),
            release: library.release.clone(),
            outcome,
            is_conversion,
            detail,
            findings,
        };
        if let Err(missing) = &library.bundle {
            return verdict(Outcome::Unavailable, Some(missing.reason.clone()), Vec::new());
        }
        if self.saved().bytes.len() > MAX_BYTES {
            let why = "not asked: the farm cannot hand a library a PSBT of more than 3,000,000 bytes";
            return verdict(Outcome::Unavailable, Some(why.into()), Vec::new());
        }
        let case = if is_conversion { Convert } else { Roundtrip };
        let cell = Cell { scenario: SCENARIO.into(), case: case.name().into(), libraries: vec![library.key()] };
        let recorded = self.catalog.run(&cell, &std::slice::from_ref(library).into(), transport).await;
        let (outcome, detail) = self.outcome(&recorded);
        let findings = if outcome == Outcome::Unavailable { Vec::new() } else { recorded.result.findings };
        verdict(outcome, detail, findings)
    }

    fn outcome(&self, Recorded { result, exchanges, .. }: &Recorded) -> (Outcome, Option<String>) {
        match result.status {
            Status::Unsupported => return (Outcome::Unsupported, None),
            status if status.is_undecided() => return (Outcome::Unavailable, result.detail.clone()),
            _ => {}
        }
        let answers = || exchanges.iter().map(|exchange| &exchange.answer);
        let broke_protocol = result.violations().find(|finding| {
            [rules::ADAPTER_RESPONDS.id, rules::CAPABILITY_DECLARED.id].contains(&finding.rule.as_str())
        });
        let refusal = answers().find_map(|answer| match answer {
            Answer::Rejected { class, message } if !class.starts_with("reference.") => Some(message),
            _ => None,
        });
        let is_echoed = answers().any(|answer| matches!(answer, Answer::Ok(output) if output["psbt"] == self.base64()));
        let outcome = match (answers().next_back(), broke_protocol, refusal) {
            (Some(Answer::Fault { kind: Fault::Crashed, .. }), ..) => Outcome::Crashed,
            (Some(Answer::Fault { kind: Fault::Timeout, .. }), ..) => Outcome::Timeout,
            (_, Some(finding), _) => return (Outcome::Unavailable, Some(format!("its adapter {}", finding.summary))),
            // To refuse an invalid PSBT is right, so no finding has the reason.
            (.., Some(message)) => return (Outcome::Rejected, (!self.saved().is_valid()).then(|| message.clone())),
            _ if !self.saved().is_valid() && is_echoed => Outcome::Identical,
            _ if !self.saved().is_valid() || result.findings.iter().any(|seen| seen.label == Label::Violation) => {
                Outcome::Changed
            }
            _ if is_echoed => Outcome::Identical,
            _ => Outcome::Equivalent,
        };
        (outcome, None)
    }
}

impl Subject {
    async fn offer(self: Arc<Self>, cx: Context, converts: bool) -> Flow {
        let ([library], Saved { psbt, problem, .. }) = (cast(&cx), &self.saved);
        let Some(problem) = problem else {
            return match (converts, latitude::to_refuse(psbt)) {
                (true, leave) => {
                    // BIP370 wants version 2 or more of a PSBT that others may add to.
                    let is_old = psbt.unsigned_transaction().is_ok_and(|transaction| transaction.version.0 < 1);
                    let leave = leave.or(is_old.then_some((&rules::WORKFLOW_COMPLETED, Label::Unspecified)));
                    library.settle(Convert, library.try_convert(psbt).await?, leave).map(drop)
                }
                (false, None) => library.parse_and_roundtrip(psbt).await.map(drop),
                (false, leave) => library.settle(Roundtrip, library.try_roundtrip(psbt).await?, leave).map(drop),
            };
        };
        let (rule, label) = latitude::to_accept(problem, cx.library(0));
        let what = format!("a PSBT that is invalid: {problem}");
        if converts {
            return match library.ask(Convert, &json!({"psbt": self.base64, "targetVersion": 2})).await? {
                Ok(_) => {
                    library.assert(Convert, "refused", [Observation::new(rule, label, format!("accepted {what}"))])
                }
                Err(refusal) => library.refused(Convert, &refusal, None),
            };
        }
        // First, to see what it would pass on: once it has accepted the PSBT, it is asked nothing more.
        drop(library.ask(Roundtrip, &json!({"psbt": self.base64})).await?);
        library.reject(&self.base64, &what, rule, label).await
    }
}
