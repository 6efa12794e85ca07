//! npm. No install script runs.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    process::Command,
};

use serde::Deserialize;
use serde_json::Value;

use super::{Launch, Site};
use crate::{checkout::files_in, release::Origin, tool::Bench};

fn npm(bench: &Bench, folder: &Path, args: &[&str]) -> Command {
    let mut npm = bench.command(folder, "npm", args);
    npm.args(["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]);
    // npm builds a dependency that comes from git, whatever it is told about scripts.
    npm.arg("--git=/bin/false").env("npm_config_allow_git", "none");
    npm
}

pub(super) async fn releases(bench: &Bench, package: &str) -> io::Result<Vec<String>> {
    let listing =
        bench.run(npm(bench, &bench.folder, &["view", package, "versions", "--json", "--loglevel=error"])).await?;
    Ok(match serde_json::from_str(&listing)? {
        Value::String(only) => vec![only],
        several => serde_json::from_value(several)?,
    })
}

pub(super) async fn launch(bench: &Bench) -> io::Result<Launch> {
    let answer =
        bench.ask(&bench.folder, "node", &["-p", "JSON.stringify([process.version, process.execPath])"]).await?;
    let (version, interpreter): (String, PathBuf) = serde_json::from_str(&answer)?;
    Ok(Launch { args: &["adapter.mjs"], ..Launch::of(format!("node {version}"), &interpreter)? })
}

pub(super) async fn build(site: &Site<'_>, launch: &Launch) -> io::Result<Vec<String>> {
    let package = &site.manifest.package;
    let library = match site.origin {
        Origin::Pinned => None,
        Origin::Registry(release) => Some((format!("{package}@{release}"), release.clone())),
        Origin::Checkout(_) => Some(pack_checkout(site, launch).await?),
    };
    let mut install = npm(site.bench, &site.folder, &[if library.is_some() { "install" } else { "ci" }, "--omit=dev"]);
    if let Some((library, release)) = library {
        install.args(["--save-exact", &library]).args(site.shims(&release).iter().flat_map(|shim| &shim.dependencies));
    }
    site.bench.run(install).await?;

    #[derive(Deserialize)]
    struct Lock {
        packages: BTreeMap<String, Value>,
    }
    let lock: Lock = serde_json::from_slice(&fs::read(site.folder.join("package-lock.json"))?)?;
    let installed = lock.packages.iter().filter(|(path, _)| site.folder.join(path).exists());
    let named = |(path, package): (&String, &Value)| {
        Some(format!("{}@{}", path.rsplit_once("node_modules/")?.1, package["version"].as_str()?))
    };
    Ok(installed.filter_map(named).collect())
}

/// Makes the tarball that publishing the checkout would, and gives its name and version.
async fn pack_checkout(site: &Site<'_>, launch: &Launch) -> io::Result<(String, String)> {
    let read = |file: &Path| {
        fs::read(file).ok().and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok()).unwrap_or_default()
    };
    let file = site
        .find("package.json", |file| file.ends_with("package.json") && read(file)["name"] == *site.manifest.package)?;
    let (package, folder) = (read(&file), file.with_file_name(""));
    let confined = async |args: &[&str]| {
        let mut npm = site.confined(&folder, &launch.command, &launch.readable, &[])?;
        npm.arg(which::which("npm").map_err(io::Error::other)?.canonicalize()?).args(args).arg("--offline");
        // The machine's settings may name a file that the sandbox hides, and npm then ends without a word.
        npm.env("npm_config_globalconfig", "/dev/null");
        site.bench.run(npm).await
    };
    // An unpacked release has the script too, but not what it compiles.
    let main_is_missing = package["main"].as_str().is_some_and(|main| !folder.join(main).exists());
    if package["scripts"]["build"].is_string() && (folder.join("tsconfig.json").exists() || main_is_missing) {
        // A lock file names the mirrors of whoever wrote it. Its digests hold for the user's registry too.
        let install = ["install", "--include=dev", "--replace-registry-host=always"];
        // npm 10 runs the `prepare` script of a linked package whatever it is told, so while it works there are none.
        let manifests = files_in(&site.checkout)?.into_iter().filter(|file| file.ends_with("package.json"));
        let manifests = manifests.map(|file| site.checkout.join(file));
        let manifests: Vec<_> = manifests.filter_map(|file| Some((fs::read(&file).ok()?, file))).collect();
        for (text, file) in &manifests {
            // One that npm can read and we cannot is emptied.
            let mut manifest: serde_json::Map<String, Value> = serde_json::from_slice(text).unwrap_or_default();
            manifest.remove("scripts");
            fs::write(file, farm_proto::to_json(&manifest))?;
        }
        site.bench.run(npm(site.bench, &folder, &install)).await?;
        manifests.iter().try_for_each(|(text, file)| fs::write(file, text))?;
        confined(&["run", "build"]).await?;
    }
    confined(&["pack", "--ignore-scripts", "--pack-destination", &site.jail.join("out").to_string_lossy()]).await?;
    fs::rename(site.take_output(&site.bench.folder)?, site.folder.join("library.tgz"))?;
    Ok(("./library.tgz".into(), package["version"].as_str().unwrap_or_default().to_owned()))
}
