//! Builds an adapter with one release of its library into a bundle, once.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use farm_proto::{Bundle, Digest, Library, Missing, MissingKind, Version, adapter::Capabilities};
use farm_runtime::{CpuMeter, Launcher, Program, Scratch};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::{
    Cache, Language, Release,
    cache::{remove_folder, stamp, write_whole},
    control,
    recipe::{self, Launch, Site},
    release::Origin,
    source::Manifest,
    tool::Bench,
};

pub(crate) const RECORD: &str = "bundle.json";

/// Cargo uses every core by itself.
static CARGO: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

/// A bundle's identity, and how to start it.
#[derive(Serialize, Deserialize)]
pub struct Built {
    pub bundle: Bundle,
    pub program: Program,
    /// Of the interpreter, if there is one. A bundle is built again when its interpreter changes.
    interpreter_stamp: Option<String>,
}

enum BuildError {
    Install(io::Error),
    Load(String),
}

impl From<io::Error> for BuildError {
    fn from(error: io::Error) -> Self {
        Self::Install(error)
    }
}

impl Cache {
    fn bundle_folder(&self, digest: Digest) -> PathBuf {
        self.root.join("bundles").join(digest.hex())
    }

    /// The file that holds the digest of what these sources were last built into.
    fn pointer(&self, release: &Release) -> PathBuf {
        let checkout =
            if let Origin::Checkout(checkout) = &release.origin { checkout.digest } else { Digest::default() };
        let inputs = [release.source.digest().hex(), checkout.hex()];
        let recipe = [include_str!("bundle.rs"), include_str!("control.rs")];
        let recipe = recipe.iter().chain(recipe::text(release.source.manifest.language)).copied();
        let inputs = Digest::of_parts(recipe.chain(inputs.iter().map(String::as_str)));
        self.root.join("bundles/built").join(format!("{}-{}-{}", release.source.id, release.name(), inputs.short()))
    }

    /// The bundle of this digest, if it is here. This starts no process.
    pub fn bundle(&self, digest: Digest) -> Option<Built> {
        let folder = self.bundle_folder(digest);
        let mut built: Built = serde_json::from_slice(&fs::read(folder.join(RECORD)).ok()?).ok()?;
        built.program.bundle = folder;
        (built.interpreter_stamp == interpreter_stamp(&built.program).ok()?).then_some(built)
    }

    pub fn cached_bundle(&self, release: &Release) -> Option<Built> {
        self.bundle(fs::read_to_string(self.pointer(release)).ok()?.parse().ok()?)
    }

    /// The library, built if need be, and how to start it. If it cannot be had, it says why and how to mend that.
    pub async fn library(&self, release: &Release) -> (Library, Option<Program>) {
        let language = release.source.manifest.language;
        let built = match (self.cached_bundle(release), language.tools_missing()) {
            (Some(built), _) => Ok(built),
            (None, Some(missing)) => Err(Missing::not_installed(missing)),
            (None, None) => self.build(release).await.map_err(|error| match error {
                BuildError::Install(error) => Missing::not_installed(format!("it will not install: {error}")),
                BuildError::Load(why) => {
                    Missing { kind: MissingKind::WillNotLoad, reason: format!("it will not load: its adapter {why}") }
                }
            }),
        };
        let (label, bundle, program) = match built {
            Ok(Built { bundle, program, .. }) => (program.release.clone(), Ok(bundle), Some(program)),
            Err(missing) => (release.name(), Err(missing), None),
        };
        let (name, pinned) = (release.source.id.clone(), release.is_pinned());
        (Library { name, release: label, language: language.to_string(), pinned, bundle }, program)
    }

    async fn build(&self, release: &Release) -> Result<Built, BuildError> {
        let (id, manifest, name) = (&release.source.id, &release.source.manifest, release.name());
        let is_rust = manifest.language == Language::Rust;
        let _cargo = if is_rust { Some(CARGO.lock().await) } else { None };
        // The releases of a Rust library take turns in one place, so that what they share compiles once.
        let (workshop, _lock) = self.workshop(&if is_rust { id.clone() } else { format!("{id}-{name}") }).await?;
        if let Some(built) = self.cached_bundle(release) {
            return Ok(built);
        }
        let _task = self.progress.begin(&format!("Building {id}@{name}"), manifest.language.estimate());
        remove_folder(&workshop)?;
        let bench = Bench { folder: workshop.clone(), log: self.root.join(format!("build/{id}-{name}.log")) };
        let built = self.assemble(release, &bench).await;
        remove_folder(&workshop)?;
        built.inspect(|_| drop(fs::remove_file(&bench.log)))
    }

    async fn assemble(&self, release: &Release, bench: &Bench) -> Result<Built, BuildError> {
        let (id, manifest) = (&release.source.id, &release.source.manifest);
        let site = Site::prepare(self, bench, release)?;
        let launch = manifest.language.launch(bench).await?;
        let (runtime, dependencies) = manifest.language.build(&site, &launch).await?;
        // Two checkouts that compile to the same bytes are still two releases.
        fs::write(site.root.join("release"), release.name())?;

        let digest = digest_of(&site.root, &runtime)?;
        let interpreted = !launch.runtime.is_empty();
        let mut program = program(id, release.name(), digest, &site.root, manifest, launch);
        let capabilities = self.try_out(release, &mut program).await?;
        let Manifest { package, companions, options, effort, .. } = manifest.clone();
        let bundle =
            Bundle { digest, package, runtime, interpreted, effort, dependencies, companions, options, capabilities };
        let built = self.keep(bundle, program)?;
        write_whole(&self.pointer(release), digest.to_string().as_bytes())?;
        Ok(built)
    }

    /// Moves a finished bundle to its place. Only that makes it one, so no interrupted build is taken for it.
    pub(crate) fn keep(&self, bundle: Bundle, mut program: Program) -> io::Result<Built> {
        let made = std::mem::replace(&mut program.bundle, self.bundle_folder(bundle.digest));
        let built = Built { bundle, interpreter_stamp: interpreter_stamp(&program)?, program };
        fs::create_dir_all(self.root.join("bundles"))?;
        // An equal bundle may be there, and in use.
        fs::rename(made, &built.program.bundle)
            .or_else(|error| if built.program.bundle.exists() { Ok(()) } else { Err(error) })?;
        write_whole(&built.program.bundle.join(RECORD), &farm_proto::to_json(&built))?;
        Ok(built)
    }

    /// Starts the adapter to see that it has the release that was asked for, and learns a checkout's version.
    async fn try_out(&self, release: &Release, program: &mut Program) -> Result<Capabilities, BuildError> {
        let scratch = Arc::new(Scratch::new()?);
        let launcher = Launcher { sandbox: self.sandbox, scratch, grants: None, meter: CpuMeter::default() };
        let (mut process, capabilities) = launcher.start(&Arc::new(program.clone())).await.map_err(BuildError::Load)?;
        let (name, version) = (&program.name, process.version());
        if let Origin::Checkout(checkout) = &release.origin {
            let version = version.split('+').next().filter(|version| crate::source::is_safe_name(version));
            program.release = format!("{}+{}", version.unwrap_or("0"), checkout.mark);
        } else if Version::of(version) != Version::of(&program.release) {
            return Err(BuildError::Load(format!("answered as {name}@{version}, not {name}@{}", program.release)));
        }
        // The pinned release is the one that the adapter was written for, so there a refusal is the library's.
        if !release.is_pinned() {
            control::run(&mut process, &capabilities).await.map_err(BuildError::Load)?;
        }
        Ok(capabilities)
    }
}

pub(crate) fn program(
    name: &str,
    release: String,
    digest: Digest,
    root: &Path,
    manifest: &Manifest,
    launch: Launch,
) -> Program {
    Program {
        name: name.to_owned(),
        release,
        digest,
        bundle: root.to_owned(),
        command: launch.command,
        args: launch.args.iter().map(|arg| arg.to_string()).collect(),
        env: launch.env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(),
        readable: launch.readable,
        child_processes: manifest.child_processes,
        timeout: Duration::from_millis(manifest.timeout_ms.into()),
    }
}

fn interpreter_stamp(program: &Program) -> io::Result<Option<String>> {
    program.command.is_absolute().then(|| stamp(&program.command)).transpose()
}

pub(crate) fn digest_of(root: &Path, runtime: &str) -> io::Result<Digest> {
    let mut parts = vec![runtime.to_owned()];
    for entry in WalkDir::new(root).sort_by_file_name() {
        let entry = entry?;
        let (path, kind) = (entry.path(), entry.file_type());
        let contents = match kind {
            _ if kind.is_symlink() => fs::read_link(path)?.display().to_string(),
            _ if kind.is_file() => Digest::of_reader(File::open(path)?)?.to_string(),
            _ => continue,
        };
        parts.extend([path.strip_prefix(root).unwrap_or(path).display().to_string(), contents]);
    }
    Ok(Digest::of_parts(parts))
}
