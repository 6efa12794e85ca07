//! A library's own violations, with the releases that show them. Some faults never change, so no transition has them.

use std::collections::BTreeMap;

use farm_proto::{Finding, Library};

use super::Table;

pub struct Violation<'a> {
    /// As the example shows it.
    pub finding: &'a Finding,
    /// Runs of tested releases that are neighbours, lowest first.
    pub spans: Vec<Vec<&'a Library>>,
    /// Whether every tested release shows it.
    pub throughout: bool,
    /// The key of the shortest cell that shows it, in the highest release that does.
    pub example: String,
}

fn fault(finding: &Finding) -> (&str, &str, Option<&str>, &str) {
    (&finding.rule, &finding.operation, finding.field.as_deref(), &finding.library)
}

pub(super) fn of<'a>(table: &'a Table, again: Option<&Table>, tested: &[&'a Library]) -> Vec<Violation<'a>> {
    // For each fault, an example by the place of each release that shows it.
    let mut faults = BTreeMap::<_, BTreeMap<usize, (&str, &Finding)>>::new();
    for (place, release) in tested.iter().enumerate() {
        for (cell, behaviour) in table.row(release) {
            for finding in behaviour.violations().filter(|finding| finding.library == release.name) {
                let is_flaky = again.and_then(|again| again.get(release, cell)).is_some_and(|second| {
                    !second.status.is_undecided() && second.violations().all(|other| fault(other) != fault(finding))
                });
                if !is_flaky {
                    let example = faults.entry(fault(finding)).or_default().entry(place).or_insert((cell, finding));
                    if cell.len() < example.0.len() {
                        *example = (cell, finding);
                    }
                }
            }
        }
    }
    let violation = |examples: BTreeMap<usize, (&str, &'a Finding)>| {
        let places: Vec<usize> = examples.keys().copied().collect();
        let spans = places.chunk_by(|left, right| left + 1 == *right);
        let (&highest, &(cell, finding)) = examples.last_key_value()?;
        Some(Violation {
            finding,
            spans: spans.map(|span| span.iter().map(|&place| tested[place]).collect()).collect(),
            throughout: places.len() == tested.len(),
            example: table.key(cell, tested[highest]),
        })
    };
    faults.into_values().filter_map(violation).collect()
}
