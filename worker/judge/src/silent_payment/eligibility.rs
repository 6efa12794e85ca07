//! BIP352, Inputs For Shared Secret Derivation.

use bitcoin::{
    OutPoint, Script, Witness,
    hashes::{Hash, hash160},
    secp256k1::PublicKey,
};

use crate::{Map, field, spend, transaction::decoded};

/// BIP341's `H`, an internal key that nobody has the secret of.
const UNSPENDABLE: &str = "50929b74c1a04954b78b4b6035e97a5e078a5a0f28ec96d547bfee9ace803ac0";

/// What an input gives to the shared secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Eligibility {
    Key(PublicKey),
    Skipped,
    /// It may count, but the PSBT lacks its UTXO, its redeem script or its key.
    Unknown,
}

impl Eligibility {
    /// Reads a final input as the receiver will, and any other from what its updater added.
    pub fn of(input: &Map, outpoint: OutPoint) -> Self {
        let Some(spent) = spend::spent_output(input, outpoint) else { return Self::Unknown };
        let script = spent.script_pubkey.as_script();
        let script_sig = input.get(field::IN_FINAL_SCRIPTSIG).unwrap_or_default();
        let witness: Witness = decoded(input, field::IN_FINAL_SCRIPTWITNESS).unwrap_or_default();
        if script.is_p2tr() {
            return Self::of_taproot(input, script, &witness);
        }
        if script.is_p2pkh() {
            // Anyone can rearrange a scriptSig, so the key may be anywhere in it.
            return Self::of_key_hash(input, &script.as_bytes()[3..23], script_sig.windows(33));
        }
        let program = match script.is_p2sh() {
            true => input.get(field::IN_REDEEM_SCRIPT).or_else(|| last_push(script_sig)).map(Script::from_bytes),
            false => Some(script),
        };
        match program {
            Some(program) if program.is_p2wpkh() => Self::of_key_hash(input, &program.as_bytes()[2..], witness.last()),
            Some(_) => Self::Skipped,
            None => Self::Unknown,
        }
    }

    pub fn key(self) -> Option<PublicKey> {
        match self {
            Self::Key(key) => Some(key),
            Self::Skipped | Self::Unknown => None,
        }
    }

    fn of_taproot(input: &Map, script: &Script, witness: &Witness) -> Self {
        let internal_key = match input.is_final() {
            true => witness.taproot_control_block().and_then(|block| block.get(1..33)),
            false => input.get(field::IN_TAP_INTERNAL_KEY),
        };
        if internal_key.is_some_and(|key| hex::encode(key) == UNSPENDABLE) {
            return Self::Skipped;
        }
        Self::of_compressed(&[&[2], &script.as_bytes()[2..]].concat())
    }

    fn of_key_hash<'a>(input: &Map, hash: &[u8], revealed: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let fits = |key: &&[u8]| hash160::Hash::hash(key)[..] == *hash;
        if input.is_final() {
            return revealed.into_iter().find(fits).map_or(Self::Skipped, Self::of_compressed);
        }
        // BIP375's vectors have P2WPKH scripts that are not their keys' hashes, and its validator believes the origin.
        let origins = || input.all(field::IN_BIP32_DERIVATION).map(|entry| entry.key_data.as_slice());
        origins().find(fits).or_else(|| origins().next()).map_or(Self::Unknown, Self::of_compressed)
    }

    fn of_compressed(key: &[u8]) -> Self {
        PublicKey::from_slice(key).ok().filter(|_| key.len() == 33).map_or(Self::Skipped, Self::Key)
    }
}

fn last_push(script: &[u8]) -> Option<&[u8]> {
    match Script::from_bytes(script).instructions().last()?.ok()? {
        bitcoin::script::Instruction::PushBytes(bytes) => Some(bytes.as_bytes()),
        bitcoin::script::Instruction::Op(_) => None,
    }
}
