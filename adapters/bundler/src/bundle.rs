//! Builds an adapter's source into a bundle, once.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use farm_proto::{Bundle, Digest, Library};
use farm_runtime::{CpuMeter, Launcher, Program, Sandbox, Scratch};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::{
    Cache, Source,
    cache::{remove_folder, stamp},
    recipe::Site,
    tool::Bench,
};

const RECORD: &str = "bundle.json";

/// The recipes are part of what a bundle is built from.
const RECIPES: [&str; 3] =
    [include_str!("bundle.rs"), include_str!("recipe/compiled.rs"), include_str!("recipe/interpreted.rs")];

/// A bundle's identity, and how to start it.
#[derive(Serialize, Deserialize)]
pub struct Built {
    pub bundle: Bundle,
    pub program: Program,
    /// Of the interpreter, if there is one. A bundle is built again when its interpreter changes.
    interpreter_stamp: Option<String>,
}

impl Cache {
    fn bundle_folder(&self, source: &Source) -> PathBuf {
        let inputs = Digest::of_parts(RECIPES.into_iter().chain([source.digest().hex().as_str()]));
        self.root.join("bundles").join(format!("{}-{}-{}", source.id, source.manifest.release, inputs.short()))
    }

    /// The bundle, if it is built. This starts no process.
    pub fn cached_bundle(&self, source: &Source) -> Option<Built> {
        let folder = self.bundle_folder(source);
        let mut built: Built = serde_json::from_slice(&fs::read(folder.join(RECORD)).ok()?).ok()?;
        built.program.bundle = folder;
        (built.interpreter_stamp == interpreter_stamp(&built.program).ok()?).then_some(built)
    }

    /// The library, built if need be, and how to start it. If it cannot be built, it says why and how to mend that.
    pub async fn library(&self, source: &Source, sandbox: Sandbox) -> (Library, Option<Program>) {
        let (bundle, program) = match self.bundle(source, sandbox).await {
            Ok(built) => (Ok(built.bundle), Some(built.program)),
            Err(why) => (Err(why), None),
        };
        let (release, language) = (source.manifest.release.clone(), source.manifest.language.to_string());
        (Library { name: source.id.clone(), release, language, bundle }, program)
    }

    async fn bundle(&self, source: &Source, sandbox: Sandbox) -> Result<Built, String> {
        if let Some(built) = self.cached_bundle(source) {
            return Ok(built);
        }
        if let Some(missing) = source.manifest.language.tools_missing() {
            return Err(missing);
        }
        self.build(source, sandbox).await.map_err(|error| format!("it could not be built: {error}"))
    }

    async fn build(&self, source: &Source, sandbox: Sandbox) -> io::Result<Built> {
        let (workshop, _lock) = self.workshop(&source.id).await?;
        if let Some(built) = self.cached_bundle(source) {
            return Ok(built);
        }
        let (id, manifest) = (&source.id, &source.manifest);
        let _task = self.progress.begin(&format!("Building {id}@{}", manifest.release), manifest.language.estimate());
        remove_folder(&workshop)?;
        let (root, bench) = (workshop.join("bundle"), Bench(workshop.clone()));
        source.write_to(&root)?;
        let site = Site { bench: &bench, id, root: &root, folder: &root.join(id), cache: &self.root };
        let launch = manifest.language.build(&site).await?;

        let digest = digest_of(&root, &launch.runtime)?;
        let mut program = Program {
            name: id.clone(),
            release: manifest.release.clone(),
            digest,
            bundle: root.clone(),
            command: launch.command,
            args: launch.args.iter().map(|arg| arg.to_string()).collect(),
            env: launch.env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(),
            readable: launch.readable,
            child_processes: manifest.child_processes,
            timeout: Duration::from_millis(manifest.timeout_ms.into()),
        };
        let launcher =
            Launcher { sandbox, scratch: Arc::new(Scratch::new()?), grants: None, meter: CpuMeter::default() };
        let capabilities =
            launcher.capabilities(&program).await.map_err(|why| io::Error::other(format!("its adapter {why}")))?;
        let (companions, options) = (manifest.companions.clone(), manifest.options.clone());
        let bundle = Bundle {
            digest,
            package: manifest.package.clone(),
            runtime: launch.runtime,
            companions,
            options,
            capabilities,
        };

        program.bundle = self.bundle_folder(source);
        let built = Built { bundle, interpreter_stamp: interpreter_stamp(&program)?, program };
        fs::write(root.join(RECORD), farm_proto::to_json(&built))?;
        fs::create_dir_all(self.root.join("bundles"))?;
        remove_folder(&built.program.bundle)?;
        // The rename is what makes it a bundle, so an interrupted build is never taken for one.
        fs::rename(root, &built.program.bundle)?;
        remove_folder(&workshop)?;
        Ok(built)
    }
}

fn interpreter_stamp(program: &Program) -> io::Result<Option<String>> {
    program.command.is_absolute().then(|| stamp(&program.command)).transpose()
}

fn digest_of(root: &Path, runtime: &str) -> io::Result<Digest> {
    let mut parts = vec![runtime.to_owned()];
    for entry in WalkDir::new(root).sort_by_file_name() {
        let entry = entry?;
        let (path, kind) = (entry.path(), entry.file_type());
        let contents = match kind {
            _ if kind.is_dir() => continue,
            _ if kind.is_symlink() => fs::read_link(path)?.display().to_string(),
            _ => Digest::of_reader(File::open(path)?)?.to_string(),
        };
        parts.extend([path.strip_prefix(root).unwrap_or(path).display().to_string(), contents]);
    }
    Ok(Digest::of_parts(parts))
}
