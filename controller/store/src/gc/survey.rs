//! What each run holds.

use farm_proto::{Order, Plan};
use futures::{StreamExt, TryStreamExt, stream};

use crate::{
    Store, StoreError,
    layout::{self, CANCELLED, MANIFEST, NOTES, PLAN, REPORTS},
    objects::{Object, REQUESTS_AT_ONCE},
};

pub(super) struct Surveyed {
    pub(super) id: String,
    /// Only those that are ours.
    pub(super) objects: Vec<Object>,
    /// None if the plan is missing, damaged or of a later format.
    pub(super) order: Option<Order>,
}

impl Surveyed {
    pub(super) fn has(&self, path: &str) -> bool {
        self.objects.iter().any(|object| object.path == path)
    }
}

pub(super) fn is_part_of_run(path: &str) -> bool {
    [PLAN, MANIFEST, CANCELLED].contains(&path)
        || REPORTS.contains(&path)
        || layout::shard_of(path).is_some()
        || path.split_once('/').is_some_and(|(folder, name)| folder == NOTES && layout::is_note_name(name))
}

impl Store {
    pub(super) async fn survey(&self, ids: Vec<String>) -> Result<Vec<Surveyed>, StoreError> {
        stream::iter(ids).map(|id| self.survey_run(id)).buffered(REQUESTS_AT_ONCE).try_collect().await
    }

    async fn survey_run(&self, id: String) -> Result<Surveyed, StoreError> {
        let run = self.run(&id)?;
        let mut objects = run.list("").await?;
        objects.retain(|object| is_part_of_run(&object.path));
        let plan = run.find(PLAN).await?.and_then(|bytes| Plan::decode(&bytes).ok());
        // The longest lists of a plan are of no use here, and a store may hold thousands of plans.
        let order = plan.map(|Plan { mut order, .. }| {
            (order.known_failures, order.selection.cells) = Default::default();
            for bundle in order.libraries.iter_mut().flat_map(|library| &mut library.bundle) {
                *bundle = farm_proto::Bundle { digest: bundle.digest, ..Default::default() };
            }
            order
        });
        Ok(Surveyed { id, objects, order })
    }
}
