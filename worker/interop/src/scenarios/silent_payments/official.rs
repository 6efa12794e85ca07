//! BIP375's test vectors. The pinned file fixes their places, which count from 0 here and from 1 in case names.

use base64::{Engine, prelude::BASE64_STANDARD};
use bitcoin::{NetworkKind, PrivateKey, consensus::encode::serialize_hex, ecdsa, secp256k1::SecretKey};
use farm_engine::{Case, Context, Flow, Stop};
use farm_fixtures::{
    Standing,
    vectors::{BIP375_INVALID, BIP375_VALID, Vector, Vectors},
};
use farm_judge::{
    Map, Observation, Psbt, field, rules,
    signature::{self, Digests, SECP},
    silent_payment::{self, Class, Invalid, Stage},
};
use farm_proto::{
    Label,
    adapter::{
        Grants,
        Operation::{self, Finalize, NativeParse, Roundtrip, Sign},
        ScriptType,
        feature::BIP375_FIELDS,
    },
};
use serde_json::json;

use super::{
    ensure,
    sender::{self, Shares},
    tampering,
};
use crate::{
    actor::{Actor, cast, granted},
    job::{Leave, need},
    node,
    scenarios::vectors::{case_name, read},
    solo::prefixed,
};

/// The valid vectors that have an output with no script yet.
const PENDING: [usize; 3] = [16, 17, 18];

/// One P2PKH input, which its key really spends.
const SIMPLE: usize = 1;

/// Global and per-input shares, three scan keys, a label with change, and three outputs for one address.
/// Their P2WPKH scripts are not the hashes of their keys, so nothing can finalize them.
const ADVANCED: [usize; 5] = [2, 3, 6, 7, 13];

/// An invalid vector for each of the classes that tell the later stages' faults apart.
const CLASSES: [(usize, Class); 5] = [
    (10, Class::InvalidDleq),
    (15, Class::IncompleteCoverage),
    (17, Class::SighashNotAllowed),
    (19, Class::OutputScriptMismatch),
    (20, Class::OutputOrderMismatch),
];

fn verdict(vector: &Vector) -> Flow<Result<(), (Stage, Invalid)>> {
    let bytes = BASE64_STANDARD.decode(&vector.psbt).map_err(|why| Stop::Error(why.to_string()))?;
    Ok(silent_payment::validate_bytes(&bytes, &Stage::named(&vector.checks)))
}

/// The judge alone: it accepts each valid vector, and fails each invalid one at the stage that its description names.
pub fn judged() -> Vec<Case> {
    let valid = (0..BIP375_VALID.count).map(|index| {
        Case::new(case_name(&BIP375_VALID, index), [], move |cx| async move {
            let (vector, _) = read(&cx, &BIP375_VALID, index).await?;
            cx.assert_reference("accepted", verdict(&vector)?.map_err(|(_, invalid)| invalid.to_string()))
        })
    });
    let invalid = (0..BIP375_INVALID.count).map(|index| {
        Case::new(case_name(&BIP375_INVALID, index), [], move |cx| async move {
            let vector = cx.vector(&BIP375_INVALID, index).await?;
            let at_its_stage = verdict(&vector)?.is_err_and(|(stage, _)| vector.description.starts_with(stage.name()));
            ensure(&cx, "refused-at-its-stage", at_its_stage)
        })
    });
    valid.chain(invalid).collect()
}

pub fn classified() -> [Case; 5] {
    CLASSES.map(|(index, class)| {
        Case::new(case_name(&BIP375_INVALID, index), [], move |cx| async move {
            let verdict = verdict(&cx.vector(&BIP375_INVALID, index).await?)?;
            tampering::assert_class(&cx, "vector", verdict.map_err(|(_, invalid)| invalid), class)
        })
    })
}

pub fn parsed() -> Vec<Case> {
    (0..BIP375_VALID.count).map(valid).chain((0..BIP375_INVALID.count).map(invalid)).collect()
}

fn valid(index: usize) -> Case {
    // BIP375: once it has every script, it is a PSBTv2 like any other.
    let pending = PENDING.contains(&index);
    let need = if pending { need(Roundtrip, 2).feature(BIP375_FIELDS) } else { need(Roundtrip, 2) };
    Case::new(case_name(&BIP375_VALID, index), [need], move |cx| async move {
        let ([parser], (_, psbt)) = (cast(&cx), read(&cx, &BIP375_VALID, index).await?);
        ensure(&cx, "knows-whether-pending", psbt.outputs.iter().any(silent_payment::is_pending) == pending)?;
        let rule = &rules::BIP375_VALID_VECTORS;
        let leave = psbt.inputs.iter().any(has_untweaked_output_key).then_some((rule, Label::Unspecified));
        if leave.is_none() {
            parser.parse(rule, &psbt).await?;
        }
        parser.settle(Roundtrip, parser.try_roundtrip(&psbt).await?, leave).map(drop)
    })
}

/// The vectors' Taproot outputs pay their internal keys, which BIP341 rules out. A parser that notices is not wrong.
fn has_untweaked_output_key(input: &Map) -> bool {
    let fields = input.get(field::IN_WITNESS_UTXO).zip(input.get(field::IN_TAP_INTERNAL_KEY));
    fields.is_some_and(|(spent, internal_key)| spent.ends_with(internal_key))
}

fn invalid(index: usize) -> Case {
    Case::new(case_name(&BIP375_INVALID, index), [need(NativeParse, 2).feature(BIP375_FIELDS)], move |cx| async move {
        let ([parser], vector) = (cast(&cx), cx.vector(&BIP375_INVALID, index).await?);
        let label = match verdict(&vector)? {
            _ if Psbt::from_base64(&vector.psbt).is_err() => Label::Violation,
            // Each map is well formed. BIP375 tells the signer to clear the flags, and no parser to check them.
            Err((Stage::Structure, _)) => Label::Unspecified,
            // The later stages are for signers and extractors.
            _ => Label::Allowed,
        };
        let what = format!("the invalid vector \"{}\"", vector.description);
        parser.reject(&vector.psbt, &what, &rules::BIP375_INVALID_VECTORS, label).await
    })
}

fn secrets(vector: &Vector) -> Vec<Option<SecretKey>> {
    let inputs = vector.supplementary["inputs"].as_array().into_iter().flatten();
    inputs.map(|input| input["private_key"].as_str()?.parse().ok()).collect()
}

fn grant_id(index: usize) -> String {
    format!("bip375.{}", case_name(&BIP375_VALID, index))
}

pub fn grants(vectors: &Vectors) -> Grants {
    let grant = |index: usize| {
        let vector = &vectors.list(&BIP375_VALID)?[index];
        let secrets = secrets(vector).into_iter().flatten();
        let keys: Vec<_> = secrets.map(|secret| PrivateKey::new(secret, NetworkKind::Test)).collect();
        let function = if index == SIMPLE { "pkh" } else { "wpkh" };
        let descriptors = keys.iter().map(|key| format!("{function}({key})")).collect();
        let commitment = Psbt::from_base64(&vector.psbt).ok()?.commitment()?;
        Some((grant_id(index), farm_fixtures::grant(commitment, &keys, descriptors)))
    };
    [SIMPLE].into_iter().chain(ADVANCED).filter_map(grant).collect()
}

/// Strips a vector of its signer's work, and does it again up to the official scripts. Also gives its secrets.
async fn redo(cx: &Context, index: usize) -> Flow<(Vec<Option<SecretKey>>, Psbt)> {
    let (vector, official) = read(cx, &BIP375_VALID, index).await?;
    let shares = if official.global.has(field::GLOBAL_SP_ECDH_SHARE) { Shares::Global } else { Shares::PerInput };
    let secrets = secrets(&vector);
    let computed = sender::prepare(cx, sender::undo(&official), &secrets, shares)?;
    ensure(cx, "official-scripts", computed.commitment() == official.commitment())?;
    Ok((secrets, computed))
}

/// `None` if the library had `leave` to decline, and did.
async fn sign(signer: Actor<'_>, index: usize, leave: Option<Leave>) -> Flow<Option<Psbt>> {
    let (_, computed) = redo(signer.cx, index).await?;
    let payload = granted(&computed, &grant_id(index));
    let Some(signed) = signer.sign_unless_declined(&payload, &computed, leave).await? else { return Ok(None) };
    let unsigned = signed.inputs.iter().any(|input| !input.is_final() && signature::signatures(input).next().is_none());
    let violation = Observation::violation(&rules::WORK_DONE, "reported success, but an input has no signature");
    signer.assert(Sign, "added-signature", unsigned.then(|| violation.about(field::IN_PARTIAL_SIG)))?;
    sender::validated(signer.cx, "signed", signed).map(Some)
}

fn case<Run>(operation: Operation, index: usize, body: impl Fn(Context) -> Run + Send + Sync + 'static) -> Case
where
    Run: Future<Output = Flow> + Send + 'static,
{
    let script_type = if index == SIMPLE { ScriptType::P2pkh } else { ScriptType::P2wpkh };
    let need = need(operation, 2).script_types([script_type]);
    prefixed(operation.name(), Case::new(case_name(&BIP375_VALID, index), [need], body))
}

/// A library signs the simple vector, or finalizes it.
pub fn simple() -> Vec<Case> {
    let signing = case(Sign, SIMPLE, |cx| async move {
        let [signer] = cast(&cx);
        let signed = sign(signer, SIMPLE, None).await?.unwrap_or_default();
        let finalized = signer.core_said(Sign, node::complete(&cx, Standing::OffChain, &signed).await?)?;
        confirm_txid(&cx, &finalized).await?;
        let cheaper = signed.edited(|psbt| tampering::lower_amount(&mut psbt.outputs[0], field::OUT_AMOUNT));
        ensure(&cx, "core-refused-changed-amount", node::finalize(&cx, &cheaper).await?.is_err())
    });
    let finalizing = case(Finalize, SIMPLE, |cx| async move {
        let ([finalizer], signed) = (cast(&cx), sign_simple(&cx).await?);
        cx.assert_reference("core-finalized", node::finalize(&cx, &signed).await?.map(drop))?;
        let finalized = finalizer.require(Finalize, finalizer.try_finalize(&grant_id(SIMPLE), &signed).await?)?;
        finalizer.assert_final(Finalize, &finalized, [0])?;
        finalizer.core_accepts(Standing::OffChain, &signed, &finalized).await
    });
    vec![signing, finalizing]
}

/// The farm signs the simple vector, because the signature that it comes with does not verify.
async fn sign_simple(cx: &Context) -> Flow<Psbt> {
    let (secrets, mut psbt) = redo(cx, SIMPLE).await?;
    let transaction = psbt.unsigned_transaction().expect("the vector has a locktime");
    let digest = Digests::new(transaction, &psbt.inputs).ecdsa(0, 1).expect("the vector has its UTXO");
    let secret = secrets[0].expect("the vector has its key");
    let signature = ecdsa::Signature::sighash_all(SECP.sign_ecdsa(&digest, &secret));
    psbt.inputs[0].set_keyed(field::IN_PARTIAL_SIG, secret.public_key(&SECP).serialize(), signature.to_vec());
    sender::validated(cx, "signed", psbt)
}

/// Core reads the transaction as we do, and lacks only the vector's made-up coin.
async fn confirm_txid(cx: &Context, finalized: &Psbt) -> Flow {
    let transaction = finalized.extract().ok_or_else(|| Stop::Error("Core left an input open".into()))?;
    let verdicts = cx.ask_node("testmempoolaccept", &json!([[serialize_hex(&transaction)]])).await?.unwrap_or_default();
    let same_txid = verdicts[0]["txid"] == transaction.compute_txid().to_string();
    ensure(cx, "core-confirmed-txid", same_txid && verdicts[0]["reject-reason"] == "missing-inputs")
}

/// A library signs the other vectors with the keys that their origins name, unless it sees that those do not fit.
pub fn advanced() -> Vec<Case> {
    let signing = |index| {
        case(Sign, index, move |cx| async move {
            let [signer] = cast(&cx);
            match sign(signer, index, Some((&rules::SIGNER_CHECKS_INPUT, Label::Allowed))).await? {
                Some(signed) => ensure(&cx, "core-cannot-finalize", node::finalize(&cx, &signed).await?.is_err()),
                None => Ok(()),
            }
        })
    };
    ADVANCED.map(signing).into()
}
