//! The farm's own conversion between PSBT versions (BIP370).

use bitcoin::consensus::serialize;

use crate::{Field, Location, LocktimeConflict, Psbt, compact_size, field};

/// The same transaction and fields in `version`, less the fields that only the other version may hold.
///
/// # Errors
///
/// Fails if the transaction has no locktime.
pub fn to_version(psbt: &Psbt, version: u32) -> Result<Psbt, LocktimeConflict> {
    if psbt.version() == version {
        return Ok(psbt.clone());
    }
    let transaction = psbt.unsigned_transaction()?;
    let mut converted = without_version_fields(psbt);
    if version == 0 {
        converted.set_unsigned_transaction(&transaction);
        return Ok(converted);
    }
    let global = &mut converted.global;
    global.set(field::GLOBAL_TX_VERSION, serialize(&transaction.version));
    global.set(field::GLOBAL_FALLBACK_LOCKTIME, serialize(&transaction.lock_time));
    global.set(field::GLOBAL_INPUT_COUNT, compact_size(transaction.input.len()));
    global.set(field::GLOBAL_OUTPUT_COUNT, compact_size(transaction.output.len()));
    global.set(field::GLOBAL_VERSION, version.to_le_bytes());
    for (map, input) in converted.inputs.iter_mut().zip(&transaction.input) {
        map.set(field::IN_PREVIOUS_TXID, serialize(&input.previous_output.txid));
        map.set(field::IN_OUTPUT_INDEX, input.previous_output.vout.to_le_bytes());
        map.set(field::IN_SEQUENCE, serialize(&input.sequence));
    }
    for (map, output) in converted.outputs.iter_mut().zip(&transaction.output) {
        map.set(field::OUT_AMOUNT, serialize(&output.value));
        map.set(field::OUT_SCRIPT, output.script_pubkey.as_bytes());
    }
    Ok(converted)
}

/// Only the entries that both versions may hold.
pub(crate) fn without_version_fields(psbt: &Psbt) -> Psbt {
    let locations: Vec<Location> = psbt.maps().map(|(location, _)| location).collect();
    psbt.edited(|common| {
        common.global.remove(field::GLOBAL_VERSION);
        for location in locations {
            common.map_mut(location).0.retain(|entry| {
                let definition = Field { scope: location.scope, key_type: entry.key_type }.definition();
                definition.is_none_or(|definition| definition.only_version.is_none())
            });
        }
    })
}
