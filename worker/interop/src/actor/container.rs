//! The roles that need no understanding of scripts: parser, combiner and converter.

use farm_engine::Flow;
use farm_judge::{Observation, Psbt, Rule, rules, transition};
use farm_proto::{
    Label,
    adapter::Operation::{Combine, Convert, NativeParse, Roundtrip},
};
use serde_json::json;

use super::{Actor, Attempt};

impl Actor<'_> {
    /// Has the library's own parser read a valid PSBT, and see in it what we see. A refusal breaks `rule`.
    pub async fn parse(self, rule: &'static Rule, psbt: &Psbt) -> Flow {
        let attempt = self.ask(NativeParse, &json!({"psbt": psbt.to_base64()})).await?;
        let output = self.require_under(rule, NativeParse, attempt)?;
        let seen = json!([output["psbtVersion"], output["inputs"], output["outputs"]]);
        let actual = json!([psbt.version(), psbt.inputs.len(), psbt.outputs.len()]);
        let summary = format!("read the version, inputs and outputs as {seen}, but they are {actual}");
        self.assert(NativeParse, "parsed", (seen != actual).then(|| Observation::violation(rule, summary)))
    }

    /// Offers the parser something that is not a valid PSBT. Taking it is `label` under `rule`.
    pub async fn reject(self, base64: &str, what: &str, rule: &'static Rule, label: Label) -> Flow {
        match self.ask(NativeParse, &json!({"psbt": base64})).await? {
            Ok(_) => self.assert(NativeParse, "refused", [Observation::new(rule, label, format!("accepted {what}"))]),
            Err(refusal) => self.refused(NativeParse, &refusal, None),
        }
    }

    pub async fn roundtrip(self, psbt: &Psbt) -> Flow<Psbt> {
        self.require(Roundtrip, self.try_roundtrip(psbt).await?)
    }

    pub async fn try_roundtrip(self, psbt: &Psbt) -> Flow<Attempt<Psbt>> {
        let attempt = self.ask_psbt(Roundtrip, &json!({"psbt": psbt.to_base64()})).await?;
        if let Ok(returned) = &attempt {
            self.assert(Roundtrip, "roundtrip", transition::roundtrip(psbt, returned))?;
        }
        Ok(attempt)
    }

    pub async fn combine(self, sources: &[&Psbt]) -> Flow<Psbt> {
        self.require(Combine, self.try_combine(sources).await?)
    }

    pub async fn try_combine(self, sources: &[&Psbt]) -> Flow<Attempt<Psbt>> {
        let attempt = self.ask_combine(sources).await?;
        if let Ok(returned) = &attempt {
            self.assert(Combine, "combined-exact-field-union", transition::combine(sources, returned))?;
        }
        Ok(attempt)
    }

    /// Without judging the result.
    pub async fn ask_combine(self, sources: &[&Psbt]) -> Flow<Attempt<Psbt>> {
        let psbts: Vec<_> = sources.iter().map(|source| source.to_base64()).collect();
        self.ask_psbt(Combine, &json!({"psbts": psbts})).await
    }

    /// To the other version.
    pub async fn convert(self, psbt: &Psbt) -> Flow<Psbt> {
        self.require(Convert, self.try_convert(psbt).await?)
    }

    pub async fn try_convert(self, psbt: &Psbt) -> Flow<Attempt<Psbt>> {
        let version = 2 - psbt.version();
        let attempt = self.ask_psbt(Convert, &json!({"psbt": psbt.to_base64(), "targetVersion": version})).await?;
        if let Ok(returned) = &attempt {
            self.assert(Convert, "converted", transition::convert(psbt, returned, version))?;
        }
        Ok(attempt)
    }

    /// A valid PSBT through the parser and then a round trip.
    pub async fn parse_and_roundtrip(self, psbt: &Psbt) -> Flow<Psbt> {
        self.parse(&rules::VALID_ACCEPTED, psbt).await?;
        self.roundtrip(psbt).await
    }
}
