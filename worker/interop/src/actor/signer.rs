//! BIP174, Signer.

use farm_engine::Flow;
use farm_fixtures::{Fixture, Key};
use farm_judge::{Field, Location, Observation, Psbt, Rule, rules, signature, transition};
use farm_proto::{Label, adapter::Operation::Sign};
use serde_json::Value;

use super::{Actor, Attempt, granted};
use crate::reference;

impl Actor<'_> {
    /// Has the library sign every input that needs one of `keys`.
    pub async fn sign(self, fixture: &Fixture, keys: &[Key], psbt: &Psbt) -> Flow<Psbt> {
        let signed = self.require(Sign, self.try_sign(&granted(psbt, &fixture.grant_id(keys)), psbt).await?)?;
        self.assert_signed(fixture, keys, psbt, &signed)?;
        Ok(signed)
    }

    /// Signs with all the fixture's keys, and has Core finalize and accept the result.
    pub async fn sign_for_core(self, fixture: &Fixture, psbt: &Psbt) -> Flow<Psbt> {
        let signed = self.sign(fixture, &fixture.signers(), psbt).await?;
        self.core_completes(Sign, fixture, &signed).await?;
        Ok(signed)
    }

    /// Judges whatever comes back from `payload`, which holds `psbt`. It need not be signed.
    pub async fn try_sign(self, payload: &Value, psbt: &Psbt) -> Flow<Attempt<Psbt>> {
        let attempt = self.ask_psbt(Sign, payload).await?;
        if let Ok(returned) = &attempt {
            self.assert(Sign, "signing-transition", transition::sign(psbt, returned))?;
        }
        Ok(attempt)
    }

    /// Asks for a signature that the BIPs let a signer decline, under `rule`. `None` if it did decline.
    pub async fn sign_if_willing(
        self,
        payload: &Value,
        psbt: &Psbt,
        (rule, label): (&'static Rule, Label),
    ) -> Flow<Option<Psbt>> {
        match self.try_sign(payload, psbt).await? {
            Ok(returned) if has_signed(psbt, &returned) => return Ok(Some(returned)),
            Ok(_) => {
                self.assert(Sign, "declined", [Observation::new(rule, label, "signed nothing, and gave no error")])?
            }
            Err(refusal) => self.refused(Sign, &refusal, Some((rule, label)))?,
        }
        Ok(None)
    }

    pub fn assert_signed(self, fixture: &Fixture, keys: &[Key], sent: &Psbt, signed: &Psbt) -> Flow {
        let unsigned = |(index, field): (usize, Field)| {
            let summary =
                format!("reported success, but {} has no {field} for a key that it was given", Location::input(index));
            Observation::violation(&rules::WORK_DONE, summary).about(field)
        };
        self.assert(Sign, "added-signature", missing_signatures(fixture, keys, sent, signed).map(unsigned))
    }
}

/// A signer that finalizes has broken a rule, but it has signed.
pub fn has_signed(sent: &Psbt, returned: &Psbt) -> bool {
    let mut inputs = sent.inputs.iter().zip(&returned.inputs);
    signature::added(sent, returned).next().is_some()
        || inputs.any(|(before, after)| after.is_final() && !before.is_final())
}

fn missing_signatures(fixture: &Fixture, keys: &[Key], sent: &Psbt, signed: &Psbt) -> Option<(usize, Field)> {
    let open = fixture.coins.iter().enumerate().filter(|&(index, _)| !signed.inputs[index].is_final());
    let mut wanted = open.flat_map(|(index, coin)| {
        let needed = coin.template.signers().iter().filter(|key| keys.contains(key));
        needed.map(move |&key| (index, reference::slot(&sent.inputs[index], coin.template, key)))
    });
    let missing = wanted.find(|(index, (field, key_data))| signed.inputs[*index].get_keyed(*field, key_data).is_none());
    missing.map(|(index, (field, _))| (index, field))
}
