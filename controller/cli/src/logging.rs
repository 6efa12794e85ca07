//! The log of a controller or a worker, on stderr.

use tracing::Level;
use tracing_subscriber::{Layer, filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

pub fn start() {
    let ours = Targets::new().with_targets(["farm_", "psbt_farm"].map(|prefix| (prefix, Level::INFO)));
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    tracing_subscriber::registry().with(lines.with_filter(ours)).init();
}
