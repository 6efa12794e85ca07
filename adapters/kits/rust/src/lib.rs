//! The adapter protocol, so that a Rust adapter holds only a declaration and library calls.
//!
//! Make an [`Adapter`] from [`identity!`] and a [`Codec`], declare each operation with the function that
//! calls the library, and end `main` with [`Adapter::serve`]. A library's error that such a function
//! passes on with `?` gets the class of its operation.

#![deny(missing_docs)]

mod adapter;
mod capabilities;
mod codec;
mod commitment;
mod construct;
mod failure;
mod grants;
mod identity;
mod payload;
mod server;

pub use adapter::{Adapter, Musig2};
pub use capabilities::ScriptType;
pub use codec::{Codec, Shape};
pub use construct::{Constructor, NewInput, NewOutput, NewPsbt, SealScope};
pub use failure::{Failure, Outcome};
pub use grants::Grant;
pub use identity::Identity;
