//! The file that `controller --pods` takes. The Helm chart writes it from its values.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Settings {
    /// Of the Helm release, its Service, its Secret and the controller's certificate.
    pub name: String,
    /// Where pods reach the controller. `$(VARIABLE)` is one of the pod's.
    pub controller_url: String,
    pub max_pods: usize,
    pub max_adapters_per_pod: usize,
    pub idle_seconds: u32,
    /// How long a run waits for pods that cannot start.
    pub give_up_seconds: u64,
    /// `farm`, `builder`, and by language `node`, `python` and `java`.
    pub images: BTreeMap<String, String>,
    pub image_pull_policy: String,
    /// The interpreters in those images, as a bundle's `runtime` names them.
    pub runtimes: Vec<String>,
    /// Of the containers `worker`, `adapter` and `builder`.
    pub resources: BTreeMap<String, Value>,
    /// The claim on which builders keep their cache, if there is one.
    pub builder_cache: Option<String>,
    /// Variables for builders, such as those that name mirrors.
    pub builder_env: Vec<Value>,
    /// Members that every pod's spec gets: `nodeSelector`, `tolerations`, `imagePullSecrets`.
    pub placement: serde_json::Map<String, Value>,
}
