//! Gets what a worker needs, and keeps it in the cache: adapters built into bundles, the node, and vector packs.

mod archive;
mod bundle;
mod cache;
mod checkout;
mod choice;
mod control;
mod download;
mod node;
mod recipe;
mod release;
mod source;
mod tool;
mod tree;
mod vectors;

pub use archive::{check_archive, place, placed_program};
pub use bundle::Built;
pub use cache::{Cache, Progress, Task};
pub use choice::{Choice, Wanted};
pub use node::{BadNode, FoundNode, NodeOrigin, build_tools_missing};
pub use recipe::{Language, interpreters};
pub use release::{Release, ReleaseError};
pub use source::{Source, SourceError};
pub use vectors::VectorsError;
