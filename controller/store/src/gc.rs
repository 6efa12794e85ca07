//! Removes old runs, and the bundles that only they used.
//!
//! A run's plan goes first. Without one a run can be neither read nor resumed, so an interrupted collection leaves
//! only debris for the next. Nothing is written, so a full store can be collected.

mod choice;
mod survey;

use std::{collections::BTreeSet, fs, io, path::Path};

pub use choice::{Reason, Retention};
use farm_proto::Digest;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use survey::{Surveyed, is_part_of_run};

use crate::{
    Store, StoreError,
    layout::{self, BUNDLES, CANCELLED, MANIFEST, NOTES, PACKS, PLAN, PROBE, RUNS},
    objects::REQUESTS_AT_ONCE,
};

/// What a collection removed, or would.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Collected {
    /// The oldest first, as are those that are kept.
    pub runs: Vec<String>,
    pub kept: Vec<(String, Reason)>,
    pub bundles: Vec<Digest>,
    pub bytes: u64,
}

impl Store {
    pub async fn gc(&self, retention: Retention, now: Timestamp, dry_run: bool) -> Result<Collected, StoreError> {
        let runs = self.survey(self.run_ids().await?).await?;
        let (mut collected, mut kept, mut doomed) = (Collected::default(), Vec::new(), Vec::new());
        for (run, reason) in runs.iter().zip(choice::reasons_to_keep(&runs, retention, now)) {
            if let Some(reason) = reason {
                collected.kept.push((run.id.clone(), reason));
                kept.push(run);
            } else {
                // A folder with nothing of ours in it is tidied, but is no run.
                collected.runs.extend(run.objects.first().map(|_| run.id.clone()));
                collected.bytes += run.objects.iter().map(|object| object.bytes).sum::<u64>();
                doomed.push(run);
            }
        }
        if !dry_run {
            // A sweep without its confirmation would look whole, so the sweep goes first.
            for confirmations in [false, true] {
                let batch = doomed.iter().filter(|run| layout::is_confirmation(&run.id) == confirmations);
                let removals = stream::iter(batch).map(|run| self.remove_run(run));
                removals.buffer_unordered(REQUESTS_AT_ONCE).try_collect::<()>().await?;
            }
        }

        // Runs that began meanwhile need their bundles too.
        let planned: BTreeSet<&str> = runs.iter().filter(|run| run.has(PLAN)).map(|run| run.id.as_str()).collect();
        let mut ids = self.run_ids().await?;
        ids.retain(|id| !planned.contains(id.as_str()));
        let begun = self.survey(ids).await?;
        let needed = choice::bundles_needed(kept.into_iter().chain(&begun));

        let is_settled = |written_at: Timestamp| now.duration_since(written_at) > choice::SETTLING_TIME;
        let mut paths = Vec::new();
        for object in self.children(BUNDLES).await?.1 {
            if let Some(digest) = layout::digest_of(&object.path)
                && needed.as_ref().is_some_and(|needed| !needed.contains(&digest))
                && is_settled(object.written_at)
            {
                collected.bundles.push(digest);
                collected.bytes += object.bytes;
                paths.push(object.path);
            }
        }
        collected.bundles.sort_unstable();
        if !dry_run {
            self.delete(paths).await?;
            let probes = self.children("").await?.1.into_iter();
            let probes = probes.filter(|object| is_probe(&object.path) && is_settled(object.written_at));
            self.delete(probes.map(|object| object.path).collect()).await?;
            self.tidy(&[BUNDLES, RUNS, ""], |path, written_at| {
                (layout::digest_of(path).is_some() || is_probe(path)) && is_settled(written_at)
            })?;
        }
        Ok(collected)
    }

    async fn remove_run(&self, run: &Surveyed) -> Result<(), StoreError> {
        let store = self.run(&run.id)?;
        // The cancel mark goes last, in case a controller still has to see it.
        let turn_of = |path: &str| match path {
            PLAN => 0,
            MANIFEST => 1,
            CANCELLED => 3,
            _ => 2,
        };
        for turn in 0..=3 {
            let paths = run.objects.iter().filter(|object| turn_of(&object.path) == turn);
            store.delete(paths.map(|object| object.path.clone()).collect()).await?;
        }
        store.tidy(&[PACKS, NOTES, ""], |path, _| is_part_of_run(path))
    }

    /// In a folder, removes what object_store does not show: the `<path>#<n>` files of writers that were killed, if
    /// `is_litter` says so of the path, and then those of `folders` that are empty. The store's own folder stays.
    fn tidy(&self, folders: &[&str], is_litter: impl Fn(&str, Timestamp) -> bool) -> Result<(), StoreError> {
        let Some(base) = self.folder() else { return Ok(()) };
        let tidy_one = |folder: &str| -> io::Result<()> {
            for entry in fs::read_dir(base.join(folder))? {
                let entry = entry?;
                if let Some((path, number)) =
                    Path::new(folder).join(entry.file_name()).to_string_lossy().rsplit_once('#')
                    && number.parse::<u32>().is_ok()
                    && is_litter(path, entry.metadata()?.modified()?.try_into().unwrap_or(Timestamp::MAX))
                {
                    fs::remove_file(entry.path())?;
                }
            }
            // Without the closing slash, so that a link to a folder is not followed.
            let folder = base.join(folder);
            if self.is_root(&folder) { Ok(()) } else { fs::remove_dir(folder.components().as_path()) }
        };
        for folder in folders {
            use io::ErrorKind::{DirectoryNotEmpty, NotADirectory, NotFound, ResourceBusy};
            if let Err(error) = tidy_one(folder)
                && !matches!(error.kind(), NotFound | DirectoryNotEmpty | NotADirectory | ResourceBusy)
            {
                return Err(self.failed(folder, &error));
            }
        }
        Ok(())
    }
}

/// Whether `path` is the object of a [`Store::check`].
fn is_probe(path: &str) -> bool {
    path.strip_prefix(PROBE).is_some_and(|unique| uuid::Uuid::try_parse(unique).is_ok())
}
