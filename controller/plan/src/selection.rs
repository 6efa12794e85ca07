//! What a selection names, before anything is built or started.

use std::collections::BTreeSet;

use farm_engine::{Case, Catalog, Scenario};
use farm_proto::{Selection, library_name};

use crate::EmptySelection;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no {kind} `{name}`{}", nearest.as_ref().map(|nearest| format!("; the nearest is `{nearest}`")).unwrap_or_default())]
pub struct UnknownName {
    kind: &'static str,
    name: String,
    nearest: Option<String>,
}

/// # Errors
///
/// Gives the nearest of `names`, if `name` is not one of them.
pub fn check_name<'a>(
    kind: &'static str,
    name: &str,
    names: impl IntoIterator<Item = &'a str>,
) -> Result<(), UnknownName> {
    let names: Vec<&str> = names.into_iter().collect();
    if names.contains(&name) { Ok(()) } else { Err(unknown(kind, name, names)) }
}

fn unknown<'a>(kind: &'static str, name: &str, names: impl IntoIterator<Item = &'a str>) -> UnknownName {
    let typed = name.to_lowercase();
    // People type a part of a name (`wally`) as often as they misspell one.
    let distance = |known: &&str| {
        let edits = strsim::damerau_levenshtein(&typed, &known.to_lowercase());
        (edits > 1 && !known.contains(&typed), edits)
    };
    UnknownName { kind, name: name.to_owned(), nearest: names.into_iter().min_by_key(distance).map(str::to_owned) }
}

/// # Errors
///
/// Refuses a scenario, category or library that does not exist.
pub fn check_selection(catalog: &Catalog, selection: &Selection, libraries: &[&str]) -> Result<(), UnknownName> {
    for id in &selection.scenarios {
        check_name("scenario", id, catalog.scenarios().map(|scenario| scenario.id))?;
    }
    for category in &selection.categories {
        check_name("category", category, catalog.scenarios().map(|scenario| scenario.category))?;
    }
    for cell in &selection.cells {
        check_cell(cell, catalog, libraries)?;
    }
    selection.libraries.iter().try_for_each(|key| check_name("library", library_name(key), libraries.iter().copied()))
}

/// Checks each name in a cell's id or key, and gives its case and its libraries' names.
pub(crate) fn check_cell<'a, 'c>(
    id: &'a str,
    catalog: &'c Catalog,
    libraries: &[&str],
) -> Result<(&'c Case, Vec<&'a str>), UnknownName> {
    let (scenario, name, cast) = parts(id);
    check_name("scenario", scenario, catalog.scenarios().map(|scenario| scenario.id))?;
    let cases = || catalog.scenarios().filter(|found| found.id == scenario).flat_map(|scenario| &scenario.cases);
    let case = cases().find(|case| case.name == name);
    let case = case.ok_or_else(|| unknown("case", name, cases().map(|case| case.name.as_str())))?;
    cast.iter().try_for_each(|name| check_name("library", name, libraries.iter().copied()))?;
    Ok((case, cast))
}

/// The scenario, the case and the libraries' names in a cell's id or key.
fn parts(id: &str) -> (&str, &str, Vec<&str>) {
    let mut parts = id.split('/');
    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default(), parts.map(library_name).collect())
}

fn keeps(list: &[String], name: &str) -> bool {
    list.is_empty() || list.iter().any(|listed| library_name(listed) == name)
}

pub(crate) fn cases<'a>(
    catalog: &'a Catalog,
    selection: &'a Selection,
) -> impl Iterator<Item = (&'a Scenario, &'a Case)> {
    let named: BTreeSet<_> =
        selection.cells.iter().map(|id| parts(id)).map(|(scenario, case, _)| (scenario, case)).collect();
    catalog
        .scenarios()
        .filter(|scenario| keeps(&selection.scenarios, scenario.id) && keeps(&selection.categories, scenario.category))
        .flat_map(|scenario| scenario.cases.iter().map(move |case| (scenario, case)))
        .filter(move |(scenario, case)| named.is_empty() || named.contains(&(scenario.id, &case.name)))
}

/// Those of `libraries` that may take part in a selected cell. Only they have to be built.
///
/// # Errors
///
/// Refuses a selection that no library's capabilities could give a cell.
pub fn libraries_needed<'a>(
    catalog: &Catalog,
    selection: &Selection,
    libraries: &[&'a str],
) -> Result<BTreeSet<&'a str>, EmptySelection> {
    let chosen = |name: &&str| keeps(&selection.libraries, name);
    let takes_part = |case: &Case, name: &&str| match (case.fixed_libraries(), case.role_count()) {
        (Some(fixed), _) => fixed.contains(name) && fixed.iter().any(chosen),
        (None, 0) => false,
        (None, 1) => chosen(name),
        (None, _) => true,
    };
    let named: BTreeSet<_> = selection.cells.iter().flat_map(|id| parts(id).2).collect();
    let needed: BTreeSet<_> = libraries
        .iter()
        .copied()
        .filter(|name| selection.cells.is_empty() || named.contains(name))
        .filter(|name| cases(catalog, selection).any(|(_, case)| takes_part(case, name)))
        .collect();
    let needs_none = selection.libraries.is_empty() && cases(catalog, selection).next().is_some();
    if !needed.iter().any(chosen) && !needs_none { Err(EmptySelection::Whole) } else { Ok(needed) }
}

/// Those of `libraries` whose pinned release may meet a chosen library, or all that are needed if none is chosen.
pub fn partners(catalog: &Catalog, selection: &Selection, libraries: &[&str]) -> Vec<String> {
    let needed_by = |chosen: Vec<String>| {
        libraries_needed(catalog, &Selection { libraries: chosen, ..selection.clone() }, libraries).unwrap_or_default()
    };
    let chosen: BTreeSet<&str> = selection.libraries.iter().map(|key| library_name(key)).collect();
    let mut partners = if chosen.is_empty() { needed_by(Vec::new()) } else { BTreeSet::new() };
    for name in chosen {
        partners.extend(needed_by(vec![name.to_owned()]).into_iter().filter(|other| *other != name));
    }
    partners.into_iter().map(str::to_owned).collect()
}
