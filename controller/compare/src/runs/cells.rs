//! The changes in one pack's cells.

use std::{collections::BTreeMap, sync::Arc};

use farm_proto::{CellResult, Digest, Finding, Pack};
use farm_store::{StoreError, StoredRun};

use super::{Batch, Census, Entry, Index, Kind, facts::WireFacts};
use crate::{Behaviour, Change, Changed, Direction, changes};

pub(super) struct Pairing {
    pub base: Arc<StoredRun>,
    pub head: Arc<StoredRun>,
    pub index: Index,
    pub with_facts: bool,
}

/// A pack whose evidence is read only once it is asked for.
struct Evidence<'a> {
    run: &'a StoredRun,
    shard: usize,
    pack: Option<Pack>,
}

impl Evidence<'_> {
    async fn facts(&mut self, digest: Option<Digest>) -> Result<Option<WireFacts>, StoreError> {
        let Some(digest) = digest else { return Ok(None) };
        let pack = match &mut self.pack {
            Some(pack) => pack,
            unread => unread.insert(self.run.pack(self.shard).await?),
        };
        Ok(pack.evidence.psbts[&digest].facts.as_ref().map(|facts| WireFacts::of(facts, digest)))
    }
}

impl Pairing {
    /// A shard of the head, against the base.
    pub async fn compare(self: Arc<Self>, shard: usize) -> Result<(Batch, Census), StoreError> {
        let results = self.head.results(shard).await?;
        let (census, mut batch, mut differing) = (Census::of(&results), Batch::default(), BTreeMap::<_, Vec<_>>::new());
        for mut result in results {
            let behaviour = Behaviour::take(&mut result);
            match self.index.claim(&result, &behaviour) {
                None => batch.push(&about(Kind::CellAdded, None, Some(&result)).sides(None, Some(result.status))),
                Some(found) if found.is_alike => {}
                Some(found) => differing.entry(found.shard).or_default().push((found.place, result, behaviour)),
            }
        }
        let mut head_evidence = Evidence { run: &self.head, shard, pack: None };
        for (shard, cells) in differing {
            let mut base_evidence = Evidence { run: &self.base, shard, pack: None };
            let mut earlier = self.base.results(shard).await?;
            let behaviours: Vec<_> = earlier.iter_mut().map(Behaviour::take).collect();
            for (place, after, behaviour) in cells {
                let before = &earlier[place];
                let same_release = |name: &str| release_of(before, name) == release_of(&after, name);
                for change in changes(&behaviours[place], &behaviour, same_release) {
                    let mut entry = entry(change, before, &after);
                    if self.with_facts {
                        let (before, after) = digests(change.what, before, &after);
                        entry.before_facts = base_evidence.facts(before).await?;
                        entry.after_facts = head_evidence.facts(after).await?;
                    }
                    batch.push(&entry);
                }
            }
        }
        Ok((batch, census))
    }

    /// What is left of a shard of the base, once all the head is compared.
    pub async fn removed(self: Arc<Self>, shard: usize) -> Result<Batch, StoreError> {
        let (places, mut batch) = (self.index.unclaimed(shard), Batch::default());
        if !places.is_empty() {
            let results = self.base.results(shard).await?;
            for result in places.into_iter().map(|place| &results[place]) {
                batch.push(&about(Kind::CellRemoved, Some(result), None).sides(Some(result.status), None));
            }
        }
        Ok(batch)
    }
}

fn release_of<'a>(result: &'a CellResult, name: &str) -> Option<&'a String> {
    result.libraries.iter().find(|key| farm_proto::library_name(key) == name)
}

fn about(kind: Kind, before: Option<&CellResult>, after: Option<&CellResult>) -> Entry {
    let key = |result: &CellResult| result.cell().key();
    Entry {
        scenario_id: after.or(before).map(|result| result.scenario.clone()),
        cell: after.or(before).map(|result| result.id.clone()),
        before_key: before.map(key),
        after_key: after.map(key),
        ..Entry::new(kind, Direction::Neutral)
    }
}

fn digests(what: Changed, base: &CellResult, head: &CellResult) -> (Option<Digest>, Option<Digest>) {
    let Changed::Checkpoint { before, after, .. } = what else { return (None, None) };
    (before.map(|at| base.checkpoints[at].digest), after.map(|at| head.checkpoints[at].digest))
}

fn entry(Change { direction, what }: Change, base: &CellResult, head: &CellResult) -> Entry {
    use Kind::*;
    let entry = |kind| Entry { direction, ..about(kind, Some(base), Some(head)) };
    match what {
        Changed::Status => entry(CellStatusChanged).sides(Some(base.status), Some(head.status)),
        Changed::Assertion { name, before, after } => {
            let kind = Kind::of(&before, &after, [AssertionAdded, AssertionRemoved, AssertionChanged]);
            let word = |held| if held { "passed" } else { "failed" };
            Entry { assertion_name: Some(name.to_owned()), ..entry(kind) }.sides(before.map(word), after.map(word))
        }
        Changed::Finding { before, after } => {
            let (finding, label) = (after.or(before), |finding: &Finding| finding.label);
            let entry = Entry {
                finding_id: finding.map(|finding| finding.rule.clone()),
                implementation: finding.map(|finding| finding.library.clone()),
                field: finding.and_then(|finding| finding.field.clone()),
                ..entry(Kind::of(&before, &after, [FindingAdded, FindingRemoved, FindingChanged]))
            };
            entry.sides(before.map(label), after.map(label))
        }
        Changed::Checkpoint { stage, .. } => {
            let (before, after) = digests(what, base, head);
            Entry {
                stage: Some(stage.to_owned()),
                before_sha256: before.map(|digest| digest.hex()),
                after_sha256: after.map(|digest| digest.hex()),
                ..entry(Kind::of(&before, &after, [CheckpointAdded, CheckpointRemoved, CheckpointFactsChanged]))
            }
        }
    }
}
