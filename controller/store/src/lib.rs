//! Commits runs to an object store and reads them back.
//!
//! ```text
//! runs/<id>/plan
//! runs/<id>/packs/<shard>    written once: the first commit wins
//! runs/<id>/manifest.json    written last, with the digests of the rest
//! ```

mod cache;
mod known;
mod layout;
mod read;
mod tally;
mod write;

pub use cache::ResultCache;
pub use known::KnownFailures;
pub use layout::{Store, StoreError, confirmation_id, pack_path};
pub use read::StoredRun;
pub use tally::Tallier;
pub use write::RunWriter;
