//! A sweep for people: each library's releases in order, with the causes of every transition.

mod json;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use farm_compare::{
    Direction,
    sweep::{CellChange, Difference, Kind, Sweep, Swept, Table, Transition, Undecided, Violation, subjects},
};
use farm_proto::{Label, Library, MissingKind, Order};

use crate::{
    Outcome,
    text::{clean_block, clean_line, count},
};

/// How many causes of one direction a transition spells out.
const MOST_CAUSES: usize = 20;
const MOST_NEUTRAL_CAUSES: usize = 6;
/// How many fields or packages one line names.
const MOST_NAMES: usize = 8;

pub struct SweepReport<'a> {
    pub sweep: &'a Sweep<'a>,
    pub table: &'a Table,
    pub order: &'a Order,
    pub run: &'a str,
    /// The run that repeated the changes, if there were any.
    pub confirmation: Option<&'a str>,
    /// The run's folder.
    pub location: &'a str,
    /// What follows a command's name to mean a run.
    pub reference: &'a dyn Fn(&str) -> String,
}

/// The cells of a transition that changed for one reason.
struct Cause<'a> {
    cells: BTreeSet<&'a str>,
    fields: BTreeSet<&'a str>,
    example: &'a CellChange<'a>,
}

impl SweepReport<'_> {
    pub fn outcome(&self) -> Outcome {
        match (self.sweep.has_regression(), self.sweep.is_complete()) {
            (true, _) => Outcome::Failed,
            (false, false) => Outcome::Inconclusive,
            (false, true) => Outcome::Passed,
        }
    }

    /// Partners that could not be had, so that no release met them.
    fn missing_partners(&self) -> impl Iterator<Item = (&Library, &str)> {
        let is_partner = |library: &&Library| subjects(self.order).all(|subject| subject.key() != library.key());
        let missing = self.order.libraries.iter().filter(|library| library.bundle.is_err()).filter(is_partner);
        missing.filter_map(|library| Some((library, library.bundle.as_ref().err()?.reason.as_str())))
    }

    fn write_library(&self, f: &mut fmt::Formatter<'_>, swept: &Swept) -> fmt::Result {
        let tested: Vec<&Library> = swept.releases.iter().copied().filter(|release| release.bundle.is_ok()).collect();
        let (releases, cells) = (count(tested.len() as u64, "release"), count(swept.checked, "cell"));
        writeln!(f, "\n{}: {releases} tested, {cells} checked", swept.name)?;
        for release in &swept.releases {
            let Err(missing) = &release.bundle else { continue };
            let state = match missing.kind {
                MissingKind::WillNotInstall => "will not install",
                MissingKind::WillNotLoad => "will not load",
            };
            let reason = clean_block(&missing.reason, "      ");
            writeln!(f, "  {} {state}, and is passed over:\n{reason}", clean_line(&release.release))?;
        }
        if swept.checked == 0 {
            writeln!(f, "  Nothing was checked.")?;
        }
        let leaving = |release: &Library| swept.transitions.iter().find(|found| found.from.release == release.release);
        for alike in tested.chunk_by(|release, _| leaving(release).is_none()) {
            if alike.len() > 1 && swept.checked > 0 {
                writeln!(f, "\n  {}: alike ({})", span(alike), count(alike.len() as u64, "release"))?;
            }
            if let Some(transition) = leaving(alike[alike.len() - 1]) {
                self.write_transition(f, transition)?;
            }
        }
        self.write_violations(f, swept)
    }

    fn write_transition(&self, f: &mut fmt::Formatter<'_>, transition: &Transition) -> fmt::Result {
        let (from, to) = (clean_line(&transition.from.release), clean_line(&transition.to.release));
        writeln!(f, "\n  {from} -> {to}: {}", transition.classification().name().to_uppercase())?;
        let version = |versions: &[&str]| if versions.is_empty() { "none".into() } else { versions.join(" and ") };
        let dependencies = transition.dependencies().into_iter();
        let dependencies: Vec<_> = dependencies
            .map(|change| format!("{} {} -> {}", change.name, version(&change.before), version(&change.after)))
            .collect();
        if !dependencies.is_empty() {
            writeln!(f, "    dependencies: {}", some_of(dependencies.iter().map(String::as_str).collect()))?;
        }
        for direction in Direction::ALL {
            let changes = transition.changes.iter().filter(|change| change.difference.direction == direction);
            let most = if direction == Direction::Neutral { MOST_NEUTRAL_CAUSES } else { MOST_CAUSES };
            self.write_causes(f, transition, direction.name(), &causes(changes), most)?;
        }
        self.write_causes(f, transition, "flaky", &causes(&transition.flaky), MOST_NEUTRAL_CAUSES)
    }

    fn write_causes(
        &self,
        f: &mut fmt::Formatter<'_>,
        transition: &Transition,
        word: &str,
        causes: &[(String, Cause)],
        most: usize,
    ) -> fmt::Result {
        for (title, Cause { cells, fields, example }) in causes.iter().take(most) {
            let difference = &example.difference;
            writeln!(f, "    {word}: {} ({})", clean_line(title), count(cells.len() as u64, "cell"))?;
            let summary = (difference.rule.is_some() || difference.kind == Kind::CheckpointChanged)
                .then_some(difference.summary.as_str());
            let is_gone = matches!(difference.kind, Kind::FindingRemoved | Kind::CellRemoved);
            let key = self.table.key(example.cell, if is_gone { transition.from } else { transition.to });
            self.write_example(f, fields.iter().copied().collect(), summary, &key)?;
        }
        if causes.len() > most {
            writeln!(f, "    {word}: {}, which --json lists", count((causes.len() - most) as u64, "more cause"))?;
        }
        Ok(())
    }

    fn write_violations(&self, f: &mut fmt::Formatter<'_>, swept: &Swept) -> fmt::Result {
        let mut groups = BTreeMap::<_, Vec<&Violation>>::new();
        for violation in &swept.violations {
            let releases = match violation.throughout {
                true => "every release tested".to_owned(),
                false => violation.spans.iter().map(|releases| span(releases)).collect::<Vec<_>>().join(", "),
            };
            let finding = violation.finding;
            groups.entry((&finding.rule, &finding.operation, releases)).or_default().push(violation);
        }
        if !groups.is_empty() {
            writeln!(f, "\n  Violations by {}:", swept.name)?;
        }
        for ((rule, operation, releases), group) in groups {
            writeln!(f, "    {} in {}: in {releases}", clean_line(rule), clean_line(operation))?;
            let fields = group.iter().filter_map(|violation| violation.finding.field.as_deref()).collect();
            self.write_example(f, fields, Some(&group[0].finding.summary), &group[0].example)?;
        }
        Ok(())
    }

    fn write_undecided(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let undecided = &self.sweep.undecided;
        if !undecided.is_empty() {
            writeln!(f, "\nThe farm could not tell:")?;
        }
        for Undecided { run, status, detail, results, example } in undecided.iter().take(MOST_CAUSES) {
            writeln!(f, "  {status}: {} ({})", clean_block(detail, "      ").trim_start(), count(*results, "result"))?;
            writeln!(f, "      psbt-farm show {} {}", (self.reference)(run), clean_line(example))?;
        }
        if undecided.len() > MOST_CAUSES {
            writeln!(f, "  {}, which --json lists", count((undecided.len() - MOST_CAUSES) as u64, "more cause"))?;
        }
        Ok(())
    }

    fn write_example(
        &self,
        f: &mut fmt::Formatter<'_>,
        fields: Vec<&str>,
        summary: Option<&str>,
        key: &str,
    ) -> fmt::Result {
        if let Some(summary) = summary {
            writeln!(f, "        {}", clean_line(summary))?;
        }
        if fields.len() > 1 || fields.iter().any(|field| summary.is_none_or(|summary| !summary.contains(field))) {
            writeln!(f, "        fields: {}", some_of(fields))?;
        }
        writeln!(f, "        psbt-farm show {} {}", (self.reference)(self.run), clean_line(key))
    }
}

impl fmt::Display for SweepReport<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match self.outcome() {
            Outcome::Passed => "NO REGRESSION",
            Outcome::Failed => "REGRESSION",
            Outcome::Inconclusive => "INCONCLUSIVE",
        };
        writeln!(f, "psbt-farm sweep: {verdict}")?;
        for (partner, why) in self.missing_partners() {
            writeln!(f, "No release met {}: {}", partner.name, clean_block(why, "      ").trim_start())?;
        }
        self.sweep.libraries.iter().try_for_each(|swept| self.write_library(f, swept))?;
        self.write_undecided(f)?;
        write!(f, "\nArtifacts: {}", self.location)
    }
}

fn title(difference: &Difference) -> String {
    let Difference { kind, rule, library, label, operation, summary, .. } = difference;
    match (kind, rule, library, label, operation) {
        (_, Some(rule), Some(library), Some(label), Some(operation)) => {
            let (now, once) = match label {
                Label::Violation => ("breaks", "breaking"),
                _ => ("differs under", "differing under"),
            };
            let verb = match kind {
                Kind::FindingAdded => format!("now {now}"),
                Kind::FindingRemoved if difference.direction == Direction::Improvement => format!("no longer {now}"),
                Kind::FindingRemoved => format!("is no longer seen {once}"),
                _ => format!("still {now}"),
            };
            let remark = if *kind == Kind::FindingChanged { ", in other words" } else { "" };
            format!("{library} {verb} {rule} in {operation}{remark}")
        }
        (Kind::CheckpointChanged, ..) => "other bytes, with the same verdict".into(),
        _ => summary.clone(),
    }
}

/// By kind, and then the widest first.
fn causes<'a>(changes: impl IntoIterator<Item = &'a CellChange<'a>>) -> Vec<(String, Cause<'a>)> {
    let mut causes = BTreeMap::new();
    for change in changes {
        let empty = || Cause { cells: BTreeSet::new(), fields: BTreeSet::new(), example: change };
        let cause = causes.entry(title(&change.difference)).or_insert_with(empty);
        cause.cells.insert(change.cell);
        cause.fields.extend(change.difference.field.as_deref());
        if change.cell.len() < cause.example.cell.len() {
            cause.example = change;
        }
    }
    let mut causes: Vec<_> = causes.into_iter().collect();
    causes.sort_by_key(|(_, cause)| (cause.example.difference.kind, std::cmp::Reverse(cause.cells.len())));
    causes
}

/// As `LIB` takes it.
fn span(releases: &[&Library]) -> String {
    clean_line(&match releases {
        [first, .., last] => format!("{}..{}", first.release, last.release),
        _ => releases.iter().map(|only| only.release.as_str()).collect(),
    })
}

fn some_of(names: Vec<&str>) -> String {
    let listed = clean_line(&names[..names.len().min(MOST_NAMES)].join(", "));
    if names.len() > MOST_NAMES { format!("{listed} and {} more", names.len() - MOST_NAMES) } else { listed }
}
