//! The farm as a MuSig2 updater and participant, on a PSBT of one input.

use bitcoin::{
    hashes::{Hash, sha256},
    secp256k1::SecretKey,
};
use farm_fixtures::Key;
use farm_judge::{
    Psbt, field,
    musig2::{Group, aggregate_key},
    signature::SECP,
};

pub fn list_participants(psbt: &mut Psbt, keys: &[Key]) {
    let keys: Vec<_> = keys.iter().map(|key| key.public().inner).collect();
    let aggregate = aggregate_key(&keys).expect("the test keys do not cancel out");
    let list: Vec<u8> = keys.iter().flat_map(|key| key.serialize()).collect();
    psbt.inputs[0].set_keyed(field::IN_MUSIG2_PARTICIPANT_PUBKEYS, aggregate.serialize(), list);
}

pub fn group(psbt: &Psbt) -> Group {
    Group::of(psbt, 0).expect("the fixture pays to the aggregate of its participants")
}

/// The same in every run, which is safe only because the test keys are public anyway.
fn secret_nonce(key: Key, draw: u8) -> [SecretKey; 2] {
    [0, 1].map(|half| {
        SecretKey::from_slice(&sha256::Hash::hash(&[key as u8, draw, half])[..]).expect("it is below the curve's order")
    })
}

/// Sets `key`'s nonce. Each `draw` gives another.
pub fn with_nonce(psbt: &Psbt, key: Key, draw: u8) -> Psbt {
    let nonce = secret_nonce(key, draw).map(|half| half.public_key(&SECP).serialize()).concat();
    let key_data = group(psbt).key_data(key.public().inner);
    psbt.edited(|psbt| psbt.inputs[0].set_keyed(field::IN_MUSIG2_PUB_NONCE, key_data, nonce))
}

/// Sets `key`'s partial signature, made with the nonce of `draw`.
pub fn with_partial(psbt: &Psbt, key: Key, draw: u8) -> Psbt {
    let group = group(psbt);
    let partial = group.session(psbt).and_then(|session| session.sign(key.secret(), secret_nonce(key, draw)));
    let (key_data, partial) = (group.key_data(key.public().inner), partial.expect("every nonce is there"));
    psbt.edited(|psbt| psbt.inputs[0].set_keyed(field::IN_MUSIG2_PARTIAL_SIG, key_data, partial))
}
