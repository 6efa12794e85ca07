//! How a PSBT gets into the library and out again.

use serde_json::{Value, json};

use crate::Outcome;

/// The library's parser and serializer for its PSBT type `P`.
pub struct Codec<P> {
    /// Parses the request's string, which the kit has not checked to be base64.
    pub parse: fn(&str) -> Outcome<P>,
    /// Serializes to base64.
    pub serialize: fn(&P) -> Outcome<String>,
    /// Reads what `native-parse` reports.
    pub shape: fn(&P) -> Shape,
}

/// A parsed PSBT as the library counts it.
pub struct Shape {
    /// The PSBT version.
    pub version: u32,
    /// The number of input maps.
    pub inputs: usize,
    /// The number of output maps.
    pub outputs: usize,
}

impl<P> Codec<P> {
    pub(crate) fn read(&self, psbt: &str) -> Outcome<P> {
        (self.parse)(psbt).map_err(|failure| failure.or_class("psbt.parse_failed"))
    }

    pub(crate) fn output(&self, psbt: &P) -> Outcome<Value> {
        let psbt = (self.serialize)(psbt).map_err(|failure| failure.or_class("psbt.serialize_failed"))?;
        Ok(json!({ "psbt": psbt }))
    }
}
