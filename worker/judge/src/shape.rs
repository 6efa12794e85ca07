//! The form that each field's key data and value must have (BIP174: "All keys must have the data that they specify").

use bitcoin::{
    Script, TapLeafHash, TapNodeHash, Transaction, TxOut, VarInt, Witness,
    absolute::LOCK_TIME_THRESHOLD,
    consensus::{Decodable, deserialize},
    secp256k1::{PublicKey, XOnlyPublicKey},
    taproot::{ControlBlock, LeafVersion, TAPROOT_CONTROL_MAX_NODE_COUNT},
};
use farm_proto::Scope;

use crate::{Entry, Field, Malformed, Map, Psbt, field, wire::take_prefixed};

#[derive(Clone, Copy)]
pub(crate) enum Shape {
    Any,
    Empty,
    NotEmpty,
    Bytes(usize),
    Transaction,
    Output,
    Witness,
    /// Compressed or not.
    PublicKey,
    /// A compressed public key.
    Point,
    Points,
    XOnlyKey,
    Xpub,
    Origin,
    TapOrigin,
    Schnorr,
    ControlBlock,
    TapTree,
    /// A MuSig2 participant, the aggregate key and perhaps a leaf hash.
    Participant,
    /// A scan key and a spend key.
    SilentPaymentAddress,
    Time,
    Height,
    ProprietaryKey,
}

impl Shape {
    pub(crate) fn fits(self, bytes: &[u8]) -> bool {
        let as_u32 = || bytes.try_into().ok().map(u32::from_le_bytes);
        match self {
            Self::Any => true,
            Self::Empty => bytes.is_empty(),
            Self::NotEmpty => !bytes.is_empty(),
            Self::Bytes(length) => bytes.len() == length,
            Self::Transaction => deserialize::<Transaction>(bytes).is_ok(),
            Self::Output => deserialize::<TxOut>(bytes).is_ok(),
            Self::Witness => deserialize::<Witness>(bytes).is_ok(),
            Self::PublicKey => matches!((bytes.len(), bytes.first()), (33, Some(2 | 3)) | (65, Some(4))),
            Self::Point => bytes.len() == 33 && PublicKey::from_slice(bytes).is_ok(),
            Self::Points => !bytes.is_empty() && bytes.chunks(33).all(|key| Self::Point.fits(key)),
            Self::XOnlyKey => XOnlyPublicKey::from_slice(bytes).is_ok(),
            Self::Xpub => {
                bytes.len() == 78 && Self::Point.fits(&bytes[45..]) && (bytes[4] > 0 || bytes[5..13] == [0; 8])
            }
            Self::Origin => !bytes.is_empty() && bytes.len().is_multiple_of(4),
            Self::TapOrigin => tap_origin(bytes).is_some_and(|(_, origin)| Self::Origin.fits(origin)),
            Self::Schnorr => matches!(bytes.get(64..), Some([] | [0x01..=0x03 | 0x81..=0x83])),
            Self::ControlBlock => ControlBlock::decode(bytes).is_ok(),
            Self::TapTree => tap_tree_root(bytes).is_some(),
            Self::Participant => matches!(bytes.len(), 66 | 98) && Self::Points.fits(&bytes[..66]),
            Self::SilentPaymentAddress => bytes.len() == 66 && Self::Points.fits(bytes),
            Self::Time => as_u32().is_some_and(|time| time >= LOCK_TIME_THRESHOLD),
            Self::Height => as_u32().is_some_and(|height| (1..LOCK_TIME_THRESHOLD).contains(&height)),
            Self::ProprietaryKey => {
                let mut rest = bytes;
                take_prefixed(&mut rest).is_some() && VarInt::consensus_decode(&mut rest).is_ok()
            }
        }
    }
}

/// Splits a Taproot key origin into its leaf hashes and its fingerprint and path.
pub(crate) fn tap_origin(mut value: &[u8]) -> Option<(&[u8], &[u8])> {
    let hashes = usize::try_from(VarInt::consensus_decode(&mut value).ok()?.0).ok()?;
    value.split_at_checked(hashes.checked_mul(32)?)
}

/// The Merkle root of `PSBT_OUT_TAP_TREE`, if it is one complete tree in depth-first order.
pub(crate) fn tap_tree_root(mut value: &[u8]) -> Option<TapNodeHash> {
    let mut open: Vec<(u8, TapNodeHash)> = Vec::new();
    while let Some(&[mut depth, version]) = value.split_off(..2) {
        if usize::from(depth) > TAPROOT_CONTROL_MAX_NODE_COUNT {
            return None;
        }
        let script = Script::from_bytes(take_prefixed(&mut value)?);
        let mut node = TapLeafHash::from_script(script, LeafVersion::from_consensus(version).ok()?).into();
        while let Some((_, sibling)) = open.pop_if(|(open_depth, _)| *open_depth == depth) {
            node = TapNodeHash::from_node_hashes(sibling, node);
            depth = depth.checked_sub(1)?;
        }
        if open.last().is_some_and(|(open_depth, _)| *open_depth > depth) {
            return None;
        }
        open.push((depth, node));
    }
    match open[..] {
        [(0, root)] if value.is_empty() => Some(root),
        _ => None,
    }
}

pub(crate) fn check(psbt: &Psbt) -> Result<(), Malformed> {
    let version = psbt.version();
    for (location, map) in psbt.maps() {
        for entry in &map.0 {
            let field = Field { scope: location.scope, key_type: entry.key_type };
            if let Some(problem) = problem(field, entry, version) {
                return Err(Malformed::Field { location, field, problem });
            }
        }
        if version == 2
            && let Some(field) = missing_from_v2(location.scope, map)
        {
            return Err(Malformed::Field { location, field, problem: "is missing" });
        }
    }
    Ok(())
}

fn problem(field: Field, entry: &Entry, version: u32) -> Option<&'static str> {
    let definition = field.definition()?;
    if definition.only_version.is_some_and(|only| only != version) {
        return Some("belongs to the other PSBT version");
    }
    if !definition.key_data.fits(&entry.key_data) {
        return Some("has key data of the wrong form");
    }
    if !definition.value.fits(&entry.value) {
        return Some("has a value of the wrong form");
    }
    match field {
        field::GLOBAL_XPUB if usize::from(entry.key_data[4]) != entry.value.len() / 4 - 1 => {
            Some("has a path whose length is not the key's depth")
        }
        field::IN_TAP_LEAF_SCRIPT if entry.value.last() != Some(&(entry.key_data[0] & 0xfe)) => {
            Some("has another leaf version than its control block")
        }
        _ => None,
    }
}

fn missing_from_v2(scope: Scope, map: &Map) -> Option<Field> {
    let required: &[Field] = match scope {
        Scope::Global => &[field::GLOBAL_TX_VERSION],
        Scope::Input => &[field::IN_PREVIOUS_TXID, field::IN_OUTPUT_INDEX],
        // BIP375: a silent payment's script is computed later, and a label needs an address.
        Scope::Output if map.has(field::OUT_SP_V0_INFO) || map.has(field::OUT_SP_V0_LABEL) => {
            &[field::OUT_AMOUNT, field::OUT_SP_V0_INFO]
        }
        Scope::Output => &[field::OUT_AMOUNT, field::OUT_SCRIPT],
    };
    required.iter().copied().find(|&field| !map.has(field))
}
