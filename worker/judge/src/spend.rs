//! What an input spends, and whether its fields agree about that.

use bitcoin::{
    OutPoint, Script, ScriptBuf, TapNodeHash, Transaction, TxOut, XOnlyPublicKey, hashes::Hash, taproot::ControlBlock,
};

use crate::{Field, Map, field, shape, signature::SECP, transaction::decoded};

/// The spent output according to the previous transaction, if that has the right txid.
pub fn proven_output(input: &Map, outpoint: OutPoint) -> Option<TxOut> {
    let previous: Transaction = decoded(input, field::IN_NON_WITNESS_UTXO)?;
    let output = previous.output.get(outpoint.vout as usize)?;
    (previous.compute_txid() == outpoint.txid).then(|| output.clone())
}

/// The spent output: proven if it can be, or else as the witness UTXO claims.
pub fn spent_output(input: &Map, outpoint: OutPoint) -> Option<TxOut> {
    proven_output(input, outpoint).or_else(|| decoded(input, field::IN_WITNESS_UTXO))
}

/// Whether an input has both UTXO forms, and they are not the same output.
pub fn utxos_disagree(input: &Map, outpoint: OutPoint) -> bool {
    let claimed = decoded::<TxOut>(input, field::IN_WITNESS_UTXO);
    claimed.is_some_and(|claimed| proven_output(input, outpoint).is_some_and(|proven| proven != claimed))
}

/// Which digest an input is signed with, and the script that goes into it.
#[derive(Debug, PartialEq, Eq)]
pub enum Spend {
    Legacy(ScriptBuf),
    SegwitV0(ScriptBuf),
    Taproot,
}

/// A condition of BIP174's "Data Signers Check For" that does not hold.
#[derive(Debug, PartialEq, Eq)]
pub struct Unsignable {
    pub field: Field,
    pub problem: &'static str,
}

/// Follows an output's script through the input's redeem and witness scripts.
///
/// # Errors
///
/// Names the script that is missing or is not the one committed to.
pub fn resolve(input: &Map, script_pubkey: &Script) -> Result<Spend, Unsignable> {
    let inner = |field, outer: &Script, wrap: fn(&Script) -> ScriptBuf| match input.get(field).map(Script::from_bytes) {
        Some(script) if wrap(script) == *outer => Ok(script),
        Some(_) => Err(Unsignable { field, problem: "is not the script that the output commits to" }),
        None => Err(Unsignable { field, problem: "is missing" }),
    };
    if script_pubkey.is_p2tr() {
        return Ok(Spend::Taproot);
    }
    let mut script = script_pubkey;
    if script.is_p2sh() {
        script = inner(field::IN_REDEEM_SCRIPT, script, Script::to_p2sh)?;
    }
    Ok(if let Some(script_code) = script.p2wpkh_script_code() {
        Spend::SegwitV0(script_code)
    } else if script.is_p2wsh() {
        Spend::SegwitV0(inner(field::IN_WITNESS_SCRIPT, script, Script::to_p2wsh)?.to_owned())
    } else {
        Spend::Legacy(script.to_owned())
    })
}

/// Makes the checks that BIP174 asks of a signer before it signs an input.
///
/// # Errors
///
/// Returns the first that fails.
pub fn check_signable(input: &Map, outpoint: OutPoint) -> Result<(), Unsignable> {
    let proven = proven_output(input, outpoint).is_some();
    if input.has(field::IN_NON_WITNESS_UTXO) && !proven {
        return Err(Unsignable { field: field::IN_NON_WITNESS_UTXO, problem: "is not the transaction being spent" });
    }
    let missing = Unsignable { field: field::IN_WITNESS_UTXO, problem: "is missing, as is the previous transaction" };
    match resolve(input, &spent_output(input, outpoint).ok_or(missing)?.script_pubkey)? {
        Spend::Legacy(_) if !proven => {
            Err(Unsignable { field: field::IN_WITNESS_UTXO, problem: "is all that is known of a non-witness input" })
        }
        _ => Ok(()),
    }
}

/// Whether an entry is a script or Taproot commitment that `script_pubkey` does not commit to.
pub(crate) fn contradicts(map: &Map, field: Field, key_data: &[u8], script_pubkey: &Script) -> bool {
    let script = |field| map.get(field).map(Script::from_bytes);
    let output_key =
        || XOnlyPublicKey::from_slice(script_pubkey.as_bytes().get(2..).filter(|_| script_pubkey.is_p2tr())?).ok();
    let tweaks_to_output = |internal: Field, root: Option<TapNodeHash>| {
        let internal = XOnlyPublicKey::from_slice(map.get(internal)?).ok()?;
        Some(ScriptBuf::new_p2tr(&SECP, internal, Some(root?)) == *script_pubkey)
    };
    let fits = match field {
        field::IN_REDEEM_SCRIPT | field::OUT_REDEEM_SCRIPT => {
            script(field).map(|redeem| redeem.to_p2sh() == *script_pubkey)
        }
        field::IN_WITNESS_SCRIPT | field::OUT_WITNESS_SCRIPT => script(field)
            .map(Script::to_p2wsh)
            .map(|program| program == *script_pubkey || program.to_p2sh() == *script_pubkey),
        field::IN_TAP_LEAF_SCRIPT => map.get_keyed(field, key_data).and_then(<[u8]>::split_last).map(|(_, leaf)| {
            let proof = ControlBlock::decode(key_data).ok().zip(output_key());
            proof.is_some_and(|(proof, key)| proof.verify_taproot_commitment(&SECP, key, Script::from_bytes(leaf)))
        }),
        field::IN_TAP_INTERNAL_KEY | field::OUT_TAP_INTERNAL_KEY if !script_pubkey.is_p2tr() => Some(false),
        // An internal key alone proves nothing: the tree may be known to someone else.
        field::IN_TAP_INTERNAL_KEY | field::IN_TAP_MERKLE_ROOT => {
            let root = map.get(field::IN_TAP_MERKLE_ROOT).and_then(|root| TapNodeHash::from_slice(root).ok());
            tweaks_to_output(field::IN_TAP_INTERNAL_KEY, root)
        }
        field::OUT_TAP_INTERNAL_KEY | field::OUT_TAP_TREE => {
            tweaks_to_output(field::OUT_TAP_INTERNAL_KEY, map.get(field::OUT_TAP_TREE).and_then(shape::tap_tree_root))
        }
        _ => None,
    };
    fits == Some(false)
}
