//! An adapter in another container, behind a Unix socket. Each connection is one process of it.
//!
//! The supervisor does there all that a worker does for its own adapters, so a crash or a hang is judged in the same
//! way, and no fault of an adapter ends its container.

use std::{fs, io, path::Path, sync::Arc, time::Duration};

use farm_engine::{Flow, Stop};
use farm_proto::{Payload, adapter::Operation};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{UnixListener, UnixStream},
    time::{Instant, sleep},
};

use crate::{CpuMeter, Launcher, Program, Reply, Sandbox, Scratch, sandbox};

/// Room for the longest answer and its stderr, however they are escaped.
const MOST_LINE_BYTES: u64 = 32 << 20;

/// A supervisor's container may start after the worker's.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Serialize, Deserialize)]
struct Start {
    /// `name@release`.
    library: String,
    grants: String,
}

#[derive(Serialize, Deserialize)]
struct Answered {
    reply: Reply,
    /// That the process has used so far.
    cpu: Duration,
}

struct Line(BufReader<UnixStream>);

impl Line {
    async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.0.write_all(&[farm_proto::to_json(message), vec![b'\n']].concat()).await
    }

    async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = Vec::new();
        (&mut self.0).take(MOST_LINE_BYTES).read_until(b'\n', &mut line).await?;
        Ok(serde_json::from_slice(&line)?)
    }
}

/// Serves `program` for good. Once it listens, neither it nor anything that it starts can make a socket.
pub async fn supervise(socket: &Path, program: Program, memory_bytes: u64) -> io::Result<()> {
    // Left by this container's last life.
    let _ = fs::remove_file(socket);
    let (listener, program) = (UnixListener::bind(socket)?, Arc::new(program));
    sandbox::forbid_sockets()?;
    loop {
        let line = Line(BufReader::new(listener.accept().await?.0));
        tokio::spawn(attend(line, program.clone(), memory_bytes));
    }
}

async fn attend(mut line: Line, program: Arc<Program>, memory_bytes: u64) -> io::Result<()> {
    let (Start { library, grants }, scratch) = (line.receive().await?, Arc::new(Scratch::new()?));
    let (grants_file, meter) = (scratch.path().join("grants.json"), CpuMeter::default());
    fs::write(&grants_file, grants)?;
    let launcher = Launcher {
        sandbox: Sandbox::Contained { memory_bytes },
        scratch,
        grants: Some(grants_file),
        meter: meter.clone(),
    };
    let started = match library == format!("{}@{}", program.name, program.release) {
        true => launcher.start(&program).await,
        false => Err(format!("is that of {}@{}", program.name, program.release)),
    };
    line.send(&started.as_ref().map(|_| ())).await?;
    let Ok((mut process, _)) = started else { return Ok(()) };
    loop {
        let (operation, payload): (Operation, Payload) = line.receive().await?;
        let reply = tokio::select! {
            reply = process.ask(operation, &payload) => reply,
            // The worker has given the request up.
            _ = line.0.fill_buf() => return Ok(()),
        };
        line.send(&Answered { reply, cpu: Duration::from_secs_f64(meter.seconds()) }).await?;
    }
}

/// The worker's end.
pub(crate) struct Supervised {
    line: Line,
    meter: CpuMeter,
    cpu: Duration,
}

impl Supervised {
    pub async fn start(socket: &Path, library: &str, launcher: &Launcher) -> Result<Self, String> {
        let began = Instant::now();
        let started = async {
            let mut line = loop {
                match UnixStream::connect(socket).await {
                    Err(_) if began.elapsed() < PATIENCE => sleep(Duration::from_millis(50)).await,
                    connected => break Line(BufReader::new(connected?)),
                }
            };
            let grants = launcher.grants.as_ref().map(fs::read_to_string).transpose()?.unwrap_or_default();
            line.send(&Start { library: library.to_owned(), grants }).await?;
            let started: Result<(), String> = line.receive().await?;
            Ok(started.map(|()| Self { line, meter: launcher.meter.clone(), cpu: Duration::ZERO }))
        };
        started.await.unwrap_or_else(|error: io::Error| Err(format!("has no supervisor that answers: {error}")))
    }

    /// A supervisor that fails says nothing about the library.
    pub async fn ask(&mut self, operation: Operation, payload: &Payload) -> Flow<Reply> {
        let answered = async { self.line.send(&(operation, payload)).await.and(self.line.receive().await) }.await;
        let Answered { reply, cpu } =
            answered.map_err(|error| Stop::Error(format!("an adapter's supervisor broke off: {error}")))?;
        self.meter.add(cpu.saturating_sub(std::mem::replace(&mut self.cpu, cpu)));
        Ok(reply)
    }
}
