//! What a run's cells add up to, before known failures apply.

use std::collections::BTreeMap;

use farm_proto::{CellResult, Status};

#[derive(Default)]
pub(super) struct Census {
    /// The gravest status among each scenario's cells.
    pub scenarios: BTreeMap<String, Status>,
    pub checkpoints: u64,
}

fn gravity(status: &Status) -> u8 {
    match status {
        Status::Unsupported => 0,
        Status::Passed => 1,
        Status::Unverified => 2,
        Status::Error => 3,
        Status::Failed | Status::Known => 4,
    }
}

impl Census {
    pub fn of(results: &[CellResult]) -> Self {
        let mut census = Self::default();
        for result in results {
            census.add(result.scenario.clone(), result.status);
            census.checkpoints += result.checkpoints.len() as u64;
        }
        census
    }

    pub fn merge(&mut self, other: Self) {
        other.scenarios.into_iter().for_each(|(scenario, status)| self.add(scenario, status));
        self.checkpoints += other.checkpoints;
    }

    fn add(&mut self, scenario: String, status: Status) {
        let gravest = self.scenarios.entry(scenario).or_insert(status);
        *gravest = std::cmp::max_by_key(*gravest, status, gravity);
    }
}
