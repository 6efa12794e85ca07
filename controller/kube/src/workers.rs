//! Keeps as many worker Jobs as the waiting shards call for, and none when no run is in progress.

use std::time::{Duration, Instant};

use farm_scheduler::{Demand, Fleet};
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;

use crate::{
    Jobs,
    jobs::has_failed,
    manifests::{BUILD, BUNDLES},
    packing::{Bundles, pack},
};

const BUSY_INTERVAL: Duration = Duration::from_millis(500);

/// When there is no run and no Job, the API server is asked only this often.
const IDLE_INTERVAL: Duration = Duration::from_secs(60);

/// Between ending one pod and another in order to make room for a run that none can serve.
const EVICTION_INTERVAL: Duration = Duration::from_secs(30);

fn bundles(job: &Job) -> Bundles {
    job.annotations()
        .get(BUNDLES)
        .into_iter()
        .flat_map(|list| list.split(' '))
        .filter_map(|digest| digest.parse().ok())
        .collect()
}

#[derive(Default)]
struct Memory {
    /// The latest trouble, and since when there has been some with no pod at work.
    trouble: Option<(String, Instant)>,
    evicted_at: Option<Instant>,
    found_empty_at: Option<Instant>,
}

impl Jobs {
    /// Never returns.
    pub async fn keep_workers(&self, fleet: Fleet) {
        let mut memory = Memory::default();
        loop {
            let demand = fleet.demand().await;
            if demand.has_runs || memory.found_empty_at.is_none_or(|at| at.elapsed() >= IDLE_INTERVAL) {
                let trouble = self.reconcile(&demand, &mut memory).await.unwrap_or_else(Some);
                if let Some(trouble) =
                    trouble.filter(|trouble| memory.trouble.as_ref().is_none_or(|(known, _)| known != trouble))
                {
                    tracing::warn!(trouble, "worker pods are in trouble");
                    memory.trouble = Some((trouble, memory.trouble.map_or_else(Instant::now, |(_, since)| since)));
                }
            }
            memory.trouble = memory.trouble.filter(|_| demand.is_lacking);
            let patience = Duration::from_secs(self.settings.give_up_seconds);
            match &memory.trouble {
                Some((trouble, since)) => {
                    fleet.explain_lack(format!("worker pods: {trouble}"), since.elapsed() >= patience)
                }
                None => fleet.explain_lack("worker pods to start".into(), false),
            }
            // A pod that fails as it starts is not made again twice a second.
            tokio::time::sleep(if memory.trouble.is_some() { 4 * BUSY_INTERVAL } else { BUSY_INTERVAL }).await;
        }
    }

    /// Gives the trouble of a Job that has some.
    async fn reconcile(&self, demand: &Demand, memory: &mut Memory) -> Result<Option<String>, String> {
        let (mut living, mut trouble) = (Vec::new(), None);
        memory.found_empty_at = (!demand.has_runs).then(Instant::now);
        for job in self.list("worker").await? {
            let ended = has_failed(&job);
            if ended == Some(true) || ended.is_none() && demand.is_lacking && trouble.is_none() {
                trouble = self.trouble(&job).await?.or(trouble);
            }
            match demand.has_runs && ended.is_none() && job.labels().get(BUILD) == Some(&self.build) {
                true => living.push(job),
                false => self.delete(&job).await?,
            }
        }
        let (pods, room): (Vec<_>, _) =
            (living.iter().map(bundles).collect(), self.settings.max_pods.saturating_sub(living.len()));
        let is_served = |shards: &Vec<Bundles>| shards.iter().any(|shard| pods.iter().any(|pod| shard.is_subset(pod)));
        let is_starved = demand.runs.len() > 1 && !demand.runs.iter().all(is_served);
        if let Some(newest) = living.iter().max_by_key(|job| job.creation_timestamp())
            && room == 0
            && is_starved
            && memory.evicted_at.is_none_or(|at| at.elapsed() >= EVICTION_INTERVAL)
        {
            memory.evicted_at = Some(Instant::now());
            self.delete(newest).await?;
        }
        for pod in pack(&demand.runs.concat(), &pods, room, self.settings.max_adapters_per_pod) {
            let libraries: Vec<_> = pod.iter().filter_map(|digest| demand.libraries.get(digest)).collect();
            self.create(&self.settings.worker_job(&self.build, &libraries)).await?;
        }
        Ok(trouble)
    }
}
