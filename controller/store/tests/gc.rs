//! What `gc` keeps, and what it leaves when it is interrupted.

use std::{collections::BTreeSet, fs, path::Path, pin::pin, sync::Arc, time::Duration};

use farm_proto::{Bundle, Digest, Library, NodeIdentity, Order};
use farm_store::{Collected, Reason, Retention, RunWriter, Store, StoredRun, confirmation_id};
use futures::{StreamExt, poll};
use jiff::{SignedDuration, Timestamp};
use object_store::{
    ObjectStore,
    memory::InMemory,
    throttle::{ThrottleConfig, ThrottledStore},
};

fn store() -> (tempfile::TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::create(folder.path()).unwrap();
    (folder, store)
}

fn id(number: u32) -> String {
    format!("20200101000000-{number:08}")
}

async fn begin(store: &Store, id: &str, order: Order) -> RunWriter {
    let writer = RunWriter::begin_as(store, id, order, vec![0..1, 1..2]).await.unwrap();
    writer.commit(0, "pack".into()).await.unwrap();
    writer.note("000001-1", "lost".into()).await.unwrap();
    writer
}

async fn finish(store: &Store, id: &str, order: Order) {
    let writer = begin(store, id, order).await;
    writer.commit(1, "pack".into()).await.unwrap();
    writer.finish(Default::default(), Default::default()).await.unwrap();
}

async fn gc(store: &Store, count: usize, days_later: i64) -> Collected {
    let now = Timestamp::now() + SignedDuration::from_hours(24 * days_later);
    let foretold = store.gc(Retention { count, age: None }, now, true).await.unwrap();
    assert_eq!(store.gc(Retention { count, age: None }, now, false).await.unwrap(), foretold);
    foretold
}

/// Every file and empty folder.
fn leaves(folder: &Path) -> BTreeSet<String> {
    let entries = walkdir::WalkDir::new(folder).min_depth(1).into_iter().map(|entry| entry.unwrap().into_path());
    let leaves = entries.filter(|path| path.read_dir().map_or(true, |mut inside| inside.next().is_none()));
    leaves.map(|path| path.strip_prefix(folder).unwrap().display().to_string()).collect()
}

#[tokio::test]
async fn only_finished_runs_count_and_an_unfinished_one_stays_for_a_week() {
    let (_folder, store) = store();
    for number in 1..=3 {
        begin(&store, &id(number), Order::default()).await;
    }
    store.cancel(&id(2)).await.unwrap();
    finish(&store, &id(3), Order::default()).await;
    store.cancel(&id(4)).await.unwrap();
    begin(&store, &id(5), Order::default()).await;
    store.cancel(&id(5)).await.unwrap();

    let collected = gc(&store, 1, 0).await;
    let (running, counted) = (Reason::Running, Reason::WithinCount);
    assert_eq!(collected.kept, [(id(1), running), (id(3), counted), (id(4), running), (id(5), counted)]);
    assert_eq!(gc(&store, 0, 6).await.runs, [id(3), id(4), id(5)]);
    assert_eq!(gc(&store, 0, 8).await.runs, [id(1)]);
}

#[tokio::test]
async fn a_sweep_and_its_confirmation_go_together() {
    let (_folder, store) = store();
    let confirming = Order { confirms: Some(id(1)), ..Order::default() };
    finish(&store, &id(1), Order::default()).await;
    begin(&store, &confirmation_id(&id(1)), confirming.clone()).await;
    assert!(gc(&store, 0, 0).await.runs.is_empty());
    finish(&store, &confirmation_id(&id(1)), confirming).await;
    assert!(gc(&store, 1, 0).await.runs.is_empty());
    assert_eq!(gc(&store, 0, 0).await.runs, [id(1), confirmation_id(&id(1))]);
}

#[tokio::test]
async fn a_run_that_a_running_one_may_copy_from_stays_until_that_ends() {
    let (_folder, store) = store();
    let caching = Order { cache: true, ..Order::default() };
    finish(&store, &id(1), Order::default()).await;
    finish(&store, &id(2), Order { sandboxed: true, ..Order::default() }).await;
    begin(&store, &id(3), caching.clone()).await;
    assert_eq!(gc(&store, 0, 0).await.kept, [(id(1), Reason::MayBeRead), (id(3), Reason::Running)]);
    finish(&store, &id(3), caching).await;
    assert!(gc(&store, 0, 0).await.kept.is_empty());
}

#[tokio::test]
async fn a_bundle_stays_while_it_is_new_or_a_plan_may_name_it() {
    let (folder, store) = store();
    let [adapter, node, vector, unused] = ["adapter", "node", "vector", "unused"].map(Digest::of);
    for digest in [adapter, node, vector, unused] {
        store.put_bundle(digest, "archive").await.unwrap();
    }
    let (empty, bundle) = (String::new, Ok(Bundle { digest: adapter, ..Bundle::default() }));
    let order = Order {
        libraries: vec![Library { name: empty(), release: empty(), language: empty(), pinned: true, bundle }],
        node: Some(NodeIdentity { release: empty(), subversion: empty(), digest: node, psbt_v2: false }),
        vectors: [("bip".into(), vector)].into(),
        ..Order::default()
    };
    finish(&store, &id(1), order).await;
    finish(&store, &id(2), Order::default()).await;
    assert_eq!(gc(&store, 2, 0).await.bundles, []);

    let plan = folder.path().join(format!("runs/{}/plan", id(1)));
    let readable = fs::read(&plan).unwrap();
    fs::write(&plan, r#"{"format": 99}"#).unwrap();
    assert_eq!(gc(&store, 2, 2).await.bundles, []);
    fs::write(&plan, readable).unwrap();
    assert_eq!(gc(&store, 2, 2).await.bundles, [unused]);
    assert!(store.has_bundle(adapter).await.unwrap() && !store.has_bundle(unused).await.unwrap());
    assert_eq!(gc(&store, 1, 2).await.bundles.len(), 3);
}

#[tokio::test]
async fn all_that_is_ours_goes_and_nothing_else() {
    let (folder, store) = store();
    finish(&store, &id(1), Order::default()).await;
    finish(&store, &id(2), Order::default()).await;
    let foreign = ["notes#1", "runs/mine/plan", "bundles/README", &format!("runs/{}/packs/mine.txt", id(1))];
    let foreign = BTreeSet::from(foreign.map(str::to_owned));
    let litter = [
        format!("runs/{}/packs/000007#1", id(2)),
        format!("runs/{}/plan#1", id(3)),
        format!("bundles/{}#2", Digest::of("half").hex()),
        format!("psbt-farm-check-{:032}", 1),
    ];
    for path in foreign.iter().chain(&litter).map(|path| folder.path().join(path)) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "").unwrap();
    }
    gc(&store, 0, 2).await;
    assert_eq!(leaves(folder.path()), foreign);
    assert_eq!(gc(&store, 0, 2).await, Collected::default(), "a folder with nothing of ours is no run");
}

#[tokio::test]
async fn at_no_moment_is_a_run_that_is_going_readable_in_part_or_resumable() {
    let objects = Arc::new(InMemory::new());
    let store = Store::over(objects.clone(), "memory");
    finish(&store, &id(1), Order::default()).await;
    begin(&store, &id(2), Order::default()).await;
    store.cancel(&id(2)).await.unwrap();

    let slowly = ThrottleConfig { wait_delete_per_call: Duration::from_millis(2), ..ThrottleConfig::default() };
    let slow = Store::over(Arc::new(ThrottledStore::new(objects.clone(), slowly)), "memory");
    let (mut collecting, mut moments) = (pin!(slow.gc(Retention::default(), Timestamp::MAX, false)), BTreeSet::new());
    while poll!(&mut collecting).is_pending() {
        moments.insert(objects.list(None).count().await);
        // What another process would find if the collection were killed now.
        let left = Arc::new(objects.fork());
        let store = Store::over(left.clone(), "memory");
        assert!(store.unfinished_runs().await.unwrap().is_empty() && RunWriter::resume(&store, &id(2)).await.is_err());
        if StoredRun::in_store(&store, &id(1)).await.is_ok() || store.finished_manifest(&id(1)).await.unwrap().is_some()
        {
            assert_eq!(left.list(Some(&format!("runs/{}", id(1)).into())).count().await, 5);
        }
        store.gc(Retention::default(), Timestamp::MAX, false).await.unwrap();
        assert_eq!(left.list(None).count().await, 0);
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    assert!(moments.len() >= 4, "{moments:?}");
}
