//! The musig2 crate as a BIP373 participant. It knows nothing of PSBTs, so rust-bitcoin carries them.

mod nonces;
mod spend;

use std::process::ExitCode;

use bitcoin::{PrivateKey, Psbt, taproot};
use musig2::secp::Scalar;
use musig2::{AggNonce, PartialSignature, PubNonce, SecNonce};
use psbt_farm_kit::{Adapter, Codec, Failure, Grant, Musig2, Outcome, ScriptType, Shape, identity};

use crate::nonces::{Binding, SecretNonces};
use crate::spend::{Contribution, Spend};

fn main() -> ExitCode {
    let codec = Codec::<Psbt> {
        parse: |psbt| Ok(psbt.parse()?),
        serialize: |psbt| Ok(psbt.to_string()),
        shape: |psbt| Shape { version: psbt.version, inputs: psbt.inputs.len(), outputs: psbt.outputs.len() },
    };
    Adapter::new(identity!("musig2"), &[0], codec)
        .features(&["companion-parser", "native-base64", "randomized-signatures"])
        .roundtrip(&[ScriptType::P2trKeypath])
        .musig2(Participant::default())
        .serve()
}

#[derive(Default)]
struct Participant {
    secret_nonces: SecretNonces,
}

impl Musig2<Psbt> for Participant {
    fn nonce(&mut self, psbt: Psbt, grant: &Grant, session_id: &str) -> Outcome<Psbt> {
        let spend = Spend::read(psbt)?;
        let (secret, binding) = granted_key(grant, &spend)?;
        let mut seed = [0; 32];
        getrandom::getrandom(&mut seed).map_err(Failure::classed("reference.randomness"))?;
        let nonce = SecNonce::generate(seed, secret, spend.aggregate_key(), spend.sighash, session_id);
        let public_nonce = nonce.public_nonce().serialize();
        self.secret_nonces.keep(session_id, binding, nonce)?;
        Ok(spend.with(Contribution::PublicNonce, binding.key, &public_nonce))
    }

    fn partial_sign(&mut self, psbt: Psbt, grant: &Grant, session_id: &str) -> Outcome<Psbt> {
        let spend = Spend::read(psbt)?;
        let (secret, binding) = granted_key(grant, &spend)?;
        let aggregate_nonce = AggNonce::sum(public_nonces(&spend)?);
        let nonce = self.secret_nonces.take(session_id, binding)?;
        let signature: PartialSignature =
            musig2::sign_partial(&spend.keys, secret, nonce, &aggregate_nonce, spend.sighash)?;
        Ok(spend.with(Contribution::PartialSignature, binding.key, &signature.serialize()))
    }

    fn aggregate(&self, psbt: Psbt) -> Outcome<Psbt> {
        let spend = Spend::read(psbt)?;
        let nonces = public_nonces(&spend)?;
        let aggregate_nonce = AggNonce::sum(&nonces);
        let mut partials = Vec::new();
        for (&key, nonce) in spend.keys.pubkeys().iter().zip(&nonces) {
            let partial = PartialSignature::from_slice(spend.get(Contribution::PartialSignature, key)?)?;
            musig2::verify_partial(&spend.keys, partial, &aggregate_nonce, key, nonce, spend.sighash)
                .map_err(Failure::classed("musig2.partial_verify"))?;
            partials.push(partial);
        }
        let signature: [u8; 64] =
            musig2::aggregate_partial_signatures(&spend.keys, &aggregate_nonce, partials, spend.sighash)?;
        Ok(spend.with_key_signature(taproot::Signature::from_slice(&signature)?))
    }
}

fn granted_key(grant: &Grant, spend: &Spend) -> Outcome<(Scalar, Binding)> {
    let [key] = grant.keys_from_wif(PrivateKey::from_wif)?[..] else {
        let message = "a MuSig2 participant needs a grant of exactly one key";
        return Err(Failure::new("reference.grant_unusable", message));
    };
    let secret = Scalar::from_slice(&key.inner.secret_bytes())?;
    let binding = Binding { sighash: spend.sighash, key: secret.base_point_mul() };
    Ok((secret, binding))
}

fn public_nonces(spend: &Spend) -> Outcome<Vec<PubNonce>> {
    (spend.keys.pubkeys().iter())
        .map(|&key| Ok(PubNonce::from_bytes(spend.get(Contribution::PublicNonce, key)?)?))
        .collect()
}
