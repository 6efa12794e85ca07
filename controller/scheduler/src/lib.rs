//! Leases shards to workers and commits their results. It knows cells, not Bitcoin.

mod dispatch;
mod queue;
mod run;
mod service;

use std::ops::Range;

use farm_proto::{Cell, Order};
pub use service::Controller;

/// Turns an order into its cells and the ranges that are its shards, or says why it cannot.
pub type Planner = Box<dyn Fn(&Order) -> Result<(Vec<Cell>, Vec<Range<usize>>), String> + Send + Sync>;
