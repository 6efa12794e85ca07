//! `gc`.

use clap::{ArgGroup, Args};
use farm_store::{Collected, Reason, Retention, Store};
use indicatif::HumanBytes;
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use serde_json::{Value, json};

use crate::{
    args::ArtifactsArgs,
    exit::{Exit, Failure},
    storing,
    terminal::Output,
};

#[derive(Args)]
#[command(group = ArgGroup::new("retention").required(true).multiple(true))]
pub struct GcArgs {
    /// Keep the newest N finished runs
    #[arg(long, value_name = "N", group = "retention")]
    keep: Option<usize>,
    /// Remove only runs in which nothing was written for this long: 90min, 12h, 30d or 2w
    #[arg(long, value_name = "DURATION", group = "retention", value_parser = age)]
    older_than: Option<SignedDuration>,
    /// Say what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    store: ArtifactsArgs,
}

pub(super) fn age(text: &str) -> Result<SignedDuration, &'static str> {
    // Whoever means six months by `6m` would lose all but the last six minutes.
    if text.trim().to_ascii_lowercase().strip_suffix('m').is_some_and(|number| number.trim().parse::<f64>().is_ok()) {
        return Err("`m` could be minutes or months; write 6min or 180d");
    }
    let age = text.trim().parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    age.ok().filter(|age| !age.is_negative()).ok_or("a duration is such as 90min, 12h, 30d or 2w")
}

pub async fn gc(out: Output, args: GcArgs) -> Result<Exit, Failure> {
    let store = Store::open(&args.store.artifacts).map_err(storing::failure)?;
    let retention = Retention { count: args.keep.unwrap_or(0), age: args.older_than };
    let collected = store.gc(retention, Timestamp::now(), args.dry_run).await.map_err(storing::failure)?;
    out.print(|| to_json(&collected, args.dry_run), || to_text(&collected, args.dry_run))?;
    Ok(Exit::Well)
}

fn to_json(Collected { runs, kept, bundles, bytes }: &Collected, dry_run: bool) -> Value {
    let name = |reason: &Reason| match reason {
        Reason::Running => "running",
        Reason::WithinCount => "count",
        Reason::WithinAge => "age",
        Reason::MayBeRead => "cache",
    };
    let kept: Vec<_> = kept.iter().map(|(run, reason)| json!({"run": run, "reason": name(reason)})).collect();
    json!({"dryRun": dry_run, "removed": runs, "kept": kept, "bundles": bundles, "bytes": bytes})
}

fn to_text(Collected { runs, kept, bundles, bytes }: &Collected, dry_run: bool) -> String {
    let (removed, stays) = if dry_run { ("Would remove", "Would keep") } else { ("Removed", "Kept") };
    let counted = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let mut lines: Vec<String> = runs.iter().map(|run| format!("{removed} {run}")).collect();
    lines.extend(kept.iter().filter_map(|(run, reason)| match reason {
        Reason::Running => Some(format!("{stays} {run}: it is running, or can be resumed")),
        Reason::MayBeRead => Some(format!("{stays} {run}: a running run may be copying results from it")),
        Reason::WithinCount | Reason::WithinAge => None,
    }));
    lines.push(format!(
        "{removed} {} and {}, {}. {stays} {}.",
        counted(runs.len(), "run"),
        counted(bundles.len(), "bundle"),
        HumanBytes(*bytes),
        counted(kept.len(), "run")
    ));
    lines.join("\n")
}
