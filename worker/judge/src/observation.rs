use farm_proto::Label;

use crate::{Field, Rule};

/// Something that the judge saw, before it is put down to a library.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Observation {
    pub rule: &'static Rule,
    pub label: Label,
    pub code: Option<Code>,
    pub field: Option<Field>,
    /// What was done, as a phrase that follows a library's name.
    pub summary: String,
}

/// The kind of difference between two PSBTs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Code {
    EntryAdded,
    EntryRemoved,
    EntryChanged,
    TransactionIdentityChanged,
    TxModifiableInvalidChange,
}

impl Observation {
    pub fn new(rule: &'static Rule, label: Label, summary: impl Into<String>) -> Self {
        Self { rule, label, code: None, field: None, summary: summary.into() }
    }

    pub fn violation(rule: &'static Rule, summary: impl Into<String>) -> Self {
        Self::new(rule, Label::Violation, summary)
    }

    #[must_use]
    pub fn about(self, field: Field) -> Self {
        Self { field: Some(field), ..self }
    }

    pub fn is_violation(&self) -> bool {
        self.label == Label::Violation
    }
}
