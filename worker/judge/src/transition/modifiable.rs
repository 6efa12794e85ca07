//! BIP370's `PSBT_GLOBAL_TX_MODIFIABLE`.

use farm_proto::Label;

use crate::{
    Code, Observation, Psbt,
    construct::{HAS_SINGLE, INPUTS, OUTPUTS, flags},
    diff::Difference,
    field, rules, signature,
};

/// A role may take away the right to modify and may note a SIGHASH_SINGLE signature; a round trip may do neither.
pub(super) fn label(difference: &Difference<'_>, frozen: bool) -> Option<Observation> {
    let (before, after) = (flags(difference.before), flags(difference.after));
    let (cleared, set) = (before & !after, after & !before);
    if !frozen && cleared & !(INPUTS | OUTPUTS) == 0 && set & !HAS_SINGLE == 0 {
        return None;
    }
    let spell = |value: Option<&[u8]>| value.map_or("absent".to_owned(), |_| format!("{:#04x}", flags(value)));
    let summary =
        format!("changed {} from {} to {}", difference.field, spell(difference.before), spell(difference.after));
    let observation = Observation::violation(&rules::MODIFIABILITY_VALID, summary).about(difference.field);
    Some(Observation { code: Some(Code::TxModifiableInvalidChange), ..observation })
}

/// The flags of `psbt` once they reflect signatures of these types (BIP370, Signer).
fn reflecting(psbt: &Psbt, sighash_types: impl Iterator<Item = u8>) -> (u8, u8) {
    let actual = flags(psbt.global.get(field::GLOBAL_TX_MODIFIABLE));
    let due = sighash_types.fold(actual, |flags, sighash_type| {
        let flags = if sighash_type & signature::ANYONECANPAY == 0 { flags & !INPUTS } else { flags };
        match sighash_type & 0x03 {
            0x02 => flags,
            0x03 => flags & !OUTPUTS | HAS_SINGLE,
            _ => flags & !OUTPUTS,
        }
    });
    (actual, due)
}

pub(super) fn after_signing(sent: &Psbt, returned: &Psbt) -> Option<Observation> {
    let types = signature::added(sent, returned).map(|(_, field, entry)| signature::sighash_type(field, &entry.value));
    let (actual, due) = reflecting(returned, types);
    let field = field::GLOBAL_TX_MODIFIABLE;
    // With nothing modifiable, no constructor will ever read the SIGHASH_SINGLE flag.
    let label = if actual & (INPUTS | OUTPUTS) == 0 { Label::Unspecified } else { Label::Violation };
    let summary = format!("left {field} at {actual:#04x}, where its signatures call for {due:#04x}");
    (returned.version() == 2 && actual != due)
        .then(|| Observation::new(&rules::SIGNER_UPDATES_FLAGS, label, summary).about(field))
}

/// A PSBTv0's transaction is fixed. BIP370 does not say which flags its conversion gets.
pub(super) fn after_converting(returned: &Psbt) -> Option<Observation> {
    let field = field::GLOBAL_TX_MODIFIABLE;
    let flags = flags(returned.global.get(field));
    let summary = format!("made a fixed transaction modifiable: {field} is {flags:#04x}");
    (flags & (INPUTS | OUTPUTS) != 0)
        .then(|| Observation::new(&rules::MODIFIABILITY_VALID, Label::Unspecified, summary).about(field))
}
