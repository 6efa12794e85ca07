//! `nightly`.

use std::time::Duration;

use clap::Args;
use farm_bundler::{Choice, Wanted};
use farm_proto::{BITCOIN_CORE, Order};
use farm_report::ComparisonReport;
use farm_store::{StoreError, StoredRun};
use serde_json::{Value, json};

use super::compare::{compared, side_of};
use crate::{
    args::RunOptions,
    exit::{Exit, Failure},
    farm::Farm,
    machine, ordering, storing,
    terminal::{self, Output},
};

/// Not an argument, since its address is usually its password.
const WEBHOOK: &str = "PSBT_FARM_WEBHOOK";

/// Chat services refuse much more.
const MOST_POSTED_CHARS: usize = 3500;

#[derive(Args)]
pub struct NightlyArgs {
    /// Only this library (repeatable). A bare name means NAME@pinned,latest
    #[arg(long = "library", value_name = "LIB")]
    libraries: Vec<Choice>,
    #[command(flatten)]
    options: RunOptions,
}

pub async fn nightly(out: Output, NightlyArgs { mut libraries, options }: NightlyArgs) -> Result<Exit, Failure> {
    if libraries.is_empty() {
        let bare = |name: &str| Choice { name: name.to_owned(), wanted: Vec::new() };
        libraries.extend(machine::library_names(&machine::bundled()).into_iter().map(bare));
    }
    for choice in libraries.iter_mut().filter(|choice| choice.wanted.is_empty() && choice.name != BITCOIN_CORE) {
        choice.wanted = vec![Wanted::Pinned, Wanted::Latest];
    }
    let (farm, order) = ordering::prepare(&libraries, &options, false).await?;
    let base = night_before(&farm).await?;
    let head = farm.run(&Order { nightly: true, ..order }).await?;
    let (run, counts) = (head.plan.run.clone(), head.manifest.tally.counts);

    let (mut details, mut regressions, base_id) = (Vec::new(), 0, base.as_ref().map(|base| base.plan.run.clone()));
    if let Some(base) = base {
        let comparison = compared(&side_of(base), &side_of(head), false).await?;
        ComparisonReport(&comparison).write_text(&mut details).map_err(Failure::farm)?;
        regressions = comparison.signals.regressions;
    }
    let (verdict, exit) = match (regressions, &base_id) {
        (1.., _) => ("REGRESSION", Exit::LibraryFailed),
        _ if counts.checked() == 0 => ("nothing was checked", Exit::CouldNotTell),
        (_, None) => ("the first night, with nothing to compare with", Exit::Well),
        _ => ("no regression", Exit::Well),
    };
    let undecided = counts.undecided();
    let text = format!(
        "psbt-farm nightly {run}: {verdict} ({} cells, {undecided} undecided)\n{}",
        counts.total(),
        String::from_utf8_lossy(&details)
    );
    let summary =
        |text: String| json!({"text": text, "run": run, "base": base_id, "regressions": regressions, "counts": counts});
    out.print(|| summary(text.clone()), || &text)?;
    if let Err(why) = post(summary(text.chars().take(MOST_POSTED_CHARS).collect())).await {
        terminal::remark(&format!("The summary could not be posted to {WEBHOOK}: {why}"));
    }
    Ok(exit)
}

/// The newest finished nightly that checked anything. Against one that did not, nothing could be a regression.
async fn night_before(farm: &Farm) -> Result<Option<StoredRun>, Failure> {
    for id in farm.run_ids().await?.iter().rev() {
        match farm.open(id).await {
            Ok(run) if run.plan.order.nightly && run.manifest.tally.counts.checked() > 0 => return Ok(Some(run)),
            Err(error @ (StoreError::Failed { .. } | StoreError::Relayed { transient: true, .. })) => {
                return Err(storing::failure(error));
            }
            _ => {}
        }
    }
    Ok(None)
}

async fn post(summary: Value) -> Result<(), String> {
    let Some(url) = std::env::var(WEBHOOK).ok().filter(|url| !url.trim().is_empty()) else { return Ok(()) };
    let posted = async {
        let request = farm_runtime::http_client().timeout(Duration::from_secs(30)).build()?.post(url.trim());
        request.header("content-type", "application/json").body(summary.to_string()).send().await?.error_for_status()
    };
    posted.await.map(drop).map_err(|error| Failure::cause(&error.without_url()))
}
