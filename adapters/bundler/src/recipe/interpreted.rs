//! Languages whose bundle needs an interpreter. It is found once, behind any shim, because the sandbox hides shims.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use farm_proto::Digest;

use super::{Launch, Site};
use crate::tree;

/// An interpreter, with the libraries that are installed beside it but nothing else of its prefix, which may be a home.
fn launch(runtime: String, interpreter: &Path) -> io::Result<Launch> {
    let command = interpreter.canonicalize()?;
    let prefix = command.ancestors().nth(2).unwrap_or(&command);
    let readable = vec![command.clone(), prefix.join("lib"), prefix.join("lib64")];
    Ok(Launch { runtime, command, readable, ..Launch::default() })
}

pub(super) async fn node(site: &Site<'_>) -> io::Result<Launch> {
    let answer = site.ask("node", &["-p", "JSON.stringify([process.version, process.execPath])"]).await?;
    let (version, interpreter): (String, PathBuf) = serde_json::from_str(&answer)?;
    site.run("npm", &["ci", "--ignore-scripts", "--omit=dev", "--no-audit", "--no-fund"]).await?;
    Ok(Launch { args: &["adapter.mjs"], ..launch(format!("node {version}"), &interpreter)? })
}

pub(super) async fn python(site: &Site<'_>) -> io::Result<Launch> {
    let question =
        "import json, sys; print(json.dumps([sys.version.split()[0], sys.executable, sys._base_executable]))";
    let (version, with_pip, interpreter): (String, PathBuf, PathBuf) =
        serde_json::from_str(&site.ask("python3", &["-c", question]).await?)?;
    // Several libraries run on more Python releases than they declare; `hello` shows whether this one does.
    let install = ["-m", "pip", "install", "--no-deps", "--require-hashes", "--no-compile", "--ignore-requires-python"];
    let build_tools = site.bench.0.join("build-tools");
    for (requirements, target) in
        [("build-requirements.txt", build_tools.as_path()), ("requirements.txt", Path::new("site"))]
    {
        if site.folder.join(requirements).exists() {
            let mut pip = site.bench.command(site.folder, &with_pip, &install);
            pip.args(["--no-build-isolation", "-r", requirements, "--target"])
                .arg(target)
                .env("PYTHONPATH", &build_tools);
            site.bench.run(pip).await?;
        }
    }
    // The bundle is read-only, so without this every start would compile the library again.
    let mut compile = site.bench.command(
        site.root,
        &interpreter,
        &["-m", "compileall", "-q", "--invalidation-mode", "unchecked-hash"],
    );
    compile.arg(".").env_remove("PYTHONPYCACHEPREFIX");
    site.bench.run(compile).await?;
    Ok(Launch {
        args: &["-S", "adapter.py"],
        env: &[
            ("PYTHONPATH", "site:../kits/python"),
            ("PYTHONDONTWRITEBYTECODE", "1"),
            ("PYTHONHASHSEED", "0"),
            ("PYTHONUTF8", "1"),
        ],
        ..launch(format!("python {version}"), &interpreter)?
    })
}

pub(super) async fn java(site: &Site<'_>) -> io::Result<Launch> {
    let settings = site.run("java", &["-XshowSettings:properties", "-version"]).await?;
    let property = |name: &str| {
        let value = settings.lines().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix(" = "));
        value.ok_or_else(|| io::Error::other(format!("java does not report {name}")))
    };
    let home = Path::new(property("java.home")?);
    site.run("mvn", &["-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=lib"]).await?;
    check_jars(site.folder)?;
    let mut compile = site.bench.command(site.root, home.join("bin/javac"), &["-encoding", "UTF-8", "-cp"]);
    compile.arg(format!("{}/lib/*", site.id)).arg("-d").arg(site.folder.join("classes"));
    compile.args(
        tree::source_files(site.root)?
            .iter()
            .filter(|path| path.extension().is_some_and(|extension| extension == "java")),
    );
    site.bench.run(compile).await?;

    let mut launch = launch(format!("java {}", property("java.version")?), &home.join("bin/java"))?;
    // Distributions keep the JDK's configuration elsewhere, behind links.
    let links = ["conf/security/java.security", "lib/jvm.cfg", "conf/logging.properties"];
    launch
        .readable
        .extend(links.iter().filter_map(|link| home.join(link).canonicalize().ok()).chain([home.to_owned()]));
    // Without a locale the JVM cannot spell a path that is not ASCII.
    launch.env = &[("LC_ALL", "C.UTF-8")];
    launch.args = &[
        "-Xmx256m",
        "-XX:+UseSerialGC",
        "-XX:TieredStopAtLevel=1",
        "-XX:-UsePerfData",
        "-Xlog:disable",
        "-Djava.io.tmpdir={scratch}",
        "-cp",
        "classes:lib/*",
        "Adapter",
    ];
    Ok(launch)
}

/// Maven has no lock file, so `jars.sha256` is ours.
fn check_jars(folder: &Path) -> io::Result<()> {
    let pins = fs::read_to_string(folder.join("jars.sha256"))?;
    for jar in tree::source_files(&folder.join("lib"))? {
        let line =
            format!("{}  {}", Digest::of_reader(File::open(folder.join("lib").join(&jar))?)?.hex(), jar.display());
        if !pins.lines().any(|pin| pin == line) {
            return Err(io::Error::other(format!("Maven gave a jar that jars.sha256 does not list: {line}")));
        }
    }
    Ok(())
}
