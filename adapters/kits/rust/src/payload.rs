//! Closed payloads: each key is taken once, and a key that nobody took refuses the request.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Failure, Outcome};

pub(crate) struct Payload(pub(crate) Map<String, Value>);

impl Payload {
    /// `null` does not stand for an absent key.
    pub(crate) fn optional<T: DeserializeOwned>(&mut self, key: &str) -> Outcome<Option<T>> {
        (self.0.remove(key).map(serde_json::from_value).transpose())
            .map_err(|error| Failure::invalid_payload(format!("{key}: {error}")))
    }

    pub(crate) fn take<T: DeserializeOwned>(&mut self, key: &str) -> Outcome<T> {
        self.optional(key)?.ok_or_else(|| Failure::invalid_payload(format!("{key} is missing")))
    }

    /// Takes a value that must also be what `requirement` says and `holds` checks.
    pub(crate) fn take_if<T: DeserializeOwned>(
        &mut self,
        key: &str,
        requirement: &str,
        holds: impl FnOnce(&T) -> bool,
    ) -> Outcome<T> {
        Some(self.take(key)?)
            .filter(holds)
            .ok_or_else(|| Failure::invalid_payload(format!("{key} must be {requirement}")))
    }

    pub(crate) fn take_id(&mut self, key: &str) -> Outcome<String> {
        self.take_if(key, SAFE_ID, |id: &String| is_safe_id(id))
    }

    pub(crate) fn take_hex<T: hex::FromHex<Error = hex::FromHexError>>(&mut self, key: &str) -> Outcome<T> {
        T::from_hex(self.take::<String>(key)?).map_err(|error| Failure::invalid_payload(format!("{key}: {error}")))
    }

    /// Takes the last key.
    pub(crate) fn finish_with<T: DeserializeOwned>(mut self, key: &str) -> Outcome<T> {
        let value = self.take(key)?;
        self.finish()?;
        Ok(value)
    }

    pub(crate) fn finish(self) -> Outcome<()> {
        match self.0.keys().next() {
            Some(key) => Err(Failure::invalid_payload(format!("unknown key {key:?}"))),
            None => Ok(()),
        }
    }
}

pub(crate) const SAFE_ID: &str =
    "1 to 64 letters, digits, dots, underscores or hyphens, starting with a letter or digit";

pub(crate) fn is_safe_id(id: &str) -> bool {
    id.len() <= 64
        && id.starts_with(|first: char| first.is_ascii_alphanumeric())
        && (id.bytes()).all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}
