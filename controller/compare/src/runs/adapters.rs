//! The libraries that two runs had.

use std::{cmp::Reverse, collections::BTreeSet};

use farm_proto::{Bundle, Library, Order, Version};

use super::{Entry, Kind};
use crate::{Direction, rules::paired};

/// A release that both runs have is compared with itself, and the rest with each other from the highest down.
pub(super) fn changes(base: &Order, head: &Order) -> Vec<Entry> {
    let names: BTreeSet<&String> = base.libraries.iter().chain(&head.libraries).map(|library| &library.name).collect();
    let mut entries = Vec::new();
    for name in names {
        let [before, after] = [base, head].map(|order| {
            let releases = order.libraries.iter().filter(|library| library.name == *name);
            releases.map(|library| ((Reverse(Version::of(&library.release)), &library.release), library))
        });
        let (both, one): (Vec<_>, Vec<_>) =
            paired(before, after).into_values().partition(|(before, after)| before.is_some() && after.is_some());
        let rest =
            paired(one.iter().filter_map(|pair| pair.0).enumerate(), one.iter().filter_map(|pair| pair.1).enumerate());
        for (before, after) in both.into_iter().chain(rest.into_values()) {
            entries.extend(between(name, before, after));
        }
    }
    entries
}

fn between(name: &str, before: Option<&Library>, after: Option<&Library>) -> impl Iterator<Item = Entry> {
    let entry = |kind| Entry { adapter: Some(name.to_owned()), ..Entry::new(kind, Direction::Neutral) };
    let releases = [before, after].map(|side| side.map(|library| &library.release));
    let bundles: [Option<&Bundle>; 2] = [before, after].map(|side| side?.bundle.as_ref().ok());
    let digests = bundles.map(|bundle| Some(bundle?.digest));
    let identity = (releases[0] != releases[1] || digests[0] != digests[1]).then(|| {
        let kind = Kind::of(&before, &after, [Kind::AdapterAdded, Kind::AdapterRemoved, Kind::AdapterChanged]);
        Entry { before_artifact_digest: digests[0], after_artifact_digest: digests[1], ..entry(kind) }
            .sides(releases[0], releases[1])
    });
    let claims = bundles[0].zip(bundles[1]).map(|(before, after)| (&before.capabilities, &after.capabilities));
    let capabilities = claims.filter(|(before, after)| before != after).map(|(before, after)| {
        entry(Kind::AdapterCapabilitiesChanged).sides(Some(sorted(before)), Some(sorted(after)))
    });
    identity.into_iter().chain(capabilities)
}

/// With every list in the order of its words, and not of our types.
fn sorted(capabilities: &farm_proto::adapter::Capabilities) -> serde_json::Value {
    fn sort(value: &mut serde_json::Value) {
        value.as_array_mut().into_iter().for_each(|list| list.sort_by_key(ToString::to_string));
        value.as_object_mut().into_iter().flat_map(|object| object.values_mut()).for_each(sort);
    }
    let mut value = serde_json::json!(capabilities);
    sort(&mut value);
    value
}
