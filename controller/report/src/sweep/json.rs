//! A sweep as JSON. Its changes are written one by one, since there may be hundreds of thousands.

use farm_compare::{
    Classification,
    sweep::{CellChange, Difference, Transition, Undecided, Violation},
};
use farm_proto::Library;
use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::{Value, json};

use super::SweepReport;
use crate::clean_line;

impl Serialize for SweepReport<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let libraries = || self.sweep.libraries.iter();
        let releases = libraries().flat_map(|swept| &swept.releases).copied().map(release);
        let transitions = libraries().flat_map(|swept| &swept.transitions).map(TransitionJson::of);
        let violations = libraries().flat_map(|swept| &swept.violations).map(violation);
        let missing =
            self.missing_partners().map(|(library, why)| json!({"library": library.name, "reason": clean_line(why)}));
        let undecided =
            self.sweep.undecided.iter().map(|cause| Undecided { detail: clean_line(&cause.detail), ..cause.clone() });
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("run", self.run)?;
        map.serialize_entry("confirmation", &self.confirmation)?;
        map.serialize_entry("outcome", self.outcome().name())?;
        map.serialize_entry("undecided", &undecided.collect::<Vec<_>>())?;
        map.serialize_entry("missing", &missing.collect::<Vec<_>>())?;
        map.serialize_entry("artifacts", self.location)?;
        map.serialize_entry("releases", &releases.collect::<Vec<_>>())?;
        map.serialize_entry("transitions", &transitions.collect::<Vec<_>>())?;
        map.serialize_entry("violations", &violations.collect::<Vec<_>>())?;
        map.end()
    }
}

fn release(Library { name, release, bundle, .. }: &Library) -> Value {
    match bundle {
        Ok(_) => json!({"library": name, "release": release, "state": "tested"}),
        Err(why) => json!({"library": name, "release": release, "state": why.kind, "reason": clean_line(&why.reason)}),
    }
}

fn violation(Violation { finding, spans, throughout, example }: &Violation) -> Value {
    let ends = |span: &Vec<&Library>| json!({"from": span[0].release, "to": span[span.len() - 1].release});
    json!({
        "library": finding.library,
        "rule": finding.rule,
        "operation": finding.operation,
        "field": finding.field,
        "releases": spans.iter().flatten().map(|library| &library.release).collect::<Vec<_>>(),
        "spans": spans.iter().map(ends).collect::<Vec<_>>(),
        "throughout": throughout,
        "example": example,
        "summary": clean_line(&finding.summary),
    })
}

#[derive(Serialize)]
struct TransitionJson<'a> {
    library: &'a str,
    from: &'a str,
    to: &'a str,
    classification: Classification,
    dependencies: Vec<Value>,
    #[serde(serialize_with = "changes")]
    changes: &'a [CellChange<'a>],
    #[serde(serialize_with = "changes")]
    flaky: &'a [CellChange<'a>],
}

impl<'a> TransitionJson<'a> {
    fn of(transition: &'a Transition<'a>) -> Self {
        let dependencies = transition.dependencies().into_iter();
        Self {
            library: &transition.from.name,
            from: &transition.from.release,
            to: &transition.to.release,
            classification: transition.classification(),
            dependencies: dependencies
                .map(|change| json!({"name": change.name, "before": change.before, "after": change.after}))
                .collect(),
            changes: &transition.changes,
            flaky: &transition.flaky,
        }
    }
}

fn changes<S: Serializer>(changes: &[CellChange], serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Entry<'a> {
        cell: &'a str,
        #[serde(flatten)]
        difference: Difference,
    }
    serializer.collect_seq(changes.iter().map(|CellChange { cell, difference }| Entry {
        cell,
        difference: Difference { summary: clean_line(&difference.summary), ..Difference::clone(difference) },
    }))
}
