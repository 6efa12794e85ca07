//! What an engine is, and the recording context that it is given.
//!
//! An engine lists cases and runs one. It reaches adapters, the node and vector packs only through a [`Context`], which
//! records each exchange, so planning and replay need no process.

mod case;
mod catalog;
mod context;
mod need;
mod record;
mod replay;

pub use case::{Case, Scenario};
pub use catalog::{Catalog, Engine, Libraries};
pub use context::{Context, Flow, Stop, Transport};
pub use need::Need;
pub use record::{Recorded, into_pack};
pub use replay::{Replayed, replay};
