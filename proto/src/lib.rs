//! The types that cross a boundary: the gRPC service, the adapter protocol and the stored records.

pub mod adapter;
mod digest;
mod exchange;
mod facts;
pub mod grpc;
mod known;
mod manifest;
mod pack;
mod plan;
mod result;
mod version;

pub use digest::{Digest, DigestError};
pub use exchange::{Answer, Exchange, Fault, Payload, Request, Target};
pub use facts::{EntryFacts, Facts, MapFacts, Scope};
pub use grpc::Cell;
pub use known::{KnownFailure, ReleaseRange};
pub use manifest::{Cause, Counts, Manifest, Seconds, Stale, Tally};
pub use pack::{Evidence, Pack, PackBuilder, StoredPsbt};
pub use plan::{
    Bundle, FarmBuild, Library, Missing, MissingKind, NodeIdentity, Order, Plan, Provision, Selection, library_name,
    library_release,
};
pub use result::{Assertion, CellResult, Checkpoint, Comparison, Finding, Label, Status};
pub use version::Version;

/// The format version that every stored object names.
pub const FORMAT: u32 = 1;

/// The id of the one library that is served by the node instead of a bundle.
pub const BITCOIN_CORE: &str = "bitcoin-core";

/// Why a stored object could not be read.
#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error("it uses format {0}, and this psbt-farm reads format {FORMAT}; upgrade psbt-farm to read it")]
    Newer(u32),
    #[error("it is not the expected JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error("it does not decompress: {0}")]
    Compression(#[from] std::io::Error),
    #[error("{0}")]
    Inconsistent(&'static str),
}

/// Refuses a JSON object of a later format before its other members can be misread.
fn check_format(json: &[u8]) -> Result<(), FormatError> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        format: u32,
    }
    match serde_json::from_slice::<Versioned>(json)?.format {
        found if found > FORMAT => Err(FormatError::Newer(found)),
        _ => Ok(()),
    }
}

/// Serializes one of our own records.
pub fn to_json(record: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(record).expect("records have string keys and no failing serializers")
}
