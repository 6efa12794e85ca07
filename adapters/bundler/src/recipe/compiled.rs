//! Languages whose bundle is one binary, which needs no toolchain to run.

use std::{fs, io};

use super::{Launch, Site};

const BINARY: &str = "adapter";

pub(super) async fn rust(site: &Site<'_>) -> io::Result<Launch> {
    // One target folder for all, so that what they share compiles once.
    let target = site.cache.join("build/rust-target");
    let mut build = site.bench.command(site.folder, "cargo", &["build", "--release", "--locked"]);
    build.arg("--target-dir").arg(&target);
    site.bench.run(build).await?;
    fs::copy(target.join(format!("release/{}-adapter", site.id)), site.folder.join(BINARY))?;
    Ok(Launch { runtime: site.ask("rustc", &["--version"]).await?, command: BINARY.into(), ..Launch::default() })
}

pub(super) async fn go(site: &Site<'_>) -> io::Result<Launch> {
    let args = ["build", "-mod=readonly", "-trimpath", "-buildvcs=false", "-o", BINARY, "."];
    let mut build = site.bench.command(site.folder, "go", &args);
    build.env("CGO_ENABLED", "0").env("GOWORK", "off");
    site.bench.run(build).await?;
    Ok(Launch { runtime: site.ask("go", &["env", "GOVERSION"]).await?, command: BINARY.into(), ..Launch::default() })
}
