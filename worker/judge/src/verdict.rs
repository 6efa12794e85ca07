//! What one library made of a user's own PSBT.

use farm_proto::Finding;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Identical,
    /// Other bytes, in ways that the BIPs allow or leave open.
    Equivalent,
    Changed,
    Rejected,
    Unsupported,
    Crashed,
    Timeout,
    /// The farm could not ask, or got no answer that is the library's.
    Unavailable,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Identical => "identical",
            Self::Equivalent => "equivalent",
            Self::Changed => "changed",
            Self::Rejected => "rejected",
            Self::Unsupported => "unsupported",
            Self::Crashed => "crashed",
            Self::Timeout => "timeout",
            Self::Unavailable => "unavailable",
        }
    }

    /// Whether the library gave the PSBT back with its meaning.
    pub fn is_kept(self) -> bool {
        matches!(self, Self::Identical | Self::Equivalent)
    }

    pub fn is_trouble(self) -> bool {
        matches!(self, Self::Changed | Self::Rejected | Self::Crashed | Self::Timeout)
    }
}

/// Its texts may quote the library, and the library may quote the PSBT.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub library: String,
    pub release: String,
    pub outcome: Outcome,
    /// Whether it was asked for a PSBTv2, because that is the only way in which it takes a PSBTv0.
    pub is_conversion: bool,
    /// Why, where no finding says it.
    pub detail: Option<String>,
    pub findings: Vec<Finding>,
}
