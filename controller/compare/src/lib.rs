//! Tells what changed between runs and between releases, and whether for the worse.
//!
//! [`changes`] alone decides a change's direction. Known failures play no part in it.

mod behaviour;
mod direction;
mod packs;
mod rules;
pub mod runs;
pub mod sweep;

pub use behaviour::Behaviour;
pub use direction::{Classification, Direction, Signals};
pub use rules::{Change, Changed, changes};
