//! From `--artifacts` to a store that a run can be written to.

use farm_store::{Store, StoreError};

use crate::{args::StoreArgs, exit::Failure};

impl StoreArgs {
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
