//! The transaction that a PSBT stands for.

use bitcoin::{
    Amount, OutPoint, ScriptBuf, Sequence, Transaction, TxIn, TxOut, VarInt,
    absolute::LockTime,
    consensus::{Decodable, deserialize, serialize},
    transaction::Version,
};
use farm_proto::Digest;

use crate::{Field, Location, Malformed, Map, Psbt, field};

/// A PSBTv2 with one input that needs a lock by height and another that needs a lock by time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the inputs need both a lock by height and a lock by time")]
pub struct LocktimeConflict;

/// Reads the serialization without witnesses, in which `00 01` is two counts and not a segwit marker.
fn decode_unsigned(mut bytes: &[u8]) -> Option<Transaction> {
    let rest = &mut bytes;
    let transaction = Transaction {
        version: Decodable::consensus_decode(rest).ok()?,
        input: Decodable::consensus_decode(rest).ok()?,
        output: Decodable::consensus_decode(rest).ok()?,
        lock_time: Decodable::consensus_decode(rest).ok()?,
    };
    (rest.is_empty() && transaction.input.iter().all(|input| input.script_sig.is_empty())).then_some(transaction)
}

pub(crate) fn encode_unsigned(transaction: &Transaction) -> Vec<u8> {
    let Transaction { version, input, output, lock_time } = transaction;
    [serialize(version), serialize(input), serialize(output), serialize(lock_time)].concat()
}

/// How many input and output maps follow the global one.
pub(crate) fn map_counts(global: &Map) -> Result<(usize, usize), Malformed> {
    let malformed = |field, problem| Malformed::Field { location: Location::GLOBAL, field, problem };
    let required = |field| global.get(field).ok_or(malformed(field, "is missing"));
    let count = |field| {
        let count = deserialize::<VarInt>(required(field)?).ok().and_then(|count| usize::try_from(count.0).ok());
        count.ok_or(malformed(field, "has a value of the wrong form"))
    };
    match global.get(field::GLOBAL_VERSION) {
        None | Some([0, 0, 0, 0]) => decode_unsigned(required(field::GLOBAL_UNSIGNED_TX)?)
            .map(|transaction| (transaction.input.len(), transaction.output.len()))
            .ok_or(malformed(field::GLOBAL_UNSIGNED_TX, "is not a transaction without scriptSigs and witnesses")),
        Some([2, 0, 0, 0]) => Ok((count(field::GLOBAL_INPUT_COUNT)?, count(field::GLOBAL_OUTPUT_COUNT)?)),
        Some(_) => Err(malformed(field::GLOBAL_VERSION, "is neither 0 nor 2")),
    }
}

pub(crate) fn decoded<T: Decodable>(map: &Map, field: Field) -> Option<T> {
    deserialize(map.get(field)?).ok()
}

pub(crate) fn v2_outpoint(input: &Map) -> OutPoint {
    OutPoint {
        txid: decoded(input, field::IN_PREVIOUS_TXID).unwrap_or(OutPoint::null().txid),
        vout: input.get_u32(field::IN_OUTPUT_INDEX).unwrap_or_default(),
    }
}

impl Psbt {
    /// The unsigned transaction of a PSBT that parsed. A silent payment whose script is not computed yet has an empty one.
    ///
    /// # Errors
    ///
    /// Fails if BIP370 gives it no locktime.
    pub fn unsigned_transaction(&self) -> Result<Transaction, LocktimeConflict> {
        if let Some(transaction) = self.global.get(field::GLOBAL_UNSIGNED_TX).and_then(decode_unsigned) {
            return Ok(transaction);
        }
        let input = |map: &Map| TxIn {
            previous_output: v2_outpoint(map),
            sequence: decoded(map, field::IN_SEQUENCE).unwrap_or(Sequence::MAX),
            ..TxIn::default()
        };
        let output = |map: &Map| TxOut {
            value: decoded(map, field::OUT_AMOUNT).unwrap_or_default(),
            script_pubkey: ScriptBuf::from_bytes(map.get(field::OUT_SCRIPT).unwrap_or_default().to_vec()),
        };
        Ok(Transaction {
            version: decoded(&self.global, field::GLOBAL_TX_VERSION).unwrap_or(Version::TWO),
            lock_time: LockTime::from_consensus(self.v2_locktime()?),
            input: self.inputs.iter().map(input).collect(),
            output: self.outputs.iter().map(output).collect(),
        })
    }

    /// BIP370, Determining Lock Time.
    fn v2_locktime(&self) -> Result<u32, LocktimeConflict> {
        const KINDS: [Field; 2] = [field::IN_REQUIRED_HEIGHT_LOCKTIME, field::IN_REQUIRED_TIME_LOCKTIME];
        let locked: Vec<&Map> = self.inputs.iter().filter(|map| KINDS.iter().any(|&kind| map.has(kind))).collect();
        if locked.is_empty() {
            return Ok(self.global.get_u32(field::GLOBAL_FALLBACK_LOCKTIME).unwrap_or(0));
        }
        let latest = |kind| locked.iter().try_fold(0, |latest: u32, map| Some(latest.max(map.get_u32(kind)?)));
        KINDS.into_iter().find_map(latest).ok_or(LocktimeConflict)
    }

    /// Replaces the transaction of a PSBTv0, and drops or adds maps at the end to fit it.
    pub fn set_unsigned_transaction(&mut self, transaction: &Transaction) {
        self.global.set(field::GLOBAL_UNSIGNED_TX, encode_unsigned(transaction));
        self.inputs.resize(transaction.input.len(), Map::default());
        self.outputs.resize(transaction.output.len(), Map::default());
    }

    /// What a grant commits to: one SHA-256 of the unsigned transaction.
    pub fn commitment(&self) -> Option<Digest> {
        self.unsigned_transaction().ok().map(|transaction| Digest::of(encode_unsigned(&transaction)))
    }

    /// The signed transaction, if every input is final (BIP174, Transaction Extractor).
    pub fn extract(&self) -> Option<Transaction> {
        let mut transaction = self.unsigned_transaction().ok()?;
        for (input, map) in transaction.input.iter_mut().zip(&self.inputs) {
            map.is_final().then_some(())?;
            input.script_sig = ScriptBuf::from_bytes(map.get(field::IN_FINAL_SCRIPTSIG).unwrap_or_default().to_vec());
            input.witness = decoded(map, field::IN_FINAL_SCRIPTWITNESS).unwrap_or_default();
        }
        Some(transaction)
    }

    /// Whether each output's amount, and their sum, is money that can exist.
    pub fn amounts_in_range(&self) -> bool {
        let outputs = self.unsigned_transaction().map(|transaction| transaction.output).unwrap_or_default();
        let total = outputs.iter().try_fold(Amount::ZERO, |total, output| total.checked_add(output.value));
        total.is_some_and(|total| total <= Amount::MAX_MONEY)
    }
}

/// Says in which part two unsigned transactions differ.
pub(crate) fn describe_change(before: &Psbt, after: &Psbt) -> Option<String> {
    let (before, after) = (before.unsigned_transaction().ok()?, after.unsigned_transaction().ok()?);
    let differs = |part: String, before: &dyn ToString, after: &dyn ToString| {
        let (before, after) = (before.to_string(), after.to_string());
        (before != after).then(|| format!("{part} went from {before} to {after}"))
    };
    let mut inputs = before.input.iter().zip(&after.input).enumerate();
    let mut outputs = before.output.iter().zip(&after.output).enumerate();
    differs("the version".into(), &before.version, &after.version)
        .or_else(|| differs("the locktime".into(), &before.lock_time, &after.lock_time))
        .or_else(|| differs("the input count".into(), &before.input.len(), &after.input.len()))
        .or_else(|| differs("the output count".into(), &before.output.len(), &after.output.len()))
        .or_else(|| {
            let (index, (before, after)) = inputs.find(|(_, (before, after))| before != after)?;
            differs(format!("the sequence of input {index}"), &before.sequence, &after.sequence)
                .or_else(|| Some(format!("input {index} spends another outpoint")))
        })
        .or_else(|| {
            let (index, (before, after)) = outputs.find(|(_, (before, after))| before != after)?;
            differs(format!("the amount of output {index}"), &before.value.to_sat(), &after.value.to_sat())
                .or_else(|| Some(format!("output {index} pays another script")))
        })
}
