//! Runs compilers and package clients, with the user's own configuration so that mirrors work.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use farm_runtime::{Child, CpuMeter};

/// How much of a failed tool's output goes into the error.
const LINES_SHOWN: usize = 12;

/// Enough to compile the node on one slow core. A build that hangs must not hold a nightly run for good.
const PATIENCE: Duration = Duration::from_secs(2 * 60 * 60);

/// A folder for tools' logs and temporary files, so that an interrupted build leaves nothing elsewhere.
pub(crate) struct Bench {
    pub folder: PathBuf,
    /// What the last tool printed.
    pub log: PathBuf,
}

impl Bench {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), log: folder.join("log") }
    }

    /// Makes `folder` a project whose only use is to have cargo fetch `package`.
    pub fn cargo_project(folder: &Path, package: &str, requirement: &str) -> io::Result<()> {
        let project = "[workspace]\n[package]\nname = 'fetch'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n";
        fs::create_dir_all(folder)?;
        fs::write(folder.join("Cargo.toml"), format!("{project}[dependencies]\n{package} = '{requirement}'\n"))
    }

    /// The last line that a tool prints, which comes after any notice from a version manager.
    pub async fn ask(&self, folder: &Path, program: &str, args: &[&str]) -> io::Result<String> {
        Ok(self.run(self.command(folder, program, args)).await?.lines().last().unwrap_or_default().to_owned())
    }

    pub fn command(&self, folder: &Path, program: impl AsRef<OsStr>, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .args(args)
            .current_dir(folder)
            .env("TMPDIR", self.folder.join("tmp"))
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
        fs::create_dir_all(self.folder.join("tmp"))?;
        let log = File::create(&self.log)?;
        command.stdout(log.try_clone()?).stderr(log);
        let name = Path::new(command.get_program()).file_name().unwrap_or_default().to_string_lossy().into_owned();
        let status = async { Child::spawn(command, &CpuMeter::default())?.wait().await };
        let status = tokio::time::timeout(PATIENCE, status).await;
        let status = status.map_err(|_| io::Error::other(format!("{name} did not end within two hours")))?;
        let status = status.map_err(|error| io::Error::other(format!("could not start {name}: {error}")))?;
        let output = String::from_utf8_lossy(&fs::read(&self.log)?).into_owned();
        if status.success() {
            return Ok(output);
        }
        let lines: Vec<&str> = output.trim_end().lines().collect();
        let end = lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n");
        Err(io::Error::other(format!("{name} failed ({status}); all it said is in {}\n{end}", self.log.display())))
    }
}
