use farm_proto::{Bundle, Cell, CellResult, Digest, Library, NodeIdentity, Order, PackBuilder, Status};
use farm_store::{ResultCache, RunWriter, Store};
use serde_json::json;

fn order() -> Order {
    let library = |name: &str| Library {
        name: name.into(),
        release: "1".into(),
        language: "rust".into(),
        pinned: true,
        bundle: Ok(Bundle::default()),
    };
    let node = NodeIdentity {
        release: "31.1.0".into(),
        subversion: String::new(),
        digest: Digest::of("node"),
        psbt_v2: false,
    };
    Order { libraries: vec![library("own"), library("other")], node: Some(node), ..Order::default() }
}

fn cell() -> Cell {
    Cell { scenario: "sign".into(), case: "p2wpkh".into(), libraries: vec!["own@1".into()] }
}

/// A store with one run of the one cell. Gives the path of its pack too.
async fn store_with(status: Status, finished: bool) -> (tempfile::TempDir, Store, String) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::create(folder.path()).unwrap();
    let path = add_run(&store, order(), status, finished).await;
    (folder, store, path)
}

async fn add_run(store: &Store, order: Order, status: Status, finished: bool) -> String {
    // Ids sort by the millisecond.
    tokio::time::sleep(std::time::Duration::from_millis(2)).await;
    let Cell { scenario, case, libraries } = cell();
    let result = json!({
        "id": cell().id(), "scenario": scenario, "case": case, "libraries": libraries, "status": status,
        "findings": [], "assertions": [], "checkpoints": [],
    });
    let mut pack = PackBuilder::default();
    pack.add(serde_json::from_value::<CellResult>(result).unwrap(), Vec::new(), |_, _| unreachable!());
    let writer = RunWriter::begin(store, order, std::iter::once(0..1).collect()).await.unwrap();
    writer.commit(0, pack.finish().encode()).await.unwrap();
    let path = format!("{}/packs/000000", store.run_location(&writer.plan.run));
    if finished {
        writer.finish(Default::default(), Default::default()).await.unwrap();
    }
    path
}

async fn hits(store: &Store, change: fn(&mut Order, &mut Cell)) -> bool {
    let (mut order, mut cell) = (order(), cell());
    change(&mut order, &mut cell);
    ResultCache::search(store, &order, &[cell]).await.unwrap().has(0)
}

#[tokio::test]
async fn each_part_of_the_key_changed_alone_misses() {
    let (_folder, store, _) = store_with(Status::Passed, true).await;
    let misses: [fn(&mut Order, &mut Cell); 8] = [
        |order, _| order.farm.build = Digest::of("another"),
        |order, _| order.libraries[0].bundle.as_mut().unwrap().digest = Digest::of("another"),
        |order, _| order.node.as_mut().unwrap().digest = Digest::of("another"),
        |order, _| order.vectors.extend([("bip".into(), Digest::of("another"))]),
        |order, _| order.share ^= true,
        |order, _| order.sandboxed ^= true,
        |_, cell| cell.scenario = "another".into(),
        |_, cell| cell.case = "another".into(),
    ];
    for (index, change) in misses.into_iter().enumerate() {
        assert!(!hits(&store, change).await, "change {index}");
    }
    assert!(hits(&store, |_, _| {}).await);
    assert!(hits(&store, |order, _| order.libraries[1].release = "2".into()).await);
    assert!(hits(&store, |order, _| order.selection.scenarios.push("sign".into())).await);
}

#[tokio::test]
async fn only_a_verdict_from_a_whole_and_undamaged_run_is_reused() {
    for (status, finished) in [(Status::Error, true), (Status::Unverified, true), (Status::Passed, false)] {
        let (_folder, store, _) = store_with(status, finished).await;
        assert!(!hits(&store, |_, _| {}).await, "{status}");
    }
    let (_folder, store, pack) = store_with(Status::Passed, true).await;
    std::fs::write(&pack, [std::fs::read(&pack).unwrap(), vec![0]].concat()).unwrap();
    assert!(!hits(&store, |_, _| {}).await);
}

#[tokio::test]
async fn an_older_verdict_is_not_taken_past_a_newer_run_that_is_unsettled_or_unreadable() {
    for status in [Status::Error, Status::Passed] {
        let (_folder, store, _) = store_with(Status::Passed, true).await;
        let mut narrower = order();
        narrower.selection.scenarios.push("sign".into());
        let pack = add_run(&store, narrower, status, true).await;
        if status == Status::Passed {
            std::fs::remove_file(pack).unwrap();
        }
        assert!(!hits(&store, |_, _| {}).await, "{status}");
    }
}

/// A pack that cannot be read ends the search, so a hit shows that it was not tried.
#[tokio::test]
async fn a_run_whose_plan_rules_the_cell_out_is_not_read() {
    let (_folder, store, _) = store_with(Status::Passed, true).await;
    let others: [fn(&mut Order); 4] = [
        |order| order.selection.scenarios.push("combine".into()),
        |order| order.selection.libraries.push("other".into()),
        |order| order.selection.cells.push("sign/p2tr/own".into()),
        |order| order.libraries[0].release = "2".into(),
    ];
    for (index, change) in others.into_iter().enumerate() {
        let mut other = order();
        change(&mut other);
        std::fs::remove_file(add_run(&store, other, Status::Passed, true).await).unwrap();
        assert!(hits(&store, |_, _| {}).await, "order {index}");
    }
}
