//! The framing of BIP174. Reading and writing again gives the same bytes.

use std::{collections::HashSet, fmt};

use base64::{Engine, prelude::BASE64_STANDARD};
use bitcoin::{
    VarInt,
    consensus::{Decodable, Encodable, encode},
};
use farm_proto::{EntryFacts, Facts, MapFacts, Scope};

use crate::{
    field::{self, Field},
    shape, transaction,
};

pub(crate) const MAGIC: &[u8] = b"psbt\xff";

/// The largest PSBT that is read, and the most maps and entries per map in it.
const MAX_BYTES: usize = 4 << 20;
const MAX_COUNT: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub key_type: u64,
    pub key_data: Vec<u8>,
    pub value: Vec<u8>,
}

impl Entry {
    pub fn key(&self) -> (u64, &[u8]) {
        (self.key_type, &self.key_data)
    }
}

/// Entries in wire order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Map(pub Vec<Entry>);

impl Map {
    /// The value of a field that has no key data.
    pub fn get(&self, field: Field) -> Option<&[u8]> {
        self.get_keyed(field, &[])
    }

    pub fn get_keyed(&self, field: Field, key_data: &[u8]) -> Option<&[u8]> {
        self.all(field).find(|entry| entry.key_data == key_data).map(|entry| entry.value.as_slice())
    }

    pub fn get_u32(&self, field: Field) -> Option<u32> {
        self.get(field)?.try_into().ok().map(u32::from_le_bytes)
    }

    pub fn all(&self, field: Field) -> impl Iterator<Item = &Entry> {
        self.0.iter().filter(move |entry| entry.key_type == field.key_type)
    }

    pub fn has(&self, field: Field) -> bool {
        self.all(field).next().is_some()
    }

    pub fn set(&mut self, field: Field, value: impl Into<Vec<u8>>) {
        self.set_keyed(field, [], value);
    }

    /// Overwrites in place, or inserts before the first entry of a higher type.
    pub fn set_keyed(&mut self, field: Field, key_data: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>) {
        let new = Entry { key_type: field.key_type, key_data: key_data.into(), value: value.into() };
        if let Some(entry) = self.0.iter_mut().find(|entry| entry.key() == new.key()) {
            *entry = new;
        } else {
            let position = self.0.iter().position(|entry| entry.key_type > new.key_type);
            self.0.insert(position.unwrap_or(self.0.len()), new);
        }
    }

    /// Removes every entry of the field.
    pub fn remove(&mut self, field: Field) {
        self.0.retain(|entry| entry.key_type != field.key_type);
    }

    /// Whether an input map holds a final scriptSig or witness.
    pub fn is_final(&self) -> bool {
        self.has(field::IN_FINAL_SCRIPTSIG) || self.has(field::IN_FINAL_SCRIPTWITNESS)
    }
}

/// One map of a PSBT.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub scope: Scope,
    pub index: usize,
}

impl Location {
    pub const GLOBAL: Self = Self { scope: Scope::Global, index: 0 };

    pub fn input(index: usize) -> Self {
        Self { scope: Scope::Input, index }
    }

    pub fn output(index: usize) -> Self {
        Self { scope: Scope::Output, index }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scope {
            Scope::Global => f.write_str("the global map"),
            Scope::Input => write!(f, "input {}", self.index),
            Scope::Output => write!(f, "output {}", self.index),
        }
    }
}

/// Why some bytes are not a valid PSBT.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("it is not canonical base64")]
    Base64,
    #[error("it does not start with the PSBT magic bytes")]
    Magic,
    #[error("it is over a limit: {0}")]
    TooLarge(&'static str),
    #[error("it ends inside {location}, at byte {offset}")]
    Truncated { location: Location, offset: usize },
    #[error("{location} has a number that is not minimally encoded, at byte {offset}")]
    NonMinimal { location: Location, offset: usize, is_key_type: bool },
    #[error("{location} repeats a key of {field}")]
    DuplicateKey { location: Location, field: Field },
    #[error("{0} bytes follow its last map")]
    TrailingBytes(usize),
    #[error("{field} in {location} {problem}")]
    Field { location: Location, field: Field, problem: &'static str },
}

/// A PSBT as it is on the wire. Editing one may make it invalid; [`Psbt::parse`] of its bytes says so.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Psbt {
    pub global: Map,
    pub inputs: Vec<Map>,
    pub outputs: Vec<Map>,
}

impl Psbt {
    /// Reads a PSBT of version 0 or 2, and checks the form of every registered field.
    ///
    /// # Errors
    ///
    /// Returns the first thing that makes it invalid.
    pub fn parse(bytes: &[u8]) -> Result<Self, Malformed> {
        let (psbt, problem) = Self::salvage(bytes);
        problem.map_or(Ok(psbt), Err)
    }

    /// Every entry that can be read, and the first thing that makes it invalid.
    pub fn salvage(bytes: &[u8]) -> (Self, Option<Malformed>) {
        let mut psbt = Self::default();
        let problem = psbt.read(bytes).err();
        (psbt, problem)
    }

    fn read(&mut self, bytes: &[u8]) -> Result<(), Malformed> {
        if bytes.len() > MAX_BYTES {
            return Err(Malformed::TooLarge("4 MiB in all"));
        }
        let mut reader = Reader { rest: bytes.strip_prefix(MAGIC).ok_or(Malformed::Magic)?, length: bytes.len() };
        reader.fill(&mut self.global, Location::GLOBAL)?;
        let (inputs, outputs) = transaction::map_counts(&self.global)?;
        if inputs.saturating_add(outputs) >= MAX_COUNT {
            return Err(Malformed::TooLarge("10,000 maps"));
        }
        for index in 0..inputs {
            reader.fill(self.inputs.push_mut(Map::default()), Location::input(index))?;
        }
        for index in 0..outputs {
            reader.fill(self.outputs.push_mut(Map::default()), Location::output(index))?;
        }
        if !reader.rest.is_empty() {
            return Err(Malformed::TrailingBytes(reader.rest.len()));
        }
        shape::check(self)
    }

    /// # Errors
    ///
    /// As [`Psbt::parse`].
    pub fn from_base64(text: &str) -> Result<Self, Malformed> {
        Self::parse(&BASE64_STANDARD.decode(text).map_err(|_| Malformed::Base64)?)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        for (_, map) in self.maps() {
            for entry in &map.0 {
                let key_type = VarInt(entry.key_type);
                push_compact_size(&mut bytes, VarInt::from(key_type.size() + entry.key_data.len()));
                push_compact_size(&mut bytes, key_type);
                bytes.extend(&entry.key_data);
                push_compact_size(&mut bytes, VarInt::from(entry.value.len()));
                bytes.extend(&entry.value);
            }
            bytes.push(0);
        }
        bytes
    }

    pub fn to_base64(&self) -> String {
        BASE64_STANDARD.encode(self.to_bytes())
    }

    pub fn version(&self) -> u32 {
        self.global.get_u32(field::GLOBAL_VERSION).unwrap_or(0)
    }

    pub fn maps(&self) -> impl Iterator<Item = (Location, &Map)> {
        let inputs = self.inputs.iter().enumerate().map(|(index, map)| (Location::input(index), map));
        let outputs = self.outputs.iter().enumerate().map(|(index, map)| (Location::output(index), map));
        [(Location::GLOBAL, &self.global)].into_iter().chain(inputs).chain(outputs)
    }

    pub fn map_mut(&mut self, location: Location) -> &mut Map {
        match location.scope {
            Scope::Global => &mut self.global,
            Scope::Input => &mut self.inputs[location.index],
            Scope::Output => &mut self.outputs[location.index],
        }
    }

    /// A copy with an edit applied.
    #[must_use]
    pub fn edited(&self, edit: impl FnOnce(&mut Self)) -> Self {
        let mut copy = self.clone();
        edit(&mut copy);
        copy
    }

    pub fn facts(&self) -> Facts {
        let entry_facts = |entry: &Entry| EntryFacts(entry.key_type, entry.key_data.len(), entry.value.len());
        let maps = self.maps().map(|(location, map)| MapFacts {
            kind: location.scope,
            index: location.index,
            entries: map.0.iter().map(entry_facts).collect(),
        });
        Facts {
            psbt_version: self.version(),
            byte_length: self.to_bytes().len(),
            input_count: self.inputs.len(),
            output_count: self.outputs.len(),
            maps: maps.collect(),
        }
    }
}

fn push_compact_size(bytes: &mut Vec<u8>, number: VarInt) {
    number.consensus_encode(bytes).expect("writing to a vector cannot fail");
}

pub fn compact_size(number: usize) -> Vec<u8> {
    encode::serialize(&VarInt::from(number))
}

/// Takes a length and that many bytes off the front.
pub(crate) fn take_prefixed<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = VarInt::consensus_decode(rest).ok()?.0;
    rest.split_off(..usize::try_from(length).ok()?)
}

struct Reader<'a> {
    rest: &'a [u8],
    length: usize,
}

impl<'a> Reader<'a> {
    fn fill(&mut self, Map(entries): &mut Map, location: Location) -> Result<(), Malformed> {
        let mut keys = HashSet::new();
        loop {
            let offset = self.offset();
            let key = self.prefixed(location)?;
            if key.is_empty() {
                return Ok(());
            }
            let mut key_data = key;
            let key_type = number(&mut key_data, location, offset, true)?;
            if !keys.insert(key) {
                return Err(Malformed::DuplicateKey { location, field: Field { scope: location.scope, key_type } });
            }
            if entries.len() == MAX_COUNT {
                return Err(Malformed::TooLarge("10,000 entries in a map"));
            }
            entries.push(Entry { key_type, key_data: key_data.to_vec(), value: self.prefixed(location)?.to_vec() });
        }
    }

    fn prefixed(&mut self, location: Location) -> Result<&'a [u8], Malformed> {
        let offset = self.offset();
        let length = usize::try_from(number(&mut self.rest, location, offset, false)?).unwrap_or(usize::MAX);
        self.rest.split_off(..length).ok_or(Malformed::Truncated { location, offset })
    }

    fn offset(&self) -> usize {
        self.length - self.rest.len()
    }
}

fn number(rest: &mut &[u8], location: Location, offset: usize, is_key_type: bool) -> Result<u64, Malformed> {
    VarInt::consensus_decode(rest).map(|number| number.0).map_err(|error| match error {
        encode::Error::NonMinimalVarInt => Malformed::NonMinimal { location, offset, is_key_type },
        _ => Malformed::Truncated { location, offset },
    })
}
