//! A real S3 server on loopback, and a proxy in front of it that plants faults.

use std::{
    env, fs,
    io::{Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use tempfile::TempDir;

use crate::support::{Farm, Ran, cache};

pub const ACCESS_KEY: &str = "farm-test-access-key";
pub const SECRET_KEY: &str = "farm-test-secret-key";

/// The store, for `--artifacts`.
pub const URL: &str = "s3://farm/ci/store";

/// MinIO with the bucket `farm`. Commands reach it through `proxy`.
pub struct S3 {
    server: Child,
    folder: TempDir,
    pub proxy: Proxy,
}

impl S3 {
    /// Starts a server, if it is installed. If not, says what is left out; in CI that is a failure.
    pub fn start(needed_for: &str) -> Option<Self> {
        let program = cache().join("tools/minio/bin/minio");
        if !program.is_file() {
            assert!(env::var_os("CI").is_none(), "CI needs MinIO; see deploy/install-test-tools.sh");
            // Not eprintln, which the test harness would hide.
            let _ = writeln!(std::io::stderr(), "LEFT OUT: {needed_for}; install micromamba and run `make test`");
            return None;
        }
        let folder = tempfile::tempdir().unwrap();
        // MinIO takes a folder on its drive for a bucket.
        fs::create_dir_all(folder.path().join("data/farm")).unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let server = Command::new(program)
            .args(["server", "data", "--quiet", "--address", &address.to_string()])
            .current_dir(folder.path())
            .env_clear()
            .env("HOME", folder.path())
            .envs([("MINIO_ROOT_USER", ACCESS_KEY), ("MINIO_ROOT_PASSWORD", SECRET_KEY)])
            .envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off"), ("MINIO_CI_CD", "on")])
            .stdout(Stdio::null())
            .stderr(fs::File::create(folder.path().join("log")).unwrap())
            .spawn()
            .unwrap();
        let mut s3 = Self { server, folder, proxy: Proxy::before(address) };
        let deadline = Instant::now() + Duration::from_secs(120);
        while !is_ready(address) {
            let is_starting = s3.server.try_wait().unwrap().is_none() && Instant::now() < deadline;
            assert!(is_starting, "no MinIO: {}", fs::read_to_string(s3.folder.path().join("log")).unwrap());
            thread::sleep(Duration::from_millis(50));
        }
        Some(s3)
    }

    pub fn variables(&self) -> [(&'static str, String); 5] {
        [
            ("AWS_ENDPOINT_URL", format!("http://{}", self.proxy.address)),
            ("AWS_ALLOW_HTTP", "true".into()),
            ("AWS_ACCESS_KEY_ID", ACCESS_KEY.into()),
            ("AWS_SECRET_ACCESS_KEY", SECRET_KEY.into()),
            ("NO_PROXY", "127.0.0.1".into()),
        ]
    }

    /// As [`Farm::command`], with this server's variables in place of any that the developer has.
    pub fn command(&self, farm: &Farm, arguments: &str) -> Command {
        let mut command = farm.command(arguments);
        for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("AWS_")) {
            command.env_remove(name);
        }
        command.envs(self.variables());
        command
    }

    /// Runs a command on the store at [`URL`].
    pub fn run(&self, farm: &Farm, arguments: &str) -> Ran {
        Ran::of(&mut self.command(farm, &format!("{arguments} --artifacts {URL}")))
    }

    /// Where the server keeps the store at [`URL`]: a folder for each object, and for each prefix.
    pub fn path(&self) -> PathBuf {
        self.folder.path().join(URL.replace("s3://", "data/"))
    }
}

impl Drop for S3 {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

fn is_ready(address: SocketAddr) -> bool {
    let mut answer = String::new();
    let asked = TcpStream::connect(address).and_then(|mut stream| {
        stream.set_read_timeout(Some(Duration::from_secs(5)))?;
        stream.write_all(b"GET /minio/health/cluster HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")?;
        stream.read_to_string(&mut answer)
    });
    asked.is_ok() && answer.starts_with("HTTP/1.0 200")
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Pass,
    /// Cuts every connection as soon as it carries anything.
    Refuse,
    /// Holds everything for this long in each direction, or until the mode changes.
    Delay(Duration),
    /// Answers a put with S3's 507, as a store that is full does.
    Full,
    /// Answers the next put of a pack with a 503 once the server has stored it, and then passes.
    LoseAnswer,
    /// Says that a create-only put succeeded where the server refused it, as a store that ignores them does.
    IgnoreConditions,
}

/// A TCP proxy on loopback. Its threads end with its connections.
pub struct Proxy {
    pub address: SocketAddr,
    /// None once the proxy is dropped.
    mode: Arc<Mutex<Option<Mode>>>,
}

impl Proxy {
    pub fn before(server: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { address: listener.local_addr().unwrap(), mode: Arc::new(Mutex::new(Some(Mode::Pass))) };
        let mode = proxy.mode.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| mode.lock().unwrap().is_some()) {
                let Ok(server) = TcpStream::connect(server) else { continue };
                let link = Arc::new(Link { client, server, mode: mode.clone(), answer_instead: Mutex::new(None) });
                for is_request in [true, false] {
                    let link = link.clone();
                    thread::spawn(move || link.carry(is_request));
                }
            }
        });
        proxy
    }

    pub fn set(&self, mode: Mode) {
        *self.mode.lock().unwrap() = Some(mode);
    }

    pub fn mode(&self) -> Mode {
        self.mode.lock().unwrap().unwrap()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        *self.mode.lock().unwrap() = None;
        // Wakes the listener.
        let _ = TcpStream::connect(self.address);
    }
}

struct Link {
    client: TcpStream,
    server: TcpStream,
    mode: Arc<Mutex<Option<Mode>>>,
    /// The status that the client gets in place of the server's next answer.
    answer_instead: Mutex<Option<&'static str>>,
}

impl Link {
    fn carry(&self, is_request: bool) {
        let (mut from, mut to) = if is_request { (&self.client, &self.server) } else { (&self.server, &self.client) };
        let _ = to.set_nodelay(true);
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let (mut bytes, arrived) = (buffer[..length].to_vec(), Instant::now());
            while matches!(*self.mode.lock().unwrap(), Some(Mode::Delay(delay)) if arrived.elapsed() < delay) {
                thread::sleep(Duration::from_millis(5));
            }
            if !is_request && let Some(status) = self.answer_instead.lock().unwrap().take() {
                let _ = write!(to, "HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
                break;
            }
            if !self.plant(&mut bytes) || to.write_all(&bytes).is_err() {
                break;
            }
        }
        for stream in [from, to] {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    /// Whether the bytes go on. A request's head comes in one piece, since it is small and written at once.
    fn plant(&self, bytes: &mut Vec<u8>) -> bool {
        let mut mode = self.mode.lock().unwrap();
        let head_ends =
            bytes.starts_with(b"PUT ").then(|| bytes.windows(4).position(|end| end == b"\r\n\r\n")).flatten();
        let head = String::from_utf8_lossy(&bytes[..head_ends.unwrap_or(0)]).into_owned();
        match *mode {
            None | Some(Mode::Refuse) => return false,
            Some(Mode::Full) if head_ends.is_some() => {
                // The server refuses a put that it cannot verify, and the client is told another reason.
                bytes.splice(..head.len(), head.replace("Signature=", "Signature=0").into_bytes());
                *self.answer_instead.lock().unwrap() = Some("507 Insufficient Storage");
            }
            Some(Mode::LoseAnswer) if head.contains("/packs/") => {
                *self.answer_instead.lock().unwrap() = Some("503 Service Unavailable");
                *mode = Some(Mode::Pass);
            }
            Some(Mode::IgnoreConditions) if bytes.starts_with(b"HTTP/1.1 412") => {
                *bytes = b"HTTP/1.1 200 OK\r\nETag: \"0\"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".to_vec();
            }
            _ => {}
        }
        true
    }
}
