//! BIP174, Signer.

use std::collections::HashSet;

use farm_engine::Flow;
use farm_fixtures::{Fixture, Key};
use farm_judge::{Field, Location, Observation, Psbt, field, rules, signature, transition};
use farm_proto::{Label, adapter::Operation::Sign};
use serde_json::Value;

use super::{Actor, Attempt, granted};
use crate::{job::Leave, reference};

impl Actor<'_> {
    /// Has the library sign every input that needs one of `keys`.
    pub async fn sign(self, fixture: &Fixture, keys: &[Key], psbt: &Psbt) -> Flow<Psbt> {
        let signed = self.require(Sign, self.try_sign(&granted(psbt, &fixture.grant_id(keys)), psbt).await?)?;
        self.assert_signed(fixture, keys, psbt, &signed)?;
        Ok(signed)
    }

    /// Judges whatever comes back from `payload`, which holds `psbt`. It need not be signed.
    pub async fn try_sign(self, payload: &Value, psbt: &Psbt) -> Flow<Attempt<Psbt>> {
        let attempt = self.ask_psbt(Sign, payload).await?;
        if let Ok(returned) = &attempt {
            let unasked = payload.get("sighashType").is_none().then(|| unasked_sighash_type(psbt, returned)).flatten();
            self.assert(Sign, "signing-transition", transition::sign(psbt, returned).into_iter().chain(unasked))?;
        }
        Ok(attempt)
    }

    /// `None` if the library had `leave` to decline and did, with an error or by signing nothing.
    pub async fn sign_unless_declined(self, payload: &Value, psbt: &Psbt, leave: Option<Leave>) -> Flow<Option<Psbt>> {
        match (self.settle(Sign, self.try_sign(payload, psbt).await?, leave)?, leave) {
            (Some(returned), Some((rule, label))) if !has_signed(psbt, &returned) => {
                self.assert(Sign, "declined", [Observation::new(rule, label, "signed nothing, and gave no error")])?;
                Ok(None)
            }
            (returned, _) => Ok(returned),
        }
    }

    /// Each of `keys` has signed each input that needs it.
    pub fn assert_signed(self, fixture: &Fixture, keys: &[Key], sent: &Psbt, signed: &Psbt) -> Flow {
        let open = fixture.coins.iter().enumerate().filter(|&(index, _)| !signed.inputs[index].is_final());
        let wanted = open.flat_map(|(index, coin)| {
            let needed = coin.template.signers().iter().filter(|key| keys.contains(key));
            needed.map(move |&key| (index, reference::slot(&sent.inputs[index], coin.template, key)))
        });
        let wanted: Vec<_> = wanted.collect();
        let missing =
            wanted.iter().find(|(index, (field, key))| signed.inputs[*index].get_keyed(*field, key).is_none());
        let missing = missing.map(|&(index, (field, _))| {
            let input = Location::input(index);
            let summary = format!("reported success, but {input} has no {field} for a key that it was given");
            Observation::violation(&rules::WORK_DONE, summary).about(field)
        });
        let wanted: HashSet<_> = wanted.into_iter().collect();
        let mut added = signature::added(sent, signed);
        let stray = added.find(|(index, field, entry)| !wanted.contains(&(*index, (*field, entry.key_data.clone()))));
        let stray = stray.map(|(index, field, _)| {
            let summary = format!("added a {field} to {} that its spend has no use for", Location::input(index));
            Observation::new(&rules::NO_UNEXPECTED_ADDITION, Label::Unspecified, summary).about(field)
        });
        self.assert(Sign, "added-signature", missing.into_iter().chain(stray))
    }

    /// Asks for a signature on `sent`, in which some of `fields` are not as in `truth`.
    ///
    /// Refusing is always right. Signing is a violation only where BIP174 names the check that it skipped.
    pub async fn sign_despite_lie(self, payload: &Value, truth: &Psbt, sent: &Psbt, fields: &[Field]) -> Flow {
        let returned = match self.ask_psbt(Sign, payload).await? {
            Ok(returned) => returned,
            Err(refusal) => return self.refused(Sign, &refusal, None),
        };
        // A wallet knows its own coins, and may put right what it was told, as any updater may.
        let (mut judged_against, mut observations) = (sent.clone(), Vec::new());
        for ((input, truth), returned) in judged_against.inputs.iter_mut().zip(&truth.inputs).zip(&returned.inputs) {
            for &field in fields {
                if !input.all(field).eq(truth.all(field)) && returned.all(field).eq(truth.all(field)) {
                    input.remove(field);
                    truth.all(field).for_each(|entry| input.set_keyed(field, &*entry.key_data, &*entry.value));
                    let summary = format!("put {field} right instead of refusing");
                    observations
                        .push(Observation::new(&rules::SIGNER_CHECKS_INPUT, Label::Unspecified, summary).about(field));
                }
            }
        }
        // The BIPs ask for no check of these two, and a key tweaked with them makes a worthless signature.
        let lie_stands = observations.is_empty()
            && fields.iter().any(|field| [field::IN_TAP_INTERNAL_KEY, field::IN_TAP_MERKLE_ROOT].contains(field));
        observations.extend(transition::sign(&judged_against, &returned).into_iter().map(|seen| {
            let excused = lie_stands && seen.rule == &rules::SIGNATURE_VALID;
            Observation { label: if excused { Label::Unspecified } else { seen.label }, ..seen }
        }));
        self.assert(Sign, "signing-transition", observations)
    }
}

/// BIP174: a signer "should sign using SIGHASH_ALL, but may use any sighash type they wish".
fn unasked_sighash_type(sent: &Psbt, returned: &Psbt) -> Option<Observation> {
    let undeclared =
        signature::added(sent, returned).filter(|(index, ..)| !sent.inputs[*index].has(field::IN_SIGHASH_TYPE));
    let used =
        undeclared.map(|(_, field, entry)| signature::sighash_type(field, &entry.value)).find(|&used| used > 0x01)?;
    let summary = format!("chose sighash type {used:#04x}, which leaves part of the transaction open to change");
    Some(Observation::new(&rules::SIGNER_SIGHASH_TYPE, Label::Allowed, summary).about(field::IN_SIGHASH_TYPE))
}

/// A signer that finalizes has broken a rule, but it has signed.
pub(super) fn has_signed(sent: &Psbt, returned: &Psbt) -> bool {
    let mut inputs = sent.inputs.iter().zip(&returned.inputs);
    signature::added(sent, returned).next().is_some()
        || inputs.any(|(before, after)| after.is_final() && !before.is_final())
}
