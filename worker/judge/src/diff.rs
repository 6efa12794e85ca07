//! The entries in which two PSBTs differ. They are matched by map and complete key, so order is free.

use std::{borrow::Cow, collections::HashMap};

use crate::{Code, Entry, Field, Location, Map, Psbt, convert, equivalence, field};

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

/// The maps that are in the same place. One that a PSBT lacks is empty.
fn pairs<'a>(before: &'a Psbt, after: &'a Psbt) -> impl Iterator<Item = (Location, &'a Map, &'a Map)> {
    static NONE: Map = Map(Vec::new());
    let side_by_side = |location: fn(usize) -> Location, old: &'a [Map], new: &'a [Map]| {
        (0..old.len().max(new.len()))
            .map(move |index| (location(index), old.get(index).unwrap_or(&NONE), new.get(index).unwrap_or(&NONE)))
    };
    [(Location::GLOBAL, &before.global, &after.global)]
        .into_iter()
        .chain(side_by_side(Location::input, &before.inputs, &after.inputs))
        .chain(side_by_side(Location::output, &before.outputs, &after.outputs))
}

/// Additions, then removals, then changes.
pub(crate) fn differences<'a>(before: &'a Psbt, after: &'a Psbt) -> Vec<Difference<'a>> {
    let mut differences = Vec::new();
    for (location, old, new) in pairs(before, after).filter(|(_, old, new)| old != new) {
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
    let found = pairs(before, after).find(|(_, old, new)| old != new && !shared(old, new).eq(shared(new, old)));
    found.map(|(location, ..)| location)
}

/// An entry that one of two PSBTs lacks, or has with another value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub location: Location,
    pub field: Field,
    pub key_data: Vec<u8>,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
    /// Why both mean the same, if they do.
    pub harmless: Option<&'static str>,
}

/// How any two valid PSBTs differ.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Changes {
    /// By map and field.
    pub entries: Vec<Change>,
    /// The first map whose entries come in another order, which is harmless.
    pub reordered: Option<Location>,
}

impl Changes {
    /// Of two versions, the PSBTv0 is read as a PSBTv2, so that their transactions compare part by part.
    pub fn between(before: &Psbt, after: &Psbt) -> Self {
        let comparable = |psbt| match before.version() == after.version() {
            true => Cow::Borrowed(psbt),
            false => {
                let mut converted = convert::to_version(psbt, 2).expect("a PSBTv0 has a locktime");
                converted.global.set(field::GLOBAL_VERSION, psbt.version().to_le_bytes());
                Cow::Owned(converted)
            }
        };
        let (old, new) = (comparable(before), comparable(after));
        let change = |difference: Difference<'_>| Change {
            harmless: equivalence::reason(&difference),
            location: difference.location,
            field: difference.field,
            key_data: difference.key_data.to_vec(),
            before: difference.before.map(<[u8]>::to_vec),
            after: difference.after.map(<[u8]>::to_vec),
        };
        let mut entries: Vec<_> = differences(&old, &new).into_iter().map(change).collect();
        entries.sort_by_key(|change| (change.location, change.field));
        Self { entries, reordered: reordered(before, after) }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.reordered.is_none()
    }

    pub fn are_harmless(&self) -> bool {
        self.entries.iter().all(|change| change.harmless.is_some())
    }
}
