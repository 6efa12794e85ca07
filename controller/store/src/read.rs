use std::{path::Path, sync::Arc};

use farm_proto::{CellResult, Digest, FormatError, Manifest, Pack, Plan};
use futures::future::BoxFuture;

use crate::{
    KnownFailures, Store, StoreError, cloud,
    layout::{self, CANCELLED, MANIFEST, PLAN},
    runs::LATEST,
};

#[derive(Clone, Copy)]
pub enum RunObject {
    Plan,
    Manifest,
    Pack(usize),
}

impl RunObject {
    fn path(self) -> String {
        match self {
            Self::Plan => PLAN.into(),
            Self::Manifest => MANIFEST.into(),
            Self::Pack(shard) => layout::pack_path(shard),
        }
    }
}

/// Where one run's objects come from: a store, or a controller that has one.
pub trait RunSource: Send + Sync {
    /// For people.
    fn location(&self) -> &str;
    fn read(&self, object: RunObject) -> BoxFuture<'_, Result<Vec<u8>, StoreError>>;
}

/// The part of a store that holds one run.
struct InStore(Store);

impl RunSource for InStore {
    fn location(&self) -> &str {
        &self.0.location
    }

    fn read(&self, object: RunObject) -> BoxFuture<'_, Result<Vec<u8>, StoreError>> {
        let Self(store) = self;
        Box::pin(async move {
            match (store.get(&object.path()).await, object) {
                (Err(StoreError::Missing { object }), RunObject::Manifest) => Err(match store.has(CANCELLED).await? {
                    true => StoreError::Cancelled { location: store.location.clone() },
                    false => StoreError::Unfinished { object },
                }),
                (read, _) => read,
            }
        })
    }
}

/// A finished run. Nothing is read from it without being checked against its manifest.
pub struct StoredRun {
    source: Arc<dyn RunSource>,
    pub manifest: Manifest,
    pub plan: Plan,
}

impl StoredRun {
    /// Opens `name`: `latest` or a run id in the store at `artifacts`, or the path or URL of a run.
    pub async fn open(artifacts: &Path, name: &str) -> Result<Self, StoreError> {
        Self::from_source(Arc::new(InStore(locate(artifacts, name).await?))).await
    }

    pub async fn in_store(store: &Store, id: &str) -> Result<Self, StoreError> {
        Self::from_source(Arc::new(InStore(store.run(id)?))).await
    }

    pub async fn from_source(source: Arc<dyn RunSource>) -> Result<Self, StoreError> {
        let manifest =
            decoded(&*source, RunObject::Manifest, Manifest::decode(&source.read(RunObject::Manifest).await?))?;
        let plan =
            decoded(&*source, RunObject::Plan, Plan::decode(&listed(&*source, RunObject::Plan, &manifest).await?))?;
        Ok(Self { source, manifest, plan })
    }

    pub fn location(&self) -> &str {
        self.source.location()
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
        describe(&*self.source, RunObject::Pack(shard))
    }

    /// Decodes on another thread, so that packs that are read together use every core.
    async fn read_pack<T: Send + 'static>(
        &self,
        shard: usize,
        decode: fn(&[u8]) -> Result<T, FormatError>,
    ) -> Result<T, StoreError> {
        let bytes = listed(&*self.source, RunObject::Pack(shard), &self.manifest).await?;
        let read = tokio::task::spawn_blocking(move || decode(&bytes)).await;
        decoded(
            &*self.source,
            RunObject::Pack(shard),
            read.map_err(|error| StoreError::failed(self.describe_pack(shard), &error))?,
        )
    }
}

fn describe(source: &dyn RunSource, object: RunObject) -> String {
    format!("{}/{}", source.location(), object.path())
}

fn decoded<T>(source: &dyn RunSource, object: RunObject, decoded: Result<T, FormatError>) -> Result<T, StoreError> {
    decoded.map_err(|error| StoreError::Unreadable { object: describe(source, object), source: error })
}

async fn listed(source: &dyn RunSource, object: RunObject, manifest: &Manifest) -> Result<Vec<u8>, StoreError> {
    let bytes = source.read(object).await?;
    match manifest.objects.get(&object.path()) == Some(&Digest::of(&bytes)) {
        true => Ok(bytes),
        false => Err(StoreError::Changed { object: describe(source, object) }),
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
    /// Unchecked, for a reader that checks it against the manifest.
    pub async fn read_run(&self, id: &str, object: RunObject) -> Result<Vec<u8>, StoreError> {
        InStore(self.run(id)?).read(object).await
    }
}
