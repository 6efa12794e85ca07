//! The `v2` module of psbt-v2, through its role types.
//!
//! The crate's `v0` module is a copy of rust-bitcoin's with a type of its own. Nothing in the crate
//! chooses between the two or converts one to the other, so only version 2 is claimed.

mod construct;

use std::collections::BTreeMap;
use std::process::ExitCode;

use psbt_farm_kit::{Adapter, Codec, Failure, Grant, Outcome, ScriptType, Shape, identity};
use psbt_v2::bitcoin::secp256k1::Secp256k1;
use psbt_v2::bitcoin::{PrivateKey, consensus};
use psbt_v2::v2::{Extractor, Finalizer, Psbt, Signer};

/// `Signer::sign` says that it does not support Taproot.
const SIGNED_TYPES: &[ScriptType] = ScriptType::ECDSA;

const SILENT_PAYMENTS: &[&str] = if cfg!(feature = "before-0-3") { &[] } else { &["bip375-fields"] };

fn main() -> ExitCode {
    let codec = Codec::<Psbt> {
        parse: |psbt| Ok(psbt.parse()?),
        serialize: |psbt| Ok(psbt.to_string()),
        shape: |psbt| Shape {
            version: psbt.global.version.to_u32(),
            inputs: psbt.inputs.len(),
            outputs: psbt.outputs.len(),
        },
    };
    Adapter::new(identity!("psbt-v2"), &[2], codec)
        .features(&["native-base64", "bip371-fields"])
        .features(SILENT_PAYMENTS)
        .roundtrip(ScriptType::ALL)
        .sign(SIGNED_TYPES, sign)
        .combine(ScriptType::ALL, combine)
        .finalize(ScriptType::ALL, finalize)
        .extract(ScriptType::ALL, extract)
        .construct(ScriptType::ALL, construct::CALLS)
        .serve()
}

fn sign(psbt: Psbt, grant: &Grant) -> Outcome<Psbt> {
    let secp = Secp256k1::new();
    let keys: BTreeMap<_, _> =
        (grant.keys_from_wif(PrivateKey::from_wif)?.into_iter()).map(|key| (key.public_key(&secp), key)).collect();
    let (psbt, _) = Signer::new(psbt)?.sign(&keys, &secp).map_err(|(_, errors)| Failure::per_input(errors))?;
    Ok(psbt)
}

fn combine(psbt: Psbt, other: Psbt) -> Outcome<Psbt> {
    Ok(psbt.combine_with(other)?)
}

fn finalize(psbt: Psbt, _: &Grant) -> Outcome<Psbt> {
    Ok(Finalizer::new(psbt)?.finalize(&Secp256k1::verification_only())?)
}

fn extract(psbt: Psbt) -> Outcome<Vec<u8>> {
    Ok(consensus::serialize(&Extractor::new(psbt)?.extract_tx()?))
}
