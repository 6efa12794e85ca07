use std::{
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use farm_runtime::Sandbox;

/// Where long steps announce themselves.
pub trait Progress: Send + Sync {
    /// A step that lasts until the task is dropped.
    fn begin(&self, what: &str, estimate: Duration) -> Box<dyn Task>;
    fn say(&self, message: &str);
}

pub trait Task: Send + Sync {
    /// For a step that knows how far it is.
    fn reached(&self, percent: u64);
}

/// Says nothing.
impl Progress for () {
    fn begin(&self, _: &str, _: Duration) -> Box<dyn Task> {
        Box::new(())
    }

    fn say(&self, _: &str) {}
}

impl Task for () {
    fn reached(&self, _: u64) {}
}

/// The folder outside the checkout that holds whatever is slow to get. Several farms may use it at once.
pub struct Cache {
    pub root: PathBuf,
    /// Reach nothing but the package managers' configured registries.
    pub offline: bool,
    pub jobs: usize,
    /// Around builds, and the first start of what they make.
    pub sandbox: Sandbox,
    pub progress: Box<dyn Progress>,
}

impl Cache {
    /// The cache's place, or why nothing can be kept there.
    pub fn check_writable(&self) -> Result<String, String> {
        let written = fs::create_dir_all(&self.root).and_then(|()| tempfile::tempfile_in(&self.root));
        let root = self.root.display();
        written.map(|_| root.to_string()).map_err(|error| format!("cannot write to {root}: {error}; pass --cache-dir"))
    }

    /// The working folder called `name`, once no other farm is using it. It is ours until the file is dropped.
    pub(crate) async fn workshop(&self, name: &str) -> io::Result<(PathBuf, File)> {
        let builds = self.root.join("build");
        fs::create_dir_all(builds.join(name))?;
        let lock = File::create(builds.join(format!("{name}.lock")))?;
        let mut announced = false;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok((builds.join(name), lock)),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if !std::mem::replace(&mut announced, true) => {
                    self.progress.say(&format!("Waiting for another psbt-farm that is building {name}"));
                }
                Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }
}

/// Changes whenever the file is replaced, and costs no reading of it.
pub(crate) fn stamp(file: &Path) -> io::Result<String> {
    let metadata = fs::metadata(file)?;
    Ok(format!("{} {} {}.{}", metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec()))
}

/// Readers see the whole file or none.
pub(crate) fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    io::Write::write_all(&mut file, bytes)?;
    Ok(file.persist(path).map(drop)?)
}

pub(crate) fn remove_folder(folder: &Path) -> io::Result<()> {
    if folder.exists() { fs::remove_dir_all(folder) } else { Ok(()) }
}
