//! One adapter process, and one request at a time to it.

use std::{
    collections::BTreeMap,
    io,
    os::fd::OwnedFd,
    path::PathBuf,
    process::{Command, Stdio},
    sync::Arc,
    time::Duration,
};

use farm_proto::{
    Answer, Digest, Fault, Payload,
    adapter::{self, Capabilities, MAX_LINE_BYTES, Operation},
};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::unix::pipe,
    time,
};

use crate::{Child, CpuMeter, Profile, Reach, Sandbox, Scratch};

const START_TIMEOUT: Duration = Duration::from_secs(60);
const WATCH_INTERVAL: Duration = Duration::from_millis(100);

/// No role makes a PSBT this much larger, and a shard of such answers would not fit in a pack.
const ANSWER_GROWTH: usize = 4;
const ANSWER_SLACK_BYTES: usize = 64 << 10;

/// How much of the end of a request's stderr is kept.
const STDERR_BYTES: usize = 16 << 10;

/// How to start a built adapter.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Program {
    /// What every response must give as its implementation's name.
    pub name: String,
    pub release: String,
    pub digest: Digest,
    /// The bundle. The process starts in the folder `name` inside it.
    #[serde(skip)]
    pub bundle: PathBuf,
    /// Absolute, or relative to that folder.
    pub command: PathBuf,
    /// `{scratch}` stands for the process's scratch folder.
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The interpreter's own files.
    pub readable: Vec<PathBuf>,
    pub child_processes: bool,
    pub timeout: Duration,
}

/// How to reach a library's adapter.
pub enum Adapter {
    Program(Arc<Program>),
    /// In another container, behind this socket.
    Supervised {
        library: String,
        digest: Digest,
        socket: PathBuf,
    },
}

impl Adapter {
    /// `name@release`.
    pub(crate) fn library(&self) -> String {
        match self {
            Self::Program(program) => format!("{}@{}", program.name, program.release),
            Self::Supervised { library, .. } => library.clone(),
        }
    }

    pub(crate) fn digest(&self) -> Digest {
        match self {
            Self::Program(program) => program.digest,
            Self::Supervised { digest, .. } => *digest,
        }
    }
}

impl From<Program> for Adapter {
    fn from(program: Program) -> Self {
        Self::Program(program.into())
    }
}

/// What all adapter processes of a worker share.
#[derive(Clone)]
pub struct Launcher {
    pub sandbox: Sandbox,
    pub scratch: Arc<Scratch>,
    pub grants: Option<PathBuf>,
    pub meter: CpuMeter,
}

impl Launcher {
    /// A process that has answered `hello`, so that a later fault is the request's and not the start-up's.
    ///
    /// # Errors
    ///
    /// Says why it gave no answer, with its stderr.
    pub async fn start(&self, program: &Arc<Program>) -> Result<(Process, Capabilities), String> {
        let mut process = self.spawn(program).map_err(|error| format!("could not be started: {error}"))?;
        let hello = Payload::from(&serde_json::json!({}));
        let Reply { answer, stderr, .. } = process.ask_within(Operation::Hello, &hello, START_TIMEOUT).await;
        let capabilities = match answer {
            Answer::Ok(output) => {
                serde_json::from_value(output).map_err(|error| format!("gave a malformed hello: {error}"))
            }
            Answer::Fault { message, .. } => Err(format!("{message} when it started")),
            Answer::Rejected { message, .. } | Answer::Unsupported { message } => {
                Err(format!("refused hello: {message}"))
            }
        };
        Ok((process, capabilities.map_err(|why| format!("{why}\n{stderr}").trim_end().to_owned())?))
    }

    fn spawn(&self, program: &Arc<Program>) -> io::Result<Process> {
        let home = self.scratch.subfolder(&program.name)?;
        let folder = program.bundle.join(&program.name);
        let mut command = Command::new(folder.join(&program.command));
        command
            .args(program.args.iter().map(|arg| arg.replace("{scratch}", &home.path().to_string_lossy())))
            .current_dir(folder)
            .env_clear()
            .envs(&program.env)
            .envs([("HOME", home.path()), ("TMPDIR", home.path())])
            .envs(self.grants.iter().map(|grants| ("PSBT_FARM_FIXTURES", grants)))
            .env("PSBT_FARM_BUNDLE_DIGEST", program.digest.to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let readable: Vec<_> = program.readable.iter().chain([&program.bundle]).chain(&self.grants).cloned().collect();
        let profile = if program.child_processes { Profile::AdapterWithChildren } else { Profile::Adapter };
        self.sandbox.apply(&mut command, &Reach { profile, readable: &readable, writable: &[home.path()] })?;
        let mut child = Child::spawn(command, &self.meter)?;
        let piped = |stream: Option<OwnedFd>| stream.expect("all three streams were piped");
        Ok(Process {
            stdin: pipe::Sender::from_owned_fd(piped(child.process.stdin.take().map(Into::into)))?,
            stdout: BufReader::new(pipe::Receiver::from_owned_fd(piped(child.process.stdout.take().map(Into::into)))?),
            stderr: pipe::Receiver::from_owned_fd(piped(child.process.stderr.take().map(Into::into)))?,
            child,
            program: program.clone(),
            version: None,
            memory_bytes: self.sandbox.memory_bytes(),
            requests: 0,
            _home: home,
            _scratch: self.scratch.clone(),
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub answer: Answer,
    pub stderr: String,
    /// How long it was given.
    pub timeout: Duration,
}

impl Reply {
    /// After a fault the process is in no known state, and must not be asked again.
    pub fn is_fault(&self) -> bool {
        matches!(self.answer, Answer::Fault { .. })
    }
}

pub struct Process {
    // First, so that it is dead before its folders go.
    child: Child,
    stdin: pipe::Sender,
    stdout: BufReader<pipe::Receiver>,
    stderr: pipe::Receiver,
    program: Arc<Program>,
    /// What its first response gave, and so every later one must.
    version: Option<String>,
    memory_bytes: u64,
    requests: u64,
    _home: TempDir,
    _scratch: Arc<Scratch>,
}

impl Process {
    /// The release of its library, as the adapter reads it from what is installed.
    pub fn version(&self) -> &str {
        self.version.as_deref().unwrap_or_default()
    }

    pub async fn ask(&mut self, operation: Operation, payload: &Payload) -> Reply {
        self.ask_within(operation, payload, self.program.timeout).await
    }

    async fn ask_within(&mut self, operation: Operation, payload: &Payload, timeout: Duration) -> Reply {
        self.requests += 1;
        let id = format!("request-{}", self.requests);
        let mut stderr = Vec::new();
        let request = adapter::request_line(&id, operation.name(), payload);
        let answer = match self.converse(&request, timeout, &mut stderr).await {
            Ok(line) if line.len() > ANSWER_SLACK_BYTES + ANSWER_GROWTH * request.len() => {
                Answer::fault(Fault::Protocol, "gave an answer many times the size of its request")
            }
            Ok(line) => self.read(&line, &id),
            Err(fault) => fault,
        };
        // What it wrote before it answered is in the pipe by now, whether or not tokio has noticed.
        let mut chunk = [0; STDERR_BYTES];
        for _ in 0..4 {
            let Ok(length @ 1..) = rustix::io::read(&self.stderr, &mut chunk) else { break };
            stderr.extend(&chunk[..length]);
        }
        Reply {
            answer,
            stderr: String::from_utf8_lossy(&stderr[stderr.len().saturating_sub(STDERR_BYTES)..]).into_owned(),
            timeout,
        }
    }

    /// Sends one line and reads one, while draining stderr and watching the clock and the memory.
    async fn converse(&mut self, request: &[u8], timeout: Duration, stderr: &mut Vec<u8>) -> Result<Vec<u8>, Answer> {
        let mut line = Vec::new();
        let mut limited = (&mut self.stdout).take(MAX_LINE_BYTES as u64 + 1);
        let drain = async {
            while let Ok(1..) = self.stderr.read_buf(stderr).await {
                stderr.drain(..stderr.len().saturating_sub(STDERR_BYTES));
            }
            std::future::pending::<()>().await;
        };
        // A failed write is not looked at: if it has stopped reading, what it does on stdout says why.
        let send = futures::future::join(self.stdin.write_all(request), drain);
        tokio::select! {
            biased;
            _ = limited.read_until(b'\n', &mut line) => {}
            fault = watch(&self.child, timeout, self.memory_bytes) => return Err(fault),
            _ = send => {}
        }
        match line.last() {
            Some(b'\n') if self.stdout.buffer().is_empty() => Ok(line),
            Some(b'\n') => Err(Answer::fault(Fault::Protocol, "wrote more than one line for one request")),
            _ if line.len() > MAX_LINE_BYTES => Err(Answer::fault(Fault::Protocol, "wrote a line of more than 4 MiB")),
            _ => Err(Answer::fault(
                Fault::Crashed,
                match time::timeout(Duration::from_secs(1), self.child.wait()).await {
                    Ok(Ok(status)) => format!("ended without an answer ({status})"),
                    _ => "closed stdout without an answer".to_owned(),
                },
            )),
        }
    }

    fn read(&mut self, line: &[u8], id: &str) -> Answer {
        let Program { name, release, .. } = &*self.program;
        match adapter::read_response(line, id) {
            Ok((claimed, answer))
                if claimed.name == *name
                    && *self.version.get_or_insert_with(|| claimed.version.clone()) == claimed.version =>
            {
                answer
            }
            Ok((claimed, _)) => Answer::fault(
                Fault::Protocol,
                format!("answered as {}@{}, not {name}@{release}", claimed.name, claimed.version),
            ),
            Err(fault) => Answer::fault(Fault::Protocol, fault.to_string().chars().take(512).collect::<String>()),
        }
    }
}

/// Ends when the process has used too much time or memory.
///
/// Time spent waiting for a core is not the library's: on a busy machine it would turn slowness into a hang. So an
/// interval in which the process had work to do costs it only the CPU time that it got.
async fn watch(child: &Child, timeout: Duration, memory_bytes: u64) -> Answer {
    let (mut spent, mut cpu_before) = (Duration::ZERO, None);
    while spent < timeout {
        time::sleep(WATCH_INTERVAL).await;
        let stat = child.stat();
        // Shared mappings escape RLIMIT_DATA.
        if stat.resident_bytes > memory_bytes {
            return Answer::fault(Fault::Crashed, format!("used more than {} MiB", memory_bytes >> 20));
        }
        let cpu = stat.cpu.saturating_sub(cpu_before.replace(stat.cpu).unwrap_or(stat.cpu));
        spent += if stat.runnable || !cpu.is_zero() { cpu.min(WATCH_INTERVAL) } else { WATCH_INTERVAL };
    }
    Answer::fault(Fault::Timeout, format!("did not answer within {} ms", timeout.as_millis()))
}
