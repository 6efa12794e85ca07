//! What this machine has, or can get, for a run.

use std::{collections::BTreeSet, num::NonZeroUsize, path};

use farm_bundler::{Cache, FoundNode, Source};
use farm_engine::Catalog;
use farm_fixtures::vectors::Vectors;
use farm_proto::{BITCOIN_CORE, FarmBuild, Library};
use farm_runtime::{Inventory, Sandbox, core_library};
use futures::{StreamExt, stream};

use crate::{args::MachineArgs, exit::Failure, terminal};

pub fn catalog() -> Catalog {
    Catalog::new(vec![farm_interop::engine()])
}

pub fn build() -> FarmBuild {
    FarmBuild {
        version: env!("CARGO_PKG_VERSION").into(),
        build: env!("FARM_BUILD").parse().expect("build.rs gives a digest"),
    }
}

/// The name of every library that there is an adapter for.
pub fn library_names(sources: &[Source]) -> Vec<&str> {
    sources.iter().map(|source| source.id.as_str()).chain([BITCOIN_CORE]).collect()
}

pub struct Machine {
    pub cache: Cache,
    pub sources: Vec<Source>,
}

impl Machine {
    pub fn new(args: &MachineArgs) -> Result<Self, Failure> {
        let root = args.cache_dir.clone().or_else(|| Some(dirs::cache_dir()?.join("psbt-farm")));
        let root = root.ok_or_else(|| Failure::input("there is no home folder for the cache; pass --cache-dir"))?;
        let jobs = args.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let cache = Cache {
            root: path::absolute(root).map_err(Failure::input)?,
            offline: args.offline,
            jobs,
            progress: Box::new(terminal::Stderr),
        };
        let mut sources = Source::bundled();
        for folder in &args.adapter_dirs {
            let source = Source::from_folder(folder).map_err(Failure::input)?;
            if library_names(&sources).contains(&source.id.as_str()) {
                return Err(Failure::input(format!(
                    "there is an adapter called `{}` already; rename {}",
                    source.id,
                    folder.display()
                )));
            }
            sources.push(source);
        }
        Ok(Self { cache, sources })
    }

    /// The node and vectors that are here already. What the user named must be usable.
    pub async fn local(&self, args: &MachineArgs) -> Result<Local, Failure> {
        let vectors = self.cache.local_vectors(args.vectors.as_deref()).map_err(Failure::input)?;
        Ok(Local { node: self.cache.local_node(args.bitcoind.as_deref()).await.map_err(Failure::input)?, vectors })
    }

    /// Gets the rest, and builds the named libraries. Each that cannot be had says why.
    pub async fn complete(&self, local: Local, names: &BTreeSet<&str>, sandbox: Sandbox) -> (Vec<Library>, Inventory) {
        let Local { node, mut vectors } = local;
        let needed = stream::iter(self.sources.iter().filter(|source| names.contains(source.id.as_str())));
        let builds = needed.map(|source| self.cache.library(source, sandbox)).buffer_unordered(self.cache.jobs);
        let node = async {
            match node {
                Some(node) => Ok(node),
                None => self.cache.install_node().await,
            }
        };
        let ((mut libraries, programs), node, ()) =
            tokio::join!(builds.unzip::<_, _, Vec<_>, Vec<_>>(), node, self.cache.complete_vectors(&mut vectors));
        if names.contains(BITCOIN_CORE) {
            libraries.push(core_library(node.as_ref().map(|node| &node.identity).map_err(String::clone)));
        } else if let Err(why) = &node {
            self.cache.progress.say(&format!("There is no Bitcoin Core: {why}"));
        }
        libraries.sort_by(|left, right| left.name.cmp(&right.name));
        let (programs, node) =
            (programs.into_iter().flatten().collect(), node.ok().map(|node| (node.binary, node.identity)));
        (libraries, Inventory { programs, node, vectors })
    }
}

pub struct Local {
    pub node: Option<FoundNode>,
    vectors: Vectors,
}
