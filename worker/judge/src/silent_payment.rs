//! Silent Payments: BIP352's derivation, BIP374's proofs, and the checks of BIP375 and BIP376 on a PSBT.

pub mod derivation;
pub mod dleq;
pub mod eligibility;
mod sending;
mod spending;

pub use sending::{Stage, is_pending, output_scripts, scan_keys, validate, validate_bytes};
pub use spending::check_tweaks;

/// Why a PSBT does not send or spend a silent payment correctly.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: {detail}", class.name())]
pub struct Invalid {
    pub class: Class,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    FieldsInvalid,
    /// A share, its proof or the key to check it with is missing.
    IncompleteCoverage,
    InvalidDleq,
    SegwitVersionNotAllowed,
    SighashNotAllowed,
    OutputScriptMismatch,
    /// A script is the recipient's, but has another output's `k`.
    OutputOrderMismatch,
    /// BIP376: the spend key and the tweak do not give the key of the spent output.
    OutputKeyMismatch,
}

impl Class {
    pub fn name(self) -> &'static str {
        match self {
            Self::FieldsInvalid => "silent_payment.fields_invalid",
            Self::IncompleteCoverage => "silent_payment.incomplete_coverage",
            Self::InvalidDleq => "silent_payment.invalid_dleq",
            Self::SegwitVersionNotAllowed => "silent_payment.segwit_version_not_allowed",
            Self::SighashNotAllowed => "silent_payment.sighash_not_allowed",
            Self::OutputScriptMismatch => "silent_payment.output_script_mismatch",
            Self::OutputOrderMismatch => "silent_payment.output_order_mismatch",
            Self::OutputKeyMismatch => "silent_payment.output_key_mismatch",
        }
    }

    fn because(self, detail: impl Into<String>) -> Invalid {
        Invalid { class: self, detail: detail.into() }
    }
}
