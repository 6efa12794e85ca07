use std::{fs, io, path::Path, sync::Arc};

use farm_proto::FormatError;
use jiff::Timestamp;
use object_store::{ObjectStore, local::LocalFileSystem, prefix::PrefixStore};

pub(crate) const CONFIRMATION: &str = ".confirm";
pub(crate) const PLAN: &str = "plan";
pub(crate) const MANIFEST: &str = "manifest.json";

pub fn pack_path(shard: usize) -> String {
    format!("packs/{shard:06}")
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot use {location} as the store: {source}")]
    Open { location: String, source: io::Error },
    #[error("cannot store runs at {0}: this release of psbt-farm keeps them in a folder")]
    NotAFolder(String),
    #[error("{location} has no runs; `psbt-farm quickstart` makes one, and --artifacts names another store")]
    Empty { location: String },
    #[error("`{name}` is not a run in {location}, nor the folder of one")]
    NoSuchRun { name: String, location: String },
    #[error("{object} is missing: the run was interrupted, is still going, or has lost it")]
    Unfinished { object: String },
    #[error("{object} is missing")]
    Missing { object: String },
    #[error("{object} is damaged: its digest is not the one in the run's manifest")]
    Changed { object: String },
    #[error("{object} cannot be read: {source}")]
    Unreadable { object: String, source: FormatError },
    #[error("the store failed on {object}: {source}")]
    Failed { object: String, source: object_store::Error },
}

/// A store, or the part of it that holds one run.
#[derive(Clone)]
pub struct Store {
    pub(crate) objects: Arc<dyn ObjectStore>,
    /// For people: where the objects are.
    pub(crate) location: String,
}

impl Store {
    /// Opens the store in a folder, making the folder if need be.
    pub fn create(folder: &Path) -> Result<Self, StoreError> {
        refuse_url(folder)?;
        fs::create_dir_all(folder.join("runs")).map_err(|source| open_error(folder, source))?;
        Self::open(folder)
    }

    pub(crate) fn open(folder: &Path) -> Result<Self, StoreError> {
        let absolute = folder.canonicalize().map_err(|source| open_error(folder, source))?;
        let objects = LocalFileSystem::new_with_prefix(&absolute).map_err(|error| open_error(folder, error.into()))?;
        Ok(Self { objects: Arc::new(objects.with_fsync(true)), location: absolute.display().to_string() })
    }

    pub(crate) fn run(&self, id: &str) -> Self {
        let prefix = format!("runs/{id}");
        Self { location: self.describe(&prefix), objects: Arc::new(PrefixStore::new(self.objects.clone(), prefix)) }
    }

    pub fn run_location(&self, id: &str) -> String {
        self.run(id).location
    }

    pub(crate) fn describe(&self, path: &str) -> String {
        format!("{}/{path}", self.location)
    }
}

pub(crate) fn refuse_url(folder: &Path) -> Result<(), StoreError> {
    let text = folder.to_string_lossy();
    if text.contains("://") { Err(StoreError::NotAFolder(text.into_owned())) } else { Ok(()) }
}

fn open_error(folder: &Path, source: io::Error) -> StoreError {
    StoreError::Open { location: folder.display().to_string(), source }
}

/// The UTC second, then eight hex digits. The first three are the millisecond, so that ids sort by start.
pub(crate) fn new_run_id(start: Timestamp) -> String {
    let random = uuid::Uuid::new_v4().as_fields().0 >> 12;
    format!("{}-{:03x}{random:05x}", start.strftime("%Y%m%d%H%M%S"), start.subsec_millisecond())
}

/// The id of the run that repeats the changes that `sweep` found. It is nobody's `latest`.
pub fn confirmation_id(sweep: &str) -> String {
    format!("{sweep}{CONFIRMATION}")
}

pub(crate) fn is_run_id(text: &str) -> bool {
    text.split_once('-').is_some_and(|(time, unique)| {
        (time.len(), unique.len()) == (14, 8) && time.bytes().chain(unique.bytes()).all(|byte| byte.is_ascii_hexdigit())
    })
}
