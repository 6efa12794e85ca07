//! Finds a real bitcoind: the one given, the cache's, the one on `PATH`, the official release, or one built from source.

mod compile;
mod release;

use std::{
    fs,
    path::{Path, PathBuf},
};

pub use compile::build_tools_missing;
use farm_proto::{Digest, NodeIdentity};

use crate::{
    Cache,
    cache::{stamp, write_whole},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeOrigin {
    Given,
    Cache,
    Path,
}

pub struct FoundNode {
    pub binary: PathBuf,
    pub identity: NodeIdentity,
    pub origin: NodeOrigin,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot use {} as the node: {why}", binary.display())]
pub struct BadNode {
    binary: PathBuf,
    why: String,
}

impl Cache {
    fn node_file(&self) -> PathBuf {
        self.root.join("node/bitcoind")
    }

    /// The node that is on this machine already, if one is.
    ///
    /// # Errors
    ///
    /// Refuses a `given` binary that is not a usable node. One that was only found is passed over, with a word.
    pub async fn local_node(&self, given: Option<&Path>) -> Result<Option<FoundNode>, BadNode> {
        if let Some(binary) = given {
            return self.identify(binary, NodeOrigin::Given).await.map(Some);
        }
        let cached = Some(self.node_file()).filter(|binary| binary.exists());
        for (binary, origin) in [(cached, NodeOrigin::Cache), (which::which("bitcoind").ok(), NodeOrigin::Path)] {
            let Some(binary) = binary else { continue };
            match self.identify(&binary, origin).await {
                Ok(node) => return Ok(Some(node)),
                Err(error) => self.progress.say(&format!("Passing over a node: {error}")),
            }
        }
        Ok(None)
    }

    /// Puts a node in the cache.
    ///
    /// # Errors
    ///
    /// Says what is missing or what failed.
    pub async fn install_node(&self) -> Result<FoundNode, String> {
        let (workshop, _lock) = self.workshop("bitcoind").await.map_err(|error| error.to_string())?;
        let installed =
            || async { self.identify(&self.node_file(), NodeOrigin::Cache).await.map_err(|error| error.to_string()) };
        // Another farm may have done it while we waited.
        if let Ok(node) = installed().await {
            return Ok(node);
        }
        if !self.offline {
            match self.download_official_release().await.map_err(|error| error.to_string()).and(installed().await) {
                Ok(node) => return Ok(node),
                Err(why) => self.progress.say(&format!("Building Bitcoin Core instead of using its release: {why}")),
            }
        }
        if let Some(missing) = build_tools_missing() {
            return Err(missing);
        }
        self.compile_node(&workshop).await.map_err(|error| format!("it could not be built: {error}"))?;
        installed().await
    }

    /// Asks a binary what it is, once for as long as the file stays the same.
    async fn identify(&self, binary: &Path, origin: NodeOrigin) -> Result<FoundNode, BadNode> {
        let bad = |why: String| BadNode { binary: binary.to_owned(), why };
        let binary = std::path::absolute(binary).map_err(|error| bad(error.to_string()))?;
        let stamp = stamp(&binary).map_err(|error| bad(error.to_string()))?;
        let key = Digest::of_parts([
            binary.as_os_str().as_encoded_bytes(),
            stamp.as_bytes(),
            env!("CARGO_PKG_VERSION").as_bytes(),
        ]);
        let record = self.root.join("node/identities").join(key.short());
        let identity = match fs::read(&record).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
            Some(identity) => identity,
            None => {
                let identity = farm_runtime::probe(&binary).await.map_err(bad)?;
                // Without the record it is only asked again.
                let _ = write_whole(&record, &farm_proto::to_json(&identity));
                identity
            }
        };
        Ok(FoundNode { binary, identity, origin })
    }

    fn keep_node(&self, bytes: &[u8]) -> std::io::Result<()> {
        write_program(&self.node_file(), bytes)
    }

    fn received_file(&self, digest: Digest) -> PathBuf {
        self.root.join("node").join(digest.hex())
    }

    /// A node that came from a controller, if it still runs here.
    pub async fn received_node(&self, digest: Digest) -> Option<PathBuf> {
        let node = self.identify(&self.received_file(digest), NodeOrigin::Cache).await.ok()?;
        (node.identity.digest == digest).then_some(node.binary)
    }

    /// # Errors
    ///
    /// Refuses other bytes than those of the digest, and a node that does not run on this machine.
    pub async fn receive_node(&self, digest: Digest, bytes: &[u8]) -> Result<PathBuf, String> {
        if Digest::of(bytes) != digest {
            return Err(format!("the node that it was sent does not have the digest {digest}"));
        }
        write_program(&self.received_file(digest), bytes)
            .map_err(|error| format!("it cannot keep the node: {error}"))?;
        let node = self.identify(&self.received_file(digest), NodeOrigin::Cache).await;
        node.map(|node| node.binary).map_err(|error| error.to_string())
    }
}

fn write_program(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let staged = path.with_extension(std::process::id().to_string());
    write_whole(&staged, bytes)?;
    fs::set_permissions(&staged, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    fs::rename(staged, path)
}
