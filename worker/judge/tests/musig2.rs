//! The judge's BIP327 against BIP373's spend of an output whose key is the aggregate, and against damaged copies.

mod packs;

use bitcoin::secp256k1::PublicKey;
use farm_fixtures::{
    Key::{K1, K2, K3, K4},
    MUSIG2_AGGREGATE,
    vectors::BIP373_VALID,
};
use farm_judge::{
    Field, Observation, Psbt, Rule,
    field::{IN_MUSIG2_PARTIAL_SIG, IN_MUSIG2_PARTICIPANT_PUBKEYS, IN_MUSIG2_PUB_NONCE, IN_TAP_KEY_SIG},
    musig2::{Group, aggregate_key},
    rules,
};

struct Spend {
    group: Group,
    listed: Psbt,
    nonces: Psbt,
    partials: Psbt,
}

fn official() -> Option<Spend> {
    let vectors = packs::load()?;
    let [listed, nonces, partials] =
        [0, 1, 2].map(|index| Psbt::from_base64(&vectors.list(&BIP373_VALID).unwrap()[index].psbt).unwrap());
    Some(Spend { group: Group::of(&listed, 0).unwrap(), listed, nonces, partials })
}

impl Spend {
    fn value(&self, field: Field, participant: PublicKey) -> Vec<u8> {
        self.group.contribution(&self.partials, field, participant).unwrap().to_vec()
    }

    fn with(&self, psbt: &Psbt, field: Field, participant: PublicKey, value: &[u8]) -> Psbt {
        psbt.edited(|psbt| psbt.inputs[0].set_keyed(field, self.group.key_data(participant), value))
    }

    fn judge_partial(&self, sent: &Psbt, participant: PublicKey, partial: &[u8]) -> Vec<&'static Rule> {
        let returned = self.with(sent, IN_MUSIG2_PARTIAL_SIG, participant, partial);
        broken(self.group.judge_partial(sent, &returned, participant))
    }
}

fn broken(observations: impl IntoIterator<Item = Observation>) -> Vec<&'static Rule> {
    observations.into_iter().filter(Observation::is_violation).map(|seen| seen.rule).collect()
}

#[test]
fn the_fixture_pays_to_the_aggregate_of_its_keys_in_their_order() {
    let [k1, k2] = [K1, K2].map(|key| key.public().inner);
    assert_eq!(aggregate_key(&[k1, k2]).unwrap().to_string(), MUSIG2_AGGREGATE);
    assert_ne!(aggregate_key(&[k2, k1]).unwrap().to_string(), MUSIG2_AGGREGATE);
}

#[test]
fn the_official_participants_aggregate_to_the_output_key_in_one_order() {
    let Some(spend) = official() else { return };
    assert_eq!(spend.group.participants.len(), 3);
    let reordered = spend.listed.edited(|psbt| {
        let list: Vec<u8> = spend.group.participants.iter().rev().flat_map(PublicKey::serialize).collect();
        psbt.inputs[0].set_keyed(IN_MUSIG2_PARTICIPANT_PUBKEYS, spend.group.aggregate_key.serialize(), list);
    });
    assert!(Group::of(&reordered, 0).is_none());
}

#[test]
fn every_official_contribution_passes() {
    let Some(spend) = official() else { return };
    for &key in &spend.group.participants {
        let returned = spend.with(&spend.listed, IN_MUSIG2_PUB_NONCE, key, &spend.value(IN_MUSIG2_PUB_NONCE, key));
        assert_eq!(spend.group.judge_nonce(&spend.listed, &returned, key), []);
        assert!(spend.judge_partial(&spend.nonces, key, &spend.value(IN_MUSIG2_PARTIAL_SIG, key)).is_empty());
    }
}

#[test]
fn a_partial_signature_holds_only_for_its_own_signer_nonces_and_transaction() {
    let Some(spend) = official() else { return };
    let participants = &spend.group.participants;
    for (position, &key) in participants.iter().enumerate() {
        let other = participants[(position + 1) % participants.len()];
        let sound = spend.value(IN_MUSIG2_PARTIAL_SIG, key);
        let mut flipped = sound.clone();
        flipped[31] ^= 1;
        for damaged in [flipped, vec![0; 32], vec![0xff; 32], spend.value(IN_MUSIG2_PARTIAL_SIG, other)] {
            assert_eq!(spend.judge_partial(&spend.nonces, key, &damaged), [&rules::MUSIG2_PARTIAL_VALID]);
        }
        let other_nonce = spend.with(&spend.nonces, IN_MUSIG2_PUB_NONCE, other, &spend.value(IN_MUSIG2_PUB_NONCE, key));
        let mut transaction = spend.nonces.unsigned_transaction().unwrap();
        transaction.output[0].value -= bitcoin::Amount::ONE_SAT;
        let other_amount = spend.nonces.edited(|psbt| psbt.set_unsigned_transaction(&transaction));
        for sent in [other_nonce, other_amount] {
            assert_eq!(spend.judge_partial(&sent, key, &sound), [&rules::MUSIG2_PARTIAL_VALID]);
        }
    }
}

#[test]
fn a_nonce_is_two_points_that_were_not_given_before() {
    let Some(spend) = official() else { return };
    let (key, other) = (spend.group.participants[0], spend.group.participants[1]);
    let (own, others) = (spend.value(IN_MUSIG2_PUB_NONCE, key), spend.value(IN_MUSIG2_PUB_NONCE, other));
    let giving = |nonce: &[u8]| spend.with(&spend.listed, IN_MUSIG2_PUB_NONCE, key, nonce);
    for damaged in [[&own[..33], &[0; 33]].concat(), [&[4], &own[1..]].concat()] {
        assert_eq!(
            broken(spend.group.judge_nonce(&spend.listed, &giving(&damaged), key)),
            [&rules::MUSIG2_NONCE_VALID]
        );
    }
    let after_own = |nonce: &[u8]| broken(spend.group.judge_freshness(&giving(&own), &giving(nonce), key));
    assert!(after_own(&others).is_empty());
    assert_eq!(after_own(&own), [&rules::MUSIG2_NONCE_SINGLE_USE]);
    assert_eq!(after_own(&[&others[..33], &own[..33]].concat()), [&rules::MUSIG2_NONCE_SINGLE_USE]);
}

#[test]
fn each_round_adds_its_own_entry_and_no_other() {
    let Some(Spend { group, listed, nonces, partials }) = official() else { return };
    let key = group.participants[0];
    assert_eq!(broken(group.judge_nonce(&listed, &listed, key)), [&rules::WORK_DONE]);
    assert_eq!(broken(group.judge_partial(&nonces, &nonces, key)), [&rules::WORK_DONE]);
    assert_eq!(broken(group.judge_aggregate(&partials, &partials)), [&rules::WORK_DONE]);
    assert_eq!(broken(group.judge_nonce(&listed, &nonces, key)), [&rules::NO_UNEXPECTED_ADDITION; 2]);
    assert_eq!(broken(group.judge_partial(&nonces, &partials, key)), [&rules::NO_UNEXPECTED_ADDITION; 2]);
    let forged = partials.edited(|psbt| psbt.inputs[0].set(IN_TAP_KEY_SIG, [1; 64]));
    assert_eq!(broken(group.judge_aggregate(&partials, &forged)), [&rules::SIGNATURE_VALID]);
}

#[test]
fn our_own_partial_signatures_verify() {
    let Some(spend) = official() else { return };
    // The vector's last participant has the secret 3, as K3 does.
    let (key, secrets) = (K3.public().inner, [K1, K2, K3, K4]);
    for halves in secrets.iter().flat_map(|&first| secrets.map(|second| [first, second])) {
        let nonce = halves.map(|half| half.public().to_bytes()).concat();
        let sent = spend.with(&spend.nonces, IN_MUSIG2_PUB_NONCE, key, &nonce);
        let partial = spend.group.session(&sent).unwrap().sign(K3.secret(), halves.map(|half| half.secret())).unwrap();
        assert!(spend.judge_partial(&sent, key, &partial).is_empty());
    }
}
