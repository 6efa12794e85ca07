//! What a controller in a cluster has asked its builders for.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use farm_kube::Jobs;
use farm_proto::{
    Provision,
    grpc::{Delivery, ProvideRequest, delivery::Outcome},
};
use tokio::sync::mpsc::UnboundedSender;
use tonic::Status;

use crate::{machine, uploading};

type Open = HashMap<String, (ProvideRequest, Option<Outcome>)>;

pub struct Errands {
    jobs: Arc<Jobs>,
    /// What the pods' images have.
    pub fits: Vec<String>,
    open: Mutex<Open>,
}

impl Errands {
    pub fn new(jobs: Arc<Jobs>) -> Arc<Self> {
        let fits = [machine::build().platform]
            .into_iter()
            .chain(uploading::c_library())
            .chain(jobs.settings.runtimes.clone())
            .collect();
        Arc::new(Self { jobs, fits, open: Mutex::default() })
    }

    fn open(&self) -> MutexGuard<'_, Open> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn send(
        self: &Arc<Self>,
        request: ProvideRequest,
        remarks: UnboundedSender<String>,
    ) -> Result<Provision, Status> {
        let (errands, name) = (self.clone(), uuid::Uuid::new_v4().to_string());
        // A task of its own, so that the Job is removed even if the client leaves.
        let errand = tokio::spawn(async move {
            errands.open().insert(name.clone(), (request, None));
            let _ = remarks.send("Building libraries in the cluster".into());
            let ran = errands.jobs.run_builder(&name, |remark| drop(remarks.send(remark))).await;
            let outcome = errands.open().remove(&name).and_then(|(_, outcome)| outcome);
            outcome.ok_or_else(|| ran.err().unwrap_or_else(|| "it delivered nothing".into()))
        });
        let provision: Provision = match errand.await.map_err(|error| Status::aborted(error.to_string()))? {
            Ok(Outcome::Provision(json)) => {
                serde_json::from_slice(&json).map_err(|error| Status::data_loss(error.to_string()))?
            }
            Ok(Outcome::Refusal(why)) => return Err(Status::invalid_argument(why)),
            Ok(Outcome::Failure(why)) | Err(why) => return Err(Status::aborted(format!("the builder failed: {why}"))),
        };
        let mut bundles = provision.libraries.iter().filter_map(|library| library.adapter());
        match bundles.find(|bundle| bundle.interpreted && !self.fits.contains(&bundle.runtime)) {
            Some(bundle) => Err(Status::aborted(format!(
                "the builder's image has {}, and the chart's `runtimes` do not",
                bundle.runtime
            ))),
            None => Ok(provision),
        }
    }

    pub fn request(&self, name: &str) -> Option<ProvideRequest> {
        self.open().get(name).map(|(request, _)| request.clone())
    }

    pub fn deliver(&self, Delivery { errand, outcome }: Delivery) {
        self.open().entry(errand).and_modify(|(_, delivered)| *delivered = outcome);
    }
}
