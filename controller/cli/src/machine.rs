//! What this machine has, or can get, for a run.

use std::{
    collections::{BTreeMap, HashSet},
    num::NonZeroUsize,
    path,
    sync::Arc,
};

use farm_bundler::{Cache, Choice, FoundNode, Progress, Release, ReleaseError, Source, Wanted};
use farm_engine::Catalog;
use farm_fixtures::vectors::Vectors;
use farm_proto::{BITCOIN_CORE, FarmBuild, Library, Version};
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
        platform: format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH),
    }
}

pub fn bundled() -> Vec<Arc<Source>> {
    Source::bundled().into_iter().map(Arc::new).collect()
}

/// The name of every library that there is an adapter for.
pub fn library_names(sources: &[Arc<Source>]) -> Vec<&str> {
    sources.iter().map(|source| source.id.as_str()).chain([BITCOIN_CORE]).collect()
}

pub struct Machine {
    pub cache: Cache,
    pub sources: Vec<Arc<Source>>,
    /// The names of the adapters that came from `--adapter-dir`.
    own: HashSet<String>,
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
            sandbox: if args.no_sandbox { Sandbox::Off } else { Sandbox::Enforced },
            progress: Box::new(terminal::Stderr),
        };
        let (mut sources, mut own) = (bundled(), HashSet::new());
        for folder in &args.adapter_dirs {
            let source = Source::from_folder(folder).map_err(Failure::input)?;
            if source.id == BITCOIN_CORE || !own.insert(source.id.clone()) {
                let (id, folder) = (&source.id, folder.display());
                return Err(Failure::input(format!("there is an adapter called `{id}` already; rename {folder}")));
            }
            sources.retain(|bundled| bundled.id != source.id);
            sources.push(source.into());
        }
        Ok(Self { cache, sources, own })
    }

    /// A machine that can start adapters.
    pub fn sandboxed(args: &MachineArgs) -> Result<Self, Failure> {
        if !args.no_sandbox {
            Sandbox::enforced().map_err(Failure::input)?;
        }
        Self::new(args)
    }

    /// The same machine, announcing its builds elsewhere.
    pub fn reporting_to(&self, progress: Box<dyn Progress>) -> Self {
        let cache = Cache { root: self.cache.root.clone(), progress, ..self.cache };
        Self { cache, sources: self.sources.clone(), own: self.own.clone() }
    }

    pub fn is_own(&self, name: &str) -> bool {
        self.own.contains(name)
    }

    pub fn source(&self, name: &str) -> Option<&Arc<Source>> {
        self.sources.iter().find(|source| source.id == name)
    }

    /// The node and vectors that are here already. What the user named must be usable.
    pub async fn local(&self, args: &MachineArgs) -> Result<Local, Failure> {
        let vectors = self.cache.local_vectors(args.vectors.as_deref()).map_err(Failure::input)?;
        Ok(Local { node: self.cache.local_node(args.bitcoind.as_deref()).await.map_err(Failure::input)?, vectors })
    }

    /// The releases that `choices` name, each once. Bitcoin Core is not among them: its release is the node's.
    pub async fn releases(&self, choices: &[Choice], node: Option<&FoundNode>) -> Result<Vec<Release>, Failure> {
        let mut by_name = BTreeMap::<&str, Vec<Wanted>>::new();
        for Choice { name, wanted } in choices {
            farm_plan::check_name("library", name, library_names(&self.sources)).map_err(Failure::input)?;
            by_name.entry(name).or_default().extend(if wanted.is_empty() {
                vec![Wanted::Pinned]
            } else {
                wanted.clone()
            });
        }
        let mut listings = Vec::new();
        for (name, wanted) in &by_name {
            match self.source(name) {
                Some(source) => listings.push(self.cache.releases(source, wanted)),
                None => check_core(wanted, node)?,
            }
        }
        let listed = futures::future::try_join_all(listings).await.map_err(|error| match error {
            ReleaseError::Input(_) => Failure::input(error),
            ReleaseError::Registry { .. } => Failure::farm(error),
        });
        let mut releases = listed?.concat();
        let mut seen = HashSet::new();
        releases.retain(|release| seen.insert((release.source.id.clone(), release.name())));
        Ok(releases)
    }

    /// Builds what is not built yet. Each library that cannot be had says why.
    pub async fn libraries(&self, releases: &[Release]) -> (Vec<Library>, Vec<Program>) {
        let builds: Vec<_> = releases.iter().map(|release| self.cache.library(release)).collect();
        let builds = stream::iter(builds).buffer_unordered(self.cache.jobs);
        let (mut libraries, programs): (Vec<_>, Vec<_>) = builds.unzip().await;
        sort(&mut libraries);
        (libraries, programs.into_iter().flatten().collect())
    }
}

pub fn sort(libraries: &mut [Library]) {
    libraries.sort_by_cached_key(|library| (library.name.clone(), Version::of(&library.release)));
}

fn check_core(wanted: &[Wanted], node: Option<&FoundNode>) -> Result<(), Failure> {
    let is_the_node = |wanted: &Wanted| match (wanted, node) {
        (Wanted::Exact(release), Some(node)) => Version::of(release) == Version::of(&node.identity.release),
        _ => *wanted == Wanted::Pinned,
    };
    let refusal =
        "no registry has Bitcoin Core's releases: give one as the node, with --bitcoind, and `compare` the runs";
    if wanted.iter().all(is_the_node) { Ok(()) } else { Err(Failure::input(refusal)) }
}

pub struct Local {
    pub node: Option<FoundNode>,
    pub vectors: Vectors,
}
