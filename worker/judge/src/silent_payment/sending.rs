//! BIP375: whether a PSBT pays its silent payment addresses, in the four stages of the BIP's test vectors.

use std::collections::BTreeMap;

use bitcoin::{OutPoint, ScriptBuf, WitnessVersion, secp256k1::PublicKey};

use super::{
    Class::*,
    Invalid,
    derivation::{SharedSecret, sum},
    dleq::Setting,
    eligibility::Eligibility,
};
use crate::{Field, Location, Map, Psbt, field, signature, spend, transaction};

const SIGHASH_ALL: u8 = 1;
/// The flags that let inputs or outputs be added.
const MODIFIABLE: u8 = 0b11;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Structure,
    EcdhCoverage,
    InputEligibility,
    OutputScripts,
}

impl Stage {
    pub const ALL: [Self; 4] = [Self::Structure, Self::EcdhCoverage, Self::InputEligibility, Self::OutputScripts];

    /// How a vector's description starts when it fails this stage.
    pub fn name(self) -> &'static str {
        match self {
            Self::Structure => "psbt structure",
            Self::EcdhCoverage => "ecdh coverage",
            Self::InputEligibility => "input eligibility",
            Self::OutputScripts => "output scripts",
        }
    }

    /// The stages that a vector's `checks` name. With no names, all of them.
    pub fn named(checks: &[String]) -> Vec<Self> {
        let named = |stage: &Self| checks.is_empty() || checks.contains(&stage.name().replace(' ', "_"));
        Self::ALL.into_iter().filter(named).collect()
    }
}

/// Takes a PSBT through `stages`. One that is still waiting for shares or scripts is valid.
///
/// # Errors
///
/// Returns the first stage that fails, and why.
pub fn validate(psbt: &Psbt, stages: &[Stage]) -> Result<(), (Stage, Invalid)> {
    let payment = Payment::of(psbt);
    if payment.recipients.is_empty() {
        return Ok(());
    }
    stages.iter().try_for_each(|&stage| {
        let outcome = match stage {
            Stage::Structure => payment.check_structure(),
            Stage::EcdhCoverage => payment.recipients.keys().try_for_each(|&scan| payment.check_coverage(scan)),
            Stage::InputEligibility => payment.check_inputs(),
            Stage::OutputScripts => payment.recipients.keys().try_for_each(|&scan| payment.check_scripts(scan)),
        };
        outcome.map_err(|invalid| (stage, invalid))
    })
}

/// # Errors
///
/// As [`validate`]. What does not parse fails on its structure.
pub fn validate_bytes(bytes: &[u8], stages: &[Stage]) -> Result<(), (Stage, Invalid)> {
    let psbt = Psbt::parse(bytes).map_err(|why| (Stage::Structure, FieldsInvalid.because(why.to_string())))?;
    validate(&psbt, stages)
}

/// Whether an output has a silent payment address, and no script yet.
pub fn is_pending(output: &Map) -> bool {
    output.has(field::OUT_SP_V0_INFO) && !output.has(field::OUT_SCRIPT)
}

/// The distinct scan keys that a PSBT pays.
pub fn scan_keys(psbt: &Psbt) -> Vec<PublicKey> {
    Payment::of(psbt).recipients.into_keys().collect()
}

/// The index and script of each silent payment, from the shares in the PSBT. `None` until they suffice.
pub fn output_scripts(psbt: &Psbt) -> Option<Vec<(usize, ScriptBuf)>> {
    let payment = Payment::of(psbt);
    let mut scripts = Vec::new();
    for (&scan, outputs) in &payment.recipients {
        let secret = payment.shared_secret(scan)?;
        for (k, &(index, spend_key)) in outputs.iter().enumerate() {
            scripts.push((index, secret.script(spend_key, k)?));
        }
    }
    Some(scripts)
}

struct Payment<'a> {
    psbt: &'a Psbt,
    outpoints: Vec<OutPoint>,
    inputs: Vec<Eligibility>,
    /// For each scan key, the index and spend key of its outputs, in the order of their `k`.
    ///
    /// That is output order, as in the BIP's vectors and validator. Its text sorts by spend key first, under which one
    /// of its valid vectors would be invalid.
    recipients: BTreeMap<PublicKey, Vec<(usize, PublicKey)>>,
}

impl<'a> Payment<'a> {
    fn of(psbt: &'a Psbt) -> Self {
        let outpoints: Vec<_> = psbt.inputs.iter().map(transaction::v2_outpoint).collect();
        let inputs = psbt.inputs.iter().zip(&outpoints).map(|(input, &outpoint)| Eligibility::of(input, outpoint));
        let address = |output: &Map| {
            let (scan, spend) = output.get(field::OUT_SP_V0_INFO)?.split_at_checked(33)?;
            PublicKey::from_slice(scan).ok().zip(PublicKey::from_slice(spend).ok())
        };
        let mut recipients: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (index, output) in psbt.outputs.iter().enumerate() {
            if let Some((scan, spend)) = address(output) {
                recipients.entry(scan).or_default().push((index, spend));
            }
        }
        Self { psbt, inputs: inputs.collect(), outpoints, recipients }
    }

    /// The inputs that are not known to be skipped, with their keys where those are known.
    fn eligible(&self) -> impl Iterator<Item = (usize, &Map, Option<PublicKey>)> {
        let inputs = self.psbt.inputs.iter().zip(&self.inputs).enumerate();
        let eligible = inputs.filter(|(_, (_, eligibility))| **eligibility != Eligibility::Skipped);
        eligible.map(|(index, (input, eligibility))| (index, input, eligibility.key()))
    }

    fn keys(&self) -> Option<Vec<PublicKey>> {
        self.eligible().map(|(.., key)| key).collect()
    }

    fn shared_secret(&self, scan: PublicKey) -> Option<SharedSecret> {
        let total = share(&self.psbt.global, field::GLOBAL_SP_ECDH_SHARE, scan).or_else(|| {
            let shares = self.eligible().map(|(_, input, _)| share(input, field::IN_SP_ECDH_SHARE, scan));
            sum(&shares.collect::<Option<Vec<_>>>()?)
        });
        SharedSecret::new(&self.outpoints, &self.keys()?, total?)
    }

    fn has_script(&self, scan: PublicKey) -> bool {
        self.recipients[&scan].iter().any(|&(index, _)| !is_pending(&self.psbt.outputs[index]))
    }

    /// What the reader's check of each field leaves over.
    fn check_structure(&self) -> Result<(), Invalid> {
        let flags = self.psbt.global.get(field::GLOBAL_TX_MODIFIABLE).unwrap_or_default();
        let modifiable = flags.iter().any(|flags| flags & MODIFIABLE != 0);
        if modifiable && self.recipients.keys().any(|&scan| self.has_script(scan)) {
            return Err(FieldsInvalid.because("a script is computed, but the transaction is still modifiable"));
        }
        Ok(())
    }

    fn check_coverage(&self, scan: PublicKey) -> Result<(), Invalid> {
        let global = &self.psbt.global;
        let global_share = share(global, field::GLOBAL_SP_ECDH_SHARE, scan);
        if let Some(total) = global_share {
            let proof = global.get_keyed(field::GLOBAL_SP_DLEQ, &scan.serialize());
            check_proof(Location::GLOBAL, self.keys().and_then(|keys| sum(&keys)), scan, total, proof)?;
        }
        let needs_shares = global_share.is_none() && self.has_script(scan);
        for (index, input, key) in self.eligible() {
            let location = Location::input(index);
            if let Some(share) = share(input, field::IN_SP_ECDH_SHARE, scan) {
                check_proof(location, key, scan, share, input.get_keyed(field::IN_SP_DLEQ, &scan.serialize()))?;
            } else if needs_shares {
                return Err(IncompleteCoverage.because(format!("a script is computed, but {location} has no share")));
            }
        }
        if needs_shares && self.psbt.inputs.iter().all(|input| share(input, field::IN_SP_ECDH_SHARE, scan).is_none()) {
            return Err(IncompleteCoverage.because("a script is computed, but there is no share"));
        }
        Ok(())
    }

    fn check_inputs(&self) -> Result<(), Invalid> {
        for (index, (input, &outpoint)) in self.psbt.inputs.iter().zip(&self.outpoints).enumerate() {
            let location = Location::input(index);
            let version = spend::spent_output(input, outpoint).and_then(|spent| spent.script_pubkey.witness_version());
            if let Some(version) = version.filter(|&version| version > WitnessVersion::V1) {
                return Err(SegwitVersionNotAllowed.because(format!("{location} spends segwit version {version}")));
            }
            // Taproot's default type, 0, commits to the same as SIGHASH_ALL.
            let used = signature::signatures(input).map(|(field, entry)| signature::sighash_type(field, &entry.value));
            let mut types = used.filter(|&used| used != 0).map(u32::from).chain(input.get_u32(field::IN_SIGHASH_TYPE));
            if let Some(other) = types.find(|&sighash_type| sighash_type != u32::from(SIGHASH_ALL)) {
                return Err(SighashNotAllowed.because(format!("{location} has sighash type {other:#04x}")));
            }
        }
        Ok(())
    }

    fn check_scripts(&self, scan: PublicKey) -> Result<(), Invalid> {
        let (outputs, secret) = (&self.recipients[&scan], self.shared_secret(scan));
        for (k, &(index, spend_key)) in outputs.iter().enumerate() {
            let Some(script) = self.psbt.outputs[index].get(field::OUT_SCRIPT) else { continue };
            let location = Location::output(index);
            let Some(secret) = &secret else {
                return Err(OutputScriptMismatch.because(format!("{location} has a script, but none can be derived")));
            };
            let derives = |k| secret.script(spend_key, k).is_some_and(|derived| derived.as_bytes() == script);
            if !derives(k) {
                return Err(match (0..outputs.len()).find(|&other| derives(other)) {
                    Some(other) => OutputOrderMismatch.because(format!("{location} has k = {other}, and not {k}")),
                    None => OutputScriptMismatch.because(format!("{location} does not pay its address")),
                });
            }
        }
        Ok(())
    }
}

fn share(map: &Map, field: Field, scan: PublicKey) -> Option<PublicKey> {
    PublicKey::from_slice(map.get_keyed(field, &scan.serialize())?).ok()
}

fn check_proof(
    location: Location,
    key: Option<PublicKey>,
    scan: PublicKey,
    share: PublicKey,
    proof: Option<&[u8]>,
) -> Result<(), Invalid> {
    let missing = |what| IncompleteCoverage.because(format!("the share in {location} has no {what}"));
    let (proof, key) = (proof.ok_or_else(|| missing("proof"))?, key.ok_or_else(|| missing("public key"))?);
    if !Setting::for_scan_key(scan).verifies(key, share, proof) {
        return Err(InvalidDleq.because(format!("the proof in {location} does not verify")));
    }
    Ok(())
}
