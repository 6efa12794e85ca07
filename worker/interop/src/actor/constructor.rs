//! BIP370, Creator and Constructor.

use farm_engine::Flow;
use farm_judge::{
    Psbt,
    construct::{self, Action, INPUTS, OUTPUTS},
    rules,
};
use farm_proto::{
    Label,
    adapter::{Operation::Construct, feature},
};
use serde_json::{Value, json};

use super::Actor;
use crate::job::Leave;

impl Actor<'_> {
    /// Has the library do `action`, or refuse it where BIP370 says so. Gives the PSBT as it then stands.
    pub async fn construct(self, action: &Action, psbt: &Psbt) -> Flow<Psbt> {
        let attempt = match self.ask(Construct, &payload(action, psbt)).await? {
            Err(refusal) if action.prohibition(psbt).is_some() => {
                self.refused(Construct, &self.past_parser(Construct, refusal)?, None)?;
                return Ok(psbt.clone());
            }
            attempt => attempt,
        };
        let Some(output) = self.settle(Construct, attempt, leave(action, psbt))? else { return Ok(psbt.clone()) };
        let returned = self.read_psbt(Construct, &output)?;
        self.assert(Construct, action.name(), action.judge(psbt, &returned))?;
        if self.cx.library(self.role).has_feature(feature::LOCKTIME) {
            self.assert(Construct, "locktime", construct::judge_locktime(&returned, output["locktime"].as_i64()))?;
        }
        self.cx.stop_if_blamed().map(|()| returned)
    }
}

/// Where caution is no fault. BIP370 does not say whether sealing the inputs also fixes their sequences.
fn leave(action: &Action, psbt: &Psbt) -> Option<Leave> {
    if construct::locktime(psbt).is_none() {
        return Some((&rules::LOCKTIME_DETERMINATION, Label::Allowed));
    }
    let edits_sealed_input = matches!(action, Action::SetSequence { .. }) && construct::modifiable(psbt) & INPUTS == 0;
    (edits_sealed_input || construct::is_signed(psbt)).then_some((&rules::WORKFLOW_COMPLETED, Label::Unspecified))
}

fn payload(action: &Action, psbt: &Psbt) -> Value {
    let mut payload = match action {
        Action::Create { flags, fallback_locktime, transaction_version } => json!({
            "inputsModifiable": flags & INPUTS != 0,
            "outputsModifiable": flags & OUTPUTS != 0,
            "fallbackLocktime": fallback_locktime,
            "transactionVersion": transaction_version,
        }),
        Action::AddInput { outpoint, sequence, required } => json!({
            "previousTxid": outpoint.txid.to_string(),
            "outputIndex": outpoint.vout,
            "sequence": sequence,
            "requiredHeightLocktime": required.height,
            "requiredTimeLocktime": required.time,
        }),
        Action::AddOutput(output) => {
            json!({"amountSats": output.value.to_sat(), "scriptHex": output.script_pubkey.to_hex_string()})
        }
        Action::RemoveInput(index) | Action::RemoveOutput(index) => json!({"index": index}),
        Action::SetSequence { index, sequence } => json!({"index": index, "sequence": sequence}),
        Action::Seal(INPUTS) => json!({"scope": "inputs"}),
        Action::Seal(OUTPUTS) => json!({"scope": "outputs"}),
        Action::Seal(_) => json!({"scope": "all"}),
    };
    payload["action"] = action.name().into();
    if !matches!(action, Action::Create { .. }) {
        payload["psbt"] = psbt.to_base64().into();
    }
    payload.as_object_mut().expect("each is an object").retain(|_, value| !value.is_null());
    payload
}
