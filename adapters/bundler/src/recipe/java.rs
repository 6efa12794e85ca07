//! Maven fetches the jars, and javac compiles the adapter.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use farm_proto::{Digest, Version};

use super::{Launch, Site};
use crate::{release::Origin, source::Manifest, tool::Bench, tree};

/// Maven has no lock file, so this is ours.
const PINS: &str = "jars.sha256";

/// Maven has no command that lists releases, but it fetches their list in order to resolve a range.
pub(super) async fn releases(bench: &Bench, package: &str) -> io::Result<Vec<String>> {
    let (group, artifact) = package.split_once(':').unwrap_or_default();
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>list</groupId><artifactId>list</artifactId><version>0</version>\
         <dependencies><dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId><version>[99999,)</version>\
         </dependency></dependencies></project>"
    );
    fs::write(bench.folder.join("pom.xml"), pom)?;
    // It fails, since no release is in that range. One that held some would have it fetch every one's POM.
    let goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:resolve";
    let _ = bench.run(bench.command(&bench.folder, "mvn", &["-B", "-X", "-U", goal])).await;
    let log = fs::read_to_string(&bench.log)?;
    let repository = log.lines().find_map(|line| Some(line.split_once("Using local repository at ")?.1));
    let folder = Path::new(repository.unwrap_or_default()).join(group.replace('.', "/")).join(artifact);
    let mut releases = Vec::new();
    for file in fs::read_dir(folder).into_iter().flatten() {
        let file = file?;
        if file.file_name().to_str().is_some_and(|name| name.starts_with("maven-metadata") && name.ends_with(".xml")) {
            let list = fs::read_to_string(file.path())?;
            releases
                .extend(list.split("<version>").skip(1).filter_map(|rest| Some(rest.split_once('<')?.0.to_owned())));
        }
    }
    let failed = || io::Error::other(format!("Maven got no list of them; all it said is in {}", bench.log.display()));
    if releases.is_empty() { Err(failed()) } else { Ok(releases) }
}

pub(super) async fn launch(bench: &Bench) -> io::Result<Launch> {
    let settings = bench.run(bench.command(&bench.folder, "java", &["-XshowSettings:properties", "-version"])).await?;
    let property = |name: &str| {
        let value = settings.lines().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix(" = "));
        value.ok_or_else(|| io::Error::other(format!("java does not report {name}")))
    };
    let home = Path::new(property("java.home")?);
    let mut launch = Launch::of(format!("java {}", property("java.version")?), &home.join("bin/java"))?;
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

pub(super) async fn build(site: &Site<'_>, launch: &Launch) -> io::Result<Vec<String>> {
    let (artifact, lib) = (site.manifest.package.rsplit(':').next().unwrap_or_default(), site.folder.join("lib"));
    let mut maven =
        site.bench.command(&site.folder, "mvn", &["-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=lib"]);
    let built = matches!(site.origin, Origin::Checkout(_)).then(|| built_jar(site, artifact)).transpose()?;
    let release = match (site.origin, built.as_deref().and_then(name_and_version)) {
        (Origin::Registry(release), _) => release.clone(),
        (_, Some((_, version))) => last_release_up_to(site, version).await?,
        _ => site.manifest.release.clone(),
    };
    if !matches!(site.origin, Origin::Pinned) {
        maven.arg(format!("-D{artifact}.version={release}"));
        let shimmed = site
            .shims(&release)
            .into_iter()
            .flat_map(|shim| &shim.dependencies)
            .filter_map(|line| line.split_once('@'));
        maven.args(shimmed.map(|(artifact, version)| format!("-D{artifact}.version={version}")));
    }
    site.bench.run(maven).await?;
    if let Some(jar) = &built {
        fs::remove_file(lib.join(format!("{artifact}-{release}.jar")))?;
        super::site::copy_out(&site.jail, jar, &lib.join(jar.file_name().unwrap_or_default()))?;
    }
    let jars = tree::source_files(&lib)?;
    let line =
        |jar: &Path| Ok(format!("{}  {}\n", Digest::of_reader(File::open(lib.join(jar))?)?.hex(), jar.display()));
    let lines = jars.iter().map(|jar| line(jar)).collect::<io::Result<Vec<_>>>()?;
    if let Origin::Pinned = site.origin {
        let pins = fs::read_to_string(site.folder.join(PINS))?;
        if let Some(line) = lines.iter().map(|line| line.trim_end()).find(|line| !pins.lines().any(|pin| pin == *line))
        {
            return Err(io::Error::other(format!("Maven gave a jar that {PINS} does not list: {line}")));
        }
    }
    fs::write(site.folder.join(PINS), lines.concat())?;

    let mut javac =
        site.confined(&site.root, &launch.command.with_file_name("javac"), &launch.readable, &[&site.folder])?;
    // An annotation processor in a jar would be the library's code.
    javac.args(["-J-XX:-UsePerfData", "-proc:none", "-encoding", "UTF-8", "-cp", &format!("{}/lib/*", site.id)]);
    javac.arg("-d").arg(site.folder.join("classes"));
    javac.args(
        tree::source_files(&site.root)?
            .iter()
            .filter(|path| path.extension().is_some_and(|extension| extension == "java")),
    );
    site.bench.run(javac).await?;
    Ok(jars.iter().filter_map(|jar| name_and_version(jar)).map(|(name, version)| format!("{name}@{version}")).collect())
}

/// A build folder keeps the jars of earlier versions, and nothing says which one is meant.
fn built_jar(site: &Site<'_>, artifact: &str) -> io::Result<PathBuf> {
    let is_library = |file: &Path| {
        name_and_version(file).is_some_and(|(name, version)| {
            name == artifact && !["-sources", "-javadoc", "-tests"].iter().any(|end| version.ends_with(end))
        })
    };
    let jar = site.find("built jar", is_library)?;
    let name = |file: &Path| file.file_name().unwrap_or_default().display().to_string();
    match site.find("other jar", |file| is_library(file) && file.file_name() != jar.file_name()) {
        Ok(other) => Err(io::Error::other(format!(
            "the checkout has both {} and {}; remove the one that is out of date",
            name(&jar),
            name(&other)
        ))),
        Err(_) => Ok(jar),
    }
}

/// A jar does not say what it needs, so it gets the dependencies of the release that it grew from.
async fn last_release_up_to(site: &Site<'_>, version: &str) -> io::Result<String> {
    let Manifest { package, release: pinned, oldest, .. } = site.manifest;
    let listed = if oldest.is_some() { releases(site.bench, package).await? } else { Vec::new() };
    let earlier = listed.iter().filter(|release| Version::of(release) <= Version::of(version));
    Ok(earlier.max_by_key(|release| Version::of(release)).unwrap_or(pinned).clone())
}

/// Both may hold dashes, so the version starts at the first digit that follows one.
fn name_and_version(jar: &Path) -> Option<(&str, &str)> {
    let stem = jar.file_stem()?.to_str()?;
    let dash = stem.as_bytes().windows(2).position(|pair| pair[0] == b'-' && pair[1].is_ascii_digit())?;
    Some((&stem[..dash], &stem[dash + 1..]))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_jar_is_named_by_its_artifact_and_its_whole_version() {
        let jars = [
            ("secp256k1-kmp-jvm-0.23.0.jar", Some(("secp256k1-kmp-jvm", "0.23.0"))),
            ("libs/bitcoin-kmp-jvm-0.31.0-SNAPSHOT.jar", Some(("bitcoin-kmp-jvm", "0.31.0-SNAPSHOT"))),
            ("gradle-wrapper.jar", None),
        ];
        for (jar, expected) in jars {
            assert_eq!(super::name_and_version(jar.as_ref()), expected);
        }
    }
}
