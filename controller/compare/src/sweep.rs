//! What changes from each release of a library to the next.
//!
//! Every release is tested, since behaviour comes and goes. A change counts only if a second run repeats it.

mod difference;
mod table;
mod violations;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

pub use difference::{Difference, Kind};
use farm_proto::{Library, Order, Status};
pub use table::{Table, Undecided};
pub use violations::Violation;

use crate::{Behaviour, Classification, Signals, rules::paired};

pub struct Sweep<'a> {
    pub libraries: Vec<Swept<'a>>,
    /// Of either run.
    pub undecided: Vec<Undecided>,
}

pub struct Swept<'a> {
    pub name: &'a str,
    /// Lowest first, with those that would not install or load.
    pub releases: Vec<&'a Library>,
    /// Between tested neighbours that differ.
    pub transitions: Vec<Transition<'a>>,
    pub violations: Vec<Violation<'a>>,
    /// How many cells passed or failed in some release.
    pub checked: u64,
}

pub struct Transition<'a> {
    pub from: &'a Library,
    pub to: &'a Library,
    pub changes: Vec<CellChange<'a>>,
    /// What the second run did not repeat.
    pub flaky: Vec<CellChange<'a>>,
}

pub struct CellChange<'a> {
    pub cell: &'a str,
    pub difference: Arc<Difference>,
}

/// A resolved package whose versions differ. A side that lacks it has none.
pub struct DependencyChange<'a> {
    pub name: &'a str,
    pub before: Vec<&'a str>,
    pub after: Vec<&'a str>,
}

/// The releases that an order has for their own sake, and not only as partners.
pub fn subjects(order: &Order) -> impl Iterator<Item = &Library> {
    order.libraries.iter().filter(|library| {
        let mut listed = order.selection.libraries.iter();
        listed.any(|listed| *listed == library.key() || library.pinned && *listed == library.name)
    })
}

/// The keys of both sides of every cell that changed.
pub fn keys_to_confirm(table: &Table) -> Vec<String> {
    let mut keys = BTreeSet::new();
    for (from, to) in table.libraries().flat_map(neighbours) {
        for (cell, before, after) in differing(table, from, to) {
            if before.is_some() && after.is_some() {
                keys.extend([from, to].map(|release| table.key(cell, release)));
            }
        }
    }
    keys.into_iter().collect()
}

impl<'a> Sweep<'a> {
    /// `again` is the run of [`keys_to_confirm`], if there were any.
    pub fn of(table: &'a Table, again: Option<&Table>) -> Self {
        let mut interned = HashSet::new();
        let swept = |releases: &'a [Library]| {
            let transitions = neighbours(releases).map(|(from, to)| transition(table, again, from, to, &mut interned));
            let transitions = transitions.filter(|found| !found.changes.is_empty() || !found.flaky.is_empty());
            let results = releases.iter().flat_map(|release| table.row(release));
            let checked = results.filter(|(_, seen)| matches!(seen.status, Status::Passed | Status::Failed));
            Swept {
                name: &releases[0].name,
                releases: releases.iter().collect(),
                transitions: transitions.collect(),
                violations: violations::of(table, again, &tested(releases).collect::<Vec<_>>()),
                checked: checked.map(|(cell, _)| cell).collect::<HashSet<_>>().len() as u64,
            }
        };
        let undecided = [table].into_iter().chain(again).flat_map(|run| run.undecided.values().cloned()).collect();
        Self { libraries: table.libraries().map(swept).collect(), undecided }
    }

    pub fn has_regression(&self) -> bool {
        let mut transitions = self.libraries.iter().flat_map(|library| &library.transitions);
        transitions.any(|transition| transition.classification().has_regression())
    }

    /// Whether every release was tested, and every cell decided.
    pub fn is_complete(&self) -> bool {
        let is_whole = |swept: &Swept| swept.checked > 0 && swept.releases.iter().all(|release| release.bundle.is_ok());
        self.undecided.is_empty() && self.libraries.iter().all(is_whole)
    }
}

impl<'a> Transition<'a> {
    pub fn classification(&self) -> Classification {
        self.changes.iter().map(|change| change.difference.direction).collect::<Signals>().classification()
    }

    /// The library's own package is left out.
    pub fn dependencies(&self) -> Vec<DependencyChange<'a>> {
        let resolved = |library: &'a Library| {
            let mut versions = BTreeMap::<_, Vec<_>>::new();
            let Ok(bundle) = &library.bundle else { return versions };
            // pip spells a name in several ways.
            let spelling = |name: &str| name.to_lowercase().replace(['_', '.'], "-");
            for (name, version) in bundle.dependencies.iter().filter_map(|package| package.rsplit_once('@')) {
                if spelling(name) != spelling(&bundle.package) {
                    versions.entry(name).or_default().push(version);
                }
            }
            versions
        };
        let pairs = paired(resolved(self.from), resolved(self.to)).into_iter();
        let changes = pairs.map(|(name, (before, after))| DependencyChange {
            name,
            before: before.unwrap_or_default(),
            after: after.unwrap_or_default(),
        });
        changes.filter(|change| change.before != change.after).collect()
    }
}

fn tested(releases: &[Library]) -> impl Iterator<Item = &Library> {
    releases.iter().filter(|release| release.bundle.is_ok())
}

fn neighbours(releases: &[Library]) -> impl Iterator<Item = (&Library, &Library)> {
    tested(releases).zip(tested(releases).skip(1))
}

fn differing<'a>(
    table: &'a Table,
    from: &Library,
    to: &Library,
) -> impl Iterator<Item = (&'a str, Option<&'a Behaviour>, Option<&'a Behaviour>)> + use<'a> {
    let pairs = paired(table.row(from), table.row(to)).into_iter();
    pairs.map(|(cell, (before, after))| (cell, before, after)).filter(|(_, before, after)| before != after)
}

fn transition<'a>(
    table: &'a Table,
    again: Option<&Table>,
    from: &'a Library,
    to: &'a Library,
    interned: &mut HashSet<Arc<Difference>>,
) -> Transition<'a> {
    let mut transition = Transition { from, to, changes: Vec::new(), flaky: Vec::new() };
    for (cell, before, after) in differing(table, from, to) {
        let second = [from, to].map(|release| again.and_then(|again| again.get(release, cell)));
        // A cell is there or not by what a release claims, which a second run cannot change.
        let is_settled = before.is_none() || after.is_none() || second == [before, after];
        let repeated = if is_settled { Vec::new() } else { difference::between(&from.name, second[0], second[1]) };
        for difference in difference::between(&from.name, before, after) {
            let holds = is_settled || repeated.iter().any(|other| difference.is_repeated_by(other));
            let list = if holds { &mut transition.changes } else { &mut transition.flaky };
            list.push(CellChange { cell, difference: table::intern(interned, difference) });
        }
    }
    transition
}
