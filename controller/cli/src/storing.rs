//! From `--artifacts` or `--controller` to stored runs.

use farm_store::{Store, StoreError, StoredRun};

use crate::{
    args::{ArtifactsArgs, DEFAULT_ARTIFACTS, StoreArgs},
    exit::Failure,
};

impl StoreArgs {
    /// A finished run: `latest`, an id, or its own path or URL.
    pub async fn open(&self, name: &str) -> Result<StoredRun, Failure> {
        let is_place = name != "latest" && !farm_store::is_run_id(name);
        match if is_place { None } else { self.link.connect().await? } {
            Some((controller, _)) => controller.open(name).await,
            None => StoredRun::open(&self.place.artifacts, name).await,
        }
        .map_err(failure)
    }

    /// What a person would type after a command's name to mean this run.
    pub fn reference(&self, run: &str) -> String {
        match (self.link.flags(), self.place.artifacts.to_string_lossy()) {
            (Some(flags), _) => format!("{flags} {run}"),
            (None, folder) if folder == DEFAULT_ARTIFACTS => run.to_owned(),
            (None, folder) => format!("--artifacts {} {run}", shlex::try_quote(&folder).unwrap_or_default()),
        }
    }
}

impl ArtifactsArgs {
    /// Makes a folder, or checks a bucket.
    pub async fn create(&self) -> Result<Store, Failure> {
        let store = Store::create(&self.artifacts).map_err(failure)?;
        if !store.is_folder() {
            store.check().await.map_err(failure)?;
        }
        Ok(store)
    }
}

/// A store that is down or full is no mistake of the user's.
pub fn failure(error: StoreError) -> Failure {
    if error.is_transient() { Failure::farm(error) } else { Failure::input(error) }
}
