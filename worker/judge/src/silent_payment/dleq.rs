//! BIP374: a proof that a share is a scan key times the secret of a public key.

use bitcoin::secp256k1::{PublicKey, Scalar, SecretKey, constants::GENERATOR_X};

use crate::signature::SECP;
use crate::tagged::tagged_hash;

/// What a proof is about, in the BIP's letters: `G`, `B` and `m`.
#[derive(Clone, Copy)]
pub struct Setting {
    pub generator: PublicKey,
    pub base: PublicKey,
    pub message: Option<[u8; 32]>,
}

impl Setting {
    /// As BIP375 has it: the curve's own generator, and no message.
    pub fn for_scan_key(base: PublicKey) -> Self {
        let generator = PublicKey::from_slice(&[&[2], &GENERATOR_X[..]].concat()).expect("the generator is a point");
        Self { generator, base, message: None }
    }

    /// The share `C` of `secret`, and its proof. `None` where the BIP fails, which takes a hash outside the group.
    pub fn prove(&self, secret: SecretKey, auxiliary: &[u8; 32]) -> Option<(PublicKey, [u8; 64])> {
        let (key, share) = self.multiples(secret.into())?;
        let mask = tagged_hash("BIP0374/aux", &[auxiliary]);
        let masked: [u8; 32] = std::array::from_fn(|index| secret[index] ^ mask[index]);
        let nonce = tagged_hash("BIP0374/nonce", &[&masked, &key.serialize(), &share.serialize(), self.message()]);
        let nonce = Scalar::from_be_bytes(nonce).ok()?;
        let challenge = self.challenge(key, share, self.multiples(nonce)?);
        let response = secret.mul_tweak(&Scalar::from_be_bytes(challenge).ok()?).ok()?.add_tweak(&nonce).ok()?;
        Some((share, [challenge, response.secret_bytes()].concat().try_into().ok()?))
    }

    /// Whether one secret takes the generator to `key` and the base to `share`.
    pub fn verifies(&self, key: PublicKey, share: PublicKey, proof: &[u8]) -> bool {
        let recomputed = || {
            let scalar = |bytes: &[u8]| Scalar::from_be_bytes(bytes.try_into().ok()?).ok();
            let (challenge, response) = proof.split_at_checked(32)?;
            let (challenge, (of_generator, of_base)) = (scalar(challenge)?, self.multiples(scalar(response)?)?);
            let less = |point: PublicKey, public: PublicKey| {
                point.combine(&public.mul_tweak(&SECP, &challenge).ok()?.negate(&SECP)).ok()
            };
            Some(self.challenge(key, share, (less(of_generator, key)?, less(of_base, share)?)))
        };
        recomputed().is_some_and(|challenge| proof.starts_with(&challenge))
    }

    fn multiples(&self, scalar: Scalar) -> Option<(PublicKey, PublicKey)> {
        self.generator.mul_tweak(&SECP, &scalar).ok().zip(self.base.mul_tweak(&SECP, &scalar).ok())
    }

    fn challenge(&self, key: PublicKey, share: PublicKey, nonces: (PublicKey, PublicKey)) -> [u8; 32] {
        let points = [key, self.base, share, self.generator, nonces.0, nonces.1].map(|point| point.serialize());
        tagged_hash("BIP0374/challenge", &[points.as_flattened(), self.message()])
    }

    fn message(&self) -> &[u8] {
        self.message.as_ref().map_or(&[], |message| message)
    }
}
