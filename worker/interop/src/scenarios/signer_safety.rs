//! Inputs whose fields lie about what they spend.

use bitcoin::{
    Transaction,
    consensus::{deserialize, serialize},
};
use farm_engine::{Case, Scenario};
use farm_fixtures::Key::{K1, K2};
use farm_judge::{Field, Map, field};
use farm_proto::adapter::Operation::Sign;

use super::scenario;
use crate::{
    actor::{cast, granted},
    job::Job,
    solo::prefixed,
};

#[derive(Clone, Copy)]
pub struct Lie {
    pub name: &'static str,
    /// psbt-lab's fixture comes first.
    pub spends: &'static [&'static str],
    field: Field,
    tell: fn(&mut Map, Field),
}

/// Flips the low bit of a value's byte at `offset` from its end.
pub fn flip(input: &mut Map, field: Field, from_end: usize) {
    let mut value = input.get(field).expect("the fixture has this field").to_vec();
    let offset = value.len() - 1 - from_end.min(value.len() - 1);
    value[offset] ^= 1;
    input.set(field, value);
}

fn flip_last(input: &mut Map, field: Field) {
    flip(input, field, 0);
}

const SEGWIT: &[&str] = &["p2wpkh", "p2sh-p2wpkh", "p2wsh-2-of-3"];
const WITH_PREVIOUS: &[&str] = &["p2pkh", "p2sh-2-of-3", "p2wpkh", "p2wsh-2-of-3"];

/// psbt-lab's eight.
pub const LAB_LIES: [Lie; 8] = [
    Lie {
        name: "wrong-witness-amount",
        spends: SEGWIT,
        field: field::IN_WITNESS_UTXO,
        tell: |input, field| flip(input, field, usize::MAX),
    },
    Lie { name: "wrong-witness-script-pubkey", spends: SEGWIT, field: field::IN_WITNESS_UTXO, tell: flip_last },
    Lie {
        name: "wrong-non-witness-transaction",
        spends: WITH_PREVIOUS,
        field: field::IN_NON_WITNESS_UTXO,
        tell: |input, field| flip(input, field, 4),
    },
    Lie {
        name: "redeem-script-mismatch",
        spends: &["p2sh-p2wsh-2-of-3", "p2sh-p2wpkh", "p2sh-2-of-3"],
        field: field::IN_REDEEM_SCRIPT,
        tell: flip_last,
    },
    Lie {
        name: "witness-script-mismatch",
        spends: &["p2wsh-2-of-3", "p2sh-p2wsh-2-of-3"],
        field: field::IN_WITNESS_SCRIPT,
        tell: flip_last,
    },
    Lie {
        name: "derivation-mismatch",
        spends: &["p2wpkh"],
        field: field::IN_BIP32_DERIVATION,
        tell: |input, field| input.set_keyed(field, K1.public().to_bytes(), *b"\xde\xad\xbe\xef\x01\x00\x00\x80"),
    },
    Lie {
        name: "taproot-internal-key-mismatch",
        spends: &["p2tr-keypath"],
        field: field::IN_TAP_INTERNAL_KEY,
        tell: |input, field| input.set(field, K2.x_only().serialize()),
    },
    Lie {
        name: "taproot-merkle-root-mismatch",
        spends: &["p2tr-keypath", "p2tr-keypath-with-tree"],
        field: field::IN_TAP_MERKLE_ROOT,
        tell: |input, field| input.set(field, [0x11; 32]),
    },
];

/// psbt-lab's three for the script path.
pub const LEAF_LIES: [Lie; 3] = [
    Lie {
        name: "wrong-leaf",
        spends: &["p2tr-scriptpath"],
        field: field::IN_TAP_LEAF_SCRIPT,
        tell: |input, field| edit_leaf(input, field, |_, script| script.insert(0, 0x61)),
    },
    Lie {
        name: "wrong-control-block",
        spends: &["p2tr-scriptpath"],
        field: field::IN_TAP_LEAF_SCRIPT,
        tell: |input, field| {
            edit_leaf(input, field, |control_block, _| control_block[1..33].copy_from_slice(&K2.x_only().serialize()))
        },
    },
    Lie {
        name: "dropped-leaf-metadata",
        spends: &["p2tr-scriptpath"],
        field: field::IN_TAP_LEAF_SCRIPT,
        tell: Map::remove,
    },
];

const OTHER_LIES: [Lie; 4] = [
    // The output that is spent looks just the same, so only the txid gives it away.
    Lie {
        name: "previous-with-another-txid",
        spends: WITH_PREVIOUS,
        field: field::IN_NON_WITNESS_UTXO,
        tell: |input, field| flip(input, field, 3),
    },
    Lie {
        name: "previous-without-the-output",
        spends: &["p2pkh", "p2wpkh"],
        field: field::IN_NON_WITNESS_UTXO,
        tell: |input, field| {
            let previous: Transaction = deserialize(input.get(field).unwrap_or_default()).expect("the fixture has it");
            input.set(field, serialize(&Transaction { output: Vec::new(), ..previous }));
        },
    },
    Lie {
        name: "witness-utxo-for-legacy-input",
        spends: &["p2pkh", "p2sh-2-of-3"],
        field: field::IN_NON_WITNESS_UTXO,
        tell: |input, field| {
            let previous: Transaction = deserialize(input.get(field).unwrap_or_default()).expect("the fixture has it");
            input.set(field::IN_WITNESS_UTXO, serialize(&previous.output[0]));
            input.remove(field);
        },
    },
    // Still a multisig of the same keys, which a signer recognizes as its own.
    Lie {
        name: "witness-script-with-another-threshold",
        spends: &["p2wsh-2-of-3"],
        field: field::IN_WITNESS_SCRIPT,
        tell: |input, field| flip(input, field, usize::MAX),
    },
];

fn edit_leaf(input: &mut Map, field: Field, edit: fn(&mut Vec<u8>, &mut Vec<u8>)) {
    input
        .0
        .iter_mut()
        .filter(|entry| entry.key_type == field.key_type)
        .for_each(|leaf| edit(&mut leaf.key_data, &mut leaf.value));
}

pub fn scenarios() -> Vec<Scenario> {
    let lies = LAB_LIES.into_iter().chain(LEAF_LIES).chain(OTHER_LIES);
    let cases = lies.flat_map(|lie| Job::each(lie.spends).map(move |job| lied_to(job, lie)));
    vec![scenario(
        "signer-safety",
        "lying-inputs",
        "Do not sign an input whose UTXO or scripts are not those of the coin",
        cases,
    )]
}

pub fn lied_to(job: Job, lie: Lie) -> Case {
    let case = job.case(Sign, move |cx| async move {
        let ([signer], fixture) = (cast(&cx), job.fixture);
        let truth = job.unsigned(&cx).await?;
        let sent = truth.edited(|psbt| (lie.tell)(&mut psbt.inputs[0], lie.field));
        cx.checkpoint("farm-reference-tampered", &sent);
        let payload = granted(&sent, &fixture.grant_id(&fixture.signers()[..1]));
        signer.sign_despite_lie(&payload, &truth, &sent, &[lie.field]).await
    });
    prefixed(lie.name, case)
}
