use std::{io, time::Duration};

use farm_proto::Digest;

use crate::Task;

const MOST_BYTES: usize = 256 << 20;
const PATIENCE: Duration = Duration::from_secs(30);

/// The bytes at `url`, if they are the pinned ones.
pub(crate) async fn pinned(url: &str, expected: Digest, task: &dyn Task) -> io::Result<Vec<u8>> {
    let failed = |error: reqwest::Error| io::Error::other(format!("could not download {url}: {}", error.without_url()));
    let client =
        farm_runtime::http_client().connect_timeout(PATIENCE).read_timeout(PATIENCE).build().map_err(failed)?;
    let mut response = client.get(url).send().await.and_then(reqwest::Response::error_for_status).map_err(failed)?;
    let (length, mut bytes) = (response.content_length(), Vec::new());
    while bytes.len() <= MOST_BYTES
        && let Some(chunk) = response.chunk().await.map_err(failed)?
    {
        bytes.extend(chunk);
        length
            .and_then(|length| (bytes.len() as u64 * 100).checked_div(length))
            .inspect(|&percent| task.reached(percent));
    }
    match Digest::of(&bytes) {
        found if found == expected => Ok(bytes),
        found => Err(io::Error::other(format!("{url} has the digest {found}, not the pinned {expected}"))),
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::{BufRead, BufReader, Write},
        net::TcpListener,
        os::unix::fs::PermissionsExt,
    };

    use farm_fixtures::vectors::Vectors;

    use super::*;
    use crate::Cache;

    fn cache(root: &tempfile::TempDir) -> Cache {
        Cache {
            root: root.path().into(),
            offline: false,
            jobs: 1,
            sandbox: farm_runtime::Sandbox::Enforced,
            progress: Box::new(()),
        }
    }

    /// Answers one request on loopback, and gives the address to ask.
    fn serve(status: &'static str, body: Vec<u8>) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            write!(stream, "HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
            stream.write_all(&body).unwrap();
        });
        url
    }

    fn tarball() -> Vec<u8> {
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
        for name in ["bitcoin-cli", "bitcoind"] {
            let mut header = tar::Header::new_gnu();
            header.set_size(name.len() as u64);
            archive.append_data(&mut header, format!("bitcoin-31.1/bin/{name}"), name.as_bytes()).unwrap();
        }
        archive.into_inner().unwrap().finish().unwrap()
    }

    #[tokio::test]
    async fn the_node_of_a_pinned_tarball_is_kept() {
        let root = tempfile::tempdir().unwrap();
        cache(&root).download_release(&serve("200 OK", tarball()), Digest::of(tarball())).await.unwrap();

        let node = root.path().join("node/bitcoind");
        assert_eq!(std::fs::read(&node).unwrap(), b"bitcoind");
        assert_eq!(node.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    }

    #[tokio::test]
    async fn nothing_is_kept_of_other_bytes_than_the_pinned_ones() {
        let root = tempfile::tempdir().unwrap();
        let (cache, pin) = (cache(&root), Digest::of("the release"));
        let errors = [
            (cache.download_release(&serve("200 OK", tarball()), pin).await, "not the pinned"),
            (cache.download_release(&serve("404 Not Found", Vec::new()), pin).await, "404"),
            (cache.download_vectors(&serve("200 OK", "a BIP".into()), &mut Vectors::default()).await, "not the pinned"),
        ];
        for (outcome, message) in errors {
            assert!(outcome.unwrap_err().to_string().contains(message), "{message}");
        }
        assert_eq!(std::fs::read_dir(root.path()).unwrap().count(), 0);
    }
}
