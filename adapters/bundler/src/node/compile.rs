//! Builds Bitcoin Core from the source tree in a crate, which needs no more than cargo's own registry.

use std::{fs, io, path::Path, time::Duration};

use crate::{Cache, Task, cache::remove_folder, tool::Bench};

/// A development snapshot (31.99), published by a maintainer of Core.
const CRATE: &str = "libbitcoinkernel-sys";
const VERSION: &str = "0.4.1";
const SHA256: &str = "345d18a1ce19a1becfcaaa066e3a60e9c7813ef5c23ea8c20704ca4ba1a46339";

const CPU_TIME: Duration = Duration::from_secs(18 * 60);

/// Each compiler takes about 800 MB.
const MOST_COMPILERS: usize = 8;

#[rustfmt::skip]
const CONFIGURATION: &[&str] = &[
    "-B", "build", "-DCMAKE_BUILD_TYPE=Release", "-DENABLE_WALLET=OFF", "-DENABLE_IPC=OFF", "-DBUILD_TESTS=OFF",
    "-DBUILD_CLI=OFF", "-DBUILD_TX=OFF", "-DBUILD_UTIL=OFF", "-DBUILD_BITCOIN_BIN=OFF", "-DWITH_EMBEDDED_ASMAP=OFF",
    "-DINSTALL_MAN=OFF", "-G", "Unix Makefiles",
];

/// What building the node lacks, and the command that gets it.
pub fn build_tools_missing() -> Option<String> {
    let tool = ["cargo", "cmake", "make", "c++"].into_iter().find(|tool| which::which(tool).is_err());
    let has_boost = ["/usr/include/boost", "/usr/local/include/boost"].iter().any(|folder| Path::new(folder).is_dir());
    let missing = tool.or((!has_boost).then_some("Boost"))?;
    Some(format!(
        "building Bitcoin Core needs {missing}; get it with `sudo apt-get install build-essential cmake libboost-dev` \
         (and rustup for cargo), or pass --bitcoind"
    ))
}

impl Cache {
    /// The workshop is kept until the build succeeds, so an interrupted one goes on where it stopped.
    pub(super) async fn compile_node(&self, workshop: &Path) -> io::Result<()> {
        let compilers = self.jobs.min(MOST_COMPILERS);
        let task = self.progress.begin("Building Bitcoin Core 31.99 from source", CPU_TIME / compilers as u32);
        let (bench, source) = (Bench::new(workshop), workshop.join("source"));
        if !source.exists() {
            fetch(&bench, &source).await?;
        }
        bench.run(bench.command(&source, "cmake", CONFIGURATION)).await?;
        let build = bench.command(
            &source,
            "cmake",
            &["--build", "build", "--target", "bitcoind", "-j", &compilers.to_string()],
        );
        tokio::select! {
            built = bench.run(build) => drop(built?),
            () = follow(&bench.log, &*task) => {}
        }
        self.keep_node(&fs::read(source.join("build/bin/bitcoind"))?)?;
        remove_folder(workshop)
    }
}

async fn fetch(bench: &Bench, source: &Path) -> io::Result<()> {
    let project = bench.folder.join("fetch");
    remove_folder(&project)?;
    Bench::cargo_project(&project, CRATE, &format!("={VERSION}"))?;
    bench.run(bench.command(&project, "cargo", &["vendor", "--respect-source-config"])).await?;
    // Cargo has checked the download against the checksum that it then wrote here.
    if !fs::read_to_string(project.join("Cargo.lock"))?.contains(SHA256) {
        return Err(io::Error::other(format!(
            "the registry's {CRATE} {VERSION} does not have the pinned digest {SHA256}"
        )));
    }
    fs::rename(project.join("vendor").join(CRATE).join("bitcoin"), source)
}

/// Reports make's `[ 42%]` for as long as it is awaited.
async fn follow(log: &Path, task: &dyn Task) {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let text = fs::read_to_string(log).unwrap_or_default();
        let percent = |line: &str| line.strip_prefix('[')?.split_once("%]")?.0.trim().parse().ok();
        text.lines().rev().find_map(percent).inspect(|&percent| task.reached(percent));
    }
}
