//! `list`, `self-test` and `docs`: what the binary knows by itself.

use serde_json::json;

use crate::{
    args::Page,
    exit::{Exit, Failure},
    machine,
    terminal::{self, Output},
};

pub fn list(out: Output) -> Result<Exit, Failure> {
    let catalog = machine::catalog();
    let id_width = catalog.scenarios().map(|scenario| scenario.id.len()).max().unwrap_or(0);
    let category_width = catalog.scenarios().map(|scenario| scenario.category.len()).max().unwrap_or(0);
    out.print(
        || {
            catalog
                .scenarios()
                .map(|found| json!({"id": found.id, "title": found.title, "category": found.category}))
                .collect()
        },
        || {
            let lines = catalog
                .scenarios()
                .map(|found| format!("{:id_width$}  {:category_width$}  {}\n", found.id, found.category, found.title));
            lines.collect::<String>()
        },
    )?;
    Ok(Exit::Well)
}

pub fn self_test(out: Output) -> Result<Exit, Failure> {
    let faults = farm_interop::self_test();
    let passed = faults.iter().all(|fault| fault.caught);
    out.print(
        || {
            let faults =
                faults.iter().map(|fault| json!({"id": fault.id, "rule": fault.rule.id, "caught": fault.caught}));
            json!({"passed": passed, "faults": faults.collect::<Vec<_>>()})
        },
        || {
            let lines = faults.iter().map(|fault| {
                format!("{}  {}: {}\n", if fault.caught { "PASS" } else { "FAIL" }, fault.id, fault.rule.id)
            });
            format!(
                "PSBT detector self-test: {}\n{}",
                if passed { "PASSED" } else { "FAILED" },
                lines.collect::<String>()
            )
        },
    )?;
    Ok(if passed { Exit::Well } else { Exit::CouldNotTell })
}

pub fn docs(page: Page) -> Result<Exit, Failure> {
    terminal::print(&match page {
        Page::Rules => farm_report::rules_page(),
        Page::Findings => {
            let sources = machine::bundled();
            let known = farm_plan::parse_known_failures(
                farm_fixtures::KNOWN_FAILURES,
                &machine::catalog(),
                &machine::library_names(&sources),
            );
            farm_report::findings_page(&known.map_err(Failure::farm)?)
        }
    })?;
    Ok(Exit::Well)
}
