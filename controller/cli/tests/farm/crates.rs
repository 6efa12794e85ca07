//! Old releases of Rust libraries are judged by what they do, not by how they differ from the pinned one.

use crate::support::Farm;

#[test]
fn taproot_keys_are_offered_as_an_old_release_asks_for_them() {
    let farm = Farm::new();
    let cells = ["sign/p2tr-keypath/rust-bitcoin", "sign/p2tr-scriptpath/rust-bitcoin"];
    farm.run(&format!("run --library rust-bitcoin@0.32.0 --cell {}", cells.join(" --cell "))).exits(0);
    let found = farm.cells();
    assert_eq!(cells.map(|cell| &found[cell]["status"]), ["passed"; 2]);
}

#[test]
fn what_a_library_prints_is_not_taken_for_its_answer() {
    // Its finalizer prints the witness, and then refuses it.
    Farm::new()
        .run("run --library rust-psbt-v2@0.2.0 --cell finalize/p2wpkh.v2/rust-psbt-v2 --known-failures /dev/null")
        .exits(1)
        .says("error running the interpreter checks");
}
