//! Every field in BIP174's type registry: its name, its form and what it is for.

use std::fmt;

use farm_proto::Scope;

use crate::shape::Shape;

/// A key type in one kind of map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Field {
    pub scope: Scope,
    pub key_type: u64,
}

/// What a field is for, which decides who may add or remove it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Part of the unsigned transaction.
    Identity,
    /// The PSBT's version and modifiable flags.
    Header,
    Utxo,
    /// What an updater tells signers and finalizers.
    Metadata,
    Signature,
    /// What a MuSig2 or silent payment signer adds on the way to a signature.
    Contribution,
    Final,
    /// Proprietary or unknown.
    Extension,
}

pub struct Definition {
    pub field: Field,
    pub name: &'static str,
    pub bip: u16,
    /// The one PSBT version that may hold the field, if only one may.
    pub only_version: Option<u32>,
    pub purpose: Purpose,
    pub(crate) key_data: Shape,
    pub(crate) value: Shape,
}

macro_rules! registry {
    ($($name:ident = $scope:ident $key_type:literal, $bip:literal, $version:expr, $purpose:ident, $key:expr, $value:expr;)*) => {
        $(pub const $name: Field = Field { scope: Scope::$scope, key_type: $key_type };)*

        pub const REGISTRY: &[Definition] = {
            use Shape::*;
            &[$(Definition {
                field: $name,
                name: concat!("PSBT_", stringify!($name)),
                bip: $bip,
                only_version: $version,
                purpose: Purpose::$purpose,
                key_data: $key,
                value: $value,
            }),*]
        };
    };
}

const V0: Option<u32> = Some(0);
const V2: Option<u32> = Some(2);
const BOTH: Option<u32> = None;

registry! {
    GLOBAL_UNSIGNED_TX = Global 0x00, 174, V0, Identity, Empty, Any;
    GLOBAL_XPUB = Global 0x01, 174, BOTH, Metadata, Xpub, Origin;
    GLOBAL_TX_VERSION = Global 0x02, 370, V2, Identity, Empty, Bytes(4);
    GLOBAL_FALLBACK_LOCKTIME = Global 0x03, 370, V2, Identity, Empty, Bytes(4);
    GLOBAL_INPUT_COUNT = Global 0x04, 370, V2, Identity, Empty, Any;
    GLOBAL_OUTPUT_COUNT = Global 0x05, 370, V2, Identity, Empty, Any;
    GLOBAL_TX_MODIFIABLE = Global 0x06, 370, V2, Header, Empty, Bytes(1);
    GLOBAL_SP_ECDH_SHARE = Global 0x07, 375, V2, Contribution, Point, Point;
    GLOBAL_SP_DLEQ = Global 0x08, 375, V2, Contribution, Point, Bytes(64);
    GLOBAL_GENERIC_SIGNED_MESSAGE = Global 0x09, 322, BOTH, Metadata, Empty, Any;
    GLOBAL_VERSION = Global 0xfb, 174, BOTH, Header, Empty, Bytes(4);
    GLOBAL_PROPRIETARY = Global 0xfc, 174, BOTH, Extension, ProprietaryKey, Any;

    IN_NON_WITNESS_UTXO = Input 0x00, 174, BOTH, Utxo, Empty, Transaction;
    IN_WITNESS_UTXO = Input 0x01, 174, BOTH, Utxo, Empty, Output;
    IN_PARTIAL_SIG = Input 0x02, 174, BOTH, Signature, PublicKey, NotEmpty;
    IN_SIGHASH_TYPE = Input 0x03, 174, BOTH, Metadata, Empty, Bytes(4);
    IN_REDEEM_SCRIPT = Input 0x04, 174, BOTH, Metadata, Empty, Any;
    IN_WITNESS_SCRIPT = Input 0x05, 174, BOTH, Metadata, Empty, Any;
    IN_BIP32_DERIVATION = Input 0x06, 174, BOTH, Metadata, PublicKey, Origin;
    IN_FINAL_SCRIPTSIG = Input 0x07, 174, BOTH, Final, Empty, Any;
    IN_FINAL_SCRIPTWITNESS = Input 0x08, 174, BOTH, Final, Empty, Witness;
    IN_POR_COMMITMENT = Input 0x09, 127, BOTH, Metadata, Empty, Any;
    IN_RIPEMD160 = Input 0x0a, 174, BOTH, Metadata, Bytes(20), Any;
    IN_SHA256 = Input 0x0b, 174, BOTH, Metadata, Bytes(32), Any;
    IN_HASH160 = Input 0x0c, 174, BOTH, Metadata, Bytes(20), Any;
    IN_HASH256 = Input 0x0d, 174, BOTH, Metadata, Bytes(32), Any;
    IN_PREVIOUS_TXID = Input 0x0e, 370, V2, Identity, Empty, Bytes(32);
    IN_OUTPUT_INDEX = Input 0x0f, 370, V2, Identity, Empty, Bytes(4);
    IN_SEQUENCE = Input 0x10, 370, V2, Identity, Empty, Bytes(4);
    IN_REQUIRED_TIME_LOCKTIME = Input 0x11, 370, V2, Identity, Empty, Time;
    IN_REQUIRED_HEIGHT_LOCKTIME = Input 0x12, 370, V2, Identity, Empty, Height;
    IN_TAP_KEY_SIG = Input 0x13, 371, BOTH, Signature, Empty, Schnorr;
    IN_TAP_SCRIPT_SIG = Input 0x14, 371, BOTH, Signature, Bytes(64), Schnorr;
    IN_TAP_LEAF_SCRIPT = Input 0x15, 371, BOTH, Metadata, ControlBlock, NotEmpty;
    IN_TAP_BIP32_DERIVATION = Input 0x16, 371, BOTH, Metadata, Bytes(32), TapOrigin;
    IN_TAP_INTERNAL_KEY = Input 0x17, 371, BOTH, Metadata, Empty, XOnlyKey;
    IN_TAP_MERKLE_ROOT = Input 0x18, 371, BOTH, Metadata, Empty, Bytes(32);
    IN_MUSIG2_PARTICIPANT_PUBKEYS = Input 0x1a, 373, BOTH, Metadata, Point, Points;
    IN_MUSIG2_PUB_NONCE = Input 0x1b, 373, BOTH, Contribution, Participant, Bytes(66);
    IN_MUSIG2_PARTIAL_SIG = Input 0x1c, 373, BOTH, Contribution, Participant, Bytes(32);
    IN_SP_ECDH_SHARE = Input 0x1d, 375, V2, Contribution, Point, Point;
    IN_SP_DLEQ = Input 0x1e, 375, V2, Contribution, Point, Bytes(64);
    IN_SP_SPEND_BIP32_DERIVATION = Input 0x1f, 376, V2, Metadata, Point, Origin;
    IN_SP_TWEAK = Input 0x20, 376, V2, Metadata, Empty, Bytes(32);
    IN_PROPRIETARY = Input 0xfc, 174, BOTH, Extension, ProprietaryKey, Any;

    OUT_REDEEM_SCRIPT = Output 0x00, 174, BOTH, Metadata, Empty, Any;
    OUT_WITNESS_SCRIPT = Output 0x01, 174, BOTH, Metadata, Empty, Any;
    OUT_BIP32_DERIVATION = Output 0x02, 174, BOTH, Metadata, PublicKey, Origin;
    OUT_AMOUNT = Output 0x03, 370, V2, Identity, Empty, Bytes(8);
    OUT_SCRIPT = Output 0x04, 370, V2, Identity, Empty, Any;
    OUT_TAP_INTERNAL_KEY = Output 0x05, 371, BOTH, Metadata, Empty, XOnlyKey;
    OUT_TAP_TREE = Output 0x06, 371, BOTH, Metadata, Empty, TapTree;
    OUT_TAP_BIP32_DERIVATION = Output 0x07, 371, BOTH, Metadata, Bytes(32), TapOrigin;
    OUT_MUSIG2_PARTICIPANT_PUBKEYS = Output 0x08, 373, BOTH, Metadata, Point, Points;
    OUT_SP_V0_INFO = Output 0x09, 375, V2, Metadata, Empty, SilentPaymentAddress;
    OUT_SP_V0_LABEL = Output 0x0a, 375, V2, Metadata, Empty, Bytes(4);
    OUT_DNSSEC_PROOF = Output 0x35, 353, BOTH, Metadata, Empty, Any;
    OUT_PROPRIETARY = Output 0xfc, 174, BOTH, Extension, ProprietaryKey, Any;
}

impl Field {
    pub fn definition(self) -> Option<&'static Definition> {
        REGISTRY.iter().find(|definition| definition.field == self)
    }

    pub fn purpose(self) -> Purpose {
        self.definition().map_or(Purpose::Extension, |definition| definition.purpose)
    }

    /// The BIP's name. All unregistered types of a map share one.
    pub fn name(self) -> &'static str {
        self.definition().map_or_else(|| unknown_name(self.scope), |definition| definition.name)
    }

    /// Every name that [`Field::name`] can give.
    pub fn names() -> impl Iterator<Item = &'static str> {
        let unknown = [Scope::Global, Scope::Input, Scope::Output].map(unknown_name);
        REGISTRY.iter().map(|definition| definition.name).chain(unknown)
    }
}

fn unknown_name(scope: Scope) -> &'static str {
    match scope {
        Scope::Global => "PSBT_GLOBAL_UNKNOWN",
        Scope::Input => "PSBT_IN_UNKNOWN",
        Scope::Output => "PSBT_OUT_UNKNOWN",
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({:#04x})", self.name(), self.key_type)
    }
}
