//! The names of runs and of their objects.

use farm_proto::Digest;
use jiff::{Timestamp, civil::DateTime, tz::Offset};

const ID_TIME: &str = "%Y%m%d%H%M%S";
const CONFIRMATION: &str = ".confirm";
pub(crate) const RUNS: &str = "runs";
pub(crate) const BUNDLES: &str = "bundles";
pub(crate) const PLAN: &str = "plan";
pub(crate) const PACKS: &str = "packs";
pub(crate) const NOTES: &str = "attempts";
pub(crate) const CANCELLED: &str = "cancelled";
pub(crate) const MANIFEST: &str = "manifest.json";
pub(crate) const REPORTS: [&str; 3] = ["report.html", "report.md", "report.json"];
pub(crate) const PROBE: &str = "psbt-farm-check-";

pub fn pack_path(shard: usize) -> String {
    format!("{PACKS}/{shard:06}")
}

pub(crate) fn shard_of(path: &str) -> Option<usize> {
    path.rsplit_once('/')?.1.parse().ok().filter(|&shard| pack_path(shard) == path)
}

pub(crate) fn bundle_path(digest: Digest) -> String {
    format!("{BUNDLES}/{}", digest.hex())
}

pub(crate) fn digest_of(path: &str) -> Option<Digest> {
    format!("sha256:{}", path.rsplit_once('/')?.1).parse().ok().filter(|&digest| bundle_path(digest) == path)
}

pub(crate) fn is_note_name(name: &str) -> bool {
    name.len() <= 128
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

/// The UTC second, then eight hex digits. The first three are the millisecond, so that ids sort by start.
pub fn new_run_id() -> String {
    let (start, random) = (Timestamp::now(), uuid::Uuid::new_v4().as_fields().0 >> 12);
    format!("{}-{:03x}{random:05x}", start.strftime(ID_TIME), start.subsec_millisecond())
}

pub(crate) fn start_of(id: &str) -> Option<Timestamp> {
    Offset::UTC.to_timestamp(DateTime::strptime(ID_TIME, id.split_once('-')?.0).ok()?).ok()
}

/// The id of the run that repeats the changes that `sweep` found. It is nobody's `latest`.
pub fn confirmation_id(sweep: &str) -> String {
    format!("{sweep}{CONFIRMATION}")
}

/// The id of the sweep that `id` confirms, or else `id` itself.
pub(crate) fn principal(id: &str) -> &str {
    id.strip_suffix(CONFIRMATION).unwrap_or(id)
}

pub(crate) fn is_confirmation(id: &str) -> bool {
    id.ends_with(CONFIRMATION)
}

/// Whether `text` has the form of the id of a run, or of its confirmation.
pub fn is_run_id(text: &str) -> bool {
    principal(text).split_once('-').is_some_and(|(time, unique)| {
        (time.len(), unique.len()) == (14, 8) && time.bytes().chain(unique.bytes()).all(|byte| byte.is_ascii_hexdigit())
    })
}
