//! The BIP373 fields of a PSBT whose only input spends an untweaked aggregate key.
//!
//! The library leaves all of this to its caller, so what stops it here is a `reference.*` refusal.

use std::collections::BTreeMap;

use bitcoin::hashes::Hash;
use bitcoin::psbt::raw;
use bitcoin::sighash::{Prevouts, SighashCache};
use bitcoin::{Psbt, TapSighashType, TxOut, taproot};
use musig2::KeyAggContext;
use musig2::secp::Point;
use psbt_farm_kit::{Failure, Outcome};

const PARTICIPANT_PUBKEYS: u8 = 0x1a;
const KEY_BYTES: usize = 33;

/// The input fields that each participant writes, by key type.
#[derive(Clone, Copy, Debug)]
pub enum Contribution {
    PublicNonce = 0x1b,
    PartialSignature = 0x1c,
}

pub struct Spend {
    /// Has exactly one input.
    psbt: Psbt,
    /// The participants, in the order of their field.
    pub keys: KeyAggContext,
    /// The message to sign.
    pub sighash: [u8; 32],
}

impl Spend {
    pub fn read(psbt: Psbt) -> Outcome<Self> {
        let unsupported = |message| Failure::new("reference.spend_unsupported", message);
        let [input] = &psbt.inputs[..] else {
            return Err(unsupported("only a PSBT with one input is signed"));
        };
        if input.taproot_hash_ty() != Ok(TapSighashType::Default) {
            return Err(unsupported("only SIGHASH_DEFAULT is signed"));
        }
        let spent = input.witness_utxo.as_ref().ok_or_else(|| {
            let message = "the input has no witness UTXO";
            Failure::new("reference.spent_output_missing", message)
        })?;
        let keys = participants(&input.unknown, spent)?;
        let sighash = SighashCache::new(&psbt.unsigned_tx)
            .taproot_key_spend_signature_hash(0, &Prevouts::All(&[spent]), TapSighashType::Default)
            .map_err(Failure::classed("reference.sighash_failed"))?
            .to_byte_array();
        Ok(Self { psbt, keys, sighash })
    }

    pub fn aggregate_key(&self) -> Point {
        self.keys.aggregated_pubkey()
    }

    pub fn get(&self, field: Contribution, participant: Point) -> Outcome<&[u8]> {
        let value = self.psbt.inputs[0].unknown.get(&self.key(field, participant));
        value.map(Vec::as_slice).ok_or_else(|| {
            let message = format!("the input has no field {:#04x} for {participant}", field as u8);
            Failure::new("reference.contribution_missing", message)
        })
    }

    pub fn with(mut self, field: Contribution, participant: Point, value: &[u8]) -> Psbt {
        let key = self.key(field, participant);
        self.psbt.inputs[0].unknown.insert(key, value.to_vec());
        self.psbt
    }

    pub fn with_key_signature(mut self, signature: taproot::Signature) -> Psbt {
        self.psbt.inputs[0].tap_key_sig = Some(signature);
        self.psbt
    }

    fn key(&self, field: Contribution, participant: Point) -> raw::Key {
        raw::Key { type_value: field as u8, key: [participant.serialize(), self.aggregate_key().serialize()].concat() }
    }
}

/// Finds the participants of the spent output's key, and has the library aggregate them.
fn participants(fields: &BTreeMap<raw::Key, Vec<u8>>, spent: &TxOut) -> Outcome<KeyAggContext> {
    let script = &spent.script_pubkey;
    let (listed, list) = (fields.iter())
        .find(|(key, _)| {
            key.type_value == PARTICIPANT_PUBKEYS && script.is_p2tr() && key.key.get(1..) == script.as_bytes().get(2..)
        })
        .filter(|(_, list)| !list.is_empty())
        .ok_or_else(|| {
            let message = "the input lists no participants for the key of its spent output";
            Failure::new("reference.participants_missing", message)
        })?;
    let points: Result<Vec<_>, _> = list.chunks(KEY_BYTES).map(Point::from_slice).collect();
    let keys = KeyAggContext::new(points?)?;
    let aggregate: Point = keys.aggregated_pubkey();
    if listed.key != aggregate.serialize() {
        let message = format!("the participants aggregate to {aggregate}, not to the key of their field");
        return Err(Failure::new("reference.aggregate_key_mismatch", message));
    }
    Ok(keys)
}
