//! What a restartable controller relies on.

use std::collections::BTreeSet;

use farm_proto::{Digest, Manifest, Order, Seconds, Tally};
use farm_store::{Commit, MAX_OBJECT_BYTES, RunWriter, Store, StoreError, StoredRun, confirmation_id, new_run_id};

fn store() -> (tempfile::TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::create(folder.path()).unwrap();
    (folder, store)
}

async fn begin(store: &Store, id: &str) -> Result<RunWriter, StoreError> {
    RunWriter::begin_as(store, id, Order::default(), vec![0..1, 1..2, 2..3]).await
}

#[tokio::test]
async fn two_writers_of_one_run_agree_on_its_packs_and_its_manifest() {
    let ((_folder, store), id) = (store(), new_run_id());
    let first = begin(&store, &id).await.unwrap();
    for _ in 0..2 {
        assert_eq!(first.commit(0, "first".into()).await.unwrap(), Commit::Ours);
    }
    let (second, committed) = RunWriter::resume(&store, &id).await.unwrap();
    assert_eq!((&second.plan, committed), (&first.plan, BTreeSet::from([0])));
    assert_eq!(second.committed(0).await.unwrap(), b"first");
    second.commit(1, "second".into()).await.unwrap();
    assert_eq!(first.commit(1, "late".into()).await.unwrap(), Commit::Theirs("second".into()));
    assert!(matches!(first.finish(Tally::default(), Seconds::default()).await, Err(StoreError::Missing { .. })));
    assert_eq!(store.unfinished_runs().await.unwrap(), [&*id]);
    assert_eq!(store.finished_manifest(&id).await.unwrap(), None);

    second.commit(2, "unseen".into()).await.unwrap();
    let won = first.finish(Tally::default(), Seconds::default()).await.unwrap();
    assert_eq!(second.finish(Tally { cached: 1, ..Tally::default() }, Seconds::default()).await.unwrap(), won);
    let digests: Vec<Digest> = Manifest::decode(&won).unwrap().objects.into_values().collect();
    assert_eq!(digests[..3], ["first", "second", "unseen"].map(Digest::of));
    assert_eq!(store.finished_manifest(&id).await.unwrap(), Some(won));
    assert!(store.unfinished_runs().await.unwrap().is_empty());
    assert_eq!(StoredRun::in_store(&store, &id).await.unwrap().plan, first.plan);
}

#[tokio::test(flavor = "multi_thread")]
async fn of_racing_commits_exactly_one_wins() {
    let (_folder, store) = store();
    let writer = std::sync::Arc::new(begin(&store, &new_run_id()).await.unwrap());
    let race = (0..16).map(|racer| (racer, writer.clone()));
    let race = race.map(|(racer, writer)| tokio::spawn(async move { writer.commit(0, vec![racer]).await.unwrap() }));
    let commits = futures::future::try_join_all(race).await.unwrap();
    let won = writer.committed(0).await.unwrap();
    for (racer, commit) in (0..).zip(commits) {
        assert_eq!(commit, if won == [racer] { Commit::Ours } else { Commit::Theirs(won.clone()) });
    }
}

#[tokio::test]
async fn a_run_can_be_begun_again_but_its_id_is_not_another_orders() {
    let ((_folder, store), id) = (store(), new_run_id());
    assert_eq!(begin(&store, &id).await.unwrap().plan, begin(&store, &id).await.unwrap().plan);
    let other = RunWriter::begin_as(&store, &id, Order::default(), Vec::new()).await;
    assert!(matches!(other, Err(StoreError::Taken { .. })));
}

#[tokio::test]
async fn a_cancelled_run_says_so_and_is_not_resumed() {
    let ((folder, store), id) = (store(), new_run_id());
    store.cancel(&id).await.unwrap();
    begin(&store, &id).await.unwrap();
    assert!(store.unfinished_runs().await.unwrap().is_empty());
    assert!(matches!(RunWriter::resume(&store, &id).await, Err(StoreError::Cancelled { .. })));
    assert!(matches!(StoredRun::open(folder.path(), "latest").await, Err(StoreError::Cancelled { .. })));
}

#[tokio::test]
async fn latest_is_the_newest_run_even_if_an_older_one_is_finished() {
    let (folder, store) = store();
    let finished = RunWriter::begin_as(&store, "20200101000000-00000000", Order::default(), Vec::new()).await.unwrap();
    finished.finish(Tally::default(), Seconds::default()).await.unwrap();
    let id = begin(&store, &new_run_id()).await.unwrap().plan.run;
    RunWriter::begin(&store, Order { confirms: Some(id.clone()), ..Order::default() }, Vec::new()).await.unwrap();
    assert!(matches!(StoredRun::open(folder.path(), "latest").await, Err(StoreError::Unfinished { .. })));
    for name in ["latest", &id, &(store.run_location(&id) + "/")] {
        assert_eq!(Store::find_run(folder.path(), name).await.unwrap().1, id);
    }
    assert!(matches!(store.resolve(&new_run_id()).await, Err(StoreError::NoSuchRun { .. })));
}

#[tokio::test]
async fn notes_outlast_their_writer_and_paths_come_only_from_valid_names() {
    let ((folder, store), id) = (store(), new_run_id());
    let writer = begin(&store, &id).await.unwrap();
    writer.note("000001-1", "lost".into()).await.unwrap();
    assert_eq!(writer.note("000001-1", "again".into()).await.unwrap(), Commit::Theirs("lost".into()));
    for name in ["", "..", "../plan", "a/b", "a#1", &"a".repeat(129)] {
        assert!(matches!(writer.note(name, Vec::new()).await, Err(StoreError::BadName { .. })), "{name}");
        assert!(matches!(store.cancel(name).await, Err(StoreError::BadName { .. })), "{name}");
        assert!(matches!(begin(&store, name).await, Err(StoreError::BadName { .. })), "{name}");
    }
    assert!(matches!(begin(&store, &confirmation_id(&id)).await, Err(StoreError::BadName { .. })));
    assert!(matches!(writer.commit(3, Vec::new()).await, Err(StoreError::BadName { .. })));
    let notes = RunWriter::resume(&store, &id).await.unwrap().0.notes().await.unwrap();
    assert_eq!(notes, [("000001-1".to_owned(), b"lost".to_vec())].into());

    store.check().await.unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 1, "only `runs`");
}

#[tokio::test]
async fn the_first_upload_of_a_bundle_stays_and_a_huge_one_is_refused() {
    let ((_folder, store), digest) = (store(), Digest::of("bundle"));
    let huge = store.put_bundle(digest, vec![0; MAX_OBJECT_BYTES as usize + 1]).await;
    assert!(matches!(huge, Err(StoreError::TooLarge { .. })) && !store.has_bundle(digest).await.unwrap());
    store.put_bundle(digest, "first").await.unwrap();
    store.put_bundle(digest, "second").await.unwrap();
    assert!(store.has_bundle(digest).await.unwrap());
    assert_eq!(store.get_bundle(digest).await.unwrap(), b"first");
}
