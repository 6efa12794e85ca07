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
