use farm_engine::{Context, Flow, Need};
use farm_fixtures::Fixture;
use farm_judge::Psbt;
use farm_proto::adapter::{Operation, feature};

use crate::{material, node, reference};

pub const VERSIONS: [u32; 2] = [0, 2];

/// A fixture in one PSBT version: what a case gives libraries to work on.
#[derive(Clone, Copy)]
pub struct Job {
    pub fixture: &'static Fixture,
    pub version: u32,
}

impl Job {
    pub fn new(fixture: &str, version: u32) -> Self {
        Self { fixture: material::get(fixture), version }
    }

    /// Each of the fixtures in each version.
    pub fn each<'a>(fixtures: impl IntoIterator<Item = &'a str>) -> impl Iterator<Item = Self> {
        fixtures.into_iter().flat_map(|fixture| VERSIONS.map(|version| Self::new(fixture, version)))
    }

    /// `p2wpkh`, or `p2wpkh.v2`: for case names.
    pub fn name(self) -> String {
        versioned(&self.fixture.id, self.version)
    }

    /// The same fixture in the other version.
    pub fn converted(self) -> Self {
        Self { version: 2 - self.version, ..self }
    }

    /// What a library must claim to do `operation` to it.
    pub fn need(self, operation: Operation) -> Need {
        match operation {
            Operation::Convert => converter_from(self.version),
            _ => Need::of(operation).version(self.version),
        }
        .script_types(self.fixture.script_types())
    }

    /// The PSBT as Core creates and updates it.
    pub async fn unsigned(self, cx: &Context) -> Flow<Psbt> {
        Ok(reference::in_version(&node::create(cx, self.fixture).await?, self.version))
    }

    /// The PSBT with the farm's own signatures on it.
    pub async fn signed(self, cx: &Context) -> Flow<Psbt> {
        Ok(reference::sign(&self.unsigned(cx).await?, self.fixture, &self.fixture.signers()))
    }

    pub async fn finalized(self, cx: &Context) -> Flow<Psbt> {
        Ok(reference::finalize(&self.signed(cx).await?, self.fixture))
    }
}

/// A case's name in a PSBT version.
pub fn versioned(name: &str, version: u32) -> String {
    if version == 0 { name.to_owned() } else { format!("{name}.v{version}") }
}

/// A library may convert from a version that it cannot otherwise hold.
pub fn converter_from(version: u32) -> Need {
    Need::of(Operation::Convert).feature(if version == 0 { feature::V0_TO_V2 } else { feature::V2_TO_V0 })
}
