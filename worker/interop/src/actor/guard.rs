//! Valid PSBTs with a request that must be refused.

use farm_engine::Flow;
use farm_judge::{Observation, Rule};
use farm_proto::{Label, adapter::Operation};

use super::{Actor, Attempt, Refusal};

impl Actor<'_> {
    /// Passes on a refusal only if the request got as far as the check that it is meant to test.
    pub(super) fn past_parser(self, operation: Operation, refusal: Refusal) -> Flow<Refusal> {
        if refusal.is_by_parser() || refusal.is_by_adapter() {
            self.require(operation, Err(refusal))
        } else {
            Ok(refusal)
        }
    }

    /// Any answer to `request` but a refusal of `class` breaks `rule`.
    pub fn assert_refused_as<T>(
        self,
        operation: Operation,
        request: &str,
        attempt: Attempt<T>,
        class: &str,
        rule: &'static Rule,
    ) -> Flow {
        let answer = match attempt {
            Ok(_) => Some("success".to_owned()),
            Err(refusal) => {
                let refusal = self.past_parser(operation, refusal)?;
                (refusal.class != class).then(|| format!("`{}` ({})", refusal.class, refusal.message))
            }
        };
        let violation =
            |answer| Observation::violation(rule, format!("answered {request} with {answer}, not `{class}`"));
        let credit =
            format!("is not what refuses {request}: that guard is its adapter's, and counts as farm-reference");
        let credit = Observation::new(rule, Label::Note, credit);
        self.assert(operation, "refused", [answer.map_or(credit, violation)])
    }
}
