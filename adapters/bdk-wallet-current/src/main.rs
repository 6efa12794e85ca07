//! bdk_wallet, which signs and finalizes through a `Wallet` and leaves the rest to the `Psbt` that it re-exports.

use std::process::ExitCode;

use bdk_wallet::bitcoin::{Network, Psbt, consensus};
use bdk_wallet::{SignOptions, Wallet};
use psbt_farm_kit::{Adapter, Codec, Failure, Grant, Outcome, ScriptType, Shape, identity};

fn main() -> ExitCode {
    let codec = Codec::<Psbt> {
        parse: |psbt| Ok(psbt.parse()?),
        serialize: |psbt| Ok(psbt.to_string()),
        shape: |psbt| Shape { version: psbt.version, inputs: psbt.inputs.len(), outputs: psbt.outputs.len() },
    };
    Adapter::new(identity!("bdk_wallet"), &[0], codec)
        .features(&["native-base64", "bip371-fields"])
        .roundtrip(ScriptType::ALL)
        .sign(ScriptType::ALL, sign)
        .combine(ScriptType::ALL, combine)
        .finalize(ScriptType::ALL, finalize)
        .extract(ScriptType::ALL, extract)
        .serve()
}

/// One wallet for each descriptor. A descriptor that makes no wallet says nothing about the PSBT.
fn wallets(grant: &Grant) -> Outcome<Vec<Wallet>> {
    const NO_WALLET: &str = "reference.wallet_failed";
    if grant.descriptors.is_empty() {
        return Err(Failure::new(NO_WALLET, "the grant has no descriptor"));
    }
    let wallet = |descriptor: &String| {
        Wallet::create_single(descriptor.clone())
            .network(Network::Regtest)
            .create_wallet_no_persist()
            .map_err(Failure::classed(NO_WALLET))
    };
    grant.descriptors.iter().map(wallet).collect()
}

fn sign(mut psbt: Psbt, grant: &Grant) -> Outcome<Psbt> {
    let options = SignOptions { try_finalize: false, allow_all_sighashes: true, ..SignOptions::default() };
    for wallet in wallets(grant)? {
        wallet.sign(&mut psbt, options.clone())?;
    }
    Ok(psbt)
}

fn combine(mut psbt: Psbt, other: Psbt) -> Outcome<Psbt> {
    psbt.combine(other)?;
    Ok(psbt)
}

fn finalize(mut psbt: Psbt, grant: &Grant) -> Outcome<Psbt> {
    // A wallet finalizes its own inputs and says whether all are now final, so the last answer counts.
    let mut finalized = false;
    for wallet in wallets(grant)? {
        finalized = wallet.finalize_psbt(&mut psbt, SignOptions::default())?;
    }
    if !finalized {
        return Err(Failure::library("Wallet::finalize_psbt returned false"));
    }
    Ok(psbt)
}

fn extract(psbt: Psbt) -> Outcome<Vec<u8>> {
    Ok(consensus::serialize(&psbt.extract_tx()?))
}
