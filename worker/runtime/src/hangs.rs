//! Keeps a library that hangs on everything from holding a run up for days.

use std::{collections::HashMap, time::Duration};

use farm_proto::{Answer, Fault, adapter::Operation};

/// An operation is given up once its timeouts in a row come to this.
const PATIENCE: Duration = Duration::from_secs(5 * 60);

#[derive(Default)]
pub(crate) struct Hangs(HashMap<Operation, Duration>);

impl Hangs {
    pub fn record(&mut self, operation: Operation, answer: &Answer, timeout: Duration) {
        let lost = self.0.entry(operation).or_default();
        *lost =
            if matches!(answer, Answer::Fault { kind: Fault::Timeout, .. }) { *lost + timeout } else { Duration::ZERO };
    }

    pub fn is_hopeless(&self, operation: Operation) -> bool {
        self.0.get(&operation).is_some_and(|lost| *lost >= PATIENCE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_unbroken_row_of_timeouts_gives_an_operation_up() {
        let (mut hangs, timeout) = (Hangs::default(), Answer::fault(Fault::Timeout, "hung"));
        for answer in [&timeout, &Answer::rejected("signing.failed", "no"), &timeout] {
            hangs.record(Operation::Sign, answer, PATIENCE / 2);
            assert!(!hangs.is_hopeless(Operation::Sign));
        }
        hangs.record(Operation::Sign, &timeout, PATIENCE / 2);
        assert!(hangs.is_hopeless(Operation::Sign) && !hangs.is_hopeless(Operation::Combine));
    }
}
