//! BIP370's Creator and Constructor: what each action must make of a PSBTv2, and when it must be refused.

use bitcoin::{OutPoint, TxOut, consensus::serialize};

use crate::{Map, Observation, Psbt, compact_size, field, rules, signature, transition};

/// The bits of `PSBT_GLOBAL_TX_MODIFIABLE`.
pub const INPUTS: u8 = 0b001;
pub const OUTPUTS: u8 = 0b010;
pub const HAS_SINGLE: u8 = 0b100;

pub(crate) fn flags(value: Option<&[u8]>) -> u8 {
    value.and_then(<[u8]>::first).copied().unwrap_or(0)
}

/// The least locktime that an input takes, of each kind that it takes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Required {
    pub height: Option<u32>,
    pub time: Option<u32>,
}

impl Required {
    pub fn write(self, input: &mut Map) {
        let kinds = [(field::IN_REQUIRED_HEIGHT_LOCKTIME, self.height), (field::IN_REQUIRED_TIME_LOCKTIME, self.time)];
        for (field, value) in kinds {
            value.inspect(|value| input.set(field, value.to_le_bytes()));
        }
    }
}

/// A transaction version or a sequence of `None` is the library's to choose.
#[derive(Clone, Debug)]
pub enum Action {
    /// Takes no PSBT, so any will do.
    Create {
        flags: u8,
        fallback_locktime: u32,
        transaction_version: Option<u32>,
    },
    AddInput {
        outpoint: OutPoint,
        sequence: Option<u32>,
        required: Required,
    },
    AddOutput(TxOut),
    RemoveInput(usize),
    RemoveOutput(usize),
    SetSequence {
        index: usize,
        sequence: u32,
    },
    /// Clears these flags.
    Seal(u8),
}

impl Action {
    /// The action's name in the adapter protocol.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Create { .. } => "create",
            Self::AddInput { .. } => "add-input",
            Self::AddOutput(_) => "add-output",
            Self::RemoveInput(_) => "remove-input",
            Self::RemoveOutput(_) => "remove-output",
            Self::SetSequence { .. } => "set-sequence",
            Self::Seal(_) => "seal",
        }
    }

    /// What the action makes of `sent`, whether or not it is allowed.
    pub fn apply(&self, sent: &Psbt) -> Psbt {
        let mut psbt = sent.clone();
        match *self {
            Self::Create { flags, fallback_locktime, transaction_version } => {
                psbt = Psbt::default();
                psbt.global.set(field::GLOBAL_VERSION, 2u32.to_le_bytes());
                psbt.global.set(field::GLOBAL_TX_VERSION, transaction_version.unwrap_or(2).to_le_bytes());
                psbt.global.set(field::GLOBAL_FALLBACK_LOCKTIME, fallback_locktime.to_le_bytes());
                psbt.global.set(field::GLOBAL_TX_MODIFIABLE, [flags]);
            }
            Self::AddInput { outpoint, sequence, required } => {
                let mut input = Map::default();
                input.set(field::IN_PREVIOUS_TXID, serialize(&outpoint.txid));
                input.set(field::IN_OUTPUT_INDEX, outpoint.vout.to_le_bytes());
                sequence.inspect(|sequence| input.set(field::IN_SEQUENCE, sequence.to_le_bytes()));
                required.write(&mut input);
                psbt.inputs.push(input);
            }
            Self::AddOutput(ref new) => {
                let mut output = Map::default();
                output.set(field::OUT_AMOUNT, serialize(&new.value));
                output.set(field::OUT_SCRIPT, new.script_pubkey.as_bytes());
                psbt.outputs.push(output);
            }
            Self::RemoveInput(index) => drop(psbt.inputs.remove(index)),
            Self::RemoveOutput(index) => drop(psbt.outputs.remove(index)),
            Self::SetSequence { index, sequence } => psbt.inputs[index].set(field::IN_SEQUENCE, sequence.to_le_bytes()),
            Self::Seal(sealed) => psbt.global.set(field::GLOBAL_TX_MODIFIABLE, [modifiable(sent) & !sealed]),
        }
        psbt.global.set(field::GLOBAL_INPUT_COUNT, compact_size(psbt.inputs.len()));
        psbt.global.set(field::GLOBAL_OUTPUT_COUNT, compact_size(psbt.outputs.len()));
        psbt
    }

    /// The violation that doing the action to `sent` would be, if BIP370 forbids it.
    pub fn prohibition(&self, sent: &Psbt) -> Option<Observation> {
        let needed = match self {
            Self::AddInput { .. } | Self::RemoveInput(_) => INPUTS,
            Self::AddOutput(_) | Self::RemoveOutput(_) => OUTPUTS,
            _ => return None,
        };
        let (field, flags) = (field::GLOBAL_TX_MODIFIABLE, modifiable(sent));
        if flags & needed == 0 {
            let stated = if sent.global.has(field) { format!("{flags:#04x}") } else { "absent".to_owned() };
            let summary = format!("did `{}` although {field} is {stated}", self.name());
            return Some(Observation::violation(&rules::CONSTRUCTOR_RESPECTS_FLAGS, summary).about(field));
        }
        let Self::AddInput { .. } = self else { return None };
        let before = locktime(sent)?;
        let Some(after) = locktime(&self.apply(sent)) else {
            let summary = "added an input whose kind of locktime another input cannot take";
            return Some(Observation::violation(&rules::LOCKTIME_DETERMINATION, summary));
        };
        (after != before && is_signed(sent)).then(|| {
            let summary = format!("added an input that moves the locktime of a signed PSBT from {before} to {after}");
            Observation::violation(&rules::CONSTRUCTOR_KEEPS_LOCKTIME, summary)
        })
    }

    /// Judges the PSBT that a library returned from the action.
    pub fn judge(&self, sent: &Psbt, returned: &Psbt) -> Vec<Observation> {
        let name = self.name();
        match self.prohibition(sent) {
            Some(_) if !transition::roundtrip(sent, returned).iter().any(Observation::is_violation) => {
                let summary = format!("reported success for `{name}`, which is forbidden here, and changed nothing");
                return vec![Observation::violation(&rules::WORK_DONE, summary)];
            }
            Some(violation) => return vec![violation],
            None => {}
        }
        let differences = transition::roundtrip(&self.with_choices_of(returned).apply(sent), returned);
        let inexact = |seen: Observation| match seen.is_violation() {
            true => {
                let summary =
                    format!("did not do just what `{name}` asked; against the right result, it {}", seen.summary);
                Observation { rule: &rules::CONSTRUCTOR_EXACT, summary, ..seen }
            }
            false => seen,
        };
        differences.into_iter().map(inexact).collect()
    }

    fn with_choices_of(&self, returned: &Psbt) -> Self {
        let mut chosen = self.clone();
        match &mut chosen {
            // BIP370 wants at least 2 where others may add to the transaction.
            Self::Create { flags, transaction_version: open @ None, .. } => {
                *open =
                    returned.global.get_u32(field::GLOBAL_TX_VERSION).filter(|&version| version >= 2 || *flags == 0);
            }
            Self::AddInput { sequence: open @ None, .. } => {
                *open = returned.inputs.last().and_then(|input| input.get_u32(field::IN_SEQUENCE));
            }
            _ => {}
        }
        chosen
    }
}

pub fn modifiable(psbt: &Psbt) -> u8 {
    flags(psbt.global.get(field::GLOBAL_TX_MODIFIABLE))
}

pub fn is_signed(psbt: &Psbt) -> bool {
    psbt.inputs.iter().any(|input| input.is_final() || signature::signatures(input).next().is_some())
}

pub fn locktime(psbt: &Psbt) -> Option<u32> {
    psbt.unsigned_transaction().ok().map(|transaction| transaction.lock_time.to_consensus_u32())
}

/// Judges the locktime that a library computed for `psbt`, or its finding that there is none.
pub fn judge_locktime(psbt: &Psbt, computed: Option<i64>) -> Option<Observation> {
    let due = locktime(psbt).map(i64::from);
    let spell = |locktime: Option<i64>| locktime.map_or_else(|| "none".to_owned(), |locktime| locktime.to_string());
    let summary = format!("gave the locktime as {}, where BIP370 gives {}", spell(computed), spell(due));
    (computed != due).then(|| Observation::violation(&rules::LOCKTIME_DETERMINATION, summary))
}
