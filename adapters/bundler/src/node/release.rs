//! The official release of Bitcoin Core.

use std::{
    io::{self, Read},
    time::Duration,
};

use farm_proto::Digest;

use crate::{Cache, download};

const RELEASE: &str = "31.1";

/// From the release's SHA256SUMS.
const TARBALLS: [(&str, &str); 2] = [
    ("x86_64", "sha256:b80d9c3e04da78fb6f0569685673418cf686fadba9042d926d13fb87ff503f9e"),
    ("aarch64", "sha256:dcf1873f2208ba4f962f3398d47e154c39c0084be8f4553e05c940d0ace3d004"),
];

impl Cache {
    pub(super) async fn download_official_release(&self) -> io::Result<()> {
        let tarball = TARBALLS.iter().find(|(architecture, _)| *architecture == std::env::consts::ARCH);
        let (architecture, digest) = tarball.ok_or_else(|| io::Error::other("none is pinned for this processor"))?;
        let url = format!(
            "https://bitcoincore.org/bin/bitcoin-core-{RELEASE}/bitcoin-{RELEASE}-{architecture}-linux-gnu.tar.gz"
        );
        self.download_release(&url, digest.parse().map_err(io::Error::other)?).await
    }

    pub(crate) async fn download_release(&self, url: &str, digest: Digest) -> io::Result<()> {
        let task = self.progress.begin(&format!("Downloading Bitcoin Core {RELEASE}"), Duration::from_secs(30));
        let tarball = download::pinned(url, digest, &*task).await?;
        for entry in tar::Archive::new(flate2::read::GzDecoder::new(&tarball[..])).entries()? {
            let mut entry = entry?;
            if entry.path()?.ends_with("bin/bitcoind") {
                let mut binary = Vec::new();
                entry.read_to_end(&mut binary)?;
                return self.keep_node(&binary);
            }
        }
        Err(io::Error::other(format!("{url} holds no bin/bitcoind")))
    }
}
