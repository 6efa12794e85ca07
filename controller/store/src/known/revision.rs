//! Brings known failures in line with a run: afterwards they cover its violations, and none is stale. Doing it again
//! changes nothing.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use farm_proto::{CellResult, Finding, KnownFailure, Order, ReleaseRange, Version, library_name};

use super::{KnownFailures, Observed, can_go_stale, describes};

pub struct Revision {
    pub entries: Vec<KnownFailure>,
    pub amendments: Vec<Amendment>,
    /// The keys of cells for which every entry would be stale: the run has their release both failing and passing.
    pub uncovered: BTreeSet<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Amendment {
    /// `copied`, `added` or `removed` of an entry; `extended` or `narrowed` of its releases.
    pub action: &'static str,
    pub id: String,
    pub libraries: Vec<String>,
    /// Of an entry that is added or removed.
    pub reason: Option<String>,
}

type Violation<'a> = (&'a CellResult, &'a Finding);

impl Revision {
    /// With no `entries`, it starts from those of the run's own that covered something. `reason` words a new entry's,
    /// from a finding's summary.
    pub fn of(entries: &[KnownFailure], order: &Order, observed: &Observed, reason: fn(&str) -> String) -> Self {
        let start = if entries.is_empty() { used(&order.known_failures, observed) } else { entries.to_vec() };
        let mut revision = Self { entries: start.clone(), amendments: Vec::new(), uncovered: BTreeSet::new() };
        for (entry, before) in revision.entries.iter_mut().zip(&start) {
            observed.contradicting(before).filter(|key| can_go_stale(key)).for_each(|key| take_out(entry, key));
        }
        let violations = observed.violations().filter(|&violation| !revision.cover(&start, violation, observed));
        let violations = violations.collect();
        revision.settle(&start, entries.is_empty());
        revision.add_entries(violations, observed, order.selection.cells.is_empty(), reason);
        revision
    }

    /// Whether an entry covers the violation, if need be by taking in its release.
    fn cover(&mut self, start: &[KnownFailure], (result, finding): Violation<'_>, observed: &Observed) -> bool {
        if KnownFailures(&self.entries).covering(result, finding).is_some() {
            return true;
        }
        let name = library_name(&finding.library);
        let mut alike = self.entries.iter_mut().zip(start).filter(|(entry, before)| {
            before.libraries.iter().any(|range| range.name == name) && describes(entry, result, finding)
        });
        alike.any(|(entry, _)| take_in(entry, &finding.library, observed))
    }

    /// Drops the entries that have no release left, and notes what became of each.
    fn settle(&mut self, start: &[KnownFailure], is_copied: bool) {
        for (entry, before) in self.entries.iter_mut().zip(start) {
            entry.except.retain(|except| entry.libraries.iter().any(|range| range.name == except.name));
            let gained = [lacking(&entry.libraries, &before.libraries), lacking(&before.except, &entry.except)];
            let lost = [lacking(&before.libraries, &entry.libraries), lacking(&entry.except, &before.except)];
            let mut gained = gained.concat();
            gained.retain(|key| entry.libraries.iter().any(|range| range.name == library_name(key)));
            let changes = match entry.libraries.is_empty() {
                true => vec![("removed", lost.concat(), Some(entry.reason.clone()))],
                false if is_copied => vec![("copied", lacking(&entry.libraries, &[]), None)],
                false => vec![("extended", gained, None), ("narrowed", lost.concat(), None)],
            };
            for (action, libraries, reason) in changes.into_iter().filter(|(_, libraries, _)| !libraries.is_empty()) {
                self.amendments.push(Amendment { action, id: entry.id.clone(), libraries, reason });
            }
        }
        self.entries.retain(|entry| !entry.libraries.is_empty());
    }

    /// One entry for each library, rule, operation and field. Releases share it if they fail the same cases.
    fn add_entries(&mut self, all: Vec<Violation<'_>>, observed: &Observed, whole: bool, reason: fn(&str) -> String) {
        let mut faults: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for violation @ (_, Finding { library, rule, operation, field, .. }) in all {
            let fault = (library_name(library), operation, rule, field, Version::of_key(library));
            faults.entry(fault).or_default().push(violation);
        }
        let (first_new, mut cases_run) = (self.entries.len(), HashMap::new());
        for mut violations in faults.into_values() {
            violations.sort_by_key(|(result, _)| (result.id.len(), &result.id));
            let key = &violations[0].1.library;
            let ran = cases_run.entry(key).or_insert_with(|| if whole { observed.cases(key) } else { HashMap::new() });
            let cases = patterns(&violations, ran);
            let draft = |(result, finding): Violation<'_>| KnownFailure {
                id: String::new(),
                libraries: Vec::new(),
                except: Vec::new(),
                rules: vec![finding.rule.clone()],
                operations: vec![finding.operation.clone()],
                fields: finding.field.iter().cloned().collect(),
                cases: cases.clone(),
                messages: Vec::new(),
                example: result.id.clone(),
                reason: reason(&finding.summary),
            };
            let wanted = draft(violations[0]);
            let mut same = self.entries[first_new..].iter_mut().filter(|entry| {
                (&entry.rules, &entry.operations, &entry.fields) == (&wanted.rules, &wanted.operations, &wanted.fields)
                    && entry.cases == cases
                    && entry.libraries[0].name == library_name(key)
            });
            if same.any(|entry| take_in(entry, key, observed)) {
                continue;
            }
            let mut drafts = violations.iter().copied().map(draft);
            match drafts.find_map(|mut entry| take_in(&mut entry, key, observed).then_some(entry)) {
                Some(entry) => self.entries.push(KnownFailure { id: self.free_id(violations[0].1), ..entry }),
                None => self.uncovered.extend(violations.iter().map(|(result, _)| result.cell().key())),
            }
        }
        self.amendments.extend(self.entries[first_new..].iter().map(|entry| Amendment {
            action: "added",
            id: entry.id.clone(),
            libraries: lacking(&entry.libraries, &[]),
            reason: Some(entry.reason.clone()),
        }));
    }

    fn free_id(&self, Finding { library, operation, rule, field, .. }: &Finding) -> String {
        let about = field.as_deref().map_or(rule.as_str(), |field| field.trim_start_matches("PSBT_"));
        let stem = format!("{}-{operation}-{about}", library_name(library)).to_lowercase().replace(['.', '_'], "-");
        let ids = (1..).map(|number| if number == 1 { stem.clone() } else { format!("{stem}-{number}") });
        ids.into_iter().find(|id| self.entries.iter().all(|entry| entry.id != *id)).expect("there are more numbers")
    }
}

fn used(entries: &[KnownFailure], observed: &Observed) -> Vec<KnownFailure> {
    let covering =
        observed.violations().filter_map(|(result, finding)| KnownFailures(entries).covering(result, finding));
    let ids: HashSet<_> = covering.map(|entry| &entry.id).collect();
    entries.iter().filter(|entry| ids.contains(&entry.id)).cloned().collect()
}

/// Those of `ranges` that `others` lack.
fn lacking(ranges: &[ReleaseRange], others: &[ReleaseRange]) -> Vec<String> {
    ranges.iter().filter(|range| !others.contains(range)).map(ToString::to_string).collect()
}

/// A checkout counts as the version that it gives.
fn release(key: &str) -> Option<ReleaseRange> {
    let published = key.split_once('+').filter(|_| Version::of_key(key).is_checkout());
    published.map_or(key, |(published, _)| published).to_owned().try_into().ok()
}

fn is_only(range: &ReleaseRange, key: &str) -> bool {
    range.is_one_release() && range.contains(key)
}

fn take_out(entry: &mut KnownFailure, key: &str) {
    entry.libraries.retain(|range| !is_only(range, key));
    if entry.names(key) {
        entry.except.extend(release(key));
    }
}

/// Makes the entry name `key`, unless its example says otherwise.
fn take_in(entry: &mut KnownFailure, key: &str, observed: &Observed) -> bool {
    let mut wider = entry.clone();
    wider.except.retain(|range| !is_only(range, key));
    if !wider.names(key) {
        wider.libraries.extend(release(key));
    }
    let holds = wider.names(key) && !observed.contradicting(&wider).any(|other| other == key || can_go_stale(other));
    if holds {
        *entry = wider;
    }
    holds
}

/// The exact cases, or a whole scenario if several of its cases `ran` and all of them show the fault.
fn patterns(violations: &[Violation<'_>], ran: &HashMap<&str, HashSet<&str>>) -> Vec<String> {
    let mut failing: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for (result, _) in violations {
        failing.entry(&result.scenario).or_default().insert(&result.case);
    }
    let of_scenario = |(scenario, cases): (&str, BTreeSet<&str>)| {
        let is_whole = cases.len() > 1 && ran.get(scenario).is_some_and(|ran| ran.len() == cases.len());
        let cases = if is_whole { BTreeSet::from(["*"]) } else { cases };
        cases.into_iter().map(|case| format!("{scenario}/{case}")).collect::<Vec<_>>()
    };
    failing.into_iter().flat_map(of_scenario).collect()
}
