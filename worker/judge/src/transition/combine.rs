//! BIP174, Combiner.

use std::collections::HashMap;

use farm_proto::Label;

use super::{Policy, Transition, observe, other_transaction, same_maps};
use crate::{
    Code, Location, Observation, Psbt,
    diff::{self, Difference, Index},
    field,
    field::Purpose,
    rules,
};

/// The result holds every entry of every source and no other. Where sources disagree, it holds either value.
pub fn combine(sources: &[&Psbt], returned: &Psbt) -> Vec<Observation> {
    if let Some(source) = sources.iter().find(|source| !same_maps(source, returned)) {
        return vec![other_transaction(source, returned)];
    }
    let indexes: Vec<HashMap<Location, Index<'_>>> = sources
        .iter()
        .map(|source| source.maps().map(|(location, map)| (location, diff::index(map))).collect())
        .collect();
    let from_a_source = |difference: &Difference<'_>| {
        let key = (difference.field.key_type, difference.key_data);
        let value =
            |index: &HashMap<Location, Index<'_>>| index[&difference.location].get(&key).map(|value| value.to_vec());
        indexes.iter().any(|index| value(index).as_deref() == difference.after)
    };
    let mut observations = Vec::new();
    for source in sources {
        let transition = Transition::new(Policy::Combine, source, returned);
        for difference in diff::differences(source, returned) {
            let usual = || transition.label(&difference);
            let chosen =
                |label| Some(observe(&difference, &rules::COMBINER_CONFLICT, label, "another source has it so"));
            let field = difference.field;
            observations.extend(match difference.code() {
                _ if !from_a_source(&difference) => invented(&difference, sources, usual()),
                // BIP370 does not say how flags combine, although picking the looser ones is unwise.
                _ if field == field::GLOBAL_TX_MODIFIABLE => {
                    usual().filter(Observation::is_violation).and(chosen(Label::Unspecified))
                }
                // BIP370 lets combiners change a sequence.
                Code::EntryChanged if field == field::IN_SEQUENCE => chosen(Label::Allowed),
                // BIP375: only a silent payment's script can be absent, and it is no part of the PSBT's identity.
                Code::EntryAdded if field == field::OUT_SCRIPT => None,
                _ if field.purpose() == Purpose::Identity && field != field::IN_SEQUENCE => usual(),
                Code::EntryAdded => None,
                Code::EntryChanged => chosen(Label::Allowed),
                _ => usual(),
            });
        }
    }
    observations
}

/// Labels a value that no source has. If another source has the key, the change is reported against that one.
fn invented(difference: &Difference<'_>, sources: &[&Psbt], usual: Option<Observation>) -> Option<Observation> {
    let has_key = |source: &&Psbt| {
        let map = source.maps().find(|(location, _)| *location == difference.location);
        map.is_some_and(|(_, map)| map.get_keyed(difference.field, difference.key_data).is_some())
    };
    usual.filter(|_| difference.code() != Code::EntryAdded || !sources.iter().any(has_key))
}
