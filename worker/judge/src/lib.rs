//! Reads PSBTs from the wire and judges what a library did to them. No I/O.
//!
//! The reader is our own because every other one is under test.

pub mod construct;
pub mod convert;
mod diff;
mod equivalence;
pub mod explain;
pub mod field;
pub mod musig2;
mod observation;
pub mod rules;
pub mod saved;
mod shape;
pub mod signature;
pub mod silent_payment;
pub mod spend;
mod tagged;
mod transaction;
pub mod transition;
pub mod verdict;
mod wire;

pub use diff::{Change, Changes};
pub use field::Field;
pub use observation::{Code, Observation};
pub use rules::Rule;
pub use transaction::LocktimeConflict;
pub use wire::{Entry, Location, Malformed, Map, Psbt, compact_size};
