//! The actions of `construct`. Values are checked for their type only: their range is the library's to judge.

use serde::Deserialize;
use serde_json::Value;

use crate::payload::Payload;
use crate::{Codec, Failure, Outcome};

/// The library's calls for building a PSBTv2.
pub struct Constructor<P> {
    /// Makes a PSBT without inputs or outputs.
    pub create: fn(NewPsbt) -> Outcome<P>,
    /// Appends an input.
    pub add_input: fn(P, NewInput) -> Outcome<P>,
    /// Appends an output.
    pub add_output: fn(P, NewOutput) -> Outcome<P>,
    /// Given an input's index and then its new sequence, sets it.
    pub set_sequence: fn(P, usize, u32) -> Outcome<P>,
    /// Clears modifiable flags.
    pub seal: fn(P, SealScope) -> Outcome<P>,
    /// Computes the transaction's locktime.
    pub locktime: fn(&P) -> Outcome<u32>,
}

/// The keys of `create`.
pub struct NewPsbt {
    /// Bit 0 of the modifiable flags.
    pub inputs_modifiable: bool,
    /// Bit 1 of the modifiable flags.
    pub outputs_modifiable: bool,
    /// The locktime if no input requires one.
    pub fallback_locktime: u32,
    /// Absent for the library's default.
    pub transaction_version: Option<i32>,
}

/// The keys of `add-input`.
pub struct NewInput {
    /// In the byte order of a serialized transaction.
    pub previous_txid: [u8; 32],
    /// The index of the spent output.
    pub output_index: u32,
    /// Absent to leave the field out.
    pub sequence: Option<u32>,
    /// The least locktime, as a block height.
    pub required_height_locktime: Option<u32>,
    /// The least locktime, as a Unix time.
    pub required_time_locktime: Option<u32>,
}

/// The keys of `add-output`.
pub struct NewOutput {
    /// The output's value.
    pub amount_sats: u64,
    /// The output's script.
    pub script: Vec<u8>,
}

/// What `seal` makes unmodifiable.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SealScope {
    /// The inputs alone.
    Inputs,
    /// The outputs alone.
    Outputs,
    /// Both.
    All,
}

impl<P> Constructor<P> {
    pub(crate) const FEATURES: &[&str] =
        &["bip370-constructor", "bip370-locktime", "constructor-seal-v1", "constructor-sequence-v1"];

    pub(crate) fn run(&self, codec: &Codec<P>, payload: Payload) -> Outcome<Value> {
        let psbt = self.act(codec, payload)?;
        let mut output = codec.output(&psbt)?;
        // The library has made the edit, so finding no locktime must not read as a refusal.
        if let Ok(locktime) = (self.locktime)(&psbt) {
            output["locktime"] = locktime.into();
        }
        Ok(output)
    }

    fn act(&self, codec: &Codec<P>, mut payload: Payload) -> Outcome<P> {
        let parsed = |rest: Payload| codec.read(&rest.finish_with::<String>("psbt")?);
        match payload.take::<String>("action")?.as_str() {
            "create" => {
                let new = NewPsbt {
                    inputs_modifiable: payload.take("inputsModifiable")?,
                    outputs_modifiable: payload.take("outputsModifiable")?,
                    fallback_locktime: payload.take("fallbackLocktime")?,
                    transaction_version: payload.optional("transactionVersion")?,
                };
                payload.finish()?;
                (self.create)(new)
            }
            "add-input" => {
                let mut previous_txid: [u8; 32] = payload.take_hex("previousTxid")?;
                previous_txid.reverse();
                let input = NewInput {
                    previous_txid,
                    output_index: payload.take("outputIndex")?,
                    sequence: payload.optional("sequence")?,
                    required_height_locktime: payload.optional("requiredHeightLocktime")?,
                    required_time_locktime: payload.optional("requiredTimeLocktime")?,
                };
                (self.add_input)(parsed(payload)?, input)
            }
            "add-output" => {
                let output =
                    NewOutput { amount_sats: payload.take("amountSats")?, script: payload.take_hex("scriptHex")? };
                (self.add_output)(parsed(payload)?, output)
            }
            "set-sequence" => {
                let (index, sequence) = (payload.take("index")?, payload.take("sequence")?);
                (self.set_sequence)(parsed(payload)?, index, sequence)
            }
            "seal" => {
                let scope = payload.take("scope")?;
                (self.seal)(parsed(payload)?, scope)
            }
            "remove-input" | "remove-output" => Err(Failure::unsupported("constructor-remove-v1")),
            other => Err(Failure::invalid_payload(format!("unknown action {other:?}"))),
        }
    }
}
