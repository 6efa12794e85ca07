//! Reads a known-failures file. A misspelt name would silently cover nothing, so every name is checked.

use std::collections::HashSet;

use farm_engine::Catalog;
use farm_judge::{Field, rules};
use farm_proto::{KnownFailure, adapter::Operation};
use serde::Deserialize;

use crate::{check_name, selection::check_cell};

#[derive(Debug, thiserror::Error)]
pub enum KnownFailuresError {
    #[error("{}", .0.to_string().trim_end())]
    Syntax(#[from] toml::de::Error),
    #[error("in the entry `{id}`: {problem}")]
    Entry { id: String, problem: String },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    failure: Vec<KnownFailure>,
}

/// # Errors
///
/// Gives the line of a syntax error, or the entry that names something that does not exist.
pub fn parse_known_failures(
    text: &str,
    catalog: &Catalog,
    libraries: &[&str],
) -> Result<Vec<KnownFailure>, KnownFailuresError> {
    let entries = toml::from_str::<File>(text)?.failure;
    let mut ids = HashSet::new();
    for entry in &entries {
        let checked =
            if ids.insert(&entry.id) { check(entry, catalog, libraries) } else { Err("its id is used twice".into()) };
        checked.map_err(|problem| KnownFailuresError::Entry { id: entry.id.clone(), problem: problem.to_string() })?;
    }
    Ok(entries)
}

fn check(entry: &KnownFailure, catalog: &Catalog, libraries: &[&str]) -> Result<(), Box<dyn std::error::Error>> {
    let lengths = [
        ("libraries", entry.libraries.len()),
        ("rules", entry.rules.len()),
        ("operations", entry.operations.len()),
        ("reason", entry.reason.trim().len()),
    ];
    if let Some((key, _)) = lengths.iter().find(|(_, length)| *length == 0) {
        return Err(format!("`{key}` is empty").into());
    }
    for range in &entry.libraries {
        check_name("library", &range.name, libraries.iter().copied())?;
        check_example(&entry.example.replace("{library}", &range.name), &range.name, catalog, libraries)?;
    }
    for range in &entry.except {
        check_name("library", &range.name, entry.libraries.iter().map(|range| range.name.as_str()))?;
    }
    for rule in &entry.rules {
        check_name("rule", rule, rules::CATALOG.iter().map(|rule| rule.id))?;
    }
    for operation in &entry.operations {
        check_name("operation", operation, Operation::ALL.iter().map(|operation| operation.name()))?;
    }
    Ok(entry.fields.iter().try_for_each(|field| check_name("field", field, Field::names()))?)
}

/// An example that never runs could never go stale.
fn check_example(
    id: &str,
    library: &str,
    catalog: &Catalog,
    libraries: &[&str],
) -> Result<(), Box<dyn std::error::Error>> {
    let names_a_cell = check_cell(id, catalog, libraries).is_ok_and(|(case, cast)| {
        cast.len() == case.role_count()
            && cast.contains(&library)
            && case.fixed_libraries().is_none_or(|fixed| fixed == cast)
    });
    check_name("scenario", id.split('/').next().unwrap_or_default(), catalog.scenarios().map(|scenario| scenario.id))?;
    if names_a_cell {
        Ok(())
    } else {
        Err(format!("its example `{id}` is not the id of a cell in which {library} takes part").into())
    }
}
