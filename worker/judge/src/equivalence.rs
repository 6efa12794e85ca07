//! Different bytes that mean the same.

use bitcoin::{Transaction, consensus::deserialize};

use crate::{diff::Difference, field, shape};

/// Why a difference is harmless, if it is.
pub(crate) fn reason(difference: &Difference<'_>) -> Option<&'static str> {
    let Difference { before, after, .. } = *difference;
    let spells_out = |default: &[u8]| before.unwrap_or(default) == after.unwrap_or(default);
    let (same, reason) = match difference.field {
        field::GLOBAL_VERSION => (spells_out(&[0; 4]), "an absent version is 0"),
        field::GLOBAL_TX_MODIFIABLE => (spells_out(&[0]), "absent flags are 0"),
        field::GLOBAL_FALLBACK_LOCKTIME => (spells_out(&[0; 4]), "an absent fallback locktime is 0"),
        field::IN_SEQUENCE => (spells_out(&[0xff; 4]), "an absent sequence is 0xffffffff"),
        // Only dropping these is harmless: BIP174 tells finalizers not to write them.
        field::IN_FINAL_SCRIPTSIG => (after.is_none() && spells_out(&[]), "it was empty"),
        field::IN_FINAL_SCRIPTWITNESS => (after.is_none() && spells_out(&[0]), "it was empty"),
        field::IN_NON_WITNESS_UTXO => {
            let txid = |bytes| deserialize::<Transaction>(bytes).ok().map(|previous| previous.compute_txid());
            (txid(before?)? == txid(after?)?, "only its witnesses differ, so its txid is the same")
        }
        field::OUT_TAP_TREE => {
            (shape::tap_tree_root(before?)? == shape::tap_tree_root(after?)?, "its Merkle root is the same")
        }
        field::IN_TAP_BIP32_DERIVATION | field::OUT_TAP_BIP32_DERIVATION => {
            let sorted = |value| {
                let (hashes, origin) = shape::tap_origin(value)?;
                let mut hashes: Vec<&[u8]> = hashes.chunks(32).collect();
                hashes.sort_unstable();
                Some((hashes, origin))
            };
            (sorted(before?)? == sorted(after?)?, "only the order of its leaf hashes differs")
        }
        _ => return None,
    };
    same.then_some(reason)
}
