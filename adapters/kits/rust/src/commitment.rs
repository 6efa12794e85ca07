//! Hashes the unsigned transaction of a raw PSBT.
//!
//! Only the framing and the fields that make up the transaction are read, so that whatever else is
//! wrong with a PSBT reaches the library.

use sha2::{Digest, Sha256};

const MAGIC: &[u8] = b"psbt\xff";

const GLOBAL_UNSIGNED_TX: u8 = 0x00;
const GLOBAL_TX_VERSION: u8 = 0x02;
const GLOBAL_FALLBACK_LOCKTIME: u8 = 0x03;
const GLOBAL_INPUT_COUNT: u8 = 0x04;
const GLOBAL_OUTPUT_COUNT: u8 = 0x05;
const GLOBAL_VERSION: u8 = 0xfb;
const IN_PREVIOUS_TXID: u8 = 0x0e;
const IN_OUTPUT_INDEX: u8 = 0x0f;
const IN_SEQUENCE: u8 = 0x10;
const IN_REQUIRED_TIME_LOCKTIME: u8 = 0x11;
const IN_REQUIRED_HEIGHT_LOCKTIME: u8 = 0x12;
const OUT_AMOUNT: u8 = 0x03;
const OUT_SCRIPT: u8 = 0x04;

/// Returns `sha256:<hex>`, or why the bytes name no single transaction.
pub(crate) fn commitment(psbt: &[u8]) -> Result<String, String> {
    let mut reader = Reader(psbt.strip_prefix(MAGIC).ok_or("the PSBT magic is missing")?);
    let global = reader.map()?;
    let digest = if global.get(GLOBAL_VERSION)? == Some(&2u32.to_le_bytes()) {
        Sha256::digest(rebuild_transaction(&global, &mut reader)?)
    } else {
        Sha256::digest(global.require(GLOBAL_UNSIGNED_TX)?)
    };
    Ok(format!("sha256:{digest:x}"))
}

fn rebuild_transaction(global: &Map, reader: &mut Reader) -> Result<Vec<u8>, String> {
    let mut transaction = global.require_array::<4>(GLOBAL_TX_VERSION)?.to_vec();
    let mut locks = Vec::new();

    let inputs = Reader(global.require(GLOBAL_INPUT_COUNT)?).compact_size()?;
    push_compact_size(&mut transaction, inputs);
    for _ in 0..inputs {
        let input = reader.map()?;
        transaction.extend(input.require_array::<32>(IN_PREVIOUS_TXID)?);
        transaction.extend(input.require_array::<4>(IN_OUTPUT_INDEX)?);
        push_compact_size(&mut transaction, 0);
        transaction.extend(input.u32(IN_SEQUENCE)?.unwrap_or(u32::MAX).to_le_bytes());
        let height = input.u32(IN_REQUIRED_HEIGHT_LOCKTIME)?;
        let time = input.u32(IN_REQUIRED_TIME_LOCKTIME)?;
        if height.is_some() || time.is_some() {
            locks.push(RequiredLock { height, time });
        }
    }

    let outputs = Reader(global.require(GLOBAL_OUTPUT_COUNT)?).compact_size()?;
    push_compact_size(&mut transaction, outputs);
    for _ in 0..outputs {
        let output = reader.map()?;
        let script = output.require(OUT_SCRIPT)?;
        transaction.extend(output.require_array::<8>(OUT_AMOUNT)?);
        push_compact_size(&mut transaction, script.len() as u64);
        transaction.extend(script);
    }

    let locktime = if locks.is_empty() {
        global.u32(GLOBAL_FALLBACK_LOCKTIME)?.unwrap_or(0)
    } else {
        required_locktime(&locks).ok_or("the inputs require both kinds of locktime")?
    };
    transaction.extend(locktime.to_le_bytes());
    Ok(transaction)
}

struct RequiredLock {
    height: Option<u32>,
    time: Option<u32>,
}

/// BIP370: the largest value of the kind that every input allows, and height if both fit.
fn required_locktime(locks: &[RequiredLock]) -> Option<u32> {
    let largest = |kind: fn(&RequiredLock) -> Option<u32>| {
        locks.iter().try_fold(0, |largest, lock| Some(kind(lock)?.max(largest)))
    };
    largest(|lock| lock.height).or_else(|| largest(|lock| lock.time))
}

fn push_compact_size(bytes: &mut Vec<u8>, value: u64) {
    let (marker, width) = match value {
        0..=0xfc => (None, 1),
        0xfd..=0xffff => (Some(0xfd), 2),
        0x1_0000..=0xffff_ffff => (Some(0xfe), 4),
        _ => (Some(0xff), 8),
    };
    bytes.extend(marker);
    bytes.extend(&value.to_le_bytes()[..width]);
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, length: u64) -> Result<&'a [u8], String> {
        usize::try_from(length)
            .ok()
            .and_then(|length| self.0.split_off(..length))
            .ok_or_else(|| "the PSBT is cut short".into())
    }

    fn compact_size(&mut self) -> Result<u64, String> {
        let width = match self.take(1)?[0] {
            0xfd => 2,
            0xfe => 4,
            0xff => 8,
            small => return Ok(small.into()),
        };
        let bytes = self.take(width)?.iter().rev();
        Ok(bytes.fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    fn sized(&mut self) -> Result<&'a [u8], String> {
        let length = self.compact_size()?;
        self.take(length)
    }

    fn map(&mut self) -> Result<Map<'a>, String> {
        let mut fields = Vec::new();
        loop {
            let key = self.sized()?;
            if key.is_empty() {
                return Ok(Map(fields));
            }
            let value = self.sized()?;
            if let [key_type] = *key {
                fields.push((key_type, value));
            }
        }
    }
}

/// The entries of one map that have no key data.
struct Map<'a>(Vec<(u8, &'a [u8])>);

impl<'a> Map<'a> {
    /// A repeated key is the library's to refuse, unless it could then sign either of two transactions.
    fn get(&self, key_type: u8) -> Result<Option<&'a [u8]>, String> {
        let mut values = (self.0.iter()).filter(|(found, _)| *found == key_type).map(|(_, value)| *value);
        let first = values.next();
        if values.any(|value| Some(value) != first) {
            return Err(format!("field {key_type:#04x} has two values"));
        }
        Ok(first)
    }

    fn require(&self, key_type: u8) -> Result<&'a [u8], String> {
        self.get(key_type)?.ok_or_else(|| format!("field {key_type:#04x} is missing"))
    }

    fn require_array<const N: usize>(&self, key_type: u8) -> Result<[u8; N], String> {
        (self.require(key_type)?.try_into()).map_err(|_| format!("field {key_type:#04x} is not {N} bytes long"))
    }

    fn u32(&self, key_type: u8) -> Result<Option<u32>, String> {
        self.get(key_type)?.map(|_| self.require_array(key_type).map(u32::from_le_bytes)).transpose()
    }
}
