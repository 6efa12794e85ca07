//! `farm-reference` as BIP375's signer: shares, proofs and output scripts.

use bitcoin::secp256k1::SecretKey;
use farm_engine::{Context, Flow, Stop};
use farm_fixtures::Fixture;
use farm_judge::{
    Field, Map, Psbt, field,
    silent_payment::{self, Stage, dleq::Setting},
};

use crate::reference;

pub const GLOBAL_FIELDS: [Field; 2] = [field::GLOBAL_SP_ECDH_SHARE, field::GLOBAL_SP_DLEQ];
pub const INPUT_FIELDS: [Field; 2] = [field::IN_SP_ECDH_SHARE, field::IN_SP_DLEQ];

/// The keys are public, so proofs need no randomness, and every run has the same bytes.
const AUXILIARY: [u8; 32] = [0; 32];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shares {
    Global,
    PerInput,
}

impl Shares {
    pub const ALL: [Self; 2] = [Self::Global, Self::PerInput];

    pub fn name(self) -> &'static str {
        match self {
            Self::Global => "global",
            Self::PerInput => "per-input",
        }
    }
}

/// A PSBT as it was before any signer saw it.
pub fn undo(psbt: &Psbt) -> Psbt {
    psbt.edited(|psbt| {
        GLOBAL_FIELDS.into_iter().for_each(|field| psbt.global.remove(field));
        psbt.global.set(field::GLOBAL_TX_MODIFIABLE, [0b11]);
        for input in &mut psbt.inputs {
            INPUT_FIELDS.into_iter().chain([field::IN_PARTIAL_SIG]).for_each(|field| input.remove(field));
        }
        let silent = psbt.outputs.iter_mut().filter(|output| output.has(field::OUT_SP_V0_INFO));
        silent.for_each(|output| output.remove(field::OUT_SCRIPT));
    })
}

/// Adds a share and its proof for each scan key. `secrets` has a place for each input.
pub fn add_shares(psbt: &Psbt, secrets: &[Option<SecretKey>], shares: Shares) -> Psbt {
    let scan_keys = silent_payment::scan_keys(psbt);
    let contribute = |map: &mut Map, [share_field, proof_field]: [Field; 2], secret| {
        for &scan in &scan_keys {
            let (share, proof) = Setting::for_scan_key(scan).prove(secret, &AUXILIARY).expect("a test key has a proof");
            map.set_keyed(share_field, scan.serialize(), share.serialize());
            map.set_keyed(proof_field, scan.serialize(), proof);
        }
    };
    psbt.edited(|psbt| match shares {
        Shares::Global => {
            let add =
                |total: SecretKey, next: SecretKey| total.add_tweak(&next.into()).expect("the keys do not cancel");
            let total = secrets.iter().flatten().copied().reduce(add).expect("an input is eligible");
            contribute(&mut psbt.global, GLOBAL_FIELDS, total);
        }
        Shares::PerInput => {
            let held = psbt.inputs.iter_mut().zip(secrets).filter_map(|(input, secret)| Some((input, (*secret)?)));
            held.for_each(|(input, secret)| contribute(input, INPUT_FIELDS, secret));
        }
    })
}

/// Sets the scripts and closes the transaction. `None` while a share is missing.
pub fn compute_scripts(shared: &Psbt) -> Option<Psbt> {
    let scripts = silent_payment::output_scripts(shared)?;
    Some(shared.edited(|psbt| {
        scripts.into_iter().for_each(|(index, script)| psbt.outputs[index].set(field::OUT_SCRIPT, script));
        psbt.global.set(field::GLOBAL_TX_MODIFIABLE, [0]);
    }))
}

/// Finalizes, and keeps the shares and proofs, with which BIP375's extractor checks the scripts.
pub fn finalize(signed: &Psbt, fixture: &Fixture) -> Psbt {
    reference::finalize(signed, fixture).edited(|psbt| {
        for (input, signed) in psbt.inputs.iter_mut().zip(&signed.inputs) {
            for field in INPUT_FIELDS {
                signed.all(field).for_each(|entry| input.set_keyed(field, &*entry.key_data, &*entry.value));
            }
        }
    })
}

/// Has the judge validate a PSBT that is the farm's work, or that no library has been found to damage.
pub fn validated(cx: &Context, stage: &str, psbt: Psbt) -> Flow<Psbt> {
    cx.stop_if_blamed()?;
    cx.checkpoint(stage, &psbt);
    let verdict = silent_payment::validate_bytes(&psbt.to_bytes(), &Stage::ALL);
    cx.assert_reference(&format!("{stage}-valid"), verdict.map_err(|(_, invalid)| invalid.to_string()))?;
    Ok(psbt)
}

/// Computes the scripts from the shares in a PSBT, and has the judge validate the result.
pub fn complete(cx: &Context, shared: &Psbt) -> Flow<Psbt> {
    let computed = compute_scripts(shared).ok_or_else(|| Stop::Error("the shares give no scripts".into()))?;
    validated(cx, "scripts", computed)
}

/// Takes a template through all of the sender's steps but signing, each checked by the judge.
pub fn prepare(cx: &Context, template: Psbt, secrets: &[Option<SecretKey>], shares: Shares) -> Flow<Psbt> {
    let template = validated(cx, "template", template)?;
    complete(cx, &validated(cx, "shares", add_shares(&template, secrets, shares))?)
}
