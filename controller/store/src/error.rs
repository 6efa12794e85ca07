//! Why the store could not do something, and whether that may pass.

use std::{
    error::Error,
    io::{self, ErrorKind},
    iter,
};

use farm_proto::FormatError;
use object_store::{
    RetryError,
    client::{HttpError, HttpErrorKind},
};
use rustix::io::Errno;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot use {location} as the store: {reason}")]
    Open { location: String, reason: String },
    /// Never repeats the URL, which may hold a secret.
    #[error("a store's URL {0}")]
    BadUrl(&'static str),
    #[error("{location} has no runs; `psbt-farm quickstart` makes one, and --artifacts names another store")]
    Empty { location: String },
    #[error("`{name}` is not a run in {location}, nor the folder of one")]
    NoSuchRun { name: String, location: String },
    #[error("`{name}` cannot be the name of {kind}")]
    BadName { name: String, kind: &'static str },
    #[error("{object} is that of another run")]
    Taken { object: String },
    #[error("{object} is missing: the run was interrupted, is still going, or has lost it")]
    Unfinished { object: String },
    #[error("the run at {location} was cancelled")]
    Cancelled { location: String },
    #[error("{object} is missing")]
    Missing { object: String },
    #[error("{object} is damaged: its digest is not the one in the run's manifest")]
    Changed { object: String },
    #[error("{object} cannot be read: {source}")]
    Unreadable { object: String, source: FormatError },
    #[error("{object} is over the limit of {} MiB", limit >> 20)]
    TooLarge { object: String, limit: u64 },
    #[error("the store failed on {object}: {reason}")]
    Failed { object: String, reason: String, transient: bool },
    /// From a controller that was asked to read its store.
    #[error("{message}")]
    Relayed { message: String, transient: bool },
}

impl StoreError {
    /// Whether the same call may succeed later: the store is down, slow or full. Every call is safe to repeat.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Failed { transient: true, .. } | Self::Relayed { transient: true, .. })
    }

    /// Keeps only the status and code of a server's refusal, because its body can quote keys and session tokens.
    pub(crate) fn failed(object: String, error: &(dyn Error + 'static)) -> Self {
        let root_cause = causes(error).last().unwrap_or(error).to_string();
        let (reason, transient) = if let Some((status, code)) = refusal(error) {
            let advice = match status {
                _ if is_missing_bucket(error) => "; the bucket does not exist",
                401 | 403 => "; check the credentials and what they are allowed",
                _ => "",
            };
            let transient = matches!(status, 408 | 409 | 429 | 500 | 502..)
                || code == "RequestTimeout"
                || code.ends_with("QuotaExceeded");
            (format!("it answered {}{advice}", format!("{status} {code}").trim_end()), transient)
        } else if let Some(http) = cause::<HttpError>(error) {
            match http.kind() {
                HttpErrorKind::InvalidRequest => {
                    let advice = "an http:// endpoint needs AWS_ALLOW_HTTP, GOOGLE_ALLOW_HTTP or AZURE_ALLOW_HTTP";
                    (format!("no request can be made ({root_cause}); {advice} to be `true`"), false)
                }
                _ => (format!("it cannot be reached ({root_cause})"), true),
            }
        } else {
            (root_cause, cause(error).is_some_and(may_pass))
        };
        Self::Failed { object, reason, transient }
    }
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| error.source())
}

fn cause<'a, T: Error + 'static>(error: &'a (dyn Error + 'static)) -> Option<&'a T> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

/// The HTTP status, and the code that all three clouds put in the body.
fn refusal<'a>(error: &'a (dyn Error + 'static)) -> Option<(u16, &'a str)> {
    let refused = cause::<RetryError>(error)?;
    let code = refused.body().and_then(|body| body.split_once("<Code>")?.1.split_once('<'));
    Some((refused.status()?.as_u16(), code.map_or("", |(code, _)| code)))
}

/// object_store says "not found" of a bucket as it does of an object.
pub(crate) fn is_missing_bucket(error: &(dyn Error + 'static)) -> bool {
    matches!(refusal(error), Some((404, "NoSuchBucket" | "ContainerNotFound")))
}

fn may_pass(error: &io::Error) -> bool {
    use ErrorKind::*;
    matches!(error.kind(), StorageFull | QuotaExceeded | OutOfMemory | TimedOut | Interrupted | ResourceBusy)
        || matches!(error.kind(), StaleNetworkFileHandle | NetworkDown | HostUnreachable | NotConnected)
        || matches!(Errno::from_io_error(error), Some(Errno::IO | Errno::MFILE | Errno::NFILE))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_disk_may_pass_and_a_forbidden_one_will_not() {
        for (errno, transient) in [
            (Errno::NOSPC, true),
            (Errno::DQUOT, true),
            (Errno::IO, true),
            (Errno::ACCESS, false),
            (Errno::ROFS, false),
        ] {
            let error = object_store::Error::Generic { store: "folder", source: io::Error::from(errno).into() };
            assert_eq!(StoreError::failed("plan".into(), &error).is_transient(), transient, "{errno}");
        }
    }
}
