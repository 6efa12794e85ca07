//! How each language's releases are listed, and its adapters built and started.
//!
//! Package clients fetch with the user's configuration and run none of a package's code. Whatever compiles, or runs
//! such code, does so in the sandbox.

mod go;
mod java;
mod node;
mod python;
mod rust;
mod site;

use std::{
    fmt, io,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::Deserialize;
pub(crate) use site::Site;

use crate::tool::Bench;

/// What a compiled adapter's program is called.
const BINARY: &str = "adapter";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Rust,
    Go,
    Node,
    Python,
    Java,
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// How this machine starts a language's bundles.
#[derive(Default)]
pub(crate) struct Launch {
    /// The interpreter's version, if there is one.
    pub runtime: String,
    pub command: PathBuf,
    pub args: &'static [&'static str],
    pub env: &'static [(&'static str, &'static str)],
    pub readable: Vec<PathBuf>,
}

impl Launch {
    /// An interpreter, with the libraries that are installed beside it but nothing else of its prefix, which may be a
    /// home. It is found behind any shim, because the sandbox hides shims.
    fn of(runtime: String, interpreter: &Path) -> io::Result<Self> {
        let command = interpreter.canonicalize()?;
        let prefix = command.ancestors().nth(2).unwrap_or(&command);
        let readable = vec![command.clone(), prefix.join("lib"), prefix.join("lib64")];
        Ok(Self { runtime, command, readable, ..Self::default() })
    }
}

/// The compiler's or interpreter's version, and the packages that went in as `name@version`.
type Made = (String, Vec<String>);

/// A recipe is part of what a bundle is built from.
pub(crate) fn text(language: Language) -> &'static [&'static str] {
    match language {
        Language::Rust => &[include_str!("recipe/rust.rs")],
        Language::Go => &[include_str!("recipe/go.rs")],
        Language::Node => &[include_str!("recipe/node.rs")],
        Language::Python => &[include_str!("recipe/python.rs"), python::FETCHER],
        Language::Java => &[include_str!("recipe/java.rs")],
    }
}

/// The interpreters that this machine can start bundles with, as a bundle's `runtime` names them.
pub async fn interpreters() -> io::Result<Vec<String>> {
    let (scratch, mut found) = (farm_runtime::Scratch::new()?, Vec::new());
    for language in [Language::Node, Language::Python, Language::Java] {
        found.extend(language.launch(&Bench::new(scratch.path())).await.map(|launch| launch.runtime));
    }
    Ok(found)
}

impl Language {
    /// What is not on `PATH`, and the command that gets it.
    pub fn tools_missing(self) -> Option<String> {
        let (tools, remedy): (&[&str], _) = match self {
            Self::Rust => (&["cargo", "cc"], "rustup (see rustup.rs) and `sudo apt-get install build-essential`"),
            Self::Go => (&["go"], "`sudo apt-get install golang-go`"),
            Self::Node => (&["node", "npm"], "`sudo apt-get install nodejs npm`"),
            Self::Python => (&["python3"], "`sudo apt-get install python3 python3-pip`"),
            Self::Java => (&["java", "javac", "mvn"], "`sudo apt-get install default-jdk-headless maven`"),
        };
        let missing = tools.iter().find(|tool| which::which(tool).is_err())?;
        Some(format!("`{missing}` is not installed; get it with {remedy}"))
    }

    /// A first build on two cores.
    pub(crate) fn estimate(self) -> Duration {
        Duration::from_secs(match self {
            Self::Rust => 60,
            Self::Go => 40,
            Self::Java => 20,
            Self::Node | Self::Python => 10,
        })
    }

    /// The releases of `package` that have not been withdrawn. `named` are those that the user has spelled out.
    pub(crate) async fn releases(self, bench: &Bench, package: &str, named: &[&str]) -> io::Result<Vec<String>> {
        match self {
            Self::Rust => rust::releases(bench, package).await,
            Self::Go => go::releases(bench, package, named).await,
            Self::Node => node::releases(bench, package).await,
            Self::Python => python::releases(bench, package).await,
            Self::Java => java::releases(bench, package).await,
        }
    }

    pub(crate) async fn launch(self, bench: &Bench) -> io::Result<Launch> {
        match self {
            Self::Rust | Self::Go => Ok(Launch { command: BINARY.into(), ..Launch::default() }),
            Self::Node => node::launch(bench).await,
            Self::Python => python::launch(bench).await,
            Self::Java => java::launch(bench).await,
        }
    }

    pub(crate) async fn build(self, site: &Site<'_>, launch: &Launch) -> io::Result<Made> {
        let (runtime, mut dependencies) = match self {
            Self::Rust => rust::build(site).await?,
            Self::Go => go::build(site).await?,
            Self::Node => (launch.runtime.clone(), node::build(site, launch).await?),
            Self::Python => (launch.runtime.clone(), python::build(site, launch).await?),
            Self::Java => (launch.runtime.clone(), java::build(site, launch).await?),
        };
        dependencies.sort();
        dependencies.dedup();
        Ok((runtime, dependencies))
    }
}
