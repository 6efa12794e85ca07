//! BIP352, Creating outputs.

use bitcoin::{
    OutPoint, ScriptBuf,
    consensus::serialize,
    key::TweakedPublicKey,
    secp256k1::{PublicKey, Scalar, SecretKey},
};

use crate::signature::SECP;
use crate::tagged::tagged_hash;

/// `K_max`: the most outputs that one transaction may have for one scan key.
const MAX_OUTPUTS_PER_SCAN_KEY: usize = 2323;

/// `None` for no points, or for the point at infinity.
pub fn sum(points: &[PublicKey]) -> Option<PublicKey> {
    PublicKey::combine_keys(&points.iter().collect::<Vec<_>>()).ok()
}

/// What the sender and one scan key's owner both know.
pub struct SharedSecret(PublicKey);

impl SharedSecret {
    /// From the outpoints of all inputs, the keys of the eligible ones, and the scan key times their secrets.
    pub fn new(outpoints: &[OutPoint], keys: &[PublicKey], share: PublicKey) -> Option<Self> {
        let smallest = outpoints.iter().map(serialize).min()?;
        let input_hash = scalar("BIP0352/Inputs", &[&smallest, &sum(keys)?.serialize()])?;
        share.mul_tweak(&SECP, &input_hash).ok().map(Self)
    }

    /// The script of the scan key's output number `k`, which pays `spend_key`.
    pub fn script(&self, spend_key: PublicKey, k: usize) -> Option<ScriptBuf> {
        let k = (k < MAX_OUTPUTS_PER_SCAN_KEY).then_some(k as u32)?;
        tweaked_script(spend_key, &scalar("BIP0352/SharedSecret", &[&self.0.serialize(), &k.to_be_bytes()])?)
    }
}

/// The tweaked key is the output key as it stands: BIP341's own tweak is not applied.
pub(super) fn tweaked_script(spend_key: PublicKey, tweak: &Scalar) -> Option<ScriptBuf> {
    let (key, _) = spend_key.add_exp_tweak(&SECP, tweak).ok()?.x_only_public_key();
    Some(ScriptBuf::new_p2tr_tweaked(TweakedPublicKey::dangerous_assume_tweaked(key)))
}

fn scalar(tag: &str, parts: &[&[u8]]) -> Option<Scalar> {
    SecretKey::from_slice(&tagged_hash(tag, parts)).ok().map(Scalar::from)
}
