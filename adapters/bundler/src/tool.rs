//! Runs compilers and package clients, with the user's own configuration so that mirrors work.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use farm_runtime::{Child, CpuMeter};

/// How much of a failed tool's output goes into the error.
const LINES_SHOWN: usize = 12;

/// A folder for tools' logs and temporary files, so that an interrupted build leaves nothing elsewhere.
pub(crate) struct Bench(pub PathBuf);

impl Bench {
    pub fn log(&self) -> PathBuf {
        self.0.join("log")
    }

    pub fn command(&self, folder: &Path, program: impl AsRef<OsStr>, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .args(args)
            .current_dir(folder)
            .env("TMPDIR", self.0.join("tmp"))
            .env("NO_COLOR", "1")
            .stdin(Stdio::null());
        // They describe whichever build started the farm, not this one.
        for variable in ["MAKEFLAGS", "MFLAGS", "CARGO_MAKEFLAGS", "CARGO_TARGET_DIR", "CARGO_INCREMENTAL"] {
            command.env_remove(variable);
        }
        command
    }

    /// What the command printed on stdout and stderr.
    pub async fn run(&self, mut command: Command) -> io::Result<String> {
        fs::create_dir_all(self.0.join("tmp"))?;
        let log = File::create(self.log())?;
        command.stdout(log.try_clone()?).stderr(log);
        let name = Path::new(command.get_program()).file_name().unwrap_or_default().to_string_lossy().into_owned();
        let status = async { Child::spawn(command, &CpuMeter::default())?.wait().await }.await;
        let status = status.map_err(|error| io::Error::other(format!("could not start {name}: {error}")))?;
        let output = String::from_utf8_lossy(&fs::read(self.log())?).into_owned();
        if status.success() {
            return Ok(output);
        }
        let lines: Vec<&str> = output.trim_end().lines().collect();
        let end = lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n");
        Err(io::Error::other(format!("{name} failed ({status}); all it said is in {}\n{end}", self.log().display())))
    }
}
