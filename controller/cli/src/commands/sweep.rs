//! `sweep`.

use std::collections::BTreeMap;

use clap::Args;
use farm_bundler::{Choice, Wanted};
use farm_compare::sweep::{Sweep, Table, keys_to_confirm, subjects};
use farm_proto::{Order, Selection};
use farm_report::SweepReport;

use crate::{
    args::RunOptions,
    exit::{Exit, Failure},
    farm::Farm,
    ordering, streaming,
    terminal::{self, Output},
};

#[derive(Args)]
pub struct SweepArgs {
    /// NAME for all its releases, or NAME@ and then 1.2.0,1.3.0, 1.0.0..1.3.0, latest, path:DIR or git:URL#REV. A
    /// single release is compared with the pinned one
    #[arg(value_name = "LIB", required = true)]
    libraries: Vec<Choice>,
    #[command(flatten)]
    options: RunOptions,
}

pub async fn sweep(out: Output, SweepArgs { libraries, options }: SweepArgs) -> Result<Exit, Failure> {
    let (farm, order) = prepare(libraries, &options).await?;
    let stored = farm.run(&order).await?;
    let (run, location) = (stored.plan.run.clone(), stored.location().to_owned());
    let table = Table::read(stored).await.map_err(Failure::farm)?;

    let (cells, mut confirmation, mut again) = (keys_to_confirm(&table), None, None);
    if !cells.is_empty() {
        terminal::say("Running both sides of each change again");
        let selection = Selection { cells, ..order.selection.clone() };
        let stored = farm.run(&Order { selection, confirms: Some(run.clone()), ..order.clone() }).await?;
        confirmation = Some(stored.plan.run.clone());
        again = Some(Table::read(stored).await.map_err(Failure::farm)?);
    }

    let report = SweepReport {
        sweep: &Sweep::of(&table, again.as_ref()),
        table: &table,
        order: &order,
        run: &run,
        confirmation: confirmation.as_deref(),
        location: &location,
        reference: &|run| options.store.reference(run),
    };
    streaming::print(|to| if out.json { streaming::json(to, &report) } else { writeln!(to, "{report}") })?;
    Ok(report.outcome().into())
}

/// An order with two releases or more of each library.
async fn prepare(libraries: Vec<Choice>, options: &RunOptions) -> Result<(Farm, Order), Failure> {
    let mut wanted = BTreeMap::<String, Vec<Wanted>>::new();
    for choice in libraries {
        let releases = if choice.wanted.is_empty() { vec![Wanted::All] } else { choice.wanted };
        wanted.entry(choice.name).or_default().extend(releases);
    }
    for releases in wanted.values_mut() {
        // Where it is plain that there is just one, this saves preparing twice.
        if matches!(releases[..], [ref only] if !matches!(only, Wanted::All | Wanted::Range(..))) {
            releases.push(Wanted::Pinned);
        }
    }
    let mut choices: Vec<_> = wanted.into_iter().map(|(name, wanted)| Choice { name, wanted }).collect();
    loop {
        let (farm, order) = ordering::prepare(&choices, options, false).await?;
        let mut is_ready = true;
        for Choice { name, wanted } in &mut choices {
            match subjects(&order).filter(|library| library.name == *name).collect::<Vec<_>>()[..] {
                [] => return Err(Failure::input(format!("{name} takes no part in the selected scenarios"))),
                [only] if only.pinned || wanted.contains(&Wanted::Pinned) => {
                    return Err(Failure::input(format!(
                        "a sweep needs two releases of {name}, and that is only {}, the pinned one; name another, as \
                         in {name}@RELEASE or {name}@path:DIR",
                        only.release
                    )));
                }
                [_] => {
                    wanted.push(Wanted::Pinned);
                    is_ready = false;
                }
                _ => {}
            }
        }
        if is_ready {
            return Ok((farm, order));
        }
    }
}
