//! Finds the pinned vector files: in the user's folder, the cache, or upstream.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use farm_fixtures::vectors::{COMMIT, PINS, Pin, Vectors, WrongFile};

use crate::{Cache, cache::write_whole, download};

#[derive(Debug, thiserror::Error)]
pub enum VectorsError {
    #[error("{} is not a folder of vector packs: it has no `bips` folder", .0.display())]
    NoPacks(PathBuf),
    #[error("in {}: {source}", folder.display())]
    Wrong { folder: PathBuf, source: WrongFile },
}

impl Cache {
    /// The files that are on this machine already.
    ///
    /// # Errors
    ///
    /// Refuses a `folder` that is not laid out as packs are, or that holds another version of a file.
    pub fn local_vectors(&self, folder: Option<&Path>) -> Result<Vectors, VectorsError> {
        let given = folder.map(|folder| folder.join("bips"));
        if let Some(folder) = folder.filter(|folder| !folder.join("bips").is_dir()) {
            return Err(VectorsError::NoPacks(folder.to_owned()));
        }
        let mut vectors = Vectors::default();
        for pin in PINS {
            if let Some(folder) = &given
                && let Ok(bytes) = fs::read(folder.join(pin.path))
            {
                vectors.add(pin, &bytes).map_err(|source| VectorsError::Wrong { folder: folder.clone(), source })?;
            } else if let Ok(bytes) = fs::read(self.vector_file(pin)) {
                // A damaged copy in the cache is as good as none.
                let _ = vectors.add(pin, &bytes);
            }
        }
        Ok(vectors)
    }

    /// The bytes of a pinned file, from wherever [`Cache::local_vectors`] finds it.
    pub fn vector_bytes(&self, folder: Option<&Path>, pin: &Pin) -> Option<Vec<u8>> {
        let places = folder.map(|folder| folder.join("bips").join(pin.path)).into_iter().chain([self.vector_file(pin)]);
        places.filter_map(|place| fs::read(place).ok()).find(|bytes| farm_proto::Digest::of(bytes) == pin.digest())
    }

    /// Downloads the files that `vectors` lacks, unless offline. What cannot be had leaves its cells unverified.
    pub async fn complete_vectors(&self, vectors: &mut Vectors) {
        if self.offline {
            return;
        }
        let upstream = format!("https://raw.githubusercontent.com/bitcoin/bips/{COMMIT}");
        if let Err(error) = self.download_vectors(&upstream, vectors).await {
            self.progress.say(&format!("Going on without some official vectors: {error}"));
        }
    }

    pub(crate) async fn download_vectors(&self, upstream: &str, vectors: &mut Vectors) -> io::Result<()> {
        let present = vectors.digests();
        for pin in PINS.into_iter().filter(|pin| !present.contains_key(pin.path)) {
            let task = self.progress.begin(&format!("Downloading {}", pin.path), Duration::from_secs(1));
            let bytes = download::pinned(&format!("{upstream}/{}", pin.path), pin.digest(), &*task).await?;
            vectors.add(pin, &bytes).map_err(io::Error::other)?;
            write_whole(&self.vector_file(pin), &bytes)?;
        }
        Ok(())
    }

    fn vector_file(&self, pin: &Pin) -> PathBuf {
        self.root.join("vectors/bips").join(pin.path)
    }
}
