//! Which runs a store has, and how far each has got. A run with a manifest is finished, even if it was cancelled too.

use std::path::Path;

use farm_proto::{FORMAT, Manifest};
use futures::{StreamExt, TryStreamExt, stream};

use crate::{
    Store, StoreError,
    cloud::{self, Bucket},
    layout::{self, CANCELLED, MANIFEST, PLAN, RUNS},
    objects::REQUESTS_AT_ONCE,
};

pub(crate) const LATEST: &str = "latest";

impl Store {
    /// Of every run and confirmation, finished or not, the oldest first.
    pub async fn run_ids(&self) -> Result<Vec<String>, StoreError> {
        let (mut ids, _) = self.children(RUNS).await?;
        ids.retain(|name| layout::is_run_id(name));
        ids.sort_unstable();
        Ok(ids)
    }

    /// The id of the run that `latest` or an id means. `latest` is the newest run even if that is unfinished, since
    /// an older one's results could be taken for its own.
    pub async fn resolve(&self, name: &str) -> Result<String, StoreError> {
        let location = self.location.clone();
        if name == LATEST {
            let newest = self.run_ids().await?.into_iter().rfind(|id| !layout::is_confirmation(id));
            return newest.ok_or(StoreError::Empty { location });
        }
        match layout::is_run_id(name) && self.run(name)?.holds_a_run().await? {
            true => Ok(name.to_owned()),
            false => Err(StoreError::NoSuchRun { name: name.to_owned(), location }),
        }
    }

    /// The store and id of a run: `latest` or an id in `artifacts`, or the path or URL of a run within any store.
    pub async fn find_run(artifacts: &Path, name: &str) -> Result<(Self, String), StoreError> {
        let whole = if cloud::is_url(name) {
            name.parse::<Bucket>()?.location
        } else if name == LATEST || layout::is_run_id(name) {
            String::new()
        } else {
            Path::new(name).canonicalize().unwrap_or_default().to_string_lossy().into_owned()
        };
        let (store, name) = match whole.rsplit_once(&format!("/{RUNS}/")) {
            Some((store, id)) => (Self::open(Path::new(store))?, id),
            None => (Self::open(artifacts)?, name),
        };
        let id = store.resolve(name).await?;
        Ok((store, id))
    }

    /// The ids of the runs that have a plan, and neither a manifest nor a cancel mark, the oldest first.
    pub async fn unfinished_runs(&self) -> Result<Vec<String>, StoreError> {
        let if_unfinished = |id: String| async move {
            let run = self.run(&id)?;
            let unfinished = !run.has(MANIFEST).await? && !run.has(CANCELLED).await? && run.has(PLAN).await?;
            Ok(unfinished.then_some(id))
        };
        let ids = stream::iter(self.run_ids().await?).map(if_unfinished).buffered(REQUESTS_AT_ONCE);
        Ok(ids.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
    }

    /// Marks a run so that nobody resumes it. Its plan need not be written yet. A finished run is left as it is.
    pub async fn cancel(&self, id: &str) -> Result<(), StoreError> {
        let run = self.run(id)?;
        if !run.has(MANIFEST).await? {
            run.commit(CANCELLED, format!("{{\"format\":{FORMAT}}}").into_bytes()).await?;
        }
        Ok(())
    }

    pub async fn is_cancelled(&self, id: &str) -> Result<bool, StoreError> {
        let run = self.run(id)?;
        Ok(run.has(CANCELLED).await? && !run.has(MANIFEST).await?)
    }

    /// The bytes of the run's manifest, checked against their root digest, if the run is finished.
    pub async fn finished_manifest(&self, id: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let run = self.run(id)?;
        let Some(bytes) = run.find(MANIFEST).await? else { return Ok(None) };
        run.decoded(MANIFEST, Manifest::decode(&bytes))?;
        // A manifest without its plan is what an interrupted `gc` leaves.
        Ok(run.has(PLAN).await?.then_some(bytes))
    }

    pub(crate) async fn holds_a_run(&self) -> Result<bool, StoreError> {
        // A listing, because the answer to a HEAD does not tell a missing bucket from a missing object.
        let (_, objects) = self.children("").await?;
        Ok(objects.iter().any(|object| [PLAN, MANIFEST, CANCELLED].contains(&&*object.path)))
    }
}
