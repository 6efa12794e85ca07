//! rust-bitcoin, with rust-miniscript as its finalizer.

#[cfg(feature = "before-0-32-6")]
mod origins;

use std::collections::BTreeMap;
use std::process::ExitCode;

use bitcoin::psbt::Psbt;
use bitcoin::secp256k1::Secp256k1;
use bitcoin::{PrivateKey, consensus};
use miniscript::psbt::PsbtExt;
use psbt_farm_kit::{Adapter, Codec, Failure, Grant, Outcome, ScriptType, Shape, identity};

/// Before 0.32, `Psbt::sign` says that it does not support Taproot.
const SIGNED_TYPES: &[ScriptType] = if cfg!(feature = "before-0-32") { ScriptType::ECDSA } else { ScriptType::ALL };

fn main() -> ExitCode {
    let codec = Codec::<Psbt> {
        parse: |psbt| Ok(psbt.parse()?),
        serialize: |psbt| Ok(psbt.to_string()),
        shape: |psbt| Shape { version: psbt.version, inputs: psbt.inputs.len(), outputs: psbt.outputs.len() },
    };
    Adapter::new(identity!("bitcoin"), &[0], codec)
        .features(&["native-base64", "bip371-fields"])
        .roundtrip(ScriptType::ALL)
        .sign(SIGNED_TYPES, sign)
        .combine(ScriptType::ALL, combine)
        .finalize(ScriptType::ALL, finalize)
        .finalize_inputs(ScriptType::ALL, finalize_input)
        .extract(ScriptType::ALL, extract)
        .serve()
}

fn sign(mut psbt: Psbt, grant: &Grant) -> Outcome<Psbt> {
    let secp = Secp256k1::new();
    let keys: BTreeMap<_, _> =
        (grant.keys_from_wif(PrivateKey::from_wif)?.into_iter()).map(|key| (key.public_key(&secp), key)).collect();
    #[cfg(feature = "before-0-32-6")]
    let keys = origins::Keys::new(keys, &psbt);
    psbt.sign(&keys, &secp).map_err(|(_, errors)| Failure::per_input(errors))?;
    Ok(psbt)
}

fn combine(mut psbt: Psbt, other: Psbt) -> Outcome<Psbt> {
    psbt.combine(other)?;
    Ok(psbt)
}

fn finalize(mut psbt: Psbt, _: &Grant) -> Outcome<Psbt> {
    psbt.finalize_mut(&Secp256k1::verification_only()).map_err(|errors| {
        // Each already names its input and its cause.
        let messages: Vec<_> = errors.iter().map(ToString::to_string).collect();
        Failure::library(messages.join("; "))
    })?;
    Ok(psbt)
}

fn finalize_input(mut psbt: Psbt, index: usize) -> Outcome<Psbt> {
    psbt.finalize_inp_mut(&Secp256k1::verification_only(), index)?;
    Ok(psbt)
}

/// Uses rust-bitcoin's own extractor, since miniscript's would put its checks in front of it.
fn extract(psbt: Psbt) -> Outcome<Vec<u8>> {
    let transaction = psbt.extract_tx();
    #[cfg(not(feature = "before-0-31"))]
    let transaction = transaction?;
    Ok(consensus::serialize(&transaction))
}
