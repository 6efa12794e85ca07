//! rust-bitcoin, with rust-miniscript as its finalizer.

use std::collections::BTreeMap;
use std::process::ExitCode;

use bitcoin::secp256k1::Secp256k1;
use bitcoin::{PrivateKey, Psbt, consensus};
use miniscript::psbt::PsbtExt;
use psbt_farm_kit::{Adapter, Codec, Failure, Grant, Outcome, ScriptType, Shape, identity};

fn main() -> ExitCode {
    let codec = Codec::<Psbt> {
        parse: |psbt| Ok(psbt.parse()?),
        serialize: |psbt| Ok(psbt.to_string()),
        shape: |psbt| Shape { version: psbt.version, inputs: psbt.inputs.len(), outputs: psbt.outputs.len() },
    };
    Adapter::new(identity!("bitcoin"), &[0], codec)
        .features(&["native-base64", "bip371-fields"])
        .roundtrip(ScriptType::ALL)
        .sign(ScriptType::ALL, sign)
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
    Ok(consensus::serialize(&psbt.extract_tx()?))
}
