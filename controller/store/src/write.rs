use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::{Mutex, MutexGuard, PoisonError},
};

use farm_proto::{Digest, FORMAT, Manifest, Order, Plan, Seconds, Tally};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use crate::{
    Commit, Store, StoreError,
    layout::{self, MANIFEST, NOTES, PACKS, PLAN},
    objects::REQUESTS_AT_ONCE,
};

/// Writes one run, perhaps beside another controller's writer. Every put is create-only and durable before it
/// returns, and every call may be repeated after a failure.
pub struct RunWriter {
    store: Store,
    pub plan: Plan,
    /// Of what the store holds, whoever wrote it.
    digests: Mutex<BTreeMap<String, Digest>>,
}

impl RunWriter {
    /// Begins a run under a new id.
    pub async fn begin(store: &Store, order: Order, shards: Vec<Range<usize>>) -> Result<Self, StoreError> {
        let id = order.confirms.as_deref().map_or_else(layout::new_run_id, layout::confirmation_id);
        Self::begin_as(store, &id, order, shards).await
    }

    /// `id` is from [`new_run_id`](crate::new_run_id), or from [`confirmation_id`](crate::confirmation_id) if the
    /// order confirms a sweep.
    pub async fn begin_as(
        store: &Store,
        id: &str,
        order: Order,
        shards: Vec<Range<usize>>,
    ) -> Result<Self, StoreError> {
        let store = store.run(id)?;
        if order.confirms.as_deref() != layout::is_confirmation(id).then(|| layout::principal(id)) {
            return Err(StoreError::BadName { name: id.to_owned(), kind: "this order's run" });
        }
        let plan = Plan { format: FORMAT, run: id.to_owned(), started_at: Timestamp::now(), order, shards };
        let bytes = farm_proto::to_json(&plan);
        let writer = match store.commit(PLAN, bytes.clone()).await? {
            Commit::Ours => Self::with_plan(store, &bytes)?,
            // An earlier try that landed differs only in its time.
            Commit::Theirs(stored) => Self::with_plan(store, &stored)?,
        };
        match (&writer.plan.order, &writer.plan.shards) == (&plan.order, &plan.shards) {
            true => Ok(writer),
            false => Err(StoreError::Taken { object: writer.store.describe(PLAN) }),
        }
    }

    /// Takes up a run that was begun and not cancelled, and says which of its shards are committed.
    pub async fn resume(store: &Store, id: &str) -> Result<(Self, BTreeSet<usize>), StoreError> {
        let run = store.run(id)?;
        if store.is_cancelled(id).await? {
            return Err(StoreError::Cancelled { location: run.location });
        }
        let bytes = run.get(PLAN).await?;
        let writer = Self::with_plan(run, &bytes)?;
        if writer.plan.run != id {
            return Err(StoreError::Taken { object: writer.store.describe(PLAN) });
        }
        let packs = writer.store.list(PACKS).await?;
        let shards = packs.iter().filter_map(|pack| layout::shard_of(&pack.path));
        let committed = shards.filter(|&shard| shard < writer.plan.shards.len()).collect();
        Ok((writer, committed))
    }

    fn with_plan(store: Store, bytes: &[u8]) -> Result<Self, StoreError> {
        let plan = store.decoded(PLAN, Plan::decode(bytes))?;
        Ok(Self { store, plan, digests: Mutex::new(BTreeMap::from([(PLAN.into(), Digest::of(bytes))])) })
    }

    /// The pack of a shard that is committed.
    pub async fn committed(&self, shard: usize) -> Result<Vec<u8>, StoreError> {
        let path = self.pack_path(shard)?;
        let pack = self.store.get(&path).await?;
        let digest = Digest::of(&pack);
        self.digests().insert(path, digest);
        Ok(pack)
    }

    /// The first commit of a shard wins, and it is that pack which must be tallied.
    pub async fn commit(&self, shard: usize, pack: Vec<u8>) -> Result<Commit, StoreError> {
        let (path, ours) = (self.pack_path(shard)?, Digest::of(&pack));
        let commit = self.store.commit(&path, pack).await?;
        let digest = match &commit {
            Commit::Ours => ours,
            Commit::Theirs(pack) => Digest::of(pack),
        };
        self.digests().insert(path, digest);
        Ok(commit)
    }

    /// Writes the manifest, and returns the bytes of whichever manifest came first. Every shard must be committed.
    pub async fn finish(&self, tally: Tally, seconds: Seconds) -> Result<Vec<u8>, StoreError> {
        for shard in 0..self.plan.shards.len() {
            if !self.digests().contains_key(&layout::pack_path(shard)) {
                self.committed(shard).await?;
            }
        }
        let (run, objects) = (self.plan.run.clone(), self.digests().clone());
        let ours = Manifest { format: FORMAT, run, completed_at: Timestamp::now(), tally, seconds, objects }.encode();
        match self.store.commit(MANIFEST, ours.clone()).await? {
            Commit::Ours => Ok(ours),
            Commit::Theirs(first) => self.store.decoded(MANIFEST, Manifest::decode(&first)).map(|_| first),
        }
    }

    /// Stores something small beside the run, outside its manifest. A name is up to 128 ASCII letters, digits, `.`,
    /// `_` and `-`, and starts with a letter or digit. The first note of a name stays.
    pub async fn note(&self, name: &str, bytes: Vec<u8>) -> Result<Commit, StoreError> {
        if !layout::is_note_name(name) {
            return Err(StoreError::BadName { name: name.to_owned(), kind: "a note" });
        }
        self.store.commit(&format!("{NOTES}/{name}"), bytes).await
    }

    /// By name.
    pub async fn notes(&self) -> Result<BTreeMap<String, Vec<u8>>, StoreError> {
        let listed = self.store.list(NOTES).await?;
        let names = listed.iter().filter_map(|note| note.path.split_once('/')).map(|(_, name)| name.to_owned());
        let names: Vec<String> = names.filter(|name| layout::is_note_name(name)).collect();
        let read =
            |name: String| async move { self.store.get(&format!("{NOTES}/{name}")).await.map(|note| (name, note)) };
        stream::iter(names).map(read).buffer_unordered(REQUESTS_AT_ONCE).try_collect().await
    }

    fn pack_path(&self, shard: usize) -> Result<String, StoreError> {
        match shard < self.plan.shards.len() {
            true => Ok(layout::pack_path(shard)),
            false => Err(StoreError::BadName { name: shard.to_string(), kind: "a shard of this run" }),
        }
    }

    fn digests(&self) -> MutexGuard<'_, BTreeMap<String, Digest>> {
        self.digests.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
