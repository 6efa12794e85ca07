//! The entries in which two PSBTs differ. They are matched by map and complete key, so order is free.

use std::collections::HashMap;

use crate::{Code, Entry, Field, Location, Map, Psbt};

pub(crate) struct Difference<'a> {
    pub location: Location,
    pub field: Field,
    pub key_data: &'a [u8],
    pub before: Option<&'a [u8]>,
    pub after: Option<&'a [u8]>,
}

impl Difference<'_> {
    pub fn code(&self) -> Code {
        match (self.before, self.after) {
            (None, _) => Code::EntryAdded,
            (_, None) => Code::EntryRemoved,
            _ => Code::EntryChanged,
        }
    }

    pub fn describe(&self) -> String {
        let Self { field, location, .. } = self;
        match self.code() {
            Code::EntryAdded => format!("added {field} to {location}"),
            Code::EntryRemoved => format!("dropped {field} from {location}"),
            _ => format!("changed {field} in {location}"),
        }
    }
}

pub(crate) type Index<'a> = HashMap<(u64, &'a [u8]), &'a [u8]>;

pub(crate) fn index(map: &Map) -> Index<'_> {
    map.0.iter().map(|entry| (entry.key(), entry.value.as_slice())).collect()
}

/// Additions, then removals, then changes, of two PSBTs with equally many maps.
pub(crate) fn differences<'a>(before: &'a Psbt, after: &'a Psbt) -> Vec<Difference<'a>> {
    let mut differences = Vec::new();
    for ((location, old), (_, new)) in before.maps().zip(after.maps()).filter(|((_, old), (_, new))| old != new) {
        let (old_values, new_values) = (index(old), index(new));
        let added = new.0.iter().filter(|entry| !old_values.contains_key(&entry.key()));
        for entry in old.0.iter().chain(added) {
            let (before, after) = (old_values.get(&entry.key()).copied(), new_values.get(&entry.key()).copied());
            if before != after {
                let field = Field { scope: location.scope, key_type: entry.key_type };
                differences.push(Difference { location, field, key_data: &entry.key_data, before, after });
            }
        }
    }
    differences.sort_by_key(Difference::code);
    differences
}

/// The first map in which the entries that both PSBTs have come in another order.
pub(crate) fn reordered(before: &Psbt, after: &Psbt) -> Option<Location> {
    fn shared<'a>(map: &'a Map, other: &'a Map) -> impl Iterator<Item = (u64, &'a [u8])> {
        let other = index(other);
        map.0.iter().map(Entry::key).filter(move |key| other.contains_key(key))
    }
    let mut maps = before.maps().zip(after.maps());
    let found = maps.find(|((_, old), (_, new))| old != new && !shared(old, new).eq(shared(new, old)));
    found.map(|((location, _), _)| location)
}
