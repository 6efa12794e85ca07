//! Valid PSBTs in unusual bytes. The invalid ones are in [`invalid`].

pub mod invalid;

use bitcoin::{ScriptBuf, opcodes::all::OP_CHECKSIG, script::Builder, taproot::TaprootBuilder};
use farm_engine::{Case, Scenario};
use farm_fixtures::Key::{self, K1, K2, K3, K4};
use farm_judge::{Psbt, compact_size, field, rules, signature::SECP};
use farm_proto::{
    Label,
    adapter::{Operation::Roundtrip, ScriptType},
};

use super::{loss::samples, scenario};
use crate::{
    actor::cast,
    job::{Job, VERSIONS, need, versioned},
    material, reference,
    solo::{self, prefixed},
};

const CATEGORY: &str = "encoding";

/// Each leaf's depth and key, in depth-first order. Of two mirror images, a library that sorts siblings changes one.
const TREES: [(&str, &[(u8, Key)]); 5] = [
    ("two-leaves", &[(1, K2), (1, K3)]),
    ("two-leaves-mirrored", &[(1, K3), (1, K2)]),
    ("three-leaves", &[(1, K2), (2, K3), (2, K4)]),
    ("three-leaves-mirrored", &[(2, K4), (2, K3), (1, K2)]),
    ("same-leaf-twice", &[(1, K2), (2, K3), (2, K3)]),
];

pub fn scenarios() -> Vec<Scenario> {
    let trees = TREES.into_iter().flat_map(|(name, leaves)| VERSIONS.map(|version| tap_tree(name, leaves, version)));
    vec![
        scenario(
            CATEGORY,
            "unusual-encodings",
            "Any map order, an explicit version 0, several global xpubs, empty scripts",
            unusual(),
        ),
        scenario(CATEGORY, "tap-trees", "Keep an output's Taproot tree, up to the order of siblings", trees),
        scenario(
            CATEGORY,
            "invalid-encodings",
            "Refuse duplicate keys, bad framing, malformed values and fields of the other version",
            invalid::cases(),
        ),
    ]
}

fn unusual() -> Vec<Case> {
    let reversed = |job: Job| {
        job.with("maps-reversed", |psbt| {
            [&mut psbt.global]
                .into_iter()
                .chain(&mut psbt.inputs)
                .chain(&mut psbt.outputs)
                .for_each(|map| map.0.reverse());
        })
    };
    let xpubs = |job: Job| {
        job.with("two-xpubs", |psbt| {
            [1, 0]
                .map(samples::xpub)
                .into_iter()
                .for_each(|(key, origin)| psbt.global.set_keyed(field::GLOBAL_XPUB, key, origin))
        })
    };
    let version_0 =
        Job::new("p2wsh-2-of-3", 0).with("explicit-version", |psbt| psbt.global.set(field::GLOBAL_VERSION, [0; 4]));
    let multisig = || Job::each(["p2wsh-2-of-3"]);
    let jobs = Job::each(["p2wsh-2-of-3", "p2tr-scriptpath"])
        .map(reversed)
        .chain(multisig().map(xpubs))
        .chain([version_0, reversed(version_0)]);
    let mut cases: Vec<Case> = jobs
        .flat_map(|job| [prefixed("roundtrip", solo::roundtrip(job)), prefixed("convert", solo::convert(job))])
        .collect();

    // The BIPs tell writers to leave these out, and tell readers nothing.
    for job in Job::each(["p2wpkh"]).map(|job| job.declinable(&rules::EMPTY_FINAL_OMITTED, Label::Unspecified)) {
        let finalize =
            move |psbt: &mut Psbt| *psbt = reference::finalize(&reference::sign(psbt, job.fixture, &[K1]), job.fixture);
        let empty_script_sig = job
            .with("finalized", finalize)
            .with("empty-final-scriptsig", |psbt| psbt.inputs[0].set(field::IN_FINAL_SCRIPTSIG, []));
        let empty_redeem_script =
            job.with("empty-redeem-script", |psbt| psbt.inputs[0].set(field::IN_REDEEM_SCRIPT, []));
        let empty_redeem_script = empty_redeem_script.declinable(&rules::VALID_ACCEPTED, Label::Unspecified);
        cases.extend([empty_script_sig, empty_redeem_script].map(|job| prefixed("roundtrip", solo::roundtrip(job))));
    }
    cases
}

fn leaf_script(key: Key) -> ScriptBuf {
    Builder::new().push_x_only_key(&key.x_only()).push_opcode(OP_CHECKSIG).into_script()
}

/// The value of `PSBT_OUT_TAP_TREE`.
pub fn tree_value(leaves: &[(u8, Key)]) -> Vec<u8> {
    let leaf = |&(depth, key): &(u8, Key)| {
        [vec![depth, 0xc0], compact_size(leaf_script(key).len()), leaf_script(key).into_bytes()].concat()
    };
    leaves.iter().flat_map(leaf).collect()
}

fn tap_tree(name: &str, leaves: &'static [(u8, Key)], version: u32) -> Case {
    let need = need(Roundtrip, version).script_types([ScriptType::P2trScriptpath]);
    Case::new(versioned(name, version), [need], move |cx| async move {
        let [parser] = cast(&cx);
        let tree =
            leaves.iter().try_fold(TaprootBuilder::new(), |tree, &(depth, key)| tree.add_leaf(depth, leaf_script(key)));
        let tree = tree.expect("the leaves are in order").finalize(&SECP, K1.x_only()).expect("the tree is complete");
        let mut transaction = material::get("p2tr-keypath").transaction.clone();
        transaction.output[0].script_pubkey = ScriptBuf::new_p2tr_tweaked(tree.output_key());
        let psbt = reference::in_version(&reference::blank(&transaction), version).edited(|psbt| {
            psbt.outputs[0].set(field::OUT_TAP_INTERNAL_KEY, K1.x_only().serialize());
            psbt.outputs[0].set(field::OUT_TAP_TREE, tree_value(leaves));
        });
        cx.checkpoint("farm-reference-created", &psbt);
        parser.parse_and_roundtrip(&psbt).await.map(drop)
    })
}
