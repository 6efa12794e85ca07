//! Gets a user's own PSBTs from files, arguments and stdin. What may be a part of one is never used as its name.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, ErrorKind, IsTerminal, Read},
    os::unix::ffi::OsStrExt,
};

use clap::Args;
use farm_judge::saved::{self, MAX_SAVED_BYTES, Saved, Unreadable};

use crate::exit::Failure;

const STDIN: &str = "-";

#[derive(Args)]
pub struct PsbtArgs {
    /// A PSBT in binary, base64 or hex: its file, the text itself, or `-` for stdin
    // Commands count these themselves, because clap's error would print the one too many.
    #[arg(value_name = "FILE")]
    pub files: Vec<OsString>,
}

pub struct Named {
    pub name: String,
    pub saved: Saved,
}

impl PsbtArgs {
    /// At least one PSBT.
    pub async fn read(mut self) -> Result<Vec<Named>, Failure> {
        if self.files.is_empty() && io::stdin().is_terminal() {
            return Err(Failure::input("give a PSBT: its file, its text, or on stdin"));
        } else if self.files.is_empty() {
            self.files.push(STDIN.into());
        } else if self.files.iter().filter(|file| *file == STDIN).count() > 1 {
            return Err(Failure::input("stdin (`-`) can be read only once"));
        }
        // A thread that nothing waits for, so that an interrupt ends the command while it waits for input.
        let (sender, read) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || sender.send(read_all(&self.files)));
        read.await.map_err(Failure::farm)?.map_err(Failure::input)
    }
}

fn read_all(arguments: &[OsString]) -> Result<Vec<Named>, String> {
    let (mut psbts, mut follows_paste) = (Vec::new(), false);
    for (argument, number) in arguments.iter().zip(1..) {
        let text = argument.to_string_lossy();
        let is_pasted = fs::symlink_metadata(argument).is_err() && looks_pasted(&text, follows_paste);
        let (name, saved) = if is_pasted {
            let hint = if follows_paste { "; a PSBT with spaces or line breaks needs quotes around it" } else { "" };
            let saved = Saved::read(argument.as_bytes()).map_err(|why| match why {
                Unreadable::Other => format!("names no file, and {why}{hint}"),
                _ => why.to_string(),
            });
            (format!("argument {number}"), saved)
        } else if argument == STDIN {
            ("stdin".to_owned(), read_limited(io::stdin()))
        } else {
            (text.into_owned(), read_file(argument))
        };
        psbts.push(Named { saved: saved.map_err(|why| format!("{name} {why}"))?, name });
        follows_paste = is_pasted;
    }
    Ok(psbts)
}

/// Whether an argument that names no file is data, and not a mistyped path.
fn looks_pasted(text: &str, follows_paste: bool) -> bool {
    let is_data = |character: char| character.is_ascii_alphanumeric() || "+/= \r\n\"'".contains(character);
    let is_long = text.len() >= 32 && !text.starts_with('/');
    saved::mentions_psbt(text)
        || text.len() > 255
        || text.trim().is_empty()
        || text.starts_with('{')
        || (is_long || follows_paste) && text.chars().all(is_data)
}

fn read_file(path: &OsString) -> Result<Saved, String> {
    let file = File::open(path).map_err(describe)?;
    if file.metadata().map_err(describe)?.len() > MAX_SAVED_BYTES as u64 {
        return Err(Unreadable::OVERSIZED.to_string());
    }
    read_limited(file)
}

fn read_limited(source: impl Read) -> Result<Saved, String> {
    let mut bytes = Vec::new();
    source.take(MAX_SAVED_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(describe)?;
    Saved::read(&bytes).map_err(|why| why.to_string())
}

fn describe(error: io::Error) -> String {
    match error.kind() {
        ErrorKind::NotFound => "does not exist: there is no such file".to_owned(),
        ErrorKind::IsADirectory => "is a folder, not a PSBT".to_owned(),
        _ => format!("cannot be read: {error}"),
    }
}
