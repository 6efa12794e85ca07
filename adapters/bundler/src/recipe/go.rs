//! Go modules. A bundle is one binary, which needs no toolchain to run.

use std::{fs, io, path::PathBuf};

use super::{BINARY, Made, Site};
use crate::{release::Origin, tool::Bench};

const SETTINGS: [(&str, &str); 2] = [("CGO_ENABLED", "0"), ("GOWORK", "off")];

pub(super) async fn releases(bench: &Bench, package: &str, named: &[&str]) -> io::Result<Vec<String>> {
    let mut line = bench.ask(&bench.folder, "go", &["list", "-m", "-versions", package]).await?;
    // A module proxy need not list every release that it serves.
    for release in named {
        let query = format!("{package}@v{release}");
        line +=
            &bench.ask(&bench.folder, "go", &["list", "-m", "-f", " {{.Version}}", &query]).await.unwrap_or_default();
    }
    Ok(line.split_whitespace().filter_map(|word| word.strip_prefix('v')).map(str::to_owned).collect())
}

pub(super) async fn build(site: &Site<'_>) -> io::Result<Made> {
    let go = async |args: &[&str]| {
        let mut go = site.bench.command(&site.folder, "go", args);
        go.envs(SETTINGS);
        site.bench.run(go).await
    };
    let (package, mut tags) = (&site.manifest.package, Vec::new());
    match site.origin {
        Origin::Pinned => {}
        Origin::Registry(release) => {
            let (shims, library) = (site.shims(release), format!("{package}@v{release}"));
            let dependencies = shims.iter().flat_map(|shim| &shim.dependencies).map(String::as_str);
            go(&["get", &library].into_iter().chain(dependencies).collect::<Vec<_>>()).await?;
            tags.extend(shims.iter().filter_map(|shim| shim.feature.as_deref()));
        }
        Origin::Checkout(_) => {
            let declares = |text: String| text.lines().any(|line| line.split_whitespace().eq(["module", package]));
            let module =
                site.find("go.mod", |file| file.ends_with("go.mod") && fs::read_to_string(file).is_ok_and(declares))?;
            go(&["mod", "edit", &format!("-replace={package}={}", module.with_file_name("").display())]).await?;
        }
    }
    let (tags, mode) =
        (tags.join(","), if matches!(site.origin, Origin::Pinned) { "-mod=readonly" } else { "-mod=mod" });
    // Listing what is imported also fetches it.
    let format = "{{with .Module}}{{if .Version}}uses {{.Path}}@{{.Version}}{{end}}{{end}}";
    let modules = go(&["list", mode, "-buildvcs=false", "-tags", &tags, "-deps", "-f", format, "."]).await?;
    let settings = go(&["env", "GOVERSION", "GOROOT", "GOMODCACHE"]).await?;
    let Some(&[version, root, fetched]) = settings.lines().collect::<Vec<_>>().last_chunk() else {
        return Err(io::Error::other("go does not say where it is"));
    };

    let (tools, compiled) = ([root, fetched].map(PathBuf::from), site.cache.root.join("build/go-cache"));
    // Without cgo, compiling runs none of a package's code, so the compiler may write the bundle and a shared cache.
    let mut build = site.confined(&site.folder, &tools[0].join("bin/go"), &tools, &[&compiled, &site.folder])?;
    build.args(["build", "-mod=readonly", "-trimpath", "-buildvcs=false", "-tags", &tags, "-o", BINARY, "."]);
    build.envs(SETTINGS).envs([
        ("GOROOT", root),
        ("GOMODCACHE", fetched),
        ("GOPROXY", "off"),
        ("GOTOOLCHAIN", "local"),
    ]);
    build.env("GOCACHE", &compiled);
    site.bench.run(build).await?;
    Ok((version.to_owned(), modules.lines().filter_map(|line| line.strip_prefix("uses ")).map(str::to_owned).collect()))
}
