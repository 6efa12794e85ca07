use std::path::Path;

use farm_proto::{CellResult, Digest, FormatError, Manifest, Pack, Plan};
use object_store::ObjectStoreExt;

use crate::{
    KnownFailures, Store, StoreError,
    layout::{self, MANIFEST, PLAN},
};

/// A finished run. Nothing is read from it without being checked against its manifest.
pub struct StoredRun {
    store: Store,
    pub manifest: Manifest,
    pub plan: Plan,
}

impl StoredRun {
    /// Opens `name`: `latest` or a run id in the store at `artifacts`, or the path of a run's folder.
    pub async fn open(artifacts: &Path, name: &str) -> Result<Self, StoreError> {
        Self::read(locate(artifacts, name).await?).await
    }

    pub(crate) async fn read(store: Store) -> Result<Self, StoreError> {
        let manifest = match store.get(MANIFEST).await {
            Err(StoreError::Missing { object }) => return Err(StoreError::Unfinished { object }),
            bytes => store.decoded(MANIFEST, Manifest::decode(&bytes?))?,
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

    async fn read_pack<T>(&self, shard: usize, decode: fn(&[u8]) -> Result<T, FormatError>) -> Result<T, StoreError> {
        let path = layout::pack_path(shard);
        self.store.decoded(&path, decode(&self.store.get_listed(&path, &self.manifest).await?))
    }
}

async fn locate(artifacts: &Path, name: &str) -> Result<Store, StoreError> {
    layout::refuse_url(artifacts)?;
    let location = artifacts.display().to_string();
    let ids = if artifacts.is_dir() { Store::open(artifacts)?.run_ids().await? } else { Vec::new() };
    let folder = Path::new(name);
    match ids.iter().filter(|id| name == "latest" && layout::is_run_id(id) || name == *id).max() {
        Some(id) => Ok(Store::open(artifacts)?.run(id)),
        None if name == "latest" => Err(StoreError::Empty { location }),
        None if [PLAN, MANIFEST].iter().any(|object| folder.join(object).is_file()) => Store::open(folder),
        None => Err(StoreError::NoSuchRun { name: name.to_owned(), location }),
    }
}

impl Store {
    pub(crate) async fn run_ids(&self) -> Result<Vec<String>, StoreError> {
        let listing = self.objects.list_with_delimiter(Some(&"runs".into())).await;
        let listing = listing.map_err(|source| StoreError::Failed { object: self.describe("runs"), source })?;
        let names = listing.common_prefixes.iter().filter_map(|prefix| prefix.filename());
        Ok(names
            .filter(|name| layout::is_run_id(name.strip_suffix(layout::CONFIRMATION).unwrap_or(name)))
            .map(str::to_owned)
            .collect())
    }

    async fn get(&self, path: &str) -> Result<Vec<u8>, StoreError> {
        let object = self.describe(path);
        match async { self.objects.get(&path.into()).await?.bytes().await }.await {
            Ok(bytes) => Ok(bytes.into()),
            Err(object_store::Error::NotFound { .. }) => Err(StoreError::Missing { object }),
            Err(source) => Err(StoreError::Failed { object, source }),
        }
    }

    async fn get_listed(&self, path: &str, manifest: &Manifest) -> Result<Vec<u8>, StoreError> {
        let bytes = self.get(path).await?;
        match manifest.objects.get(path) == Some(&Digest::of(&bytes)) {
            true => Ok(bytes),
            false => Err(StoreError::Changed { object: self.describe(path) }),
        }
    }

    fn decoded<T>(&self, path: &str, decoded: Result<T, FormatError>) -> Result<T, StoreError> {
        decoded.map_err(|source| StoreError::Unreadable { object: self.describe(path), source })
    }
}
