//! A controller's tokens: a folder with a file for each role.

use std::{
    collections::HashSet,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use farm_scheduler::Access;

use crate::exit::Failure;

pub const WORKER: &str = "worker";
pub const SUBMITTER: &str = "submitter";
pub const UPLOADER: &str = "uploader";
pub const BUILDER: &str = "builder";

const LENGTHS: std::ops::RangeInclusive<usize> = 16..=1024;

/// Where the user's controller on this port of this machine keeps them.
pub fn local_folder(port: u16) -> Result<PathBuf, Failure> {
    let state =
        dirs::state_dir().ok_or_else(|| Failure::input("there is no home folder for the tokens; name their place"))?;
    Ok(state.join("psbt-farm/tokens").join(port.to_string()))
}

pub fn read(file: &Path) -> Result<String, Failure> {
    let unreadable = |error| Failure::input(format!("cannot read the token in {}: {error}", file.display()));
    checked(&encoding_rs::UTF_8.decode(&fs::read(file).map_err(unreadable)?).0, &file.display().to_string())
}

pub fn checked(token: &str, source: &str) -> Result<String, Failure> {
    let token = token.trim();
    match LENGTHS.contains(&token.len()) && token.chars().all(|character| character.is_ascii_graphic()) {
        true => Ok(token.to_owned()),
        false => Err(Failure::input(format!("the token in {source} is not one word of 16 to 1,024 ASCII characters"))),
    }
}

/// Reads the folder, first making the tokens that it lacks. Those that it has stay, so workers outlive a restart.
pub fn access(folder: &Path, allow_uploads: bool, has_builders: bool) -> Result<Access, Failure> {
    let token = |role: &str| {
        let file = folder.join(role);
        if !file.exists() {
            create(folder, &file)
                .map_err(|error| Failure::input(format!("cannot write {}: {error}", file.display())))?;
        }
        read(&file)
    };
    let (worker, submitter, uploader) =
        (token(WORKER)?, token(SUBMITTER)?, allow_uploads.then(|| token(UPLOADER)).transpose()?);
    let (builder, mut seen) = (has_builders.then(|| token(BUILDER)).transpose()?, HashSet::new());
    if ![&worker, &submitter].into_iter().chain(&uploader).chain(&builder).all(|token| seen.insert(token)) {
        return Err(Failure::input(format!(
            "two of the tokens in {} are the same; each role needs its own",
            folder.display()
        )));
    }
    Ok(Access::by_token(&worker, &submitter, uploader.as_deref(), builder.as_deref()))
}

/// Owner-only, and whole or not at all.
fn create(folder: &Path, file: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut staged = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(staged, "{}{}", uuid::Uuid::new_v4().simple(), uuid::Uuid::new_v4().simple())?;
    staged.as_file().sync_all()?;
    staged.persist_noclobber(file).map(drop).or_else(|error| if file.exists() { Ok(()) } else { Err(error.error) })
}
