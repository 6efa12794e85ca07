use std::{collections::BTreeMap, ops::Range};

use farm_proto::{Digest, FORMAT, Manifest, Order, Plan, Seconds, Tally};
use jiff::Timestamp;
use object_store::PutMode;

use crate::{
    Store, StoreError,
    layout::{self, MANIFEST, PLAN},
};

/// Writes one run. Every put is create-only, and durable before it returns.
pub struct RunWriter {
    store: Store,
    pub plan: Plan,
    objects: BTreeMap<String, Digest>,
}

impl RunWriter {
    pub async fn begin(store: &Store, order: Order, shards: Vec<Range<usize>>) -> Result<Self, StoreError> {
        let started_at = Timestamp::now();
        let run = match &order.confirms {
            Some(sweep) if layout::is_run_id(sweep) => layout::confirmation_id(sweep),
            Some(name) => return Err(StoreError::NoSuchRun { name: name.clone(), location: store.location.clone() }),
            None => layout::new_run_id(started_at),
        };
        let plan = Plan { format: FORMAT, run, started_at, order, shards };
        let bytes = farm_proto::to_json(&plan);
        let mut writer = Self { store: store.run(&plan.run), plan, objects: BTreeMap::new() };
        writer.put(PLAN.into(), bytes).await?;
        Ok(writer)
    }

    pub async fn commit(&mut self, shard: usize, pack: Vec<u8>) -> Result<(), StoreError> {
        self.put(layout::pack_path(shard), pack).await
    }

    /// Writes the manifest, and returns its bytes.
    pub async fn finish(mut self, tally: Tally, seconds: Seconds) -> Result<Vec<u8>, StoreError> {
        let (run, objects) = (self.plan.run.clone(), self.objects.clone());
        let bytes = Manifest { format: FORMAT, run, completed_at: Timestamp::now(), tally, seconds, objects }.encode();
        self.put(MANIFEST.into(), bytes.clone()).await?;
        Ok(bytes)
    }

    async fn put(&mut self, path: String, bytes: Vec<u8>) -> Result<(), StoreError> {
        let digest = Digest::of(&bytes);
        let put = self.store.objects.put_opts(&path.as_str().into(), bytes.into(), PutMode::Create.into()).await;
        put.map_err(|source| StoreError::Failed { object: self.store.describe(&path), source })?;
        self.objects.insert(path, digest);
        Ok(())
    }
}
