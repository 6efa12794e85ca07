use std::collections::BTreeSet;

use farm_proto::adapter::{Capabilities, Operation, ScriptType, feature};

/// Features that keep a library's operations out of every case that does not ask for the feature.
const RESTRICTIONS: [(&str, &[Operation], &str); 2] = [
    (feature::USER_CONFIRMATION, &[Operation::Sign], "`sign` without a user's confirmation"),
    // It would be blamed for what its companion does.
    (feature::COMPANION_PARSER, &[Operation::NativeParse, Operation::Roundtrip], "a PSBT parser of its own"),
];

/// What a library must claim to take one role in a case.
#[derive(Clone, Debug, Default)]
pub struct Need {
    operations: Vec<Operation>,
    versions: Vec<u32>,
    script_types: BTreeSet<ScriptType>,
    features: Vec<&'static str>,
}

impl Need {
    pub fn of(operation: Operation) -> Self {
        Self::default().and(operation)
    }

    #[must_use]
    pub fn and(mut self, operation: Operation) -> Self {
        self.operations.push(operation);
        match operation {
            Operation::Sign | Operation::Finalize | Operation::FinalizeInputs => self.feature(feature::FARM_FIXTURES),
            _ => self,
        }
    }

    #[must_use]
    pub fn version(mut self, version: u32) -> Self {
        self.versions.push(version);
        self
    }

    #[must_use]
    pub fn script_types(mut self, script_types: impl IntoIterator<Item = ScriptType>) -> Self {
        self.script_types.extend(script_types);
        self
    }

    #[must_use]
    pub fn feature(mut self, feature: &'static str) -> Self {
        self.features.push(feature);
        self
    }

    /// The first thing that `capabilities` do not claim.
    pub fn gap(&self, capabilities: &Capabilities) -> Option<String> {
        let operation = self.operations.iter().find(|operation| !capabilities.operations.contains(operation));
        let version = self.versions.iter().find(|version| !capabilities.psbt_versions.contains(version));
        let feature = self.features.iter().find(|feature| !capabilities.features.contains(**feature));
        let script_type = || {
            self.operations.iter().find_map(|operation| {
                let claimed = match operation {
                    Operation::NativeParse => Some(&capabilities.script_types),
                    _ => capabilities.operation_script_types.get(operation),
                };
                let missing =
                    self.script_types.iter().find(|needed| !claimed.is_some_and(|types| types.contains(needed)));
                missing.map(|script_type| format!("`{operation}` for {script_type}"))
            })
        };
        let restriction = RESTRICTIONS.iter().find(|(feature, operations, _)| {
            capabilities.features.contains(*feature)
                && !self.features.contains(feature)
                && operations.iter().any(|operation| self.operations.contains(operation))
        });
        (operation.map(|operation| format!("`{operation}`")))
            .or_else(|| version.map(|version| format!("PSBTv{version}")))
            .or_else(|| feature.map(|feature| format!("the feature {feature}")))
            .or_else(script_type)
            .or_else(|| restriction.map(|(.., gap)| (*gap).to_owned()))
    }
}
