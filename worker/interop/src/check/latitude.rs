//! Where the BIPs leave a parser free. A scenario knows this of its own PSBT; of a user's it has to be worked out.

use bitcoin::{
    hashes::{Hash, hash160, ripemd160, sha256, sha256d},
    secp256k1::{PublicKey, ecdsa::Signature},
};
use farm_judge::{Entry, Field, Malformed, Map, Psbt, Rule, field::*, rules, spend};
use farm_proto::{Label, Library, adapter::feature};

use crate::job::Leave;

/// The leave to refuse a PSBT that has the right form, because of what it says.
pub fn to_refuse(psbt: &Psbt) -> Option<Leave> {
    let Ok(transaction) = psbt.unsigned_transaction() else {
        return Some((&rules::LOCKTIME_DETERMINATION, Label::Allowed));
    };
    let contradicts_itself = transaction.input.iter().zip(&psbt.inputs).any(|(input, map)| {
        let outpoint = input.previous_output;
        let is_unfit = spend::check_signable(map, outpoint).is_err_and(|unfit| map.has(unfit.field));
        is_unfit || spend::utxos_disagree(map, outpoint)
    });
    let has_empty_final =
        |map: &Map| map.get(IN_FINAL_SCRIPTSIG) == Some(&[]) || map.get(IN_FINAL_SCRIPTWITNESS) == Some(&[0]);
    let has_senseless = psbt.maps().any(|(location, map)| {
        map.0.iter().any(|entry| is_senseless(Field { scope: location.scope, key_type: entry.key_type }, entry))
    });
    let doubts = [
        (!psbt.amounts_in_range(), &rules::MONEY_RANGE),
        (psbt.inputs.iter().any(has_empty_final), &rules::EMPTY_FINAL_OMITTED),
        (contradicts_itself, &rules::SIGNER_CHECKS_INPUT),
        (has_senseless, &rules::VALID_ACCEPTED),
    ];
    doubts.into_iter().find(|(holds, _)| *holds).map(|(_, rule)| (rule, Label::Unspecified))
}

fn is_senseless(field: Field, Entry { key_data, value, .. }: &Entry) -> bool {
    let is_no_key = || PublicKey::from_slice(key_data).is_err();
    match field {
        IN_REDEEM_SCRIPT | IN_WITNESS_SCRIPT | OUT_REDEEM_SCRIPT | OUT_WITNESS_SCRIPT => value.is_empty(),
        IN_PARTIAL_SIG => is_no_key() || value.split_last().is_none_or(|(_, der)| Signature::from_der(der).is_err()),
        IN_BIP32_DERIVATION | OUT_BIP32_DERIVATION => is_no_key(),
        IN_RIPEMD160 => ripemd160::Hash::hash(value)[..] != key_data[..],
        IN_SHA256 => sha256::Hash::hash(value)[..] != key_data[..],
        IN_HASH160 => hash160::Hash::hash(value)[..] != key_data[..],
        IN_HASH256 => sha256d::Hash::hash(value)[..] != key_data[..],
        _ => false,
    }
}

/// What it is for `library` to accept a PSBT with this problem.
pub fn to_accept(problem: &Malformed, library: &Library) -> (&'static Rule, Label) {
    let label = match problem {
        Malformed::DuplicateKey { .. } => return (&rules::KEYS_UNIQUE, Label::Violation),
        // BIP174 demands the shortest form of a key type, and is silent on lengths and on what follows the last map.
        Malformed::NonMinimal { is_key_type: false, .. } | Malformed::TrailingBytes(_) => Label::Unspecified,
        // A library that does not know a field is right to pass it on.
        Malformed::Field { field, .. } if !knows(library, *field) => Label::Allowed,
        _ => Label::Violation,
    };
    (&rules::INVALID_REJECTED, label)
}

fn knows(library: &Library, field: Field) -> bool {
    match field.definition().map(|definition| definition.bip) {
        Some(174) => true,
        Some(370) => library.bundle.as_ref().is_ok_and(|bundle| bundle.capabilities.psbt_versions.contains(&2)),
        Some(371) => library.has_feature(feature::BIP371_FIELDS),
        Some(373) => library.has_feature(feature::BIP373_FIELDS),
        Some(375) => library.has_feature(feature::BIP375_FIELDS),
        _ => false,
    }
}
