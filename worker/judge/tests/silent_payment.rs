//! The judge against the official vectors of BIPs 352, 374 and 375, and on what those BIPs let other roles do.

mod packs;

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use bitcoin::{
    Amount, OutPoint, ScriptBuf, TxOut,
    consensus::serialize,
    secp256k1::{Parity, PublicKey, SecretKey},
};
use farm_fixtures::{
    Key::{self, K1, K2, K3},
    Template, named,
    vectors::{BIP375_INVALID, BIP375_VALID, List, Vector},
};
use farm_judge::{
    Map, Observation, Psbt, convert, field,
    signature::SECP,
    silent_payment::{
        self, Class, Invalid, Stage,
        derivation::{SharedSecret, sum},
        dleq::Setting,
        eligibility::Eligibility,
    },
    transition,
};
use farm_proto::Digest;
use serde_json::Value;

fn pinned_text(path: &str, sha256: &str) -> Option<String> {
    let bytes = packs::file(path)?;
    assert_eq!(Digest::of(&bytes).to_string(), format!("sha256:{sha256}"), "{path} is not the pinned file");
    Some(String::from_utf8(bytes).unwrap())
}

fn bip375(list: &List) -> Option<Vec<Vector>> {
    Some(packs::load()?.list(list).unwrap().to_vec())
}

fn verdict(vector: &Vector) -> Result<(), (Stage, Invalid)> {
    silent_payment::validate_bytes(&BASE64_STANDARD.decode(&vector.psbt).unwrap(), &Stage::named(&vector.checks))
}

#[test]
fn valid_bip375_vectors_pass() {
    let Some(vectors) = bip375(&BIP375_VALID) else { return };
    assert_eq!(vectors.len(), 20);
    for vector in vectors {
        assert_eq!(verdict(&vector), Ok(()), "{}", vector.description);
    }
}

#[test]
fn invalid_bip375_vectors_fail_at_their_stage_and_for_their_reason() {
    use Class::*;
    let Some(vectors) = bip375(&BIP375_INVALID) else { return };
    assert_eq!(vectors.len(), 22);
    for (number, vector) in (1..).zip(vectors) {
        let class = match number {
            1..=6 => FieldsInvalid,
            11 | 12 => InvalidDleq,
            7..=16 => IncompleteCoverage,
            17 => SegwitVersionNotAllowed,
            18 => SighashNotAllowed,
            19 | 20 => OutputScriptMismatch,
            _ => OutputOrderMismatch,
        };
        let (stage, invalid) = verdict(&vector).expect_err(&vector.description);
        assert!(vector.description.starts_with(stage.name()), "{}: {invalid}", vector.description);
        assert_eq!(invalid.class, class, "{}: {invalid}", vector.description);
    }
}

fn rows(text: &str) -> Vec<Vec<&str>> {
    text.lines().skip(1).map(|line| line.split(',').collect()).collect()
}

fn bytes32(text: &str) -> Option<[u8; 32]> {
    hex::decode(text).unwrap().try_into().ok()
}

#[test]
fn bip374_proofs_verify_as_the_vectors_say() {
    let sha256 = "87f91788e12bd609ba735e396c9cb372c71c3bd9148f8b9966a8a4f4a9f35ef1";
    let Some(text) = pinned_text("bip-0374/test_vectors_verify_proof.csv", sha256) else { return };
    assert_eq!(rows(&text).len(), 15);
    for row in rows(&text) {
        let [generator, key, base, share] = [1, 2, 3, 4].map(|column| row[column].parse().unwrap());
        let setting = Setting { generator, base, message: bytes32(row[6]) };
        assert_eq!(setting.verifies(key, share, &hex::decode(row[5]).unwrap()), row[7] == "TRUE", "{}", row[8]);
    }
}

#[test]
fn bip374_proofs_are_made_as_the_vectors_say() {
    let sha256 = "d5c23db2eca645f63502de45802bd9b5630ff2213bd9c5874dc23df5c275ce35";
    let Some(text) = pinned_text("bip-0374/test_vectors_generate_proof.csv", sha256) else { return };
    assert_eq!(rows(&text).len(), 11);
    for row in rows(&text) {
        // The failing rows have a secret or a point that our types cannot hold.
        let proof = row[2].parse().ok().zip(row[3].parse().ok()).and_then(|(secret, base)| {
            let setting = Setting { generator: row[1].parse().unwrap(), base, message: bytes32(row[5]) };
            setting.prove(secret, &bytes32(row[4]).unwrap())
        });
        assert_eq!(proof.map_or("INVALID".into(), |(_, proof)| hex::encode(proof)), row[6], "{}", row[7]);
    }
}

fn each(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().unwrap().iter()
}

fn parsed<T: std::str::FromStr<Err: std::fmt::Debug>>(text: &Value) -> T {
    text.as_str().unwrap().parse().unwrap()
}

/// An input of a BIP352 vector: its outpoint, and its secret if the judge finds it eligible.
fn read_input(vin: &Value) -> (OutPoint, Option<(PublicKey, SecretKey)>) {
    let bytes = |text: &Value| hex::decode(text.as_str().unwrap()).unwrap();
    let outpoint = OutPoint::new(parsed(&vin["txid"]), vin["vout"].as_u64().unwrap() as u32);
    let script_pubkey = ScriptBuf::from(bytes(&vin["prevout"]["scriptPubKey"]["hex"]));
    let mut secret: SecretKey = parsed(&vin["private_key"]);
    if script_pubkey.is_p2tr() && secret.x_only_public_key(&SECP).1 == Parity::Odd {
        secret = secret.negate();
    }
    let mut input = Map::default();
    input.set(field::IN_WITNESS_UTXO, serialize(&TxOut { value: Amount::ZERO, script_pubkey }));
    input.set(field::IN_FINAL_SCRIPTSIG, bytes(&vin["scriptSig"]));
    input.set(field::IN_FINAL_SCRIPTWITNESS, bytes(&vin["txinwitness"]));
    (outpoint, Eligibility::of(&input, outpoint).key().map(|key| (key, secret)))
}

/// The output keys that pay a vector's recipients. `None` where the sender must fail.
fn output_keys(
    recipients: &Value,
    outpoints: &[OutPoint],
    keys: &[(PublicKey, SecretKey)],
) -> Option<BTreeSet<String>> {
    let (mut paid, mut outputs) = (Vec::new(), BTreeSet::new());
    let public: Vec<_> = keys.iter().map(|(key, _)| *key).collect();
    for recipient in each(recipients) {
        let scan: PublicKey = parsed(&recipient["scan_pub_key"]);
        let shares: Vec<_> = keys.iter().map(|&(_, secret)| scan.mul_tweak(&SECP, &secret.into()).unwrap()).collect();
        let secret = SharedSecret::new(outpoints, &public, sum(&shares)?)?;
        for _ in 0..recipient["count"].as_u64().unwrap_or(1) {
            let k = paid.iter().filter(|&&earlier| earlier == scan).count();
            outputs.insert(hex::encode(&secret.script(parsed(&recipient["spend_pub_key"]), k)?.as_bytes()[2..]));
            paid.push(scan);
        }
    }
    Some(outputs)
}

#[test]
fn bip352_sending_vectors_give_their_input_keys_and_outputs() {
    let sha256 = "f5f9ed4afd76a1b76f3c70b1cbe67532f89abbe559f8e02d7fc3d8ecb93af4a1";
    let Some(text) = pinned_text("bip-0352/send_and_receive_test_vectors.json", sha256) else { return };
    let vectors: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(each(&vectors).count(), 28);
    for vector in each(&vectors) {
        let (comment, given, expected) =
            (&vector["comment"], &vector["sending"][0]["given"], &vector["sending"][0]["expected"]);
        let (outpoints, keys): (Vec<_>, Vec<_>) = each(&given["vin"]).map(read_input).unzip();
        let keys: Vec<_> = keys.into_iter().flatten().collect();
        assert!(keys.iter().map(|(key, _)| *key).eq(each(&expected["input_pub_keys"]).map(parsed)), "{comment}");
        let outputs = output_keys(&given["recipients"], &outpoints, &keys).unwrap_or_default();
        let mut allowed = each(&expected["outputs"]).map(|set| each(set).map(parsed).collect::<BTreeSet<String>>());
        assert!(allowed.any(|set| set == outputs), "{comment}");
    }
}

/// Spends the output of K3, which is K1 with the tweak 2.
fn spend(tweak: Key) -> Psbt {
    let fixture = named::get("bip376-spend");
    let psbt = Psbt::default().edited(|psbt| psbt.set_unsigned_transaction(&fixture.transaction));
    convert::to_version(&psbt, 2).unwrap().edited(|psbt| {
        psbt.inputs[0].set(field::IN_WITNESS_UTXO, serialize(fixture.coins[0].output()));
        psbt.inputs[0].set(field::IN_SP_TWEAK, tweak.secret().secret_bytes());
    })
}

fn violates(observations: &[Observation]) -> bool {
    observations.iter().any(Observation::is_violation)
}

#[test]
fn a_tweak_must_take_the_spend_key_to_the_spent_output() {
    let check = |tweak, key: Key| silent_payment::check_tweaks(&spend(tweak), key.public().inner).map_err(|e| e.class);
    assert_eq!(check(K2, K1), Ok(()));
    assert_eq!(check(K3, K1), Err(Class::OutputKeyMismatch));
    assert_eq!(check(K2, K2), Err(Class::OutputKeyMismatch));
}

#[test]
fn a_finalizer_may_clear_the_utxo_of_a_silent_payment_alone() {
    let tweaked = spend(K2);
    let ordinary = tweaked.edited(|psbt| psbt.inputs[0].remove(field::IN_SP_TWEAK));
    let finalized = ordinary.edited(|psbt| {
        psbt.inputs[0].remove(field::IN_WITNESS_UTXO);
        psbt.inputs[0].set(field::IN_FINAL_SCRIPTWITNESS, [1, 1, 1]);
    });
    assert!(!violates(&transition::finalize(&tweaked, &finalized)));
    assert!(violates(&transition::finalize(&ordinary, &finalized)));
}

fn paying(address: &[u8]) -> Psbt {
    spend(K2).edited(|psbt| psbt.outputs[0].set(field::OUT_SP_V0_INFO, address))
}

#[test]
fn a_combiner_takes_a_computed_script_from_a_source_and_makes_none_up() {
    let computed = paying(&[K2, K1].map(|key| key.public().to_bytes()).concat());
    let pending = computed.edited(|psbt| psbt.outputs[0].remove(field::OUT_SCRIPT));
    let other = pending.edited(|psbt| psbt.outputs[0].set(field::OUT_SCRIPT, Template::P2pkh.script_pubkey()));
    assert!(!violates(&transition::combine(&[&pending, &computed], &computed)));
    assert!(violates(&transition::combine(&[&pending, &computed], &pending)));
    assert!(violates(&transition::combine(&[&pending, &computed], &other)));
    assert!(violates(&transition::combine(&[&pending, &pending], &computed)));
}

#[test]
fn an_address_is_two_points() {
    let parses = |spend_key: &[u8]| Psbt::parse(&paying(&[&K2.public().to_bytes(), spend_key].concat()).to_bytes());
    assert!(parses(&K1.public().to_bytes()).is_ok());
    assert!(parses(&[0; 33]).is_err());
}
