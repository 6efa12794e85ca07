//! Cargo. A bundle is one binary, which needs no toolchain to run.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use tame_index::{
    IndexLocation, IndexUrl,
    index::{ComboIndexCache, FileLock},
};

use super::{BINARY, Made, Site, site::copy_out};
use crate::{release::Origin, tool::Bench};

#[derive(Deserialize)]
struct Packages {
    #[serde(alias = "packages")]
    package: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    manifest_path: Option<PathBuf>,
}

/// Cargo has no command that lists releases, so it is made to bring its copy of the index up to date, and we read that.
pub(super) async fn releases(bench: &Bench, package: &str) -> io::Result<Vec<String>> {
    Bench::cargo_project(&bench.folder, package, "*")?;
    bench.run(bench.command(&bench.folder, "cargo", &["generate-lockfile"])).await?;
    let read = || -> Result<Option<Vec<String>>, tame_index::Error> {
        let url = IndexUrl::crates_io(bench.folder.to_str().map(Into::into), None, None)?;
        let (index, lock) = (ComboIndexCache::new(IndexLocation::new(url))?, FileLock::unlocked());
        let entry = index.cached_krate(package.try_into()?, &lock)?;
        let versions = entry.map(|entry| entry.deserialize()).transpose()?.map(|found| found.versions);
        let kept = |versions: Vec<tame_index::IndexVersion>| {
            versions
                .into_iter()
                .filter(|version| !version.is_yanked())
                .map(|version| version.version.to_string())
                .collect()
        };
        Ok(versions.map(kept))
    };
    read().map_err(io::Error::other)?.ok_or_else(|| io::Error::other("cargo's copy of the index does not have it"))
}

pub(super) async fn build(site: &Site<'_>) -> io::Result<Made> {
    let features = match site.origin {
        Origin::Pinned => Vec::new(),
        Origin::Registry(release) => choose(site, release, &[&format!("{}@={release}", site.manifest.package)]).await?,
        Origin::Checkout(_) => choose_checkout(site).await?,
    };
    let locked = if matches!(site.origin, Origin::Pinned) { &["--locked"][..] } else { &[] };
    site.fetch("cargo", &[&["fetch", "--target", "host-tuple"], locked].concat()).await?;

    let sysroot = PathBuf::from(site.bench.ask(&site.folder, "rustc", &["--print", "sysroot"]).await?);
    let home = std::env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(dirs::home_dir()?.join(".cargo")));
    let home = std::path::absolute(home.unwrap_or_default())?;
    // The configuration says which mirror the fetched crates came from. The credentials beside it stay hidden.
    let configured = site.folder.ancestors().map(|folder| folder.join(".cargo")).chain([home.clone()]);
    let mut tools: Vec<_> = configured.flat_map(|folder| [folder.join("config.toml"), folder.join("config")]).collect();
    tools.extend([sysroot.join("bin"), sysroot.join("lib"), home.join("registry"), home.join("git")]);
    // A build script can write all of its target folder, so none is shared with another library or with a checkout.
    let kind = if matches!(site.origin, Origin::Checkout(_)) { "checkout" } else { "published" };
    let target = site.cache.root.join(format!("build/rust-target/{}-{kind}", site.id));
    let mut cargo = site.confined(&site.folder, &sysroot.join("bin/cargo"), &tools, &[&target])?;
    cargo.args(["build", "--release", "--frozen", "--features", &features.join(",")]).arg("--target-dir").arg(&target);
    cargo.env("CARGO_HOME", home).env("RUSTC_WRAPPER", "");
    site.bench.run(cargo).await?;
    copy_out(&target, &target.join(format!("release/{}-adapter", site.id)), &site.folder.join(BINARY))?;

    let lock: Packages = toml::from_slice(&fs::read(site.folder.join("Cargo.lock"))?).map_err(io::Error::other)?;
    let dependencies = lock.package.iter().map(|package| format!("{}@{}", package.name, package.version));
    Ok((site.bench.ask(&site.folder, "rustc", &["--version"]).await?, dependencies.collect()))
}

/// Puts `release` and its shims' dependencies in the adapter's manifest, and gives the shims' features.
async fn choose<'a>(site: &Site<'a>, release: &str, library: &[&str]) -> io::Result<Vec<&'a str>> {
    let (shims, package) = (site.shims(release), site.manifest.package.as_str());
    let lines = shims.iter().flat_map(|shim| &shim.dependencies).map(|line| Vec::from_iter(line.split_whitespace()));
    let (own, companions): (Vec<_>, _) = lines.partition(|words| words.first() == Some(&package));
    // Each step resolves a manifest that is only half changed, which must move nothing in the lock file.
    let lock = site.folder.join("Cargo.lock");
    let locked = fs::read(&lock)?;
    // A line for the library itself says which features it had then, and `cargo add` would keep today's beside them.
    let options = own.last().map(|words| &words[1..]);
    if options.is_some() {
        site.fetch("cargo", &["remove", package]).await?;
    }
    for arguments in companions.into_iter().chain([[library, options.unwrap_or_default()].concat()]) {
        site.fetch("cargo", &[&["add"], &arguments[..]].concat()).await?;
    }
    fs::write(lock, locked)?;
    Ok(shims.iter().filter_map(|shim| shim.feature.as_deref()).collect())
}

async fn choose_checkout<'a>(site: &Site<'a>) -> io::Result<Vec<&'a str>> {
    let (name, root) = (&site.manifest.package, site.find("Cargo.toml", |file| file.ends_with("Cargo.toml"))?);
    let args = ["metadata", "--quiet", "--no-deps", "--format-version=1", "--manifest-path", &root.to_string_lossy()];
    let members: Packages = serde_json::from_str(&site.bench.ask(&site.folder, "cargo", &args).await?)?;
    let package = members.package.into_iter().find(|package| package.name == *name);
    let package = package.ok_or_else(|| io::Error::other(format!("the checkout has no crate called {name}")))?;
    let folder = package.manifest_path.as_deref().and_then(Path::parent).unwrap_or(&site.checkout).to_string_lossy();
    let features = choose(site, &package.version, &[name, "--path", &folder]).await?;
    // Companions must use the checkout too.
    let patch = format!("\n[patch.crates-io]\n{name} = {{ path = {} }}\n", toml::Value::from(&*folder));
    let manifest = site.folder.join("Cargo.toml");
    fs::write(&manifest, fs::read_to_string(&manifest)? + &patch)?;
    Ok(features)
}
