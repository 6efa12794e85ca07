//! The live side of a cell: sandboxed adapter processes and the regtest node.
//!
//! Every process and temporary folder has an owner that ends it when dropped.

mod adapter;
mod child;
mod hangs;
mod node;
mod pool;
mod sandbox;
mod scratch;
mod session;
mod supervised;
mod worker;

pub use adapter::{Adapter, Launcher, Process, Program, Reply};
pub use child::{Child, CpuMeter};
pub use node::{core_library, http_client, install_tls, probe};
pub use sandbox::{Profile, Reach, Sandbox, SandboxUnavailable};
pub use scratch::Scratch;
pub use session::Session;
pub use supervised::supervise;
pub use worker::{Inventory, Runtime};

/// A lock on state that stays consistent even if a holder panicked.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
