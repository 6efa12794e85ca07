//! A bundle on its way to another machine: its files and its record in one compressed tar.

use std::{
    fs,
    io::{self, Read},
    path::{Component, Path, PathBuf},
};

use farm_proto::{Bundle, Digest};
use farm_runtime::{Program, Scratch};
use serde::{Deserialize, Serialize};
use tar::EntryType;

use crate::{
    Built, Cache,
    bundle::{RECORD, digest_of, program},
    checkout::files_in,
    source::{Manifest, is_safe_name},
    tool::Bench,
};

const MOST_FILES: usize = 200_000;
const MOST_BYTES: u64 = 2 << 30;

/// The record of a bundle, less all that is about the machine that built it.
#[derive(Serialize, Deserialize)]
struct Label {
    name: String,
    release: String,
    bundle: Bundle,
}

impl Built {
    pub fn archive(&self) -> io::Result<Vec<u8>> {
        let (root, mut tar) = (&self.program.bundle, tar::Builder::new(zstd::Encoder::new(Vec::new(), 3)?));
        tar.follow_symlinks(false);
        tar.mode(tar::HeaderMode::Deterministic);
        for file in files_in(root)?.iter().filter(|file| *file != Path::new(RECORD)) {
            tar.append_path_with_name(root.join(file), file)?;
        }
        let label = Label {
            name: self.program.name.clone(),
            release: self.program.release.clone(),
            bundle: self.bundle.clone(),
        };
        let (label, mut header) = (farm_proto::to_json(&label), tar::Header::new_gnu());
        header.set_size(label.len() as u64);
        header.set_mode(0o600);
        tar.append_data(&mut header, RECORD, &label[..])?;
        tar.into_inner()?.finish()
    }
}

/// # Errors
///
/// Says why `archive` is not the bundle of this digest.
pub fn check_archive(digest: Digest, archive: &[u8]) -> io::Result<()> {
    unpack(digest, archive, &Scratch::new()?.path().join("bundle")).map(drop)
}

fn unpack(digest: Digest, archive: &[u8], root: &Path) -> io::Result<Label> {
    let refuse = |why: &str| Err(io::Error::other(format!("its archive {why}")));
    fs::create_dir_all(root)?;
    let (mut tar, mut bytes) = (tar::Archive::new(zstd::Decoder::with_buffer(archive)?.take(MOST_BYTES)), 0u64);
    for (count, entry) in tar.entries()?.enumerate() {
        let mut entry = entry?;
        bytes = bytes.saturating_add(entry.size());
        if count >= MOST_FILES || bytes > MOST_BYTES {
            return refuse("holds more than 200,000 files or 2 GiB");
        }
        let (path, kind) = (entry.path()?.into_owned(), entry.header().entry_type());
        let stays_inside = path.components().all(|part| matches!(part, Component::Normal(_)))
            && !path.ancestors().any(|ancestor| root.join(ancestor).is_symlink())
            && entry.link_name()?.is_none_or(|target| points_inside(&path, &target));
        if !matches!(kind, EntryType::Regular | EntryType::Symlink) || !stays_inside || !entry.unpack_in(root)? {
            return refuse("has an entry that is not a file inside the bundle");
        }
    }
    let label: Label = serde_json::from_slice(&fs::read(root.join(RECORD))?)?;
    fs::remove_file(root.join(RECORD))?;
    // The name is that of the folder in which the adapter starts, and the release is what it is blamed as.
    let built_as = fs::read_to_string(root.join("release")).unwrap_or_default();
    let is_labelled_rightly = label.release == built_as
        || built_as.strip_prefix('0').is_some_and(|mark| mark.starts_with('+') && label.release.ends_with(mark));
    if label.bundle.digest != digest
        || digest_of(root, &label.bundle.runtime)? != digest
        || !is_safe_name(&label.name)
        || !is_labelled_rightly
    {
        return refuse(&format!("is not the bundle {digest}"));
    }
    Ok(label)
}

/// Whether a link at `path` goes up no further than the root, and then only down.
pub(crate) fn points_inside(path: &Path, target: &Path) -> bool {
    let ups = target.components().take_while(|part| *part == Component::ParentDir).count();
    ups < path.components().count()
        && target.components().skip(ups).all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// How a bundle is started is worked out on the machine that has it, and never taken from the sender.
async fn started_here(Label { name, release, bundle }: &Label, root: &Path, bench: &Bench) -> io::Result<Program> {
    let manifest: Manifest =
        toml::from_slice(&fs::read(root.join(name).join("adapter.toml"))?).map_err(io::Error::other)?;
    let launch = manifest.language.launch(bench).await?;
    if !launch.runtime.is_empty() && launch.runtime != bundle.runtime {
        return Err(io::Error::other(format!(
            "it was built for {}, and this machine has {}",
            bundle.runtime, launch.runtime
        )));
    }
    Ok(program(name, release.clone(), bundle.digest, root, &manifest, launch))
}

/// Unpacks a bundle for another container, which finds it with [`placed_program`].
pub fn place(digest: Digest, archive: &[u8], root: &Path) -> io::Result<()> {
    let label = unpack(digest, archive, root)?;
    fs::write(root.join(RECORD), farm_proto::to_json(&label))
}

pub async fn placed_program(root: &Path) -> io::Result<Program> {
    started_here(&serde_json::from_slice(&fs::read(root.join(RECORD))?)?, root, &Bench::new(Scratch::new()?.path()))
        .await
}

impl Cache {
    /// Keeps a bundle that was built elsewhere.
    pub async fn receive(&self, digest: Digest, archive: Vec<u8>) -> io::Result<Built> {
        let (workshop, _lock) = self.workshop(&digest.short()).await?;
        let root: PathBuf = workshop.join("bundle");
        crate::cache::remove_folder(&root)?;
        let received = async {
            let folder = root.clone();
            let label = tokio::task::spawn_blocking(move || unpack(digest, &archive, &folder)).await??;
            let program = started_here(&label, &root, &Bench::new(&workshop)).await?;
            self.keep(label.bundle, program)
        };
        let received = received.await;
        crate::cache::remove_folder(&workshop).and(received)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An archive of `(path, kind, link or contents)`, written without the checks that `tar` makes of paths.
    fn archive(entries: &[(&str, EntryType, &str)]) -> Vec<u8> {
        let mut tar = tar::Builder::new(Vec::new());
        for &(path, kind, text) in entries {
            let (mut header, is_file) = (tar::Header::new_gnu(), kind == EntryType::Regular);
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.as_old_mut().linkname[..if is_file { 0 } else { text.len() }].copy_from_slice(if is_file {
                &[]
            } else {
                text.as_bytes()
            });
            header.set_entry_type(kind);
            header.set_mode(0o600);
            header.set_size(if is_file { text.len() as u64 } else { 0 });
            header.set_cksum();
            tar.append(&header, if is_file { text.as_bytes() } else { &[] }).unwrap();
        }
        zstd::bulk::compress(&tar.into_inner().unwrap(), 1).unwrap()
    }

    #[test]
    fn nothing_unpacks_outside_the_bundle() {
        use EntryType::{Fifo, Link, Regular, Symlink};
        let folder = tempfile::tempdir().unwrap();
        let absolute = folder.path().join("escaped").display().to_string();
        let archives: [&[_]; 7] = [
            &[("../escaped", Regular, "x")],
            &[(&absolute, Regular, "x")],
            &[("up", Symlink, ".."), ("up/escaped", Regular, "x")],
            &[("a/here", Symlink, ".."), ("a/up", Symlink, "here/..")],
            &[("link", Symlink, &absolute), ("link", Regular, "x")],
            &[("hard", Link, "../escaped")],
            &[("pipe", Fifo, "")],
        ];
        for (index, entries) in archives.into_iter().enumerate() {
            let refusal =
                unpack(Digest::default(), &archive(entries), &folder.path().join(index.to_string())).err().unwrap();
            assert!(refusal.to_string().contains("not a file inside the bundle"), "{index}: {refusal}");
            assert!(!Path::new(&absolute).exists(), "{index}");
        }
    }

    #[test]
    fn only_the_files_and_release_of_its_digest_are_taken() {
        let original = tempfile::tempdir().unwrap();
        fs::write(original.path().join("release"), "1.0").unwrap();
        let digest = digest_of(original.path(), "").unwrap();
        let check = |release: &str, extra: &[(&str, EntryType, &str)]| {
            let label =
                Label { name: "lib".into(), release: release.into(), bundle: Bundle { digest, ..Bundle::default() } };
            let label = serde_json::to_string(&label).unwrap();
            check_archive(
                digest,
                &archive(
                    &[&[("release", EntryType::Regular, "1.0"), (RECORD, EntryType::Regular, &label)], extra].concat(),
                ),
            )
        };
        check("1.0", &[]).unwrap();
        assert!(check("2.0", &[]).is_err() && check("1.0", &[("more", EntryType::Regular, "")]).is_err());
    }
}
