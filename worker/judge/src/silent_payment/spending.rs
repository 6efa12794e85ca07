//! BIP376: spending a silent payment.

use bitcoin::{
    TxOut,
    secp256k1::{PublicKey, Scalar},
};

use super::{Class, Invalid, derivation::tweaked_script};
use crate::{Location, Psbt, field, transaction::decoded};

/// The check that BIP376 asks of a signer, on each input that has a tweak.
///
/// # Errors
///
/// Names the first input whose tweak does not take `spend_key` to the output that it spends.
pub fn check_tweaks(psbt: &Psbt, spend_key: PublicKey) -> Result<(), Invalid> {
    for (index, input) in psbt.inputs.iter().enumerate() {
        let Some(tweak) = input.get(field::IN_SP_TWEAK) else { continue };
        let location = Location::input(index);
        let spent: TxOut = decoded(input, field::IN_WITNESS_UTXO)
            .ok_or_else(|| Class::FieldsInvalid.because(format!("{location} has a tweak but no witness UTXO")))?;
        let tweak = tweak.try_into().ok().and_then(|tweak| Scalar::from_be_bytes(tweak).ok());
        if tweak.and_then(|tweak| tweaked_script(spend_key, &tweak)) != Some(spent.script_pubkey) {
            return Err(Class::OutputKeyMismatch.because(format!("the tweak of {location} gives another key")));
        }
    }
    Ok(())
}
