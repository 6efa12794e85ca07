//! pip. Outside the sandbox it only unpacks wheels.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use super::{Launch, Site};
use crate::{checkout::files_in, release::Origin, tool::Bench};

pub(super) const FETCHER: &str = include_str!("pip_fetch.py");

const INSTALL: [&str; 5] = ["-m", "pip", "install", "--only-binary=:all:", "--no-compile"];

pub(super) async fn releases(bench: &Bench, package: &str) -> io::Result<Vec<String>> {
    let line = bench.ask(&bench.folder, "python3", &["-c", FETCHER, "list", package]).await?;
    match line.is_empty() {
        // pip takes an index that it cannot reach for an empty one.
        true => Err(io::Error::other("pip finds none; its index may be out of reach")),
        false => Ok(line.split_whitespace().map(str::to_owned).collect()),
    }
}

pub(super) async fn launch(bench: &Bench) -> io::Result<Launch> {
    let question = "import json, sys; print(json.dumps([sys.version.split()[0], sys._base_executable]))";
    let (version, interpreter): (String, PathBuf) =
        serde_json::from_str(&bench.ask(&bench.folder, "python3", &["-c", question]).await?)?;
    Ok(Launch {
        args: &["-S", "adapter.py"],
        env: &[
            ("PYTHONPATH", "site:../kits/python"),
            ("PYTHONDONTWRITEBYTECODE", "1"),
            ("PYTHONHASHSEED", "0"),
            ("PYTHONUTF8", "1"),
        ],
        ..Launch::of(format!("python {version}"), &interpreter)?
    })
}

pub(super) async fn build(site: &Site<'_>, launch: &Launch) -> io::Result<Vec<String>> {
    let (downloads, installed) = (site.bench.folder.join("downloads"), site.folder.join("site"));
    fs::create_dir_all(&downloads).and_then(|()| fs::create_dir_all(&installed))?;
    let (package, lock) = (&site.manifest.package, site.folder.join("requirements.txt"));
    let download = async |wanted: &[&str]| {
        site.fetch("python3", &[&["-c", FETCHER, "download", &downloads.to_string_lossy()], wanted].concat()).await?;
        Ok::<_, io::Error>(files_in(&downloads)?.iter().map(|file| downloads.join(file)).collect::<Vec<_>>())
    };
    let sources = match site.origin {
        Origin::Pinned if lock.exists() => check_pins(download(&["-r", "requirements.txt"]).await?, &lock)?,
        Origin::Pinned => Vec::new(),
        Origin::Registry(release) => download(&[&format!("{package}=={release}")]).await?,
        Origin::Checkout(_) => {
            let project = site.find("pyproject.toml or setup.py", |file| {
                file.ends_with("pyproject.toml") || file.ends_with("setup.py")
            })?;
            vec![project.with_file_name("")]
        }
    };
    // Several libraries run on more Python releases than they declare; the control case shows whether this one does.
    // Where pip chooses the release it must heed the declaration, or it would take one that is too new.
    let mut wheels = ["--no-deps", "--no-index", "--ignore-requires-python"].map(str::to_owned).to_vec();
    for source in &sources {
        wheels.push(wheel_of(site, launch, source).await?.display().to_string());
    }
    if !sources.is_empty() {
        install(site, &installed, &wheels).await?;
    }
    if !matches!(site.origin, Origin::Pinned) {
        // It is the pinned release's, and would misstate what is in this bundle.
        let _ = fs::remove_file(lock);
        // Another project would bring the library from the index, which would then pass in the checkout's name.
        let (built, spelling) =
            (distributions(&installed)?.concat(), |name: &str| name.to_lowercase().replace(['-', '.'], "_"));
        let built = built.split('-').next().unwrap_or_default();
        if spelling(built) != spelling(package) {
            return Err(io::Error::other(format!(
                "the project there is {built}, and not {package}; name the library's own folder"
            )));
        }
        let dependencies = dependencies(site, &installed)?;
        if !dependencies.is_empty() {
            install(site, &installed, &dependencies).await?;
        }
    }
    // The bundle is read-only, so without this every start would compile the library again.
    let mut compile = site.confined(&site.root, &launch.command, &launch.readable, &[&site.root])?;
    compile.args(["-I", "-S", "-m", "compileall", "-q", "--invalidation-mode", "unchecked-hash", "."]);
    // A file that does not compile matters only if it is imported, and then the adapter does not start.
    let _ = site.bench.run(compile).await;
    Ok(distributions(&installed)?.iter().map(|name| name.replacen('-', "@", 1)).collect())
}

async fn install(site: &Site<'_>, target: &Path, requirements: &[String]) -> io::Result<()> {
    let mut pip = site.bench.command(&site.folder, "python3", &INSTALL);
    pip.arg("--target").arg(target).args(requirements);
    site.bench.run(pip).await.map(drop)
}

fn check_pins(files: Vec<PathBuf>, lock: &Path) -> io::Result<Vec<PathBuf>> {
    let pins = fs::read_to_string(lock)?;
    for file in &files {
        let digest = farm_proto::Digest::of_reader(File::open(file)?)?;
        if !pins.contains(&format!("--hash={digest}")) {
            let name = file.file_name().unwrap_or_default().display();
            return Err(io::Error::other(format!(
                "{name} has the digest {digest}, which requirements.txt does not list"
            )));
        }
    }
    Ok(files)
}

/// `source` is a wheel already, a source archive or a folder.
async fn wheel_of(site: &Site<'_>, launch: &Launch, source: &Path) -> io::Result<PathBuf> {
    if source.extension().is_some_and(|extension| extension == "whl") {
        return Ok(source.to_owned());
    }
    let tools = site.bench.folder.join("build-tools");
    let requirements = match site.origin {
        Origin::Pinned if site.folder.join("build-requirements.txt").exists() => {
            ["--no-deps", "--require-hashes", "-r", "build-requirements.txt"].map(str::to_owned).into()
        }
        _ => from_index(build_requirements(source)?)?,
    };
    if !requirements.is_empty() {
        install(site, &tools, &requirements).await?;
    }
    let pip = site.bench.ask(&site.folder, "python3", &["-c", "import pip; print(pip.__path__[0])"]).await?;
    let readable = [&launch.readable[..], &[tools.clone(), pip.clone().into(), source.to_owned()]].concat();
    // Extensions are compiled against the headers beside the interpreter.
    let headers = launch.command.ancestors().nth(2).map(|prefix| prefix.join("include"));
    let mut build =
        site.confined(&site.jail, &launch.command, &[readable, headers.into_iter().collect()].concat(), &[])?;
    build.args([
        &pip,
        "wheel",
        "--no-index",
        "--no-deps",
        "--no-build-isolation",
        "--ignore-requires-python",
        "-w",
        "out",
    ]);
    build.arg(source).env("PYTHONPATH", &tools).env("SOURCE_DATE_EPOCH", "315532800");
    site.bench.run(build).await?;
    site.take_output(&site.bench.folder)
}

/// What PEP 518 has a project name, or what a project from before it expects.
fn build_requirements(source: &Path) -> io::Result<Vec<String>> {
    let mut text = String::new();
    if source.is_dir() {
        text = fs::read_to_string(source.join("pyproject.toml")).unwrap_or_default();
    } else if source.extension().is_some_and(|extension| extension == "gz") {
        for entry in tar::Archive::new(flate2::read::GzDecoder::new(File::open(source)?)).entries()? {
            let entry = entry?;
            if entry.path()?.iter().skip(1).eq(["pyproject.toml"]) {
                entry.take(1 << 20).read_to_string(&mut text)?;
            }
        }
    }
    let project: toml::Table = text.parse().map_err(io::Error::other)?;
    match project.get("build-system").and_then(|system| system.get("requires")) {
        Some(named) => named.clone().try_into().map_err(io::Error::other),
        None => Ok(vec!["setuptools".into(), "wheel".into()]),
    }
}

/// What the one package in `installed` needs.
fn dependencies(site: &Site<'_>, installed: &Path) -> io::Result<Vec<String>> {
    let name = distributions(installed)?.pop().unwrap_or_default();
    let metadata = fs::read_to_string(installed.join(format!("{name}.dist-info/METADATA")))?;
    let declared =
        metadata.lines().take_while(|line| !line.is_empty()).filter_map(|line| line.strip_prefix("Requires-Dist: "));
    let declared = declared.filter(|line| !line.contains("extra ==")).map(str::to_owned).collect();
    let shimmed =
        site.shims(name.split_once('-').unwrap_or_default().1).into_iter().flat_map(|shim| shim.dependencies.clone());
    from_index(site.manifest.dependencies.clone().unwrap_or(declared).into_iter().chain(shimmed).collect())
}

/// pip would build a requirement that is an address or a path, outside the sandbox.
fn from_index(requirements: Vec<String>) -> io::Result<Vec<String>> {
    let is_named = |line: &&String| {
        let name = line.split(['[', ';', ' ', '=', '<', '>', '~', '!', '(']).next().unwrap_or_default();
        let is_archive = [".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".tbz", ".txz", ".lz", ".tlz", ".lzma"]
            .iter()
            .any(|end| name.ends_with(end));
        crate::source::is_safe_name(name) && !is_archive && !line.contains(['@', '/', '\n'])
    };
    match requirements.iter().find(|line| !is_named(line)) {
        Some(line) => Err(io::Error::other(format!("it requires `{line}`, which is not a package of the index"))),
        None => Ok(requirements),
    }
}

/// Each as `name-version`.
fn distributions(installed: &Path) -> io::Result<Vec<String>> {
    let names =
        fs::read_dir(installed)?.map(|entry| entry.map(|entry| entry.file_name())).collect::<io::Result<Vec<_>>>()?;
    Ok(names.iter().filter_map(|name| name.to_str()?.strip_suffix(".dist-info")).map(str::to_owned).collect())
}
