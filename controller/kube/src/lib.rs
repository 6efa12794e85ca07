//! Worker and builder pods, and the way from a laptop to a controller in a cluster.
//!
//! All that the controller knows of its pods is in their Jobs' labels, so one that restarts adopts them.

mod builder;
mod jobs;
mod manifests;
mod packing;
mod reach;
mod settings;
mod workers;

pub use jobs::Jobs;
pub use reach::Cluster;
pub use settings::Settings;

/// The API server's own words, which name the missing right or the quota.
fn explain(error: kube::Error) -> String {
    match error {
        kube::Error::Api(refusal) => refusal.message,
        other => {
            let causes = std::iter::successors(Some(&other as &dyn std::error::Error), |cause| cause.source());
            format!("the API server cannot be reached: {}", causes.last().map(ToString::to_string).unwrap_or_default())
        }
    }
}
