use std::{
    collections::BTreeMap,
    env, fs,
    io::Write,
    path::{Path, PathBuf},
    process::Command,
    thread::sleep,
    time::Duration,
};

use serde_json::Value;
use tempfile::TempDir;

/// A working folder and a temporary folder of one test's own.
pub struct Farm(TempDir);

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout:\n{:.6000}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no `{text}` in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

impl Farm {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("farm test é ").tempdir().unwrap();
        fs::create_dir(folder.path().join("tmp")).unwrap();
        Self(folder)
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    /// `arguments` are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_psbt-farm"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command.env("TMPDIR", self.path("tmp")).env("PSBT_FARM_OFFLINE", "1").env("PSBT_FARM_CACHE", cache());
        command.env("XDG_STATE_HOME", self.path("state"));
        let is_the_developers =
            |name: &str| ["OTEL_", "PSBT_FARM_CONTROLLER", "PSBT_FARM_T"].iter().any(|start| name.starts_with(start));
        for (name, _) in env::vars_os().filter(|(name, _)| is_the_developers(&name.to_string_lossy())) {
            command.env_remove(name);
        }
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    /// The latest run's cells, by id.
    pub fn cells(&self) -> BTreeMap<String, Value> {
        let Value::Array(cells) = self.run("cells latest --json").exits(0).json() else { panic!("an array") };
        cells.into_iter().map(|cell| (text(&cell["id"]).to_owned(), cell)).collect()
    }

    /// Makes a folder with the faulty adapter in it. Its name chooses its fault.
    pub fn faulty_adapter(&self, name: &str, timeout_ms: u32) -> String {
        fs::create_dir(self.path(name)).unwrap();
        fs::write(self.path(name).join("adapter.py"), include_str!("faulty/adapter.py")).unwrap();
        let manifest = format!("language = 'python'\npackage = 'faulty'\nrelease = '1.0'\ntimeout_ms = {timeout_ms}\n");
        fs::write(self.path(name).join("adapter.toml"), manifest).unwrap();
        format!("--adapter-dir {name}")
    }
}

/// The living processes whose home is inside this farm's temporary folder: its adapters and its node.
pub fn family(farm: &Farm) -> Vec<PathBuf> {
    let home = format!("HOME={}", farm.path("tmp").display());
    let is_ours = |process: &PathBuf| {
        fs::read(process.join("environ")).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(&home))
    };
    fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().path()).filter(is_ours).collect()
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let held = (0..2400).any(|_| holds() || (sleep(Duration::from_millis(50)), false).1);
    assert!(held, "{what}");
}

pub fn cache() -> PathBuf {
    env::var_os("PSBT_FARM_CACHE").map_or_else(|| dirs::cache_dir().unwrap().join("psbt-farm"), PathBuf::from)
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Whether the official vectors are at hand. If not, says what is left out; in CI that is a failure.
pub fn has_vectors(needed_for: &str) -> bool {
    let present = env::var_os("PSBT_FARM_VECTORS").is_some() || cache().join("vectors/bips").is_dir();
    if !present {
        assert!(env::var_os("CI").is_none(), "CI must set PSBT_FARM_VECTORS");
        // Not eprintln, which the test harness would hide.
        let _ = writeln!(std::io::stderr(), "LEFT OUT: {needed_for}; set PSBT_FARM_VECTORS");
    }
    present
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

pub fn violations(cell: &Value) -> impl Iterator<Item = &Value> {
    items(&cell["findings"]).iter().filter(|finding| finding["label"] == "violation")
}

/// The bitcoind that runs use, as `doctor` reports it.
pub fn node(farm: &Farm) -> String {
    let checks = farm.run("doctor --json").json();
    let check = items(&checks).iter().find(|check| check["name"] == "bitcoin-core").unwrap();
    text(&check["detail"]).split_once('(').unwrap().1.trim_end_matches(')').to_owned()
}
