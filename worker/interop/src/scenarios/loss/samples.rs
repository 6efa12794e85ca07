//! A valid PSBT for each field to travel in.

use bitcoin::{
    bip32::Xpub,
    hashes::{Hash, hash160, ripemd160, sha256, sha256d},
};
use farm_fixtures::{
    Key::{K1, K2, K3},
    MUSIG2_AGGREGATE,
};
use farm_judge::{Field, Location, field, field::*, signature::SECP};
use farm_proto::Scope;

use super::Sample;
use crate::{
    job::Job,
    material::{LEGACY_AND_SEGWIT, TWO_TAPROOT},
    reference,
    scenarios::{master_key, silent_payments},
};

/// Every finalizer can finalize it.
const MULTISIG: &str = "p2wsh-2-of-3";
const TAPROOT: &str = "p2tr-keypath";

/// No BIP has registered this type in any map.
pub const UNKNOWN_TYPE: u64 = 0x50;

/// The fields that Core puts in a fixture.
const FROM_CORE: [(Field, &str); 15] = [
    (IN_NON_WITNESS_UTXO, MULTISIG),
    (IN_WITNESS_UTXO, MULTISIG),
    (IN_REDEEM_SCRIPT, "p2sh-p2wsh-2-of-3"),
    (IN_WITNESS_SCRIPT, MULTISIG),
    (IN_BIP32_DERIVATION, MULTISIG),
    (IN_TAP_LEAF_SCRIPT, "p2tr-scriptpath"),
    (IN_TAP_BIP32_DERIVATION, "p2tr-scriptpath"),
    (IN_TAP_INTERNAL_KEY, TAPROOT),
    (IN_TAP_MERKLE_ROOT, "p2tr-keypath-with-tree"),
    (OUT_REDEEM_SCRIPT, "p2sh-p2wsh-2-of-3"),
    (OUT_WITNESS_SCRIPT, MULTISIG),
    (OUT_BIP32_DERIVATION, MULTISIG),
    (OUT_TAP_INTERNAL_KEY, TAPROOT),
    (OUT_TAP_TREE, "p2tr-scriptpath"),
    (OUT_TAP_BIP32_DERIVATION, TAPROOT),
];

/// The fields that K1's part of the work leaves, and whether that part includes finalizing its input.
const FROM_K1: [(Field, &str, bool); 5] = [
    (IN_PARTIAL_SIG, MULTISIG, false),
    (IN_TAP_KEY_SIG, TWO_TAPROOT, false),
    (IN_TAP_SCRIPT_SIG, "p2tr-2-of-2", false),
    (IN_FINAL_SCRIPTSIG, LEGACY_AND_SEGWIT, true),
    (IN_FINAL_SCRIPTWITNESS, "bip375-multi", true),
];

/// `in-witness-utxo`.
pub fn slug(field: Field) -> String {
    field.name().trim_start_matches("PSBT_").to_lowercase().replace('_', "-")
}

/// An account's extended key and its origin.
pub fn xpub(account: u32) -> (Vec<u8>, Vec<u8>) {
    let (key, origin) = master_key::derive(&format!("84'/1'/{account}'"));
    (Xpub::from_priv(&SECP, &key).encode().to_vec(), origin)
}

/// A sample with one entry put in the first map of its kind.
fn added(name: &str, fixture: &str, field: Field, key_data: &[u8], value: &[u8]) -> Vec<Sample> {
    let has_meaning = field.definition().is_some_and(|definition| definition.bip != 174);
    let sample = |job: Job| {
        let (key_data, value) = (key_data.to_vec(), value.to_vec());
        let location = Location { scope: field.scope, index: 0 };
        Sample {
            field,
            has_meaning,
            job: job.with(name, move |psbt| psbt.map_mut(location).set_keyed(field, key_data.clone(), value.clone())),
        }
    };
    Job::each([fixture]).map(sample).collect()
}

fn registered() -> Vec<Sample> {
    let preimage = b"psbt-farm: a preimage, 32 bytes.";
    let [k1, k2, k3] = [K1, K2, K3].map(|key| key.public().to_bytes());
    let aggregate = hex::decode(MUSIG2_AGGREGATE).expect("it is hex");
    let (participants, participant) = ([&k1[..], &k2].concat(), [&k1[..], &aggregate].concat());
    let (xpub, origin) = xpub(0);
    let entries: [(Field, &str, &[u8], &[u8]); 13] = [
        (GLOBAL_XPUB, MULTISIG, &xpub, &origin),
        (GLOBAL_GENERIC_SIGNED_MESSAGE, MULTISIG, &[], b"a message"),
        (IN_SIGHASH_TYPE, MULTISIG, &[], &[1, 0, 0, 0]),
        (IN_POR_COMMITMENT, MULTISIG, &[], b"a commitment"),
        (IN_RIPEMD160, MULTISIG, &ripemd160::Hash::hash(preimage).to_byte_array(), preimage),
        (IN_SHA256, MULTISIG, &sha256::Hash::hash(preimage).to_byte_array(), preimage),
        (IN_HASH160, MULTISIG, &hash160::Hash::hash(preimage).to_byte_array(), preimage),
        (IN_HASH256, MULTISIG, &sha256d::Hash::hash(preimage).to_byte_array(), preimage),
        (IN_MUSIG2_PARTICIPANT_PUBKEYS, TAPROOT, &aggregate, &participants),
        (IN_MUSIG2_PUB_NONCE, TAPROOT, &participant, &[&k2[..], &k3].concat()),
        (IN_MUSIG2_PARTIAL_SIG, TAPROOT, &participant, &[0x11; 32]),
        (OUT_MUSIG2_PARTICIPANT_PUBKEYS, TAPROOT, &aggregate, &participants),
        (OUT_DNSSEC_PROOF, MULTISIG, &[], b"\x11alice@example.com and its proof"),
    ];
    let explicit_default = added("in-sighash-type-0", TAPROOT, IN_SIGHASH_TYPE, &[], &[0; 4]);
    let samples = entries
        .into_iter()
        .flat_map(|(field, fixture, key_data, value)| added(&slug(field), fixture, field, key_data, value));
    samples.chain(explicit_default).collect()
}

fn extensions() -> Vec<Sample> {
    let mut samples = Vec::new();
    for scope in [Scope::Global, Scope::Input, Scope::Output] {
        let [unknown, wide, proprietary] =
            [UNKNOWN_TYPE, 0x1234, field::IN_PROPRIETARY.key_type].map(|key_type| Field { scope, key_type });
        // Finalizers rebuild an input differently for each kind of script.
        let fixtures: &[&str] = if scope == Scope::Input { &[MULTISIG, "p2pkh", TAPROOT] } else { &[MULTISIG] };
        for fixture in fixtures {
            samples.extend(added(&slug(unknown), fixture, unknown, b"key", b"value"));
            samples.extend(added(&slug(proprietary), fixture, proprietary, b"\x09psbt-farm\x01key", b"value"));
        }
        samples.extend(added(&format!("{}-empty", slug(unknown)), MULTISIG, unknown, &[], &[]));
        samples.extend(added(&format!("{}-empty", slug(proprietary)), MULTISIG, proprietary, b"\x00\x00", &[]));
        samples.extend(added(&format!("{}-wide-type", slug(wide)), MULTISIG, wide, b"key", b"value"));
    }
    samples
}

pub fn all() -> Vec<Sample> {
    let sample = |field, job| Sample { field, job, has_meaning: false };
    let from_core = FROM_CORE.into_iter().flat_map(|(field, fixture)| {
        Job::each([fixture]).map(move |job| sample(field, job.with(&slug(field), |_| {})))
    });
    let from_k1 = FROM_K1.into_iter().flat_map(|(field, fixture, finalizes)| {
        Job::each([fixture]).map(move |job| {
            let do_part = move |psbt: &mut _| {
                *psbt = reference::finalize_inputs(
                    &reference::sign(psbt, job.fixture, &[K1]),
                    job.fixture,
                    0..usize::from(finalizes),
                );
            };
            sample(field, job.with(&slug(field), do_part))
        })
    });
    from_core.chain(from_k1).chain(registered()).chain(silent_payments::samples::all()).chain(extensions()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_outside_the_transaction_and_the_header_has_a_sample() {
        let sampled: Vec<Field> = all().iter().map(|sample| sample.field).collect();
        let due = REGISTRY.iter().filter(|entry| !matches!(entry.purpose, Purpose::Identity | Purpose::Header));
        let missing: Vec<_> = due.filter(|entry| !sampled.contains(&entry.field)).map(|entry| entry.name).collect();
        assert!(missing.is_empty(), "no sample holds {missing:?}");
    }
}
