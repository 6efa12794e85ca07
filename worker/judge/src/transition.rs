//! What each role may do to a PSBT.
//!
//! Every function compares what a library was sent with what it returned, and labels each difference.

mod combine;
mod finalize;
mod modifiable;

pub use combine::combine;
use farm_proto::{Label, Scope};
pub use finalize::finalize;

use crate::{
    Code, Observation, Psbt, Rule, convert,
    diff::{self, Difference},
    equivalence, field,
    field::Purpose,
    rules, signature, spend, transaction,
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Policy {
    Roundtrip,
    Sign,
    Combine,
    Finalize,
}

/// A parser and serializer may add, remove and change nothing.
pub fn roundtrip(sent: &Psbt, returned: &Psbt) -> Vec<Observation> {
    judge(Policy::Roundtrip, sent, returned)
}

/// A signer may only add, and each signature must be sound.
pub fn sign(sent: &Psbt, returned: &Psbt) -> Vec<Observation> {
    let mut observations = judge(Policy::Sign, sent, returned);
    if same_maps(sent, returned) {
        observations.extend(signature::judge_added(sent, returned));
        observations.extend(modifiable::after_signing(sent, returned));
    }
    observations
}

/// A conversion keeps the transaction, and every field that both versions may hold.
pub fn convert(sent: &Psbt, returned: &Psbt, version: u32) -> Vec<Observation> {
    if returned.version() != version {
        let summary = format!("returned a PSBTv{} when asked for a PSBTv{version}", returned.version());
        return vec![Observation::violation(&rules::WORK_DONE, summary).about(field::GLOBAL_VERSION)];
    }
    if sent.unsigned_transaction().is_err() {
        let summary = "converted a PSBT whose locktime cannot be determined";
        return vec![Observation::violation(&rules::LOCKTIME_DETERMINATION, summary)];
    }
    if sent.commitment() != returned.commitment() {
        return vec![other_transaction(sent, returned)];
    }
    let mut observations =
        roundtrip(&convert::without_version_fields(sent), &convert::without_version_fields(returned));
    observations.extend(modifiable::after_converting(returned));
    observations
}

fn same_maps(sent: &Psbt, returned: &Psbt) -> bool {
    let shape = |psbt: &Psbt| (psbt.version(), psbt.inputs.len(), psbt.outputs.len());
    shape(sent) == shape(returned)
}

/// For PSBTs that are too unlike to be compared entry by entry.
fn other_transaction(sent: &Psbt, returned: &Psbt) -> Observation {
    let (field, summary) = match transaction::describe_change(sent, returned) {
        Some(change) => (field::GLOBAL_UNSIGNED_TX, format!("changed the transaction: {change}")),
        None => {
            (field::GLOBAL_VERSION, format!("returned a PSBTv{} for a PSBTv{}", returned.version(), sent.version()))
        }
    };
    let observation = Observation::violation(&rules::INTENT_UNCHANGED, summary).about(field);
    Observation { code: Some(Code::TransactionIdentityChanged), ..observation }
}

fn judge(policy: Policy, sent: &Psbt, returned: &Psbt) -> Vec<Observation> {
    if !same_maps(sent, returned) {
        return vec![other_transaction(sent, returned)];
    }
    let transition = Transition::new(policy, sent, returned);
    let differences = diff::differences(sent, returned);
    let mut observations: Vec<_> = differences.iter().filter_map(|difference| transition.label(difference)).collect();
    observations.extend(diff::reordered(sent, returned).map(|location| {
        Observation::new(&rules::ENCODING_EQUIVALENT, Label::Allowed, format!("reordered the entries of {location}"))
    }));
    observations
}

struct Transition<'a> {
    policy: Policy,
    sent: &'a Psbt,
    returned: &'a Psbt,
    /// Whether each returned input is final, and whether all are.
    finals: Vec<bool>,
    all_final: bool,
    transaction: Option<bitcoin::Transaction>,
}

impl<'a> Transition<'a> {
    fn new(policy: Policy, sent: &'a Psbt, returned: &'a Psbt) -> Self {
        let finals: Vec<bool> = returned.inputs.iter().map(crate::Map::is_final).collect();
        let all_final = !finals.contains(&false);
        let transaction = sent.unsigned_transaction().ok();
        Self { policy, sent, returned, finals, all_final, transaction }
    }

    /// `None` for a difference that is the role's own work.
    fn label(&self, difference: &Difference<'_>) -> Option<Observation> {
        if let Some(reason) = equivalence::reason(difference) {
            return Some(observe(difference, &rules::ENCODING_EQUIVALENT, Label::Allowed, reason));
        }
        if difference.field == field::GLOBAL_TX_MODIFIABLE {
            return modifiable::label(difference, self.policy == Policy::Roundtrip);
        }
        if difference.field.purpose() == Purpose::Identity {
            return Some(self.label_identity(difference));
        }
        match difference.code() {
            Code::EntryAdded => self.label_addition(difference),
            Code::EntryRemoved => self.label_removal(difference),
            _ => Some(observe(difference, &rules::FIELDS_IMMUTABLE, Label::Violation, "")),
        }
    }

    fn label_identity(&self, difference: &Difference<'_>) -> Observation {
        let number = |value: Option<&[u8]>| match value.map(<[u8; 4]>::try_from) {
            Some(bytes) => bytes.ok().map(|bytes| u32::from_le_bytes(bytes).to_string()),
            None => Some("absent".to_owned()),
        };
        let change = match difference.field {
            field::GLOBAL_UNSIGNED_TX => transaction::describe_change(self.sent, self.returned),
            _ => number(difference.before)
                .zip(number(difference.after))
                .map(|(before, after)| format!("it went from {before} to {after}")),
        };
        let change = change.as_deref().unwrap_or_default();
        let rule = match (self.policy, difference.code()) {
            (Policy::Roundtrip, Code::EntryAdded) => &rules::NO_UNEXPECTED_ADDITION,
            (Policy::Roundtrip, Code::EntryRemoved) => &rules::FIELDS_PRESERVED,
            (Policy::Roundtrip, _) => &rules::FIELDS_IMMUTABLE,
            _ => {
                let observation = observe(difference, &rules::INTENT_UNCHANGED, Label::Violation, change);
                return Observation { code: Some(Code::TransactionIdentityChanged), ..observation };
            }
        };
        observe(difference, rule, Label::Violation, change)
    }

    fn label_addition(&self, difference: &Difference<'_>) -> Option<Observation> {
        let (label, reason) = match (self.policy, difference.field.purpose()) {
            (Policy::Sign, Purpose::Signature | Purpose::Contribution) => return None,
            (Policy::Finalize, Purpose::Final) => return finalize::label_final_field(difference),
            (Policy::Sign | Policy::Finalize, Purpose::Utxo) if !self.utxos_agree(difference.location.index) => {
                (Label::Violation, "it is not the output being spent")
            }
            (Policy::Sign | Policy::Finalize, Purpose::Metadata) if self.contradicts_script(difference) => {
                (Label::Violation, "the output's script does not commit to it")
            }
            (Policy::Sign | Policy::Finalize, Purpose::Utxo | Purpose::Metadata) => {
                (Label::Allowed, "BIP174 lets the same entity be an updater")
            }
            (Policy::Sign, Purpose::Extension) => (Label::Unspecified, "BIP174 lets a signer add data"),
            _ => (Label::Violation, ""),
        };
        Some(observe(difference, &rules::NO_UNEXPECTED_ADDITION, label, reason))
    }

    fn contradicts_script(&self, &Difference { location, field, key_data, .. }: &Difference<'_>) -> bool {
        let (Some(transaction), index) = (&self.transaction, location.index) else { return false };
        let (map, output) = match location.scope {
            Scope::Global => return false,
            Scope::Input => {
                let input = &self.returned.inputs[index];
                (input, spend::spent_output(input, transaction.input[index].previous_output))
            }
            Scope::Output => (&self.returned.outputs[index], Some(transaction.output[index].clone())),
        };
        output.is_some_and(|output| spend::contradicts(map, field, key_data, &output.script_pubkey))
    }

    /// Whether the UTXO fields of a returned input are those of its outpoint, as far as they can show it.
    fn utxos_agree(&self, index: usize) -> bool {
        let input = &self.returned.inputs[index];
        let Some(transaction) = self.transaction.as_ref().filter(|_| input.has(field::IN_NON_WITNESS_UTXO)) else {
            return true;
        };
        let outpoint = transaction.input[index].previous_output;
        // A claim that was already there is not the library's.
        let own_claim = !self.sent.inputs[index].has(field::IN_WITNESS_UTXO);
        spend::proven_output(input, outpoint).is_some() && !(own_claim && spend::utxos_disagree(input, outpoint))
    }

    fn label_removal(&self, difference: &Difference<'_>) -> Option<Observation> {
        let Difference { field, location, .. } = *difference;
        if location.scope == Scope::Input && self.finals[location.index] && finalize::is_cleared(field) {
            let reason = "the input is final, and BIP174 has that field cleared then";
            return (self.policy != Policy::Finalize)
                .then(|| observe(difference, &rules::FINALIZER_CLEARS, Label::Allowed, reason));
        }
        if field == field::IN_WITNESS_UTXO
            && self.finals[location.index]
            && self.sent.inputs[location.index].has(field::IN_SP_TWEAK)
        {
            let reason = "the input is final, and BIP376 has a silent payment's UTXO cleared then";
            return Some(observe(difference, &rules::FINALIZER_CLEARS, Label::Allowed, reason));
        }
        if field == field::OUT_TAP_BIP32_DERIVATION && self.policy == Policy::Finalize {
            let (label, reason) = match self.all_final {
                true => (Label::Allowed, "every input is final"),
                false => (Label::Violation, "an input is still not final"),
            };
            return Some(observe(difference, &rules::OUTPUT_ORIGIN_CLEANUP, label, reason));
        }
        let rule = match field.purpose() {
            Purpose::Extension => &rules::UNKNOWN_PRESERVED,
            Purpose::Signature => &rules::SIGNATURES_PRESERVED,
            _ => &rules::FIELDS_PRESERVED,
        };
        let empty_script =
            difference.before == Some(&[]) && field.purpose() == Purpose::Metadata && difference.key_data.is_empty();
        Some(match empty_script {
            true => observe(difference, rule, Label::Unspecified, "it was empty"),
            false => observe(difference, rule, Label::Violation, ""),
        })
    }
}

fn observe(difference: &Difference<'_>, rule: &'static Rule, label: Label, reason: &str) -> Observation {
    let separator = if reason.is_empty() { "" } else { ": " };
    let summary = format!("{}{separator}{reason}", difference.describe());
    Observation { code: Some(difference.code()), ..Observation::new(rule, label, summary).about(difference.field) }
}
