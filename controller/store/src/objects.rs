//! A folder or a bucket, and the few things that we ask of either. Nothing is ever overwritten.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use farm_proto::FormatError;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use object_store::{
    Error, ListResult, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, PutPayload, local::LocalFileSystem,
};

use crate::{
    StoreError,
    cloud::{self, Bucket},
    error::is_missing_bucket,
    layout::{self, PROBE, RUNS},
};

/// The most that one object may hold.
pub const MAX_OBJECT_BYTES: u64 = 512 << 20;

pub(crate) const REQUESTS_AT_ONCE: usize = 16;

/// A read fails after this much silence. A write is silent until it has all been sent, so its time goes by its size.
const READ_SILENCE: Duration = Duration::from_secs(10);
const WRITE_GRACE: Duration = Duration::from_secs(30);
const SLOWEST_BYTES_A_SECOND: u64 = 128 << 10;

/// A store, or the part of it that holds one run.
#[derive(Clone)]
pub struct Store {
    reads: Arc<dyn ObjectStore>,
    writes: Arc<dyn ObjectStore>,
    /// Of the whole store, if it is a folder.
    root: Option<PathBuf>,
    /// Empty, or a path with its closing slash.
    prefix: String,
    /// For people: where the objects are.
    pub(crate) location: String,
}

/// Whose bytes the store holds after a create-only put.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Commit {
    /// Those that were given, whether this put wrote them or an earlier one did.
    Ours,
    /// These, which came first.
    Theirs(Vec<u8>),
}

pub(crate) struct Object {
    pub(crate) path: String,
    pub(crate) bytes: u64,
    pub(crate) written_at: Timestamp,
}

impl Store {
    /// Opens the store at a URL or in a folder, making the folder if need be.
    pub fn create(artifacts: &Path) -> Result<Self, StoreError> {
        if !cloud::is_url(&artifacts.to_string_lossy()) {
            create_folder(&artifacts.join(RUNS)).map_err(|error| open_error(artifacts, &error))?;
        }
        Self::open(artifacts)
    }

    /// Opens the store at a URL or in a folder that exists. No request is made yet.
    pub fn open(artifacts: &Path) -> Result<Self, StoreError> {
        let text = artifacts.to_string_lossy();
        if cloud::is_url(&text) {
            let bucket: Bucket = text.parse()?;
            let (reads, writes) = (bucket.client(READ_SILENCE)?, bucket.client(write_time(MAX_OBJECT_BYTES))?);
            return Ok(Self { writes, ..Self::over(reads, &bucket.location) });
        }
        if !artifacts.is_dir() {
            return Err(StoreError::Empty { location: text.into_owned() });
        }
        let root = artifacts.canonicalize().map_err(|error| open_error(artifacts, &error))?;
        let objects = LocalFileSystem::new_with_prefix(&root).map_err(|error| open_error(artifacts, &error))?;
        let store = Self::over(Arc::new(objects.with_fsync(true)), &root.to_string_lossy());
        Ok(Self { root: Some(root), ..store })
    }

    /// A store over any objects, such as those in memory.
    pub fn over(objects: Arc<dyn ObjectStore>, location: &str) -> Self {
        Self { reads: objects.clone(), writes: objects, root: None, prefix: String::new(), location: location.into() }
    }

    pub fn location(&self) -> &str {
        &self.location
    }

    pub fn is_folder(&self) -> bool {
        self.root.is_some()
    }

    pub fn run_location(&self, id: &str) -> String {
        self.describe(&format!("{RUNS}/{id}"))
    }

    /// Proves that the store can be listed, written, read and deleted from, and that it honours create-only puts.
    pub async fn check(&self) -> Result<(), StoreError> {
        let path = format!("{PROBE}{}", uuid::Uuid::new_v4().simple());
        // First, because a read is the quickest to find that a store is dead.
        self.list(&path).await?;
        self.put_new(&path, "first".into()).await?;
        let second = async { Ok((self.put_new(&path, "second".into()).await?, self.get(&path).await?)) }.await;
        let removed = self.delete(vec![path]).await;
        if second? != (false, b"first".to_vec()) {
            let reason = "it ignores create-only puts, so a committed result could be overwritten".into();
            return Err(StoreError::Open { location: self.location.clone(), reason });
        }
        removed
    }

    /// The only way from an id to a path.
    pub(crate) fn run(&self, id: &str) -> Result<Self, StoreError> {
        if !layout::is_run_id(id) {
            return Err(StoreError::BadName { name: id.to_owned(), kind: "a run" });
        }
        Ok(Self { prefix: format!("{RUNS}/{id}/"), location: self.run_location(id), ..self.clone() })
    }

    pub(crate) fn describe(&self, path: &str) -> String {
        format!("{}/{path}", self.location)
    }

    pub(crate) fn folder(&self) -> Option<PathBuf> {
        self.root.as_ref().map(|root| root.join(&self.prefix))
    }

    pub(crate) fn is_root(&self, folder: &Path) -> bool {
        self.root.as_deref() == Some(folder)
    }

    pub(crate) fn decoded<T>(&self, path: &str, decoded: Result<T, FormatError>) -> Result<T, StoreError> {
        decoded.map_err(|source| StoreError::Unreadable { object: self.describe(path), source })
    }

    pub(crate) async fn get(&self, path: &str) -> Result<Vec<u8>, StoreError> {
        self.find(path).await?.ok_or_else(|| StoreError::Missing { object: self.describe(path) })
    }

    pub(crate) async fn find(&self, path: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let Some(found) = self.if_present(path, self.reads.get(&self.key(path)).await)? else { return Ok(None) };
        self.check_size(path, found.meta.size)?;
        Ok(Some(found.bytes().await.map_err(|error| self.failed(path, &error))?.into()))
    }

    pub(crate) async fn has(&self, path: &str) -> Result<bool, StoreError> {
        Ok(self.if_present(path, self.reads.head(&self.key(path)).await)?.is_some())
    }

    /// Every object under `folder`, at any depth and in no order.
    pub(crate) async fn list(&self, folder: &str) -> Result<Vec<Object>, StoreError> {
        let objects = self.reads.list(Some(&self.key(folder))).map_ok(|meta| self.object(&meta));
        objects.try_collect().await.map_err(|error| self.failed(folder, &error))
    }

    /// The names of the folders directly in `folder`, and the objects there.
    pub(crate) async fn children(&self, folder: &str) -> Result<(Vec<String>, Vec<Object>), StoreError> {
        let listing = self.reads.list_with_delimiter(Some(&self.key(folder))).await;
        let ListResult { common_prefixes, objects, .. } = listing.map_err(|error| self.failed(folder, &error))?;
        let names = common_prefixes.iter().filter_map(|prefix| prefix.filename()).map(str::to_owned);
        Ok((names.collect(), objects.iter().map(|meta| self.object(meta)).collect()))
    }

    /// A create-only put. One that is repeated after it has landed finds its own bytes, and so succeeds.
    pub(crate) async fn commit(&self, path: &str, bytes: Vec<u8>) -> Result<Commit, StoreError> {
        let ours = PutPayload::from(bytes);
        if self.put_new(path, ours.clone()).await? {
            return Ok(Commit::Ours);
        }
        let stored = self.find(path).await?.ok_or_else(|| self.contended(path))?;
        Ok(if ours.iter().flatten().eq(&stored) { Commit::Ours } else { Commit::Theirs(stored) })
    }

    /// Whether the object was written, rather than there already. Either way it is durable.
    pub(crate) async fn put_new(&self, path: &str, bytes: PutPayload) -> Result<bool, StoreError> {
        let (key, size) = (self.key(path), bytes.content_length() as u64);
        self.check_size(path, size)?;
        let put = tokio::time::timeout(write_time(size), self.writes.put_opts(&key, bytes, PutMode::Create.into()));
        let written = match put.await.map_err(|_| self.timed_out(path))? {
            Ok(_) => true,
            Err(Error::AlreadyExists { .. } | Error::Precondition { .. }) => false,
            Err(error) => return Err(self.failed(path, &error)),
        };
        // A put that wrote has synced the object's own folder. One that lost may have lost to a put that has not yet.
        self.sync_folders(path, usize::from(written)).await?;
        Ok(written)
    }

    /// Removes objects durably, in no order. One that has gone already is no failure.
    pub(crate) async fn delete(&self, paths: Vec<String>) -> Result<(), StoreError> {
        let Some(first) = paths.first() else { return Ok(()) };
        let keys: Vec<_> = paths.iter().map(|path| Ok(self.key(path))).collect();
        let mut deleted = self.writes.delete_stream(stream::iter(keys).boxed());
        while let Some(outcome) =
            tokio::time::timeout(2 * WRITE_GRACE, deleted.next()).await.map_err(|_| self.timed_out(first))?
        {
            self.if_present(first, outcome)?;
        }
        self.sync_folders(first, 0).await
    }

    /// A store may refuse a put for the sake of another that then fails.
    pub(crate) fn contended(&self, path: &str) -> StoreError {
        let reason = "another writer is busy with it".into();
        StoreError::Failed { object: self.describe(path), reason, transient: true }
    }

    pub(crate) fn failed(&self, path: &str, error: &(dyn std::error::Error + 'static)) -> StoreError {
        // The name of a check's object would only puzzle the reader.
        StoreError::failed(if path.starts_with(PROBE) { self.location.clone() } else { self.describe(path) }, error)
    }

    /// Syncs the folders above `path`, from the nearest up. object_store syncs those that it makes itself, but not
    /// those that a concurrent writer has just made.
    async fn sync_folders(&self, path: &str, already_synced: usize) -> Result<(), StoreError> {
        let Some(root) = self.root.clone() else { return Ok(()) };
        let file = root.join(&self.prefix).join(path);
        let synced = tokio::task::spawn_blocking(move || {
            file.ancestors()
                .skip(1 + already_synced)
                .take_while(|folder| folder.starts_with(&root))
                .try_for_each(sync_folder)
        });
        synced.await.unwrap_or_else(|error| Err(error.into())).map_err(|error| self.failed(path, &error))
    }

    fn key(&self, path: &str) -> object_store::path::Path {
        format!("{}{path}", self.prefix).into()
    }

    fn object(&self, meta: &ObjectMeta) -> Object {
        Object {
            path: meta.location.as_ref().strip_prefix(&self.prefix).unwrap_or_default().to_owned(),
            bytes: meta.size,
            written_at: Timestamp::from_millisecond(meta.last_modified.timestamp_millis()).unwrap_or(Timestamp::MAX),
        }
    }

    fn if_present<T>(&self, path: &str, outcome: Result<T, Error>) -> Result<Option<T>, StoreError> {
        match outcome {
            Err(error @ Error::NotFound { .. }) if !is_missing_bucket(&error) => Ok(None),
            outcome => outcome.map(Some).map_err(|error| self.failed(path, &error)),
        }
    }

    fn check_size(&self, path: &str, size: u64) -> Result<(), StoreError> {
        match size <= MAX_OBJECT_BYTES {
            true => Ok(()),
            false => Err(StoreError::TooLarge { object: self.describe(path), limit: MAX_OBJECT_BYTES }),
        }
    }

    fn timed_out(&self, path: &str) -> StoreError {
        self.failed(path, &io::Error::from(io::ErrorKind::TimedOut))
    }
}

fn write_time(bytes: u64) -> Duration {
    WRITE_GRACE + Duration::from_secs(bytes / SLOWEST_BYTES_A_SECOND)
}

/// Makes a folder and those above it, durably.
fn create_folder(folder: &Path) -> io::Result<()> {
    let folder = std::path::absolute(folder)?;
    let missing = folder.ancestors().take_while(|folder| !folder.exists()).count();
    fs::create_dir_all(&folder)?;
    folder.ancestors().skip(1).take(missing).try_for_each(sync_folder)
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    match File::open(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        opened => opened?.sync_all(),
    }
}

fn open_error(folder: &Path, error: &dyn std::error::Error) -> StoreError {
    StoreError::Open { location: folder.display().to_string(), reason: error.to_string() }
}
