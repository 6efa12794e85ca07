//! The kind cluster on this machine. It has a kubeconfig of its own, so no other cluster is ever touched.

use std::{env, path::PathBuf};

use crate::exit::Failure;

/// Of the kind cluster, the namespace and the Helm release.
pub const NAME: &str = "psbt-farm";

/// Names another cluster that has the chart under that name, for `--controller cluster` only.
const KUBECONFIG_VARIABLE: &str = "PSBT_FARM_KUBECONFIG";

pub fn own_kubeconfig() -> Result<PathBuf, Failure> {
    Ok(dirs::state_dir()
        .ok_or_else(|| Failure::input("there is no home folder for the cluster's kubeconfig"))?
        .join("psbt-farm/kubeconfig"))
}

pub fn kubeconfig() -> Result<PathBuf, Failure> {
    match env::var_os(KUBECONFIG_VARIABLE) {
        Some(named) => Ok(named.into()),
        None => Some(own_kubeconfig()?)
            .filter(|own| own.exists())
            .ok_or_else(|| Failure::input("there is no cluster; `psbt-farm cluster up` makes one")),
    }
}
