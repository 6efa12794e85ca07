//! BIP174, Input Finalizer.

use farm_proto::Label;

use super::{Policy, judge, observe, same_maps};
use crate::{Field, Location, Map, Observation, Psbt, diff::Difference, field, field::Purpose, rules, signature};

/// A finalizer adds the final fields, clears the signing data of those inputs, and keeps everything else.
pub fn finalize(sent: &Psbt, returned: &Psbt) -> Vec<Observation> {
    let mut observations = judge(Policy::Finalize, sent, returned);
    if !same_maps(sent, returned) {
        return observations;
    }
    for (index, (before, after)) in sent.inputs.iter().zip(&returned.inputs).enumerate() {
        if after.is_final() && !before.is_final() {
            let location = Location::input(index);
            observations.extend(leftovers(location, after));
            observations.extend(wrong_sighash_type(location, before));
        }
    }
    observations
}

/// "All other data except the UTXO and unknown fields"; in PSBTv2 the transaction's own fields stay too.
pub(super) fn is_cleared(field: Field) -> bool {
    matches!(field.purpose(), Purpose::Metadata | Purpose::Signature | Purpose::Contribution)
}

pub(super) fn label_final_field(difference: &Difference<'_>) -> Option<Observation> {
    let empty: &[u8] = if difference.field == field::IN_FINAL_SCRIPTSIG { &[] } else { &[0] };
    (difference.after == Some(empty))
        .then(|| observe(difference, &rules::EMPTY_FINAL_OMITTED, Label::Violation, "it is empty"))
}

fn leftovers(location: Location, input: &Map) -> impl Iterator<Item = Observation> {
    let fields = input.0.iter().map(move |entry| Field { scope: location.scope, key_type: entry.key_type });
    fields.filter(|&field| is_cleared(field)).map(move |field| {
        // A finalizer must keep what it does not understand, and surely understands what it finalizes from.
        let understood = field.key_type <= field::IN_BIP32_DERIVATION.key_type
            || field.definition().is_some_and(|field| field.bip == 371);
        let label = if understood { Label::Violation } else { Label::Unspecified };
        Observation::new(&rules::FINALIZER_CLEARS, label, format!("left {field} in {location} after finalizing it"))
            .about(field)
    })
}

fn wrong_sighash_type(location: Location, input: &Map) -> Option<Observation> {
    let declared = input.get_u32(field::IN_SIGHASH_TYPE)?;
    let mut used =
        signature::signatures(input).map(|(field, entry)| (field, signature::sighash_type(field, &entry.value)));
    let (field, used) = used.find(|&(_, used)| u32::from(used) != declared)?;
    let open = field == field::IN_PARTIAL_SIG && (declared, used) == (0, 1);
    let summary = format!(
        "finalized {location}, which declares sighash type {declared:#04x} and has a signature of type {used:#04x}"
    );
    let label = if open { Label::Unspecified } else { Label::Violation };
    Some(Observation::new(&rules::FINALIZER_SIGHASH_TYPE, label, summary).about(field::IN_SIGHASH_TYPE))
}
