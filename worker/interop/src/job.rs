use farm_engine::{Case, Context, Flow, Need};
use farm_fixtures::Fixture;
use farm_judge::{Psbt, Rule};
use farm_proto::{
    Label,
    adapter::{Operation, feature},
};

use crate::{actor::Actor, material, node, reference};

pub const VERSIONS: [u32; 2] = [0, 2];

/// The rule under which a library may refuse some work, and how such a refusal is labelled.
pub type Leave = (&'static Rule, Label);

/// A fixture in one PSBT version, perhaps edited: what a case gives libraries to work on.
#[derive(Clone, Copy)]
pub struct Job {
    pub fixture: &'static Fixture,
    pub version: u32,
    edit: Option<&'static Edit>,
    feature: Option<&'static str>,
    /// Set where the BIPs do not oblige a library to do the work.
    pub leave: Option<Leave>,
}

struct Edit {
    name: String,
    apply: Box<dyn Fn(&mut Psbt) + Send + Sync>,
}

impl Job {
    pub fn new(fixture: &str, version: u32) -> Self {
        Self { fixture: material::get(fixture), version, edit: None, feature: None, leave: None }
    }

    /// Each of the fixtures in each version.
    pub fn each(fixtures: impl IntoIterator<Item = impl AsRef<str>>) -> impl Iterator<Item = Self> {
        fixtures.into_iter().flat_map(|fixture| VERSIONS.map(|version| Self::new(fixture.as_ref(), version)))
    }

    /// Edits the unsigned PSBT, after any earlier edit. The transaction must stay the fixture's.
    #[must_use]
    pub fn with(self, name: &str, apply: impl Fn(&mut Psbt) + Send + Sync + 'static) -> Self {
        let name = self.edit.map_or_else(|| name.to_owned(), |earlier| format!("{}.{name}", earlier.name));
        let apply = Box::new(move |psbt: &mut Psbt| {
            self.edit.inspect(|earlier| (earlier.apply)(psbt));
            apply(psbt);
        });
        // The catalog lasts as long as the process, and this lets every case copy its job.
        Self { edit: Some(Box::leak(Box::new(Edit { name, apply }))), ..self }
    }

    /// Lets a library refuse the work. Whatever it does return is judged in full.
    #[must_use]
    pub fn declinable(self, rule: &'static Rule, label: Label) -> Self {
        Self { leave: Some((rule, label)), ..self }
    }

    /// Only for libraries that claim `feature`.
    #[must_use]
    pub fn needing(self, feature: &'static str) -> Self {
        Self { feature: Some(feature), ..self }
    }

    /// `p2wpkh`, or `p2wpkh.witness-only.v2`: for case names.
    pub fn name(self) -> String {
        let edit = self.edit.map(|edit| format!(".{}", edit.name)).unwrap_or_default();
        versioned(&format!("{}{edit}", self.fixture.id), self.version)
    }

    /// What a library must claim to do `operation` to it.
    pub fn need(self, operation: Operation) -> Need {
        self.feature
            .into_iter()
            .fold(need(operation, self.version).script_types(self.fixture.script_types()), Need::feature)
    }

    /// The case of one library doing `operation` to the job. If it refuses, it must take the job's plain twin.
    pub fn case<Run>(self, operation: Operation, body: impl Fn(Context) -> Run + Send + Sync + 'static) -> Case
    where
        Run: Future<Output = Flow> + Send + 'static,
    {
        let plain = Self::new(material::plain_twin(self.fixture), self.version);
        Case::new(self.name(), [self.need(operation)], move |cx| {
            let body = body(cx.clone());
            async move {
                body.await?;
                Actor::new(&cx, 0).control(operation, plain).await
            }
        })
    }

    /// The PSBT as Core creates and updates it, in the job's version and with its edit.
    pub async fn unsigned(self, cx: &Context) -> Flow<Psbt> {
        let created = node::create(cx, self.fixture).await?;
        cx.checkpoint("core-created", &created);
        if self.version == 0 && self.edit.is_none() {
            return Ok(created);
        }
        let mut psbt = reference::in_version(&created, self.version);
        self.edit.inspect(|edit| (edit.apply)(&mut psbt));
        cx.checkpoint("farm-reference-prepared", &psbt);
        Ok(psbt)
    }

    /// The PSBT with the farm's own signatures on it.
    pub async fn signed(self, cx: &Context) -> Flow<Psbt> {
        let signed = reference::sign(&self.unsigned(cx).await?, self.fixture, &self.fixture.signers());
        cx.checkpoint("farm-reference-signed", &signed);
        Ok(signed)
    }

    pub async fn finalized(self, cx: &Context) -> Flow<Psbt> {
        let finalized = reference::finalize(&self.signed(cx).await?, self.fixture);
        cx.checkpoint("farm-reference-finalized", &finalized);
        Ok(finalized)
    }
}

/// A case's name in a PSBT version.
pub fn versioned(name: &str, version: u32) -> String {
    if version == 0 { name.to_owned() } else { format!("{name}.v{version}") }
}

/// What a library must claim to do `operation` to a PSBT of `version`.
pub fn need(operation: Operation, version: u32) -> Need {
    match operation {
        // A library may convert from a version that it cannot otherwise hold.
        Operation::Convert => {
            Need::of(operation).feature(if version == 0 { feature::V0_TO_V2 } else { feature::V2_TO_V0 })
        }
        _ => Need::of(operation).version(version),
    }
}
