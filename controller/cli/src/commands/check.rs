//! `check`. The PSBT may be real, so there is no store, no controller and nothing that adapters are granted to sign.

use std::sync::Arc;

use clap::Args;
use farm_bundler::{Choice, Release};
use farm_interop::Check;
use farm_judge::verdict::{Outcome, Verdict};
use farm_proto::{
    BITCOIN_CORE, Library, Order,
    adapter::{Grants, feature},
};
use farm_report::CheckTable;
use farm_runtime::{Inventory, Runtime, Session, core_library};
use futures::{StreamExt, TryStreamExt, stream};

use super::own_psbts::{Named, PsbtArgs};
use crate::{
    args::MachineArgs,
    exit::{Exit, Failure},
    machine::{self, Machine},
    terminal::Output,
};

/// More than there are libraries. Hundreds of releases at once would not fit in memory.
const ADAPTERS_AT_ONCE: usize = 32;

#[derive(Args)]
pub struct CheckArgs {
    #[command(flatten)]
    psbts: PsbtArgs,
    /// Ask this library (repeatable), in any form that `run` takes [default: every pinned parser but bitcoin-core]
    #[arg(long = "library", value_name = "LIB")]
    libraries: Vec<Choice>,
    #[command(flatten)]
    machine: MachineArgs,
}

pub async fn check(out: Output, args: CheckArgs) -> Result<Exit, Failure> {
    let named = args.psbts.read().await?.into_iter();
    let (names, checks): (Vec<_>, Vec<_>) = named.map(|Named { name, saved }| (name, Check::new(saved))).unzip();
    let (machine, checks) = (Machine::sandboxed(&args.machine)?, Arc::<[Check]>::from(checks));
    let (libraries, inventory) = gather(&machine, &args.libraries, &args.machine).await?;
    let verdicts = ask(&machine, libraries, inventory, &checks).await?;

    let tables = names.iter().zip(&*checks).zip(&verdicts);
    let tables: Vec<_> = tables
        .map(|((name, check), verdicts)| CheckTable { name, saved: check.saved(), base64: check.base64(), verdicts })
        .collect();
    out.print(
        || tables.iter().map(CheckTable::json).collect(),
        || tables.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"),
    )?;
    let has =
        |table: &CheckTable<'_>, is: fn(Outcome) -> bool| table.verdicts.iter().any(|verdict| is(verdict.outcome));
    let is_untold = |table| has(table, |outcome| outcome == Outcome::Unavailable) || !has(table, Outcome::is_kept);
    Ok(if tables.iter().any(|table| !table.saved.is_valid() || has(table, Outcome::is_trouble)) {
        Exit::LibraryFailed
    } else if tables.iter().any(is_untold) {
        Exit::CouldNotTell
    } else {
        Exit::Well
    })
}

/// The libraries to ask. A node is looked for only if it is one of them.
async fn gather(
    machine: &Machine,
    choices: &[Choice],
    args: &MachineArgs,
) -> Result<(Vec<Library>, Inventory), Failure> {
    let wants_core = choices.iter().any(|choice| choice.name == BITCOIN_CORE);
    let node = match wants_core {
        true => machine.cache.local_node(args.bitcoind.as_deref()).await.map_err(Failure::input)?,
        false => None,
    };
    let releases = match choices {
        [] => machine.sources.iter().filter(|source| !source.manifest.companion_parser).map(Release::pinned).collect(),
        _ => machine.releases(choices, node.as_ref()).await?,
    };
    let (mut libraries, programs) = machine.libraries(&releases).await;
    libraries.retain(|library| !choices.is_empty() || !library.has_feature(feature::COMPANION_PARSER));
    let mut inventory = Inventory { programs, ..Inventory::default() };
    if wants_core {
        let node = match node {
            Some(node) => Ok(node),
            None => machine.cache.install_node().await,
        };
        libraries.push(core_library(node.as_ref().map(|node| &node.identity).map_err(String::clone)));
        machine::sort(&mut libraries);
        inventory.node = node.ok().map(|node| (node.binary, node.identity));
    }
    Ok((libraries, inventory))
}

/// For each PSBT, the verdict of each library.
async fn ask(
    machine: &Machine,
    libraries: Vec<Library>,
    inventory: Inventory,
    checks: &Arc<[Check]>,
) -> Result<Vec<Vec<Verdict>>, Failure> {
    let node = inventory.node.as_ref().map(|(_, identity)| identity.clone());
    let runtime = Runtime::new(inventory, Grants::new(), machine.cache.sandbox, 1)
        .map_err(|error| Failure::farm(format!("cannot make a temporary folder: {error}")))?;
    let order = Order { libraries, node, ..Order::default() };
    let session = Session::new(Arc::new(runtime), &order);
    let ask_one = |(place, library): (usize, Library)| {
        let (session, checks) = (session.clone(), checks.clone());
        tokio::spawn(async move {
            let mut verdicts = Vec::new();
            for check in &*checks {
                verdicts.push(check.run(&library, session.link(false)).await);
            }
            (place, verdicts)
        })
    };
    let asking = stream::iter(order.libraries.into_iter().enumerate()).map(ask_one).buffer_unordered(ADAPTERS_AT_ONCE);
    let mut by_library: Vec<_> = asking.try_collect().await.map_err(Failure::farm)?;
    by_library.sort_by_key(|(place, _)| *place);
    Ok((0..checks.len()).map(|psbt| by_library.iter().map(|(_, verdicts)| verdicts[psbt].clone()).collect()).collect())
}
