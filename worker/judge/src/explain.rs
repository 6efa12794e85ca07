//! Fields as people read them. What lacks its field's form is shown as hex, and nothing but printable ASCII is written.

use bitcoin::{
    Script, Transaction, TxOut, Txid, VarInt, Witness, base58,
    bip32::ChildNumber,
    consensus::{Decodable, deserialize},
};

use crate::{
    Field, Psbt, construct,
    field::*,
    shape::{self, Shape},
    spend,
    wire::take_prefixed,
};

/// An entry's key data.
pub fn key(field: Field, key_data: &[u8]) -> String {
    let shape = field.definition().map(|definition| definition.key_data).filter(|shape| shape.fits(key_data));
    let explained = match shape {
        Some(Shape::Xpub) => Some(base58::encode_check(key_data)),
        Some(Shape::ProprietaryKey) => proprietary_key(key_data),
        Some(Shape::Participant) => Some(labelled(key_data, 33, &["participant", "aggregate", "leaf"])),
        Some(_) if field == IN_TAP_SCRIPT_SIG => Some(labelled(key_data, 32, &["key", "leaf"])),
        _ => None,
    };
    explained.unwrap_or_else(|| hex::encode(key_data))
}

/// An entry's value, on one line or several.
pub fn value(field: Field, value: &[u8]) -> String {
    let shape = field.definition().map(|definition| definition.value).filter(|shape| shape.fits(value));
    match value {
        [] => "(empty)".to_owned(),
        _ => shape.and_then(|shape| decoded(field, shape, value)).unwrap_or_else(|| hex::encode(value)),
    }
}

fn decoded(field: Field, shape: Shape, value: &[u8]) -> Option<String> {
    let number = || deserialize::<u32>(value).ok();
    Some(match (field, shape) {
        (GLOBAL_UNSIGNED_TX, _) => {
            let psbt = Psbt::default().edited(|psbt| psbt.global.set(field, value));
            crate::transaction::map_counts(&psbt.global).ok()?;
            transaction(&psbt.unsigned_transaction().ok()?)
        }
        (GLOBAL_INPUT_COUNT | GLOBAL_OUTPUT_COUNT, _) => deserialize::<VarInt>(value).ok()?.0.to_string(),
        (GLOBAL_TX_MODIFIABLE, _) => modifiable(value[0]),
        (GLOBAL_TX_VERSION, _) => number()?.cast_signed().to_string(),
        (GLOBAL_GENERIC_SIGNED_MESSAGE | IN_POR_COMMITMENT, _) => quoted(value),
        (IN_SIGHASH_TYPE, _) => sighash(number()?),
        (IN_SEQUENCE, _) => format!("{:#010x}", number()?),
        (IN_PREVIOUS_TXID, _) => deserialize::<Txid>(value).ok()?.to_string(),
        (OUT_AMOUNT, _) => sats(deserialize::<i64>(value).ok()?),
        (IN_PARTIAL_SIG, _) => signature(value, value.len() - 1),
        (IN_TAP_LEAF_SCRIPT, _) => value.split_last().map(|(&version, script)| leaf(version, script))?,
        (IN_REDEEM_SCRIPT | IN_WITNESS_SCRIPT | IN_FINAL_SCRIPTSIG, _)
        | (OUT_REDEEM_SCRIPT | OUT_WITNESS_SCRIPT | OUT_SCRIPT, _) => script(value),
        (_, Shape::Bytes(4) | Shape::Time | Shape::Height) => number()?.to_string(),
        (_, Shape::Schnorr) => signature(value, 64),
        (_, Shape::Output) => output(&deserialize(value).ok()?),
        (_, Shape::Transaction) => previous_transaction(&deserialize(value).ok()?),
        (_, Shape::Witness) => witness(&deserialize(value).ok()?),
        (_, Shape::Origin) => origin(value),
        (_, Shape::TapOrigin) => {
            let (hashes, path) = shape::tap_origin(value)?;
            lines([origin(path)].into_iter().chain(hashes.chunks(32).map(|hash| labelled(hash, 32, &["leaf"]))))
        }
        (_, Shape::TapTree) => tap_tree(value)?,
        (_, Shape::Points) => lines(value.chunks(33).map(hex::encode)),
        (_, Shape::SilentPaymentAddress) => labelled(value, 33, &["scan key", "spend key"]),
        _ => return None,
    })
}

/// What a valid PSBT comes to.
pub struct Totals {
    /// Of the unsigned transaction, if it has a locktime and all of its scripts.
    pub txid: Option<String>,
    /// In satoshis, if every input says what it spends and none contradicts itself.
    pub fee: Option<i128>,
}

impl Totals {
    pub fn of(psbt: &Psbt) -> Self {
        let Ok(transaction) = psbt.unsigned_transaction() else { return Self { txid: None, fee: None } };
        let amount = |output: &TxOut| i128::from(output.value.to_sat());
        let spent = transaction.input.iter().zip(&psbt.inputs).map(|(input, map)| {
            let outpoint = input.previous_output;
            let output = match map.has(IN_NON_WITNESS_UTXO) {
                true => spend::proven_output(map, outpoint).filter(|_| !spend::utxos_disagree(map, outpoint)),
                false => spend::spent_output(map, outpoint),
            };
            output.as_ref().map(amount)
        });
        let spent = spent.sum::<Option<i128>>().filter(|_| !psbt.inputs.is_empty());
        let is_complete = !psbt.outputs.iter().any(crate::silent_payment::is_pending);
        Self {
            txid: is_complete.then(|| transaction.compute_txid().to_string()),
            fee: spent.map(|spent| spent - transaction.output.iter().map(amount).sum::<i128>()),
        }
    }
}

fn lines(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().collect::<Vec<_>>().join("\n")
}

fn labelled(bytes: &[u8], size: usize, labels: &[&str]) -> String {
    let parts = labels.iter().zip(bytes.chunks(size)).map(|(label, part)| format!("{label} {}", hex::encode(part)));
    parts.collect::<Vec<_>>().join(", ")
}

fn quoted(text: &[u8]) -> String {
    format!("\"{}\"", text.escape_ascii())
}

fn sats(amount: impl std::fmt::Display) -> String {
    format!("{amount} sat")
}

fn script(bytes: &[u8]) -> String {
    let script = Script::from_bytes(bytes);
    match bytes {
        [] => "(empty script)".to_owned(),
        _ if script.instructions().any(|step| step.is_err()) => format!("{} (does not parse)", hex::encode(bytes)),
        _ => script.to_asm_string(),
    }
}

fn output(output: &TxOut) -> String {
    format!("{} to {}", sats(output.value.to_sat().cast_signed()), script(output.script_pubkey.as_bytes()))
}

fn transaction(transaction: &Transaction) -> String {
    let head = format!("version {}, locktime {}", transaction.version, transaction.lock_time);
    let inputs =
        transaction.input.iter().enumerate().map(|(index, input)| {
            format!("input {index}: {}, sequence {:#010x}", input.previous_output, input.sequence.0)
        });
    let outputs =
        transaction.output.iter().enumerate().map(|(index, paid)| format!("output {index}: {}", output(paid)));
    lines([head].into_iter().chain(inputs).chain(outputs))
}

/// Its outputs are listed because one of them is what the input spends.
fn previous_transaction(previous: &Transaction) -> String {
    let witnesses = if previous.input.iter().all(|input| input.witness.is_empty()) { "without" } else { "with" };
    let head =
        format!("transaction {}, {} bytes {witnesses} witnesses", previous.compute_txid(), previous.total_size());
    let outputs = previous.output.iter().enumerate().map(|(index, paid)| format!("output {index}: {}", output(paid)));
    lines([head].into_iter().chain(outputs))
}

fn witness(witness: &Witness) -> String {
    let item = |(index, item): (usize, &[u8])| match item {
        [] => format!("item {index}: (empty)"),
        _ => format!("item {index}: {}", hex::encode(item)),
    };
    if witness.is_empty() { "(no items)".to_owned() } else { lines(witness.iter().enumerate().map(item)) }
}

fn sighash(sighash_type: u32) -> String {
    let base = match sighash_type {
        0x00 => "DEFAULT",
        0x01 | 0x81 => "ALL",
        0x02 | 0x82 => "NONE",
        0x03 | 0x83 => "SINGLE",
        _ => return format!("the non-standard sighash type {sighash_type:#04x}"),
    };
    format!("SIGHASH_{base}{}", if sighash_type & 0x80 == 0 { "" } else { "|ANYONECANPAY" })
}

fn signature(value: &[u8], length: usize) -> String {
    format!("{}, {}", hex::encode(&value[..length]), sighash(value.get(length).copied().unwrap_or(0).into()))
}

fn origin(value: &[u8]) -> String {
    let (fingerprint, path) = value.split_at(4);
    let steps = path.as_chunks().0.iter().map(|&step| format!("/{}", ChildNumber::from(u32::from_le_bytes(step))));
    format!("fingerprint {}, path m{}", hex::encode(fingerprint), steps.collect::<String>())
}

fn modifiable(flags: u8) -> String {
    let names = [
        (construct::INPUTS, "inputs modifiable"),
        (construct::OUTPUTS, "outputs modifiable"),
        (construct::HAS_SINGLE, "has a SIGHASH_SINGLE signature"),
    ];
    let set = names.iter().filter(|(bit, _)| flags & bit != 0).map(|(_, name)| format!(", {name}"));
    format!("{flags:#04x}{}", set.collect::<String>())
}

fn leaf(version: u8, bytes: &[u8]) -> String {
    format!("leaf version {version:#04x}: {}", script(bytes))
}

fn tap_tree(mut value: &[u8]) -> Option<String> {
    let mut leaves = Vec::new();
    while let Some(&[depth, version]) = value.split_off(..2) {
        leaves.push(format!("depth {depth}, {}", leaf(version, take_prefixed(&mut value)?)));
    }
    Some(lines(leaves))
}

fn proprietary_key(mut key_data: &[u8]) -> Option<String> {
    let identifier = quoted(take_prefixed(&mut key_data)?);
    let subtype = VarInt::consensus_decode(&mut key_data).ok()?.0;
    let rest = if key_data.is_empty() { String::new() } else { format!(", key {}", hex::encode(key_data)) };
    Some(format!("{identifier}, subtype {subtype}{rest}"))
}
