//! How each language's adapters are built and started.

mod compiled;
mod interpreted;

use std::{
    fmt, io,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::Deserialize;

use crate::tool::Bench;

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

/// Where a recipe works.
pub(crate) struct Site<'a> {
    pub bench: &'a Bench,
    pub id: &'a str,
    /// The bundle being made, and the adapter's folder in it.
    pub root: &'a Path,
    pub folder: &'a Path,
    pub cache: &'a Path,
}

/// How to start what a recipe built.
#[derive(Default)]
pub(crate) struct Launch {
    /// The compiler's or interpreter's version.
    pub runtime: String,
    pub command: PathBuf,
    pub args: &'static [&'static str],
    pub env: &'static [(&'static str, &'static str)],
    pub readable: Vec<PathBuf>,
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

    pub(crate) async fn build(self, site: &Site<'_>) -> io::Result<Launch> {
        match self {
            Self::Rust => compiled::rust(site).await,
            Self::Go => compiled::go(site).await,
            Self::Node => interpreted::node(site).await,
            Self::Python => interpreted::python(site).await,
            Self::Java => interpreted::java(site).await,
        }
    }
}

impl Site<'_> {
    async fn run(&self, program: impl AsRef<std::ffi::OsStr>, args: &[&str]) -> io::Result<String> {
        self.bench.run(self.bench.command(self.folder, program, args)).await
    }

    /// The last line that a tool prints, which comes after any notice from a version manager.
    async fn ask(&self, program: &str, args: &[&str]) -> io::Result<String> {
        Ok(self.run(program, args).await?.lines().last().unwrap_or_default().to_owned())
    }
}
