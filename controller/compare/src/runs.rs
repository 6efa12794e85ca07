//! Compares two runs of any size. Memory holds a small index of the base; the changes go to a temporary file.

mod adapters;
mod cells;
mod census;
mod entry;
mod facts;
mod index;
mod spool;

use std::{io, pin::pin, sync::Arc};

use cells::Pairing;
use census::Census;
pub use entry::{Entry, Kind, Summary};
use farm_proto::Status;
use farm_store::{StoreError, StoredRun};
use futures::TryStreamExt;
use index::Index;
use jiff::Timestamp;
pub use spool::Spooled;
use spool::{Batch, Spool};

use crate::{Direction, Signals, packs, rules::paired};

#[derive(Debug, thiserror::Error)]
pub enum CompareError {
    #[error(transparent)]
    Run(#[from] StoreError),
    #[error("cannot keep the changes in a temporary file: {0}")]
    Spool(#[from] io::Error),
}

#[derive(Clone)]
pub struct Side {
    pub run: Arc<StoredRun>,
    /// What the run came to: `passed`, `failed`, or another word if the farm could not tell.
    pub outcome: &'static str,
}

/// A run, all of whose packs were found as its manifest lists them.
pub struct Verified {
    pub id: String,
    pub completed_at: Timestamp,
    pub outcome: &'static str,
    pub checkpoints: u64,
    /// Whether it has other releases than the pinned ones, so that a cell's id may name several results.
    pub has_releases: bool,
}

pub struct Comparison {
    pub base: Verified,
    pub head: Verified,
    pub summary: Summary,
    pub signals: Signals,
    spool: Spool,
}

impl Comparison {
    /// `with_facts` adds the wire facts of the checkpoints that differ, which takes their packs' evidence.
    pub async fn of(base: &Side, head: &Side, with_facts: bool) -> Result<Self, CompareError> {
        let (index, before) = Index::of(&base.run).await?;
        let pairing = Arc::new(Pairing { base: base.run.clone(), head: head.run.clone(), index, with_facts });
        let (mut spool, mut after) = (Spool::new()?, Census::default());
        let mut compared = pin!(packs::each(head.run.shards(), |shard| pairing.clone().compare(shard)));
        while let Some((batch, census)) = compared.try_next().await? {
            spool.append(batch)?;
            after.merge(census);
        }
        let mut removed = pin!(packs::each(base.run.shards(), |shard| pairing.clone().removed(shard)));
        while let Some(batch) = removed.try_next().await? {
            spool.append(batch)?;
        }

        let mut above = Batch::default();
        if base.outcome != head.outcome {
            let [before, after] = [base, head].map(|side| side.outcome.parse().unwrap_or(Status::Unverified));
            let direction = borne_out(Direction::between(before, after), spool.signals(None));
            above.push(&Entry::new(Kind::RunOutcomeChanged, direction).sides(Some(base.outcome), Some(head.outcome)));
        }
        adapters::changes(&base.run.plan.order, &head.run.plan.order).iter().for_each(|entry| above.push(entry));
        for (scenario, (before, after)) in paired(&before.scenarios, &after.scenarios) {
            let direction = before.zip(after).map(|(before, after)| Direction::between(*before, *after));
            let direction = borne_out(direction.unwrap_or(Direction::Neutral), spool.signals(Some(scenario)));
            let kind =
                Kind::of(&before, &after, [Kind::ScenarioAdded, Kind::ScenarioRemoved, Kind::ScenarioOutcomeChanged]);
            if before != after {
                let entry = Entry { scenario_id: Some(scenario.clone()), ..Entry::new(kind, direction) };
                above.push(&entry.sides(before, after));
            }
        }
        spool.append(above)?;
        let (base, head) = (Verified::of(base, &before), Verified::of(head, &after));
        Ok(Self { base, head, summary: spool.summary, signals: spool.signals(None), spool })
    }

    /// The run's outcome, adapters, capabilities, each scenario with its cells, and last the checkpoints.
    pub fn changes(&self) -> impl Iterator<Item = io::Result<Spooled>> {
        self.spool.read()
    }
}

/// An outcome also moves when cells come or go, or with the known failures, and no library is the worse for that.
fn borne_out(direction: Direction, beneath: Signals) -> Direction {
    match direction {
        Direction::Regression if beneath.regressions == 0 => Direction::Neutral,
        Direction::Improvement if beneath.improvements == 0 => Direction::Neutral,
        _ => direction,
    }
}

impl Verified {
    fn of(Side { run, outcome }: &Side, census: &Census) -> Self {
        Self {
            id: run.manifest.run.clone(),
            completed_at: run.manifest.completed_at,
            outcome,
            checkpoints: census.checkpoints,
            has_releases: run.plan.order.libraries.iter().any(|library| !library.pinned),
        }
    }
}
