use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::Path,
};

use tempfile::TempDir;

const PREFIX: &str = "psbt-farm-";
const MARKER: &str = ".psbt-farm-scratch";

/// A private temporary folder. It goes when dropped or, after SIGKILL, when the next one is made.
pub struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        remove_abandoned();
        let folder = tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o700)).tempdir()?;
        let lock = File::open(folder.path())?;
        lock.lock()?;
        // Only after the lock, so that nobody takes a new folder for an abandoned one.
        File::create(folder.path().join(MARKER))?;
        Ok(Self { folder, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn subfolder(&self, name: &str) -> io::Result<TempDir> {
        tempfile::Builder::new().prefix(&format!("{name}-")).tempdir_in(self.path())
    }
}

fn remove_abandoned() {
    for entry in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
        let path = entry.path();
        let ours = entry.file_name().to_string_lossy().starts_with(PREFIX) && path.join(MARKER).is_file();
        if ours && File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok()) {
            // Another farm may be removing it too.
            let _ = fs::remove_dir_all(path);
        }
    }
}
