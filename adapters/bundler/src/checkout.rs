//! A library's source from a folder or from git. The farm works on a copy, so a build changes nothing of the user's.

use std::{
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use farm_proto::Digest;
use farm_runtime::Scratch;
use ignore::WalkBuilder;

use crate::{Language, archive::points_inside, bundle::digest_of, tool::Bench};

const MOST_FILES: usize = 100_000;
const MOST_BYTES: u64 = 1 << 30;

/// What tools leave behind, and the files by which a checkout could configure a package client.
const LEFT_OUT: [&str; 6] = [".git", "node_modules", "__pycache__", ".venv", ".npmrc", ".cargo"];

pub(crate) struct Checkout {
    copy: Scratch,
    /// Of every file that was copied.
    pub digest: Digest,
    /// Follows the `+` in its release: `path.` and a digest, or `git.` and a commit.
    pub mark: String,
}

impl Checkout {
    pub fn of_folder(folder: &Path, language: Language) -> io::Result<Self> {
        fs::read_dir(folder).map_err(|error| io::Error::other(format!("{}: {error}", folder.display())))?;
        let copy = Scratch::new()?;
        // Gradle cannot build without a network, so a JVM library is taken as the jars that it has built.
        let jars = language == Language::Java;
        let mut walk = WalkBuilder::new(folder);
        walk.standard_filters(false).git_ignore(!jars).filter_entry(move |entry| {
            let is_output = entry.depth() == 1 && ["target", "artifacts"].iter().any(|name| entry.file_name() == *name);
            (jars || !is_output) && !LEFT_OUT.iter().any(|name| entry.file_name() == *name)
        });
        let (mut files, mut bytes) = (Vec::new(), 0);
        for entry in walk.build() {
            let entry = entry.map_err(io::Error::other)?;
            let metadata = entry.metadata().map_err(io::Error::other)?;
            let wanted = !jars || entry.path().extension().is_some_and(|extension| extension == "jar");
            // Through a link that leads out of it, a checkout could have a package client write a file of the user's.
            let stays_inside = || {
                entry
                    .path()
                    .strip_prefix(folder)
                    .ok()
                    .zip(fs::read_link(entry.path()).ok())
                    .is_some_and(|(link, target)| points_inside(link, &target))
            };
            if wanted && (metadata.is_file() || metadata.is_symlink() && stays_inside()) {
                bytes += metadata.len();
                files.extend(entry.path().strip_prefix(folder).map(Path::to_owned));
            }
            if files.len() > MOST_FILES || bytes > MOST_BYTES {
                return Err(io::Error::other(format!(
                    "{} has more than 100,000 files or 1 GiB of source",
                    folder.display()
                )));
            }
        }
        let tree = copy.path().join("tree");
        copy_files(folder, &files, &tree)?;
        let digest = digest_of(&tree, "")?;
        Ok(Self { copy, digest, mark: format!("path.{:.8}", digest.short()) })
    }

    pub async fn of_revision(url: &str, revision: &str, language: Language, offline: bool) -> io::Result<Self> {
        let url = match Path::new(url).canonicalize() {
            Ok(folder) => folder.display().to_string(),
            Err(_) if offline && !url.starts_with("file://") => {
                return Err(io::Error::other("with --offline, a git repository must be a folder on this machine"));
            }
            Err(_) => url.to_owned(),
        };
        let scratch = Scratch::new()?;
        let (bench, clone) = (Bench::new(scratch.path()), scratch.path().join("clone"));
        fs::create_dir(&clone)?;
        let git = async |args: &[&str]| {
            let mut git = bench.command(&clone, "git", args);
            git.env("GIT_TERMINAL_PROMPT", "0").envs(offline.then_some(("GIT_ALLOW_PROTOCOL", "file")));
            bench.run(git).await
        };
        git(&["init", "--quiet"]).await?;
        git(&["remote", "add", "origin", &url]).await?;
        // A server gives one commit only by a name or a whole hash.
        let commit = match git(&["fetch", "--quiet", "--depth=1", "origin", revision]).await {
            Ok(_) => "FETCH_HEAD",
            Err(_) => git(&["fetch", "--quiet", "--tags", "origin"]).await.map(|_| revision)?,
        };
        let commit = git(&["rev-parse", "--verify", "--quiet", &format!("{commit}^{{commit}}")]).await;
        let commit = commit.map_err(|_| io::Error::other(format!("the repository has no revision `{revision}`")))?;
        git(&["checkout", "--quiet", commit.trim()]).await?;
        git(&["submodule", "update", "--quiet", "--init", "--recursive"]).await?;
        // Without it nothing is ignored, so a file that was committed in spite of .gitignore stays.
        fs::remove_dir_all(clone.join(".git"))?;
        Ok(Self { mark: format!("git.{commit:.8}"), ..Self::of_folder(&clone, language)? })
    }

    pub fn copy_to(&self, folder: &Path) -> io::Result<()> {
        let tree = self.copy.path().join("tree");
        copy_files(&tree, &files_in(&tree)?, folder)
    }
}

/// Files and links, relative to `root` and the shallowest first. Links are not followed.
pub(crate) fn files_in(root: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(root).sort_by_file_name() {
        let entry = entry?;
        files.extend(entry.path().strip_prefix(root).ok().filter(|_| !entry.file_type().is_dir()).map(Path::to_owned));
    }
    files.sort_by_key(|file| file.components().count());
    Ok(files)
}

fn copy_files(from: &Path, files: &[PathBuf], to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for file in files {
        let (original, copy) = (from.join(file), to.join(file));
        fs::create_dir_all(copy.parent().unwrap_or(to))?;
        if original.is_symlink() {
            symlink(fs::read_link(original)?, copy)?
        } else {
            fs::copy(original, copy).map(drop)?
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_has_nothing_by_which_to_reach_outside_it() {
        let (folder, copy) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        fs::create_dir(folder.path().join("src")).unwrap();
        ["src/lib.js", ".npmrc"].iter().for_each(|file| fs::write(folder.path().join(file), "").unwrap());
        for (link, target) in [("src/inside", "../src/lib.js"), ("src/above", "../../x"), ("package-lock.json", "/x")] {
            symlink(target, folder.path().join(link)).unwrap();
        }
        Checkout::of_folder(folder.path(), Language::Node).unwrap().copy_to(copy.path()).unwrap();
        assert_eq!(files_in(copy.path()).unwrap(), ["src/inside", "src/lib.js"].map(PathBuf::from));
    }
}
