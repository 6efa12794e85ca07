//! However a run ends, it leaves nothing behind.

use std::{
    fs,
    path::PathBuf,
    process::{Child, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Farm, eventually, family};

/// A run that cannot end by itself, once its node and several adapters are up.
fn stuck_run(farm: &Farm) -> Child {
    let arguments = format!("run --scenario handoff {}", farm.faulty_adapter("hangs", 600_000));
    let run = farm.command(&arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually("the node and adapters start", || {
        farm.path("artifacts/runs").read_dir().is_ok_and(|mut runs| runs.next().is_some()) && family(farm).len() > 5
    });
    run
}

fn leftovers(farm: &Farm) -> usize {
    farm.path("tmp").read_dir().unwrap().count()
}

#[test]
fn ctrl_c_leaves_no_process_and_no_temporary_folder() {
    let farm = Farm::new();
    let mut run = stuck_run(&farm);
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();

    assert_eq!(run.wait().unwrap().code(), Some(130));
    assert_eq!((family(&farm), leftovers(&farm)), (Vec::new(), 0));
    farm.run("replay latest").exits(2).says("the run was interrupted");
}

#[test]
fn after_sigkill_the_processes_die_and_the_next_run_removes_the_folder() {
    let farm = Farm::new();
    let mut run = stuck_run(&farm);
    run.kill().unwrap();
    run.wait().unwrap();

    eventually("the node and adapters die", || family(&farm).is_empty());
    assert_eq!(leftovers(&farm), 1);
    farm.run("run --scenario happy-path").exits(0);
    assert_eq!(leftovers(&farm), 0);
}

#[test]
fn a_hung_library_does_not_stall_the_others_and_the_node_stays_private() {
    let farm = Farm::new();
    let mut run = stuck_run(&farm);
    let folder = farm.path("artifacts/runs").read_dir().unwrap().next().unwrap().unwrap().path();
    let order = farm_proto::Plan::decode(&fs::read(folder.join("plan")).unwrap()).unwrap().order;
    let (cells, shards) = farm_plan::plan(&farm_engine::Catalog::new(vec![farm_interop::engine()]), &order).unwrap();
    let has_it = |shard: &usize| cells[shards[*shard].clone()].iter().any(|cell| cell.id().contains("/hangs"));
    let (stuck, others): (Vec<_>, Vec<_>) = (0..shards.len()).partition(has_it);
    assert!(others.last() > stuck.first(), "some shard must have to pass one that hangs");
    eventually("every shard in which it has no part is committed", || {
        others.iter().all(|shard| folder.join(format!("packs/{shard:06}")).exists())
    });

    let command_line = |process: &PathBuf| fs::read_to_string(process.join("cmdline")).unwrap_or_default();
    let node = family(&farm).into_iter().find(|process| command_line(process).contains("-regtest")).unwrap();
    assert!(fs::read_link(node.join("cwd")).unwrap().starts_with(farm.path("tmp")));
    let sockets: Vec<_> =
        node.join("fd").read_dir().unwrap().filter_map(|fd| fs::read_link(fd.ok()?.path()).ok()).collect();
    let tables = ["tcp", "tcp6", "udp", "udp6"]
        .map(|table| fs::read_to_string(node.join("net").join(table)).unwrap_or_default())
        .concat();
    let rows = tables.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
    let addresses: Vec<_> =
        rows.filter(|row| sockets.contains(&format!("socket:[{}]", row[9]).into())).map(|row| row[1]).collect();
    assert!(!addresses.is_empty() && addresses.iter().all(|address| address.starts_with("0100007F:")), "{addresses:?}");

    kill_process(Pid::from_child(&run), Signal::TERM).unwrap();
    assert_eq!(run.wait().unwrap().code(), Some(143));
}
