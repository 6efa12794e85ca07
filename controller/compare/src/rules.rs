//! The change rules. Nothing is called better unless it was checked again, and a pure fix is never a regression.

use std::collections::BTreeMap;

use farm_proto::{Finding, Label, Status};

use crate::{Behaviour, Direction, behaviour::identity};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change<'a> {
    pub direction: Direction,
    pub what: Changed<'a>,
}

/// A side that lacks the thing is `None`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Changed<'a> {
    Status,
    /// Whether it held.
    Assertion {
        name: &'a str,
        before: Option<bool>,
        after: Option<bool>,
    },
    Finding {
        before: Option<&'a Finding>,
        after: Option<&'a Finding>,
    },
    /// Its place among the result's checkpoints.
    Checkpoint {
        stage: &'a str,
        before: Option<usize>,
        after: Option<usize>,
    },
}

/// How one cell changed. `same_release` says whether a library, by name, is at one release on both sides.
pub fn changes<'a>(base: &'a Behaviour, head: &'a Behaviour, same_release: impl Fn(&str) -> bool) -> Vec<Change<'a>> {
    let mut changes = Vec::new();
    let mut add = |direction, what| changes.push(Change { direction, what });
    if base.status != head.status {
        add(Direction::between(base.status, head.status), Changed::Status);
    }
    if base.status.is_undecided() || head.status.is_undecided() {
        return changes;
    }

    let assertions = |side: &'a Behaviour| numbered(side.assertions.iter().map(|made| (&*made.name, made.passed)));
    let assertions = paired(assertions(base), assertions(head));
    for (&(name, _), &(before, after)) in assertions.iter().filter(|(_, (before, after))| before != after) {
        let direction = match (before, after) {
            (Some(true), Some(false)) => Direction::Regression,
            (Some(false), Some(true)) if head.status != Status::Unsupported => Direction::Improvement,
            _ => Direction::Neutral,
        };
        add(direction, Changed::Assertion { name, before, after });
    }

    let checked_again = checked_again(base, head, assertions.into_values());
    let findings = |side: &'a Behaviour| {
        side.findings.chunk_by(|left, right| identity(left) == identity(right)).map(|same| (identity(&same[0]), same))
    };
    let wording = |same: Option<&'a [Finding]>| {
        same.unwrap_or_default().iter().map(|finding| (finding.label, &finding.operation, &finding.summary))
    };
    for ((.., library), (before, after)) in paired(findings(base), findings(head)) {
        if wording(before).eq(wording(after)) {
            continue;
        }
        let (before, after) = (before.map(|same| &same[0]), after.map(|same| &same[0]));
        let violates = |finding: Option<&Finding>| finding.is_some_and(|finding| finding.label == Label::Violation);
        let direction = match (violates(before), violates(after)) {
            (false, true) if same_release(library) && is_newly_reached(base, head, library) => Direction::Neutral,
            (false, true) => Direction::Regression,
            (true, false) if checked_again => Direction::Improvement,
            _ => Direction::Neutral,
        };
        add(direction, Changed::Finding { before, after });
    }

    let stages = |side: &'a Behaviour| numbered(side.stages.iter().zip(0..).map(|(stage, at)| (&*stage.name, at)));
    for ((stage, _), (before, after)) in paired(stages(base), stages(head)) {
        if before.map(|at: usize| &base.stages[at]) != after.map(|at| &head.stages[at]) {
            add(Direction::Neutral, Changed::Checkpoint { stage, before, after });
        }
    }
    changes
}

/// Whether the head got as far as the steps at which the base failed.
fn checked_again(
    base: &Behaviour,
    head: &Behaviour,
    assertions: impl Iterator<Item = (Option<bool>, Option<bool>)>,
) -> bool {
    // The worst that became of the base's failed assertions: not made, failed or held.
    let worst = assertions.filter(|(before, _)| *before == Some(false)).map(|(_, after)| after).min().flatten();
    match (head.status, worst) {
        (Status::Unsupported, _) => false,
        (Status::Passed, _) | (_, Some(true)) => true,
        (_, Some(false)) => head.progress() >= base.progress(),
        (_, None) => head.progress() > base.progress(),
    }
}

/// Whether the base failed before the step at which `library` now fails. It may have had an earlier role too.
fn is_newly_reached(base: &Behaviour, head: &Behaviour, library: &str) -> bool {
    let first_failure = head.assertions_of(library).find(|(_, assertion)| !assertion.passed);
    base.status == Status::Failed
        && (base.assertions_of(library).next().is_none()
            || base.assertions_of(library).all(|(_, assertion)| assertion.passed)
                && first_failure.is_some_and(|(place, _)| place >= base.assertions.len()))
}

/// Tells the repeats of a name apart by counting them.
fn numbered<'a, T>(items: impl Iterator<Item = (&'a str, T)>) -> impl Iterator<Item = ((&'a str, usize), T)> {
    let mut seen = BTreeMap::new();
    items.map(move |(name, item)| ((name, *seen.entry(name).and_modify(|count| *count += 1).or_insert(0)), item))
}

/// Lines two collections up by key.
pub(crate) fn paired<K: Ord, T>(
    before: impl IntoIterator<Item = (K, T)>,
    after: impl IntoIterator<Item = (K, T)>,
) -> BTreeMap<K, (Option<T>, Option<T>)> {
    let mut pairs: BTreeMap<_, _> = before.into_iter().map(|(key, item)| (key, (Some(item), None))).collect();
    for (key, item) in after {
        pairs.entry(key).or_insert((None, None)).1 = Some(item);
    }
    pairs
}
