//! Where a recipe works.

use std::{
    ffi::OsStr,
    fs, io,
    path::{Path, PathBuf},
    process::Command,
};

use farm_proto::Version;
use farm_runtime::{Profile, Reach};

use crate::{
    Cache, Release,
    checkout::files_in,
    release::Origin,
    source::{Manifest, Shim},
    tool::Bench,
};

pub(crate) struct Site<'a> {
    pub(super) cache: &'a Cache,
    pub(super) bench: &'a Bench,
    pub(super) id: &'a str,
    pub(super) manifest: &'a Manifest,
    pub(super) origin: &'a Origin,
    /// The bundle being made, and the adapter's folder in it.
    pub root: PathBuf,
    pub(super) folder: PathBuf,
    /// Where a package's own code may write. No tool is run there unconfined afterwards.
    pub(super) jail: PathBuf,
    /// A checkout's copy, inside the jail.
    pub(super) checkout: PathBuf,
}

impl<'a> Site<'a> {
    pub fn prepare(cache: &'a Cache, bench: &'a Bench, release: &'a Release) -> io::Result<Self> {
        let Release { source, origin } = release;
        let (root, jail) = (bench.folder.join("bundle"), bench.folder.join("jail"));
        let (folder, checkout) = (root.join(&source.id), jail.join("library"));
        source.write_to(&root)?;
        fs::create_dir_all(jail.join("out"))?;
        if let Origin::Checkout(original) = origin {
            original.copy_to(&checkout)?;
        }
        Ok(Self { cache, bench, id: &source.id, manifest: &source.manifest, origin, root, folder, jail, checkout })
    }

    /// Runs a package client in the adapter's folder.
    pub(super) async fn fetch(&self, program: impl AsRef<OsStr>, args: &[&str]) -> io::Result<String> {
        self.bench.run(self.bench.command(&self.folder, program, args)).await
    }

    /// A command with no network and none of the user's files or environment. It reads the workshop and `tools`, and
    /// writes the jail and `writable`. Programs beside `program` are on its `PATH`.
    pub(super) fn confined(
        &self,
        folder: &Path,
        program: &Path,
        tools: &[PathBuf],
        writable: &[&Path],
    ) -> io::Result<Command> {
        let beside = program.parent().unwrap_or(program);
        let path = [beside, "/usr/local/bin".as_ref(), "/usr/bin".as_ref(), "/bin".as_ref()];
        let mut command = self.bench.command(folder, program, &[]);
        command.env_clear().envs([("HOME", &self.jail), ("TMPDIR", &self.jail)]);
        command.envs([("LC_ALL", "C.UTF-8"), ("NO_COLOR", "1")]);
        command.env("PATH", std::env::join_paths(path).map_err(io::Error::other)?);
        writable.iter().try_for_each(fs::create_dir_all)?;
        let (readable, writable) =
            ([tools, &[self.root.clone(), program.to_owned()]].concat(), [writable, &[&self.jail]].concat());
        self.cache
            .sandbox
            .apply(&mut command, &Reach { profile: Profile::Build, readable: &readable, writable: &writable })?;
        Ok(command)
    }

    /// The shims that `release` needs, the oldest last so that it has the last word.
    pub(super) fn shims(&self, release: &str) -> Vec<&'a Shim> {
        let release = Version::of(release);
        let mut shims: Vec<_> = self.manifest.shim.iter().filter(|shim| release < Version::of(&shim.before)).collect();
        shims.sort_by_key(|shim| std::cmp::Reverse(Version::of(&shim.before)));
        shims
    }

    /// The shallowest file of the checkout that `fits`.
    pub(super) fn find(&self, what: &str, fits: impl Fn(&Path) -> bool) -> io::Result<PathBuf> {
        let found = files_in(&self.checkout)?.into_iter().map(|file| self.checkout.join(file)).find(|file| fits(file));
        found.ok_or_else(|| io::Error::other(format!("the checkout has no {what} of {}", self.manifest.package)))
    }

    /// Takes the one file that a confined command left in `out`, and gives its new place.
    pub(super) fn take_output(&self, into: &Path) -> io::Result<PathBuf> {
        let out = self.jail.join("out");
        let made = files_in(&out)?.pop().ok_or_else(|| io::Error::other("the build made nothing"))?;
        copy_out(&self.jail, &out.join(&made), &into.join(&made))?;
        fs::remove_dir_all(&out).and_then(|()| fs::create_dir(&out))?;
        Ok(into.join(made))
    }
}

/// Copies what a confined command made in `area`. Through a link it could have us copy a file that it may not read.
pub(super) fn copy_out(area: &Path, made: &Path, to: &Path) -> io::Result<()> {
    let made = made.canonicalize()?;
    if !made.starts_with(area.canonicalize()?) || !made.is_file() {
        return Err(io::Error::other("the build left a link in place of its output"));
    }
    fs::copy(made, to).map(drop)
}
