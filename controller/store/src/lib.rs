//! Commits runs to an object store and reads them back.
//!
//! ```text
//! runs/<id>/plan
//! runs/<id>/packs/<shard>    written once: the first commit wins
//! runs/<id>/manifest.json    written last, with the digests of the rest
//! runs/<id>/attempts/<name>  the scheduler's notes
//! runs/<id>/cancelled
//! bundles/<digest>
//! ```

mod bundles;
mod cache;
mod cloud;
mod error;
mod gc;
mod known;
mod layout;
mod objects;
mod read;
mod runs;
mod tally;
mod write;

pub use cache::ResultCache;
pub use cloud::allow_instance_credentials;
pub use error::StoreError;
pub use gc::{Collected, Reason, Retention};
pub use known::{Amendment, KnownFailures, Observed, Revision};
pub use layout::{confirmation_id, is_run_id, new_run_id, pack_path};
pub use objects::{Commit, MAX_OBJECT_BYTES, Store};
pub use read::{RunObject, RunSource, StoredRun};
pub use tally::Tallier;
pub use write::RunWriter;
