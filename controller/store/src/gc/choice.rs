//! Which runs and bundles stay. No I/O.

use std::collections::{BTreeSet, HashMap};

use farm_proto::Digest;
use jiff::{SignedDuration, Timestamp};

use super::survey::Surveyed;
use crate::{
    cache::{RUNS_SEARCHED, may_reuse},
    layout::{self, CANCELLED, MANIFEST, PLAN},
};

/// An unfinished run in which nothing was written for this long has been abandoned.
const LONGEST_SILENCE: SignedDuration = SignedDuration::from_hours(7 * 24);

/// How long something may be in the store before the plan that it belongs to.
pub(super) const SETTLING_TIME: SignedDuration = SignedDuration::from_hours(24);

/// A run goes only if neither keeps it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Retention {
    /// Keeps this many of the newest finished runs, and the unfinished ones among and after them.
    pub count: usize,
    /// Keeps the runs in which something was written within this time.
    pub age: Option<SignedDuration>,
}

/// Why a run stays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Running,
    WithinCount,
    WithinAge,
    /// A running run may be copying cached results from it.
    MayBeRead,
}

impl Surveyed {
    fn is_finished(&self) -> bool {
        self.has(PLAN) && self.has(MANIFEST)
    }

    fn silence(&self, now: Timestamp) -> SignedDuration {
        let last_write = self.objects.iter().map(|object| object.written_at).max();
        last_write.or_else(|| layout::start_of(&self.id)).map_or(SignedDuration::MAX, |at| now.duration_since(at))
    }

    fn is_running(&self, now: Timestamp) -> bool {
        if self.has(PLAN) {
            !self.has(MANIFEST) && !self.has(CANCELLED) && self.silence(now) <= LONGEST_SILENCE
        } else {
            // Its plan may be on the way, and must then find the cancel mark.
            self.objects.iter().all(|object| object.path == CANCELLED) && self.silence(now) <= SETTLING_TIME
        }
    }
}

/// For each of `runs`, which come oldest first. A sweep and its confirmation stay or go together.
pub(super) fn reasons_to_keep(runs: &[Surveyed], retention: Retention, now: Timestamp) -> Vec<Option<Reason>> {
    let running: Vec<_> = runs.iter().enumerate().filter(|(_, run)| run.is_running(now)).collect();
    let mut reasons: HashMap<&str, Reason> = HashMap::new();
    let mut newer_finished = 0;
    for (place, run) in runs.iter().enumerate().rev() {
        let is_alike = |other: &&Surveyed| layout::is_confirmation(&other.id) == layout::is_confirmation(&run.id);
        let may_be_read = |&(reader_place, reader): &(usize, &Surveyed)| {
            // A reader that is resumed searches again, so it may also read runs that are newer than itself.
            let mut between = runs.get(place + 1..reader_place).unwrap_or_default().iter().filter(is_alike);
            between.nth(RUNS_SEARCHED - 1).is_none()
                && match (&reader.order, &run.order) {
                    (Some(order), Some(earlier)) => order.cache && may_reuse(order, earlier),
                    _ => reader.has(PLAN) && reader.order.is_none(),
                }
        };
        let reason = if run.is_running(now) {
            Some(Reason::Running)
        } else if newer_finished < retention.count {
            Some(Reason::WithinCount)
        } else if retention.age.is_some_and(|age| run.silence(now) <= age) {
            Some(Reason::WithinAge)
        } else {
            (run.is_finished() && running.iter().any(may_be_read)).then_some(Reason::MayBeRead)
        };
        if let Some(reason) = reason {
            reasons.entry(layout::principal(&run.id)).and_modify(|other| *other = reason.min(*other)).or_insert(reason);
        }
        newer_finished += usize::from(run.is_finished() && !layout::is_confirmation(&run.id));
    }
    runs.iter().map(|run| reasons.get(layout::principal(&run.id)).copied()).collect()
}

/// None if a plan cannot be read, since it may name anything.
pub(super) fn bundles_needed<'a>(runs: impl Iterator<Item = &'a Surveyed>) -> Option<BTreeSet<Digest>> {
    let mut needed = BTreeSet::new();
    for run in runs.filter(|run| run.has(PLAN) || run.order.is_some()) {
        let order = run.order.as_ref()?;
        needed.extend(order.libraries.iter().flat_map(|library| &library.bundle).map(|bundle| bundle.digest));
        needed.extend(order.node.iter().map(|node| node.digest).chain(order.vectors.values().copied()));
    }
    Some(needed)
}
