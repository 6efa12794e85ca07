//! The generated code of `farm.proto`.

use std::time::Duration;

pub use generated::*;

#[expect(clippy::allow_attributes, reason = "generated code")]
mod generated {
    tonic::include_proto!("psbtfarm.v1");
}

/// The largest gRPC message, which is a pack.
pub const MAX_MESSAGE_BYTES: usize = 256 << 20;

/// How often a worker renews its leases.
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(5);

impl Cell {
    /// The cell's id. It leaves releases out, so that runs of different releases line up.
    pub fn id(&self) -> String {
        let libraries = self.libraries.iter().map(|key| crate::library_name(key));
        let parts = [self.scenario.as_str(), self.case.as_str()].into_iter().chain(libraries);
        parts.collect::<Vec<_>>().join("/")
    }

    /// The id with the releases, which only one of a run's results has.
    pub fn key(&self) -> String {
        [&self.scenario, &self.case]
            .into_iter()
            .chain(&self.libraries)
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join("/")
    }
}
