//! The user's own controller on this machine. While it is away, another user could listen on its port, be sent the
//! token, and have a worker run any program as the node.

use std::{fs, io};

use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tonic::transport::Uri;

/// A socket's state in the kernel's tables.
const LISTENING: &str = "0A";

pub async fn connect_to_own(uri: Uri) -> io::Result<TokioIo<TcpStream>> {
    let (host, port) = (uri.host().unwrap_or_default().trim_matches(['[', ']']), uri.port_u16().unwrap_or_default());
    // Before as well as after, so that the port cannot change hands unseen.
    let before = listeners(port);
    let stream = TcpStream::connect((host, port)).await?;
    let user = rustix::process::geteuid().as_raw().to_string();
    if before.is_empty() || before != listeners(port) || before.iter().any(|(owner, _)| *owner != user) {
        return Err(io::Error::other("it is not a program of yours that listens there"));
    }
    stream.set_nodelay(true).map(|()| TokioIo::new(stream))
}

/// The owner and the inode of each socket that listens on `port`.
fn listeners(port: u16) -> Vec<(String, String)> {
    let tables =
        ["/proc/net/tcp", "/proc/net/tcp6"].map(|table| fs::read_to_string(table).unwrap_or_default()).concat();
    let rows = tables.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
    let listening =
        rows.filter(|row| row.len() > 9 && row[3] == LISTENING && row[1].ends_with(&format!(":{port:04X}")));
    let mut found: Vec<_> = listening.map(|row| (row[7].to_owned(), row[9].to_owned())).collect();
    found.sort();
    found.dedup();
    found
}
