//! The adapter protocol, `psbt-lab.adapter/0.2`. docs/adapters.md describes it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Answer, Digest, Fault, Payload};

pub const PROTOCOL: &str = "psbt-lab.adapter/0.2";

/// The longest line in either direction, not counting its newline.
pub const MAX_LINE_BYTES: usize = 4 << 20;

macro_rules! wire_names {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum $name {
            $(#[serde(rename = $text)] $variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.name())
            }
        }
    };
}

wire_names! {
    /// What an adapter can be asked to do.
    Operation {
        Hello = "hello",
        NativeParse = "native-parse",
        Inspect = "inspect",
        Roundtrip = "roundtrip",
        Sign = "sign",
        Combine = "combine",
        Finalize = "finalize",
        FinalizeInputs = "finalize-inputs",
        Extract = "extract",
        Convert = "convert",
        Construct = "construct",
        Musig2Nonce = "musig2-nonce",
        Musig2PartialSign = "musig2-partial-sign",
        Musig2Aggregate = "musig2-aggregate",
        SilentPaymentSend = "silent-payment-send",
        SilentPaymentSendAdvanced = "silent-payment-send-advanced",
        SilentPaymentSpend = "silent-payment-spend",
    }
}

wire_names! {
    /// The ways of spending that an adapter can claim.
    ScriptType {
        P2pkh = "p2pkh",
        P2wpkh = "p2wpkh",
        P2shP2wpkh = "p2sh-p2wpkh",
        P2shP2wsh = "p2sh-p2wsh",
        P2wsh = "p2wsh",
        P2trKeypath = "p2tr-keypath",
        P2trScriptpath = "p2tr-scriptpath",
    }
}

wire_names! {
    /// The roles of BIP174 and BIP370.
    Role {
        Parser = "parser",
        Updater = "updater",
        Signer = "signer",
        Combiner = "combiner",
        Finalizer = "finalizer",
        Extractor = "extractor",
        Constructor = "constructor",
    }
}

impl Operation {
    /// Whether the answer depends on what the same process was asked before.
    pub fn is_stateful(self) -> bool {
        matches!(self, Self::Musig2Nonce | Self::Musig2PartialSign)
    }
}

/// The features that the farm acts on.
pub mod feature {
    pub const FARM_FIXTURES: &str = "farm-fixtures-v1";
    pub const COMPANION_PARSER: &str = "companion-parser";
    pub const NATIVE_BASE64: &str = "native-base64";
    pub const BIP371_FIELDS: &str = "bip371-fields";
    pub const BIP373_FIELDS: &str = "bip373-fields";
    pub const BIP375_FIELDS: &str = "bip375-fields";
    pub const RANDOMIZED_SIGNATURES: &str = "randomized-signatures";
    pub const CALLER_SIGHASH: &str = "caller-sighash-v1";
    pub const MASTER_KEY: &str = "master-key-v1";
    pub const V0_TO_V2: &str = "psbt-v0-to-v2";
    pub const V2_TO_V0: &str = "psbt-v2-to-v0";
    pub const CONSTRUCTOR: &str = "bip370-constructor";
    pub const CONSTRUCTOR_REMOVE: &str = "constructor-remove-v1";
    pub const CONSTRUCTOR_SEQUENCE: &str = "constructor-sequence-v1";
    pub const CONSTRUCTOR_SEAL: &str = "constructor-seal-v1";
    pub const LOCKTIME: &str = "bip370-locktime";
    pub const MUSIG2: &str = "bip373-musig2-v1";
    pub const USER_CONFIRMATION: &str = "simulated-user-confirmation-v1";
}

/// The output of `hello`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Capabilities {
    pub operations: BTreeSet<Operation>,
    pub roles: BTreeSet<Role>,
    pub psbt_versions: BTreeSet<u32>,
    pub script_types: BTreeSet<ScriptType>,
    #[serde(default)]
    pub operation_script_types: BTreeMap<Operation, BTreeSet<ScriptType>>,
    #[serde(default)]
    pub features: BTreeSet<String>,
}

/// The file that `PSBT_FARM_FIXTURES` names.
#[derive(Serialize)]
pub struct GrantsFile<'a> {
    schema: &'static str,
    fixtures: &'a Grants,
}

impl<'a> From<&'a Grants> for GrantsFile<'a> {
    fn from(fixtures: &'a Grants) -> Self {
        Self { schema: "psbt-farm.fixtures/1", fixtures }
    }
}

/// Grants by the `fixtureId` that names them.
pub type Grants = BTreeMap<String, Grant>;

/// One transaction that an adapter may sign, and the test keys to use.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Grant {
    pub commitment: Digest,
    pub keys: Vec<GrantedKey>,
    pub descriptors: Vec<String>,
    /// In place of `keys`, for an adapter that derives them from the PSBT's origins.
    #[serde(rename = "masterKey", skip_serializing_if = "Option::is_none")]
    pub master_key: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GrantedKey {
    pub secret: String,
    pub public_key: String,
    pub wif: String,
}

/// A request as one line, with its newline.
pub fn request_line(id: &str, operation: &str, payload: &Payload) -> Vec<u8> {
    #[derive(Serialize)]
    struct Envelope<'a> {
        protocol: &'a str,
        id: &'a str,
        operation: &'a str,
        payload: &'a Payload,
    }
    let mut line = crate::to_json(&Envelope { protocol: PROTOCOL, id, operation, payload });
    line.push(b'\n');
    line
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Implementation {
    pub name: String,
    pub version: String,
    pub artifact_digest: Digest,
    pub source_revision: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Response {
    protocol: String,
    id: String,
    status: ResponseStatus,
    implementation: Implementation,
    output: Option<Map<String, Value>>,
    error: Option<ResponseError>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum ResponseStatus {
    Ok,
    Unsupported,
    Rejected,
    Crashed,
    Timeout,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ResponseError {
    class: String,
    message: String,
    #[serde(rename = "retryable")]
    _retryable: Option<bool>,
}

/// How a line fails to be the response that was due.
#[derive(Debug, thiserror::Error)]
pub enum ResponseFault {
    #[error("wrote a line that is not a response: {0}")]
    Shape(#[from] serde_json::Error),
    #[error("answered in another protocol than {PROTOCOL}")]
    Protocol,
    #[error("answered with another id than the request's")]
    Id,
    #[error("answered without exactly one of `output` (when ok) and `error` (otherwise)")]
    Body,
    #[error("answered with an error class or message that is empty or too long")]
    ErrorText,
    #[error("answered with an output nested more than {MAX_DEPTH} deep")]
    Depth,
}

/// Well inside what a JSON reader takes, even once the output is inside a pack.
const MAX_DEPTH: usize = 32;

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Reads the response to the request called `id`.
///
/// # Errors
///
/// Says how the line breaks the protocol.
pub fn read_response(line: &[u8], id: &str) -> Result<(Implementation, Answer), ResponseFault> {
    let response: Response = serde_json::from_slice(line)?;
    if response.protocol != PROTOCOL {
        return Err(ResponseFault::Protocol);
    }
    if response.id != id {
        return Err(ResponseFault::Id);
    }
    let answer = match (response.status, response.output, response.error) {
        (ResponseStatus::Ok, Some(output), None) if output.values().any(|value| depth(value) >= MAX_DEPTH) => {
            return Err(ResponseFault::Depth);
        }
        (ResponseStatus::Ok, Some(output), None) => Answer::Ok(output.into()),
        (status, None, Some(ResponseError { class, message, .. })) => {
            if !(1..=128).contains(&class.chars().count()) || !(1..=2048).contains(&message.chars().count()) {
                return Err(ResponseFault::ErrorText);
            }
            match status {
                ResponseStatus::Ok => return Err(ResponseFault::Body),
                // A kit that reports its own failure has not seen the library crash.
                ResponseStatus::Crashed if class.starts_with("adapter.") => Answer::Rejected { class, message },
                ResponseStatus::Rejected => Answer::Rejected { class, message },
                ResponseStatus::Unsupported => Answer::Unsupported { message },
                ResponseStatus::Crashed => Answer::fault(Fault::Crashed, format!("crashed ({class}): {message}")),
                ResponseStatus::Timeout => Answer::fault(Fault::Timeout, format!("timed out ({class}): {message}")),
            }
        }
        _ => return Err(ResponseFault::Body),
    };
    Ok((response.implementation, answer))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(edit: Value) -> Result<Answer, ResponseFault> {
        let mut response = json!({
            "protocol": PROTOCOL, "id": "a", "status": "ok", "output": {"psbt": "x"},
            "implementation": {"name": "n", "version": "1", "artifactDigest": Digest::default()},
        });
        let members = response.as_object_mut().unwrap();
        members.extend(edit.as_object().unwrap().clone());
        members.retain(|_, value| !value.is_null());
        read_response(response.to_string().as_bytes(), "a").map(|(_, answer)| answer)
    }

    #[test]
    fn a_response_is_its_output_or_its_error() {
        assert_eq!(read(json!({})).unwrap(), Answer::Ok(json!({"psbt": "x"})));
        let refusal = json!({"status": "rejected", "output": null, "error": {"class": "c", "message": "m"}});
        assert_eq!(read(refusal).unwrap(), Answer::Rejected { class: "c".into(), message: "m".into() });
    }

    #[test]
    fn anything_outside_the_envelope_is_a_fault() {
        let error = json!({"class": "c", "message": "m"});
        assert!(matches!(read(json!({"id": "b"})), Err(ResponseFault::Id)));
        assert!(matches!(read(json!({"protocol": "other"})), Err(ResponseFault::Protocol)));
        assert!(matches!(read(json!({"extra": 1})), Err(ResponseFault::Shape(_))));
        assert!(matches!(read(json!({"error": error})), Err(ResponseFault::Body)));
        assert!(matches!(read(json!({"output": null, "error": error})), Err(ResponseFault::Body)));
        assert!(matches!(read(json!({"status": "rejected"})), Err(ResponseFault::Body)));
        let nested = (0..MAX_DEPTH).fold(json!(0), |inner, _| json!([inner]));
        assert!(matches!(read(json!({"output": {"psbt": nested}})), Err(ResponseFault::Depth)));
        let silent = json!({"status": "rejected", "output": null, "error": {"class": "c", "message": ""}});
        assert!(matches!(read(silent), Err(ResponseFault::ErrorText)));
    }
}
