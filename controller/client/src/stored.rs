//! Reads a finished run through the controller, which alone has the store's credentials.

use std::sync::Arc;

use farm_proto::grpc::{self, Empty, ReadRequest, RunName, RunPlace, read_request::Object};
use farm_store::{RunObject, RunSource, StoreError, StoredRun};
use futures::{FutureExt, future::BoxFuture};
use tonic::Status;

use crate::Controller;

struct Remote {
    controller: Controller,
    place: RunPlace,
}

impl Controller {
    /// `name` is an id or `latest`.
    pub async fn open(&self, name: &str) -> Result<StoredRun, StoreError> {
        let place = self.grpc.clone().locate(RunName { run: name.to_owned() }).await.map_err(relayed)?.into_inner();
        StoredRun::from_source(Arc::new(Remote { controller: self.clone(), place })).await
    }
}

fn relayed(status: Status) -> StoreError {
    StoreError::Relayed { message: grpc::explain(&status), transient: grpc::may_pass(&status) }
}

impl RunSource for Remote {
    fn location(&self) -> &str {
        &self.place.location
    }

    fn read(&self, object: RunObject) -> BoxFuture<'_, Result<Vec<u8>, StoreError>> {
        let object = Some(match object {
            RunObject::Plan => Object::Plan(Empty {}),
            RunObject::Manifest => Object::Manifest(Empty {}),
            RunObject::Pack(shard) => Object::Pack(shard as u64),
        });
        let read = move |mut grpc: grpc::Client| async move {
            grpc::gather(grpc.read(ReadRequest { run: self.place.run.clone(), object }).await?.into_inner(), |chunk| {
                chunk.data
            })
            .await
        };
        self.controller.patiently(read).map(|bytes| bytes.map_err(relayed)).boxed()
    }
}
