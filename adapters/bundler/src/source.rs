//! An adapter's folder, and its language's kit.

use std::{
    borrow::Cow,
    fs, io,
    path::{Path, PathBuf},
};

use farm_proto::Digest;
use serde::Deserialize;

use crate::{Language, tree};

const EMBEDDED: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));
const MANIFEST: &str = "adapter.toml";

/// `adapter.toml`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub language: Language,
    pub package: String,
    pub release: String,
    /// The first release that the adapter serves. Without it the library is taken to be in no registry.
    pub oldest: Option<String>,
    /// For Python: what to install beside a release, in place of all that it declares.
    pub dependencies: Option<Vec<String>>,
    #[serde(default)]
    pub shim: Vec<Shim>,
    #[serde(default)]
    pub companions: Vec<String>,
    #[serde(default)]
    pub options: Vec<String>,
    #[serde(default)]
    pub child_processes: bool,
    /// It declares the feature of this name, so `check` need not build it to learn that it has nothing to ask it.
    #[serde(default)]
    pub companion_parser: bool,
    #[serde(default = "default_timeout_ms")]
    pub timeout_ms: u32,
    #[serde(default = "default_effort")]
    pub effort: u32,
}

fn default_effort() -> u32 {
    1
}

/// What the releases before an API break need.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shim {
    pub before: String,
    /// As the language's package client takes them.
    #[serde(default)]
    pub dependencies: Vec<String>,
    /// A cargo feature or a Go build tag.
    pub feature: Option<String>,
}

fn default_timeout_ms() -> u32 {
    60_000
}

#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    #[error("cannot read the adapter at {}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("{}: {}", path.display(), source.to_string().trim_end())]
    Manifest { path: PathBuf, source: toml::de::Error },
    #[error("an adapter's {what} must be 1 to 64 letters, digits, `.`, `_` or `-`, and `{text}` is not")]
    Name { what: &'static str, text: String },
}

#[derive(Clone)]
pub struct Source {
    pub id: String,
    pub manifest: Manifest,
    /// By path in the bundle.
    files: Vec<(PathBuf, Cow<'static, [u8]>)>,
}

fn embedded(folder: &str) -> impl Iterator<Item = (PathBuf, Cow<'static, [u8]>)> {
    EMBEDDED
        .iter()
        .filter(move |(path, _)| Path::new(path).starts_with(folder))
        .map(|(path, bytes)| (path.into(), (*bytes).into()))
}

impl Source {
    /// The adapters in the binary, by id.
    pub fn bundled() -> Vec<Self> {
        let manifests =
            EMBEDDED.iter().filter_map(|(path, bytes)| Some((path.strip_suffix(MANIFEST)?.strip_suffix('/')?, bytes)));
        let source = |(id, bytes): (&str, &&[u8])| {
            Self::new(id, toml::from_slice(bytes).expect("bundled manifests are valid"), embedded(id).collect())
        };
        manifests.map(source).collect()
    }

    /// An adapter of the user's, whose id is its folder's name.
    pub fn from_folder(folder: &Path) -> Result<Self, SourceError> {
        let unreadable = |path: &Path| {
            let path = path.to_owned();
            move |source| SourceError::Read { path, source }
        };
        let path = folder.join(MANIFEST);
        let text = fs::read_to_string(&path).map_err(unreadable(&path))?;
        let manifest: Manifest = toml::from_str(&text).map_err(|source| SourceError::Manifest { path, source })?;
        let absolute = folder.canonicalize().map_err(unreadable(folder))?;
        let id = absolute.file_name().unwrap_or_default().to_string_lossy();
        check_name("folder name", &id)?;
        check_name("release", &manifest.release)?;
        let read = |path: PathBuf| Ok((Path::new(&*id).join(&path), fs::read(folder.join(path))?.into()));
        let files = tree::source_files(folder).and_then(|paths| paths.into_iter().map(read).collect());
        Ok(Self::new(&id, manifest, files.map_err(unreadable(folder))?))
    }

    fn new(id: &str, manifest: Manifest, mut files: Vec<(PathBuf, Cow<'static, [u8]>)>) -> Self {
        files.extend(embedded(&format!("kits/{}", manifest.language)));
        Self { id: id.to_owned(), manifest, files }
    }

    pub(crate) fn digest(&self) -> Digest {
        Digest::of_parts(self.files.iter().flat_map(|(path, bytes)| [path.as_os_str().as_encoded_bytes(), bytes]))
    }

    pub(crate) fn write_to(&self, root: &Path) -> io::Result<()> {
        for (path, bytes) in &self.files {
            let path = root.join(path);
            fs::create_dir_all(path.parent().unwrap_or(root))?;
            fs::write(path, bytes)?;
        }
        Ok(())
    }
}

/// Both become parts of paths and cell ids.
fn check_name(what: &'static str, text: &str) -> Result<(), SourceError> {
    // The bundle keeps the kits and its release under these names.
    let safe = is_safe_name(text) && !["kits", "release", "bundle.json"].contains(&text);
    if safe { Ok(()) } else { Err(SourceError::Name { what, text: text.to_owned() }) }
}

pub(crate) fn is_safe_name(text: &str) -> bool {
    text.len() <= 64
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.chars().all(|character| character.is_ascii_alphanumeric() || "._-".contains(character))
}
