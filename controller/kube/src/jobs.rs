//! This farm's Jobs, and why one of them does not run.

use k8s_openapi::api::{
    batch::v1::Job,
    core::v1::{ContainerStatus, Event, Pod},
};
use kube::{
    Api, Client, Config, ResourceExt,
    api::{DeleteParams, ListParams, PostParams},
};

use crate::{
    Settings, explain,
    manifests::{COMPONENT, INSTANCE},
};

/// Reasons for which a container waits when all is well.
const ORDINARY_WAITS: [&str; 2] = ["PodInitializing", "ContainerCreating"];

pub struct Jobs {
    client: Client,
    pub settings: Settings,
    /// The controller's, as a label.
    pub(crate) build: String,
    /// Builders share a cache volume, which one node at a time can mount.
    pub(crate) builder_turn: tokio::sync::Mutex<()>,
}

/// Whether the Job has ended, and if so whether it failed.
pub(crate) fn has_failed(job: &Job) -> Option<bool> {
    let conditions = job.status.as_ref()?.conditions.as_ref()?;
    let is = |kind: &str| conditions.iter().any(|condition| condition.type_ == kind && condition.status == "True");
    (is("Complete") || is("Failed")).then(|| is("Failed"))
}

impl Jobs {
    /// With the pod's own service account, and never with a kubeconfig that happens to be there.
    pub fn in_cluster(settings: Settings, build: farm_proto::Digest) -> Result<Self, String> {
        let config = Config::incluster().map_err(|error| format!("--pods is for a controller in a pod: {error}"))?;
        Ok(Self {
            client: Client::try_from(config).map_err(explain)?,
            settings,
            build: build.short(),
            builder_turn: Default::default(),
        })
    }

    fn api(&self) -> Api<Job> {
        Api::default_namespaced(self.client.clone())
    }

    /// Those that are not being deleted already.
    pub(crate) async fn list(&self, role: &str) -> Result<Vec<Job>, String> {
        let labels = format!("{INSTANCE}={},{COMPONENT}={role}", self.settings.name);
        let jobs = self.api().list(&ListParams::default().labels(&labels)).await.map_err(explain)?;
        Ok(jobs.into_iter().filter(|job| job.metadata.deletion_timestamp.is_none()).collect())
    }

    pub(crate) async fn create(&self, job: &Job) -> Result<Job, String> {
        let job = self.api().create(&PostParams::default(), job).await.map_err(explain)?;
        tracing::info!(job = job.name_any(), "made a Job");
        Ok(job)
    }

    /// With its pod, whose worker drains.
    pub(crate) async fn delete(&self, job: &Job) -> Result<(), String> {
        match self.api().delete(&job.name_any(), &DeleteParams::background()).await {
            Err(kube::Error::Api(refusal)) if refusal.code == 404 => Ok(()),
            deleted => deleted.map(drop).map_err(explain),
        }
    }

    /// What keeps the Job's pod from being made, placed or started, or what it failed of.
    pub(crate) async fn trouble(&self, job: &Job) -> Result<Option<String>, String> {
        let (name, uid) = (job.name_any(), job.uid().unwrap_or_default());
        let own = ListParams::default().labels(&format!("batch.kubernetes.io/controller-uid={uid}"));
        let pods = Api::<Pod>::default_namespaced(self.client.clone()).list(&own).await.map_err(explain)?;
        let why = match pods.items.last() {
            Some(pod) => pod_trouble(pod),
            // A quota or an admission rule shows only here.
            None => {
                let refusals = ListParams::default().fields(&format!("involvedObject.uid={uid},reason=FailedCreate"));
                let events =
                    Api::<Event>::default_namespaced(self.client.clone()).list(&refusals).await.map_err(explain)?;
                // The first, since each later one has another pod's name in it and would be told as news.
                events.items.into_iter().min_by_key(|event| event.metadata.name.clone()).and_then(|event| event.message)
            }
        };
        Ok(why.map(|why| format!("{name}: {why}")))
    }
}

fn pod_trouble(pod: &Pod) -> Option<String> {
    let status = pod.status.as_ref()?;
    let unplaced = status
        .conditions
        .iter()
        .flatten()
        .find(|condition| condition.type_ == "PodScheduled" && condition.status == "False");
    let containers = status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    let of_container = |ContainerStatus { name, state, last_state, .. }: &ContainerStatus| {
        let waiting = state
            .as_ref()?
            .waiting
            .as_ref()
            .filter(|waiting| !ORDINARY_WAITS.contains(&waiting.reason.as_deref().unwrap_or_default()));
        let ended = state.as_ref()?.terminated.as_ref().or(waiting.and(last_state.as_ref()?.terminated.as_ref()));
        let failed = ended
            .filter(|ended| ended.exit_code != 0 && ended.exit_code != 143)
            .map(|ended| (&ended.reason, &ended.message));
        let (reason, message) = failed.or(waiting.map(|waiting| (&waiting.reason, &waiting.message)))?;
        Some(format!(
            "container {name}: {}: {}",
            reason.as_deref().unwrap_or_default(),
            message.as_deref().unwrap_or_default().trim()
        ))
    };
    let unplaced = unplaced
        .map(|condition| format!("its pod cannot be scheduled: {}", condition.message.as_deref().unwrap_or_default()));
    unplaced.or_else(|| status.message.clone()).or_else(|| containers.filter_map(of_container).next())
}
