//! Our own verification of signatures, against the transaction that was sent.

use std::sync::LazyLock;

use bitcoin::{
    EcdsaSighashType, TapLeafHash, TapSighashType, Transaction, TxOut,
    hashes::{Hash, sha256d},
    secp256k1::{All, Message, PublicKey, Secp256k1, XOnlyPublicKey, ecdsa, schnorr},
    sighash::{Prevouts, SighashCache},
};
use farm_proto::Label;

use crate::{
    Entry, Field, Location, Map, Observation, Psbt, field,
    field::Purpose,
    rules,
    spend::{self, Spend},
};

pub static SECP: LazyLock<Secp256k1<All>> = LazyLock::new(Secp256k1::new);

pub const ANYONECANPAY: u8 = 0x80;

/// The signatures in an input map.
pub fn signatures(input: &Map) -> impl Iterator<Item = (Field, &Entry)> {
    let fields = input.0.iter().map(|entry| (Field { key_type: entry.key_type, ..field::IN_PARTIAL_SIG }, entry));
    fields.filter(|(field, _)| field.purpose() == Purpose::Signature)
}

/// The signatures that `after` has and `before` does not, with the index of their input.
pub fn added<'a>(before: &'a Psbt, after: &'a Psbt) -> impl Iterator<Item = (usize, Field, &'a Entry)> {
    before.inputs.iter().zip(&after.inputs).enumerate().flat_map(|(index, (before, after))| {
        let new =
            signatures(after).filter(|(field, entry)| before.get_keyed(*field, &entry.key_data) != Some(&entry.value));
        new.map(move |(field, entry)| (index, field, entry))
    })
}

/// The sighash type that a signature says it has.
pub fn sighash_type(field: Field, signature: &[u8]) -> u8 {
    let byte = if field == field::IN_PARTIAL_SIG { signature.last() } else { signature.get(64) };
    byte.copied().unwrap_or(0)
}

/// The digests of one transaction's inputs.
pub struct Digests<'a> {
    inputs: &'a [Map],
    spent: Vec<Option<TxOut>>,
    /// `spent`, when none is missing.
    all_spent: Option<Vec<TxOut>>,
    cache: SighashCache<Transaction>,
}

impl<'a> Digests<'a> {
    /// Signs or verifies `transaction`, taking scripts and spent outputs from `inputs`.
    pub fn new(transaction: Transaction, inputs: &'a [Map]) -> Self {
        let pairs = inputs.iter().zip(&transaction.input);
        let spent: Vec<_> = pairs.map(|(map, input)| spend::spent_output(map, input.previous_output)).collect();
        Self { inputs, all_spent: spent.iter().cloned().collect(), spent, cache: SighashCache::new(transaction) }
    }

    /// The legacy or BIP143 digest, for any sighash byte.
    pub fn ecdsa(&mut self, index: usize, sighash_type: u8) -> Option<Message> {
        let spent = self.spent.get(index)?.as_ref()?;
        let digest = match spend::resolve(&self.inputs[index], &spent.script_pubkey).ok()? {
            Spend::Legacy(script) => {
                self.cache.legacy_signature_hash(index, &script, sighash_type.into()).ok()?.to_byte_array()
            }
            Spend::SegwitV0(script) => {
                let mut preimage = Vec::new();
                let standard = EcdsaSighashType::from_consensus(sighash_type.into());
                self.cache
                    .segwit_v0_encode_signing_data_to(&mut preimage, index, &script, spent.value, standard)
                    .ok()?;
                // The preimage ends with the type as it was given, which `standard` has rounded.
                *preimage.last_chunk_mut()? = u32::from(sighash_type).to_le_bytes();
                sha256d::Hash::hash(&preimage).to_byte_array()
            }
            Spend::Taproot => return None,
        };
        Some(Message::from_digest(digest))
    }

    /// The BIP341 digest of the key path, or of a leaf.
    pub fn taproot(&mut self, index: usize, sighash_type: u8, leaf: Option<TapLeafHash>) -> Option<Message> {
        let prevouts = match sighash_type & ANYONECANPAY {
            0 => Prevouts::All(self.all_spent.as_deref()?),
            _ => Prevouts::One(index, self.spent.get(index)?.clone()?),
        };
        let sighash_type = TapSighashType::from_consensus_u8(sighash_type).ok()?;
        let leaf = leaf.map(|leaf| (leaf, u32::MAX));
        Some(self.cache.taproot_signature_hash(index, &prevouts, None, leaf, sighash_type).ok()?.into())
    }

    pub fn verifies(&mut self, index: usize, field: Field, signature: &Entry) -> bool {
        self.verify(index, field, signature).is_some()
    }

    /// Whether it verifies for the output that the witness UTXO claims, whatever the previous transaction says.
    fn verifies_as_claimed(&mut self, index: usize, field: Field, signature: &Entry) -> bool {
        let claimed = crate::transaction::decoded(&self.inputs[index], field::IN_WITNESS_UTXO);
        let proven = self.replace_spent(index, claimed);
        let verifies = self.verifies(index, field, signature);
        self.replace_spent(index, proven);
        verifies
    }

    fn replace_spent(&mut self, index: usize, spent: Option<TxOut>) -> Option<TxOut> {
        let before = std::mem::replace(&mut self.spent[index], spent);
        self.all_spent = self.spent.iter().cloned().collect();
        // The cache holds hashes of the spent outputs.
        self.cache = SighashCache::new(self.cache.transaction().clone());
        before
    }

    fn verify(&mut self, index: usize, field: Field, Entry { key_data, value, .. }: &Entry) -> Option<()> {
        let sighash_type = sighash_type(field, value);
        if field == field::IN_PARTIAL_SIG {
            let mut signature = ecdsa::Signature::from_der(value.split_last()?.1).ok()?;
            // A high S is valid; whether it relays is for Core to say.
            signature.normalize_s();
            let key = PublicKey::from_slice(key_data).ok()?;
            return SECP.verify_ecdsa(&self.ecdsa(index, sighash_type)?, &signature, &key).ok();
        }
        let script = &self.spent.get(index)?.as_ref()?.script_pubkey;
        let output_key = script.is_p2tr().then(|| &script.as_bytes()[2..])?;
        let (key, leaf) = match key_data.split_at_checked(32) {
            Some((key, leaf)) => (key, Some(TapLeafHash::from_slice(leaf).ok()?)),
            None => (output_key, None),
        };
        let key = XOnlyPublicKey::from_slice(key).ok()?;
        let signature = schnorr::Signature::from_slice(value.get(..64)?).ok()?;
        SECP.verify_schnorr(&signature, &self.taproot(index, sighash_type, leaf)?, &key).ok()
    }
}

/// Judges every signature that a signer added: that it was safe to make, verifies, and has the declared type.
pub fn judge_added(sent: &Psbt, returned: &Psbt) -> Vec<Observation> {
    let transaction = sent.unsigned_transaction();
    // A signer that is also an updater may supply what was missing, but never overrides what was sent.
    let inputs: Vec<Map> =
        sent.inputs.iter().zip(&returned.inputs).map(|(sent, returned)| overlay(returned, sent)).collect();
    let mut digests = transaction.clone().map(|transaction| Digests::new(transaction, &inputs));
    let mut observations = Vec::new();
    for (index, field, entry) in added(sent, returned) {
        let location = Location::input(index);
        let (Ok(transaction), Ok(digests)) = (&transaction, &mut digests) else {
            let summary = "signed a transaction whose locktime cannot be determined";
            return vec![Observation::violation(&rules::LOCKTIME_DETERMINATION, summary)];
        };
        let outpoint = transaction.input[index].previous_output;
        let disagree = spend::utxos_disagree(&inputs[index], outpoint);
        if disagree && (digests.verifies(index, field, entry) || digests.verifies_as_claimed(index, field, entry)) {
            // BIP174 has no rule for this, nor for which of the two a signature should commit to.
            let summary = format!("signed {location} although its two UTXO forms disagree");
            observations.push(
                Observation::new(&rules::SIGNER_CHECKS_INPUT, Label::Unspecified, summary)
                    .about(field::IN_WITNESS_UTXO),
            );
        } else if let Err(unsignable) = spend::check_signable(&inputs[index], outpoint) {
            let summary = format!("signed {location} although its {} {}", unsignable.field, unsignable.problem);
            observations.push(Observation::violation(&rules::SIGNER_CHECKS_INPUT, summary).about(unsignable.field));
        } else if !digests.verifies(index, field, entry) {
            let summary =
                format!("added a {field} to {location} that does not verify for the transaction it was given");
            observations.push(Observation::violation(&rules::SIGNATURE_VALID, summary).about(field));
        }
        let used = sighash_type(field, &entry.value);
        if let Some(declared) =
            inputs[index].get_u32(field::IN_SIGHASH_TYPE).filter(|&declared| declared != u32::from(used))
        {
            // 0 is no ECDSA type, and Core reads it as "the default".
            let open = field == field::IN_PARTIAL_SIG && (declared, used) == (0, 1);
            let label = if open { Label::Unspecified } else { Label::Violation };
            let summary = format!("signed {location} with sighash type {used:#04x}, but it declares {declared:#04x}");
            observations
                .push(Observation::new(&rules::SIGNER_SIGHASH_TYPE, label, summary).about(field::IN_SIGHASH_TYPE));
        }
    }
    observations
}

/// `over`, and the entries of `under` whose keys it lacks.
fn overlay(under: &Map, over: &Map) -> Map {
    let keys: std::collections::HashSet<_> = over.0.iter().map(Entry::key).collect();
    Map(over.0.iter().chain(under.0.iter().filter(|entry| !keys.contains(&entry.key()))).cloned().collect())
}
