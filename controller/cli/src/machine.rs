//! What this machine has, or can get, for a run.

use std::{collections::BTreeSet, num::NonZeroUsize, path};

use farm_bundler::{Cache, FoundNode, Source};
use farm_engine::Catalog;
use farm_proto::{BITCOIN_CORE, FarmBuild, Library};
use farm_runtime::{Program, Sandbox};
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

    /// The named libraries, built if need be, and how to start those that could be.
    pub async fn libraries(&self, names: &BTreeSet<&str>, sandbox: Sandbox) -> (Vec<Library>, Vec<Program>) {
        let prepare = async |source: &Source| {
            let (bundle, program) = match self.cache.bundle(source, sandbox).await {
                Ok(built) => (Ok(built.bundle), Some(built.program)),
                Err(why) => (Err(why), None),
            };
            let (release, language) = (source.manifest.release.clone(), source.manifest.language.to_string());
            (Library { name: source.id.clone(), release, language, bundle }, program)
        };
        let needed = self.sources.iter().filter(|source| names.contains(source.id.as_str()));
        let (libraries, programs): (_, Vec<_>) =
            stream::iter(needed).map(prepare).buffer_unordered(self.cache.jobs).unzip().await;
        (libraries, programs.into_iter().flatten().collect())
    }

    pub async fn node(&self, local: Option<FoundNode>) -> Result<FoundNode, String> {
        match local {
            Some(node) => Ok(node),
            None => self.cache.install_node().await,
        }
    }
}
