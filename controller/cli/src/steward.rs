//! What a served controller does for its clients: it builds their libraries, and stores them for the workers.

use std::{ops::Range, sync::Arc, time::Duration};

use farm_bundler::{Choice, Progress, Task, Wanted};
use farm_engine::Catalog;
use farm_fixtures::vectors::PINS;
use farm_proto::{
    BITCOIN_CORE, Cell, Digest, Order, Provision,
    grpc::{Delivery, ProvideRequest},
};
use farm_runtime::Inventory;
use farm_scheduler::status_of;
use farm_store::Store;
use tokio::sync::mpsc::UnboundedSender;
use tonic::Status;

use crate::{
    args::MachineArgs,
    errands::Errands,
    machine::{self, Machine},
    provision,
};

/// In one request, and in one order.
const MOST_LIBRARIES: usize = 2000;

pub struct Steward {
    pub catalog: Arc<Catalog>,
    pub args: MachineArgs,
    pub machine: Machine,
    pub store: Store,
    /// In a cluster, where the controller has no toolchains.
    pub errands: Option<Arc<Errands>>,
}

/// Sends a build's progress to the client that asked for it.
struct Remarks(UnboundedSender<String>);

impl Progress for Remarks {
    fn begin(&self, what: &str, _: Duration) -> Box<dyn Task> {
        self.say(&format!("{what} on the controller"));
        Box::new(())
    }

    fn say(&self, message: &str) {
        // The request ends with its client.
        let _ = self.0.send(message.to_owned());
    }
}

impl Steward {
    /// Stores what `read` gives, unless that digest is there already.
    async fn publish(&self, digest: Digest, read: impl FnOnce() -> std::io::Result<Vec<u8>>) -> Result<(), Status> {
        if !self.store.has_bundle(digest).await.map_err(status_of)? {
            let bytes = tokio::task::block_in_place(read)
                .map_err(|error| Status::aborted(format!("cannot read {digest}: {error}")))?;
            self.store.put_bundle(digest, bytes).await.map_err(status_of)?;
        }
        Ok(())
    }

    async fn publish_all(&self, inventory: &Inventory) -> Result<(), Status> {
        let (cache, gone) = (&self.machine.cache, || std::io::Error::other("it has left the cache"));
        for program in &inventory.programs {
            self.publish(program.digest, || cache.bundle(program.digest).ok_or_else(gone)?.archive()).await?;
        }
        if let Some((binary, identity)) = &inventory.node {
            self.publish(identity.digest, || std::fs::read(binary)).await?;
        }
        let present = inventory.vectors.digests();
        for pin in PINS.into_iter().filter(|pin| present.contains_key(pin.path)) {
            self.publish(pin.digest(), || cache.vector_bytes(self.args.vectors.as_deref(), pin).ok_or_else(gone))
                .await?;
        }
        Ok(())
    }
}

#[tonic::async_trait]
impl farm_scheduler::Steward for Steward {
    fn plan(&self, order: &Order) -> Result<(Vec<Cell>, Vec<Range<usize>>), String> {
        farm_plan::plan(&self.catalog, order).map_err(|error| error.to_string())
    }

    fn libraries(&self) -> Vec<String> {
        machine::library_names(&self.machine.sources).into_iter().map(str::to_owned).collect()
    }

    async fn admit(&self, order: &Order) -> Result<(), Status> {
        if order.libraries.len() > MOST_LIBRARIES {
            return Err(Status::invalid_argument("an order has at most 2,000 libraries"));
        }
        // Workers run the node outside any sandbox, so it must be the operator's and never a client's.
        let own = self.machine.local(&self.args).await?.node.map(|node| node.identity);
        if order.node.is_some() && order.node != own {
            return Err(Status::failed_precondition("the run has another node than this controller"));
        }
        let bundles = order.libraries.iter().filter_map(|library| Some((library.key(), library.adapter()?.digest)));
        let node = order.node.iter().map(|node| ("the node".to_owned(), node.digest));
        let stored =
            async |(what, digest): (String, Digest)| match self.store.has_bundle(digest).await.map_err(status_of)? {
                true => Ok(()),
                false => Err(Status::failed_precondition(format!(
                    "the store does not have {what} ({digest}), so no worker could get it"
                ))),
            };
        futures::future::try_join_all(bundles.chain(node).chain(order.vectors.clone()).map(stored)).await.map(drop)
    }

    async fn provide(&self, request: ProvideRequest, remarks: UnboundedSender<String>) -> Result<Provision, Status> {
        let choices = request
            .chosen
            .iter()
            .map(|text| text.parse())
            .collect::<Result<Vec<Choice>, _>>()
            .map_err(Status::invalid_argument)?;
        let wanted = || choices.iter().flat_map(|choice| &choice.wanted);
        if wanted().any(Wanted::is_checkout) {
            return Err(Status::permission_denied(
                "a controller builds only what registries have, and nothing from a path or from git",
            ));
        }
        if choices.len().max(wanted().count()) + request.partners.len() > MOST_LIBRARIES {
            return Err(Status::invalid_argument("a request has at most 2,000 libraries"));
        }
        let machine = self.machine.reporting_to(Box::new(Remarks(remarks.clone())));
        let (mut choices, mut partners, mut errand) = (choices, request.partners, ProvideRequest::default());
        if self.errands.is_some() {
            errand.chosen =
                request.chosen.into_iter().filter(|text| farm_proto::library_name(text) != BITCOIN_CORE).collect();
            errand.partners = partners.extract_if(.., |name| name != BITCOIN_CORE).collect();
            choices.retain(|choice| choice.name == BITCOIN_CORE);
        }
        let local = machine.local(&self.args).await?;
        let releases = machine.releases(&choices, local.node.as_ref()).await?;
        let (mut provision, inventory) = machine.provide(local, &choices, &releases, &partners).await;
        self.publish_all(&inventory).await?;
        // With those that a client has sent.
        for pin in PINS {
            if !provision.vectors.contains_key(pin.path)
                && self.store.has_bundle(pin.digest()).await.map_err(status_of)?
            {
                provision.vectors.insert(pin.path.to_owned(), pin.digest());
            }
        }
        if let Some(errands) = self.errands.as_ref().filter(|_| errand != ProvideRequest::default()) {
            let Provision { libraries, chosen, .. } = errands.send(errand, remarks).await?;
            provision::add(&mut provision, libraries, chosen);
        }
        Ok(provision)
    }

    fn fits(&self) -> Vec<String> {
        self.errands.iter().flat_map(|errands| errands.fits.clone()).collect()
    }

    fn errand(&self, name: &str) -> Option<ProvideRequest> {
        self.errands.as_ref()?.request(name)
    }

    fn deliver(&self, delivery: Delivery) {
        self.errands.iter().for_each(|errands| errands.deliver(delivery.clone()));
    }

    async fn check_upload(&self, digest: Digest, archive: Vec<u8>) -> Result<(), Status> {
        if PINS.iter().any(|pin| pin.digest() == digest) && Digest::of(&archive) == digest {
            return Ok(());
        }
        let checked = tokio::task::block_in_place(|| farm_bundler::check_archive(digest, &archive));
        checked.map_err(|error| Status::invalid_argument(format!("the bundle is refused: {error}")))
    }
}
