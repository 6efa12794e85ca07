//! A controller, workers and clients as processes of their own, on loopback.

use std::{
    cell::Cell,
    collections::BTreeMap,
    fs::{self, File},
    path::PathBuf,
    process::{Child, Command},
    sync::LazyLock,
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::{Farm, Ran, eventually, items, text};

pub const GATED: &str = "waits-at-a-gate";

/// Several shards, in three languages and on the node, some of which wait for as long as the gate is shut.
pub const SELECTION: &str = "--no-cache --scenario roundtrip --scenario sign --scenario finalize \
                             --library libwally --library bitcoinjs-lib --library bitcoin-core --library waits-at-a-gate";

/// What [`SELECTION`] comes to on a laptop, by cell.
pub static UNDISTURBED: LazyLock<BTreeMap<String, Value>> = LazyLock::new(|| {
    let farm = Farm::new();
    farm.run(&format!("run {SELECTION} {}", farm.faulty_adapter(GATED, 600_000))).exits(1);
    farm.cells()
});

/// A process that the test started. It is killed when dropped.
pub struct Process {
    child: Child,
    stdout: PathBuf,
    stderr: PathBuf,
}

impl Process {
    pub fn start(farm: &Farm, mut command: Command) -> Self {
        thread_local!(static STARTED: Cell<u32> = const { Cell::new(0) });
        let number = STARTED.replace(STARTED.get() + 1);
        let [stdout, stderr] = ["out", "err"].map(|stream| farm.path(&format!("{number}.{stream}")));
        let child =
            command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap()).spawn().unwrap();
        Self { child, stdout, stderr }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    #[track_caller]
    pub fn logs(&self, words: &str) {
        eventually(words, || self.log().contains(words));
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn wait(mut self) -> Ran {
        eventually("the process ends", || self.has_ended());
        let code = self.child.wait().unwrap().code().unwrap_or(-1);
        Ran { code, stdout: fs::read_to_string(&self.stdout).unwrap(), stderr: self.log() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("{}:\n{}", self.stderr.display(), self.log());
        }
    }
}

pub struct Served<'a> {
    pub farm: &'a Farm,
    pub controller: Process,
    pub url: String,
    pub tokens: PathBuf,
    start: Box<dyn Fn(&str) -> Command + 'a>,
}

impl<'a> Served<'a> {
    /// A controller on a free port, with the store `artifacts` and the gated adapter.
    pub fn new(farm: &'a Farm, flags: &str) -> Self {
        let flags = flags.to_owned();
        Self::with(farm, move |arguments| farm.command(&format!("{arguments} {flags}")))
    }

    /// `command` is given the controller's usual arguments.
    pub fn with(farm: &'a Farm, command: impl Fn(&str) -> Command + 'a) -> Self {
        if !farm.path(GATED).exists() {
            farm.faulty_adapter(GATED, 600_000);
        }
        let start = Box::new(move |address: &str| {
            command(&format!("controller --json --adapter-dir {GATED} --listen {address}"))
        });
        let (controller, announced) = listening(farm, start("127.0.0.1:0"));
        Self { farm, controller, url: text(&announced["url"]).into(), tokens: text(&announced["tokens"]).into(), start }
    }

    pub fn address(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    pub fn kill_and_restart(&mut self) {
        self.controller.signal(Signal::KILL);
        self.controller.child.wait().unwrap();
        self.controller = listening(self.farm, (self.start)(self.address())).0;
    }

    pub fn command(&self, arguments: &str) -> Command {
        self.farm.command(&format!("{arguments} --controller {}", self.url))
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    pub fn start(&self, arguments: &str) -> Process {
        Process::start(self.farm, self.command(arguments))
    }

    pub fn token(&self, role: &str) -> String {
        fs::read_to_string(self.tokens.join(role)).unwrap().trim().to_owned()
    }

    /// Starts a worker and a run of [`SELECTION`], and gives both once a shard is held at the gate.
    pub fn stuck_run(&self) -> (Process, Process) {
        shut_gate(self.farm);
        let started = (self.start("worker --jobs 1"), self.start(&format!("run --json {SELECTION}")));
        adapter_at_gate(self.farm);
        started
    }

    /// Opens the gate, and holds the run to exactly the cells and verdicts of an undisturbed one.
    #[track_caller]
    pub fn finishes_undisturbed(&self, client: Process) -> Value {
        open_gate(self.farm);
        let summary = client.wait().exits(1).json();
        assert_undisturbed(&self.run(&format!("cells {} --json", text(&summary["run"]))).exits(0).json());
        assert_eq!(
            summary["counts"].as_object().unwrap().values().filter_map(Value::as_u64).sum::<u64>(),
            UNDISTURBED.len() as u64
        );
        summary
    }
}

fn listening(farm: &Farm, command: Command) -> (Process, Value) {
    let (mut controller, mut announced) = (Process::start(farm, command), None);
    eventually("the controller listens", || {
        assert!(!controller.has_ended());
        announced = serde_json::from_slice(&fs::read(&controller.stdout).unwrap()).ok();
        announced.is_some()
    });
    (controller, announced.unwrap())
}

#[track_caller]
pub fn assert_undisturbed(cells: &Value) {
    assert_eq!(items(cells).len(), UNDISTURBED.len(), "none missing and none twice");
    for (cell, (id, expected)) in items(cells).iter().zip(&*UNDISTURBED) {
        assert_eq!(cell, expected, "{id}");
    }
}

pub fn shut_gate(farm: &Farm) {
    fs::write(farm.path("tmp/gate"), "").unwrap();
}

pub fn open_gate(farm: &Farm) {
    let _ = fs::remove_file(farm.path("tmp/gate"));
}

/// The id of a living adapter process that is holding its answer.
#[track_caller]
pub fn adapter_at_gate(farm: &Farm) -> Pid {
    let mut found = None;
    eventually("an adapter waits at the gate", || {
        let files = walkdir::WalkDir::new(farm.path("tmp")).max_depth(3).into_iter().flatten();
        let mut ids = files.filter_map(|file| file.file_name().to_str()?.strip_prefix("waiting-")?.parse::<i32>().ok());
        found = ids.find(|id| crate::support::family(farm).contains(&format!("/proc/{id}").into()));
        found.is_some()
    });
    Pid::from_raw(found.unwrap()).unwrap()
}

/// How many objects the only run in `artifacts` has in one of its folders.
pub fn stored(farm: &Farm, folder: &str) -> usize {
    let runs = farm.path("artifacts/runs").read_dir().into_iter().flatten().flatten();
    let files = runs.flat_map(|run| run.path().join(folder).read_dir().into_iter().flatten().flatten());
    // One that is still being written has a mark in its name.
    files.filter(|file| !file.file_name().to_string_lossy().contains('#')).count()
}
