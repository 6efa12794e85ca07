//! One question to an adapter, the node or a vector pack, and what came back.

use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use crate::adapter::Operation;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Target {
    /// The adapter of `name@release`.
    Adapter { library: String, operation: Operation },
    /// The node as the source of fixtures and the last word, not as a library under test.
    Node { method: String },
    /// A list of official vectors.
    Vectors { list: String },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Request {
    pub target: Target,
    pub payload: Payload,
}

/// JSON that is serialized once, and compared by its text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Payload(Box<RawValue>);

impl Payload {
    pub fn text(&self) -> &str {
        self.0.get()
    }

    pub fn to_value(&self) -> Value {
        serde_json::from_str(self.text()).unwrap_or_default()
    }
}

impl From<&Value> for Payload {
    fn from(value: &Value) -> Self {
        Self(serde_json::value::to_raw_value(value).expect("a JSON value serializes"))
    }
}

impl PartialEq for Payload {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl Eq for Payload {}

impl Hash for Payload {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text().hash(state);
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    Ok(Value),
    Rejected {
        class: String,
        message: String,
    },
    Unsupported {
        message: String,
    },
    /// There was no usable response, even from a fresh process.
    Fault {
        kind: Fault,
        message: String,
    },
}

impl Answer {
    pub fn fault(kind: Fault, message: impl Into<String>) -> Self {
        Self::Fault { kind, message: message.into() }
    }

    pub fn rejected(class: &str, message: impl Into<String>) -> Self {
        Self::Rejected { class: class.to_owned(), message: message.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Fault {
    Crashed,
    Timeout,
    Protocol,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    pub request: Request,
    pub answer: Answer,
    /// What the adapter wrote to stderr while it had the request.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub stderr: String,
    /// A different answer that the same request got earlier in the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier: Option<Answer>,
}

impl Exchange {
    pub fn new(request: Request, answer: Answer) -> Self {
        Self { request, answer, stderr: String::new(), earlier: None }
    }
}
