//! The PSBT interoperability engine: real libraries hand PSBTs to each other, and Bitcoin Core has the last word.

mod actor;
mod check;
mod job;
mod material;
mod node;
mod pipeline;
mod reference;
mod scenarios;
mod self_test;
mod solo;

pub use check::Check;
use farm_engine::Engine;
pub use self_test::{Planted, self_test};

pub fn engine() -> Engine {
    Engine { scenarios: scenarios::all(), grants: scenarios::grants }
}
