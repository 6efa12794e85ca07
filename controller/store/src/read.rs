use std::path::Path;

use farm_proto::{CellResult, Digest, FormatError, Manifest, Pack, Plan};

use crate::{
    KnownFailures, Store, StoreError, cloud,
    layout::{self, CANCELLED, MANIFEST, PLAN},
    runs::LATEST,
};

/// A finished run. Nothing is read from it without being checked against its manifest.
pub struct StoredRun {
    store: Store,
    pub manifest: Manifest,
    pub plan: Plan,
}

impl StoredRun {
    /// Opens `name`: `latest` or a run id in the store at `artifacts`, or the path or URL of a run.
    pub async fn open(artifacts: &Path, name: &str) -> Result<Self, StoreError> {
        Self::read(locate(artifacts, name).await?).await
    }

    pub async fn in_store(store: &Store, id: &str) -> Result<Self, StoreError> {
        Self::read(store.run(id)?).await
    }

    async fn read(store: Store) -> Result<Self, StoreError> {
        let manifest = match store.find(MANIFEST).await? {
            Some(bytes) => store.decoded(MANIFEST, Manifest::decode(&bytes))?,
            None if store.has(CANCELLED).await? => return Err(StoreError::Cancelled { location: store.location }),
            None => return Err(StoreError::Unfinished { object: store.describe(MANIFEST) }),
        };
        let plan = store.decoded(PLAN, Plan::decode(&store.get_listed(PLAN, &manifest).await?))?;
        Ok(Self { store, manifest, plan })
    }

    pub fn location(&self) -> &str {
        &self.store.location
    }

    pub fn known_failures(&self) -> KnownFailures<'_> {
        KnownFailures(&self.plan.order.known_failures)
    }

    pub fn shards(&self) -> std::ops::Range<usize> {
        0..self.plan.shards.len()
    }

    /// A shard's results as they were committed, before known failures apply.
    pub async fn results(&self, shard: usize) -> Result<Vec<CellResult>, StoreError> {
        self.read_pack(shard, Pack::decode_results).await
    }

    pub async fn pack(&self, shard: usize) -> Result<Pack, StoreError> {
        self.read_pack(shard, Pack::decode).await
    }

    pub fn describe_pack(&self, shard: usize) -> String {
        self.store.describe(&layout::pack_path(shard))
    }

    /// Decodes on another thread, so that packs that are read together use every core.
    async fn read_pack<T: Send + 'static>(
        &self,
        shard: usize,
        decode: fn(&[u8]) -> Result<T, FormatError>,
    ) -> Result<T, StoreError> {
        let path = layout::pack_path(shard);
        let bytes = self.store.get_listed(&path, &self.manifest).await?;
        let decoded = tokio::task::spawn_blocking(move || decode(&bytes)).await;
        self.store.decoded(&path, decoded.map_err(|error| self.store.failed(&path, &error))?)
    }
}

async fn locate(artifacts: &Path, name: &str) -> Result<Store, StoreError> {
    let no_such_run = |location| StoreError::NoSuchRun { name: name.to_owned(), location };
    if cloud::is_url(name) {
        let run = Store::open(Path::new(name))?;
        return if run.holds_a_run().await? {
            Ok(run)
        } else {
            Err(StoreError::Missing { object: run.describe(PLAN) })
        };
    }
    let folder = Path::new(name);
    let is_run_folder = [PLAN, MANIFEST].iter().any(|object| folder.join(object).is_file());
    if is_run_folder && name != LATEST && !layout::is_run_id(name) {
        return Store::open(folder);
    }
    let stored = async {
        let store = Store::open(artifacts)?;
        store.run(&store.resolve(name).await?)
    };
    match stored.await {
        Err(StoreError::Empty { location } | StoreError::NoSuchRun { location, .. }) if name != LATEST => {
            if is_run_folder {
                Store::open(folder)
            } else {
                Err(no_such_run(location))
            }
        }
        stored => stored,
    }
}

impl Store {
    async fn get_listed(&self, path: &str, manifest: &Manifest) -> Result<Vec<u8>, StoreError> {
        let bytes = self.get(path).await?;
        match manifest.objects.get(path) == Some(&Digest::of(&bytes)) {
            true => Ok(bytes),
            false => Err(StoreError::Changed { object: self.describe(path) }),
        }
    }
}
