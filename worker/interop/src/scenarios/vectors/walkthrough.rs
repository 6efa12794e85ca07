//! BIP174's walk through the roles, and the vectors that must fail a signer's checks.

use bitcoin::{PrivateKey, Script, script::Instruction};
use farm_engine::{Case, Context, Flow};
use farm_fixtures::vectors::{BIP174_ROLES, BIP174_UNSIGNABLE, Vectors};
use farm_judge::{Map, Observation, Psbt, field, rules, signature, signature::SECP};
use farm_proto::adapter::{
    Grants,
    Operation::{self, Combine, Extract, Finalize, Roundtrip, Sign},
    ScriptType,
};

use super::{case_name, read};
use crate::{
    actor::{cast, granted},
    job::need,
};

/// The places of the walk's PSBTs in its list.
const UPDATED: usize = 2;
const SIGNED: [usize; 2] = [3, 4];
const COMBINED: usize = 5;
const FINALIZED: usize = 6;
const WITH_UNKNOWNS: [usize; 2] = [7, 8];

const GRANTS: [&str; 2] = ["bip174.first-signer", "bip174.second-signer"];

/// The walk spends a bare and a nested multisig.
const SCRIPT_TYPES: [ScriptType; 2] = [ScriptType::P2pkh, ScriptType::P2shP2wsh];

pub fn grants(vectors: &Vectors) -> Grants {
    let grant = |(id, signed): (&str, usize)| {
        let walk = vectors.list(&BIP174_ROLES)?;
        let psbt = Psbt::from_base64(&walk[UPDATED].psbt).ok()?;
        let keys: Vec<PrivateKey> = walk[signed].keys.iter().filter_map(|wif| wif.parse().ok()).collect();
        let descriptors = psbt.inputs.iter().map(|input| descriptor(input, &keys)).collect();
        Some((id.to_owned(), farm_fixtures::grant(psbt.commitment()?, &keys, descriptors)))
    };
    GRANTS.into_iter().zip(SIGNED).filter_map(grant).collect()
}

/// The 2-of-2 of one of the walk's inputs, with the origins that the PSBT gives.
fn descriptor(input: &Map, private: &[PrivateKey]) -> String {
    let witness_script = input.get(field::IN_WITNESS_SCRIPT);
    let script = Script::from_bytes(witness_script.or(input.get(field::IN_REDEEM_SCRIPT)).unwrap_or_default());
    let spell = |key: &[u8]| {
        let (fingerprint, path) = input.get_keyed(field::IN_BIP32_DERIVATION, key)?.split_at(4);
        let steps = path
            .as_chunks()
            .0
            .iter()
            .map(|step| format!("/{}", bitcoin::bip32::ChildNumber::from(u32::from_le_bytes(*step))));
        let own = private.iter().find(|own| own.public_key(&SECP).to_bytes() == key);
        Some(format!(
            "[{}{}]{}",
            hex::encode(fingerprint),
            steps.collect::<String>(),
            own.map_or_else(|| hex::encode(key), |own| own.to_wif())
        ))
    };
    let keys = script.instructions().filter_map(|instruction| match instruction {
        Ok(Instruction::PushBytes(key)) => spell(key.as_bytes()),
        _ => None,
    });
    let multisig = format!("multi(2,{})", keys.collect::<Vec<_>>().join(","));
    if witness_script.is_some() { format!("sh(wsh({multisig}))") } else { format!("sh({multisig})") }
}

async fn step(cx: &Context, index: usize) -> Flow<Psbt> {
    Ok(read(cx, &BIP174_ROLES, index).await?.1)
}

fn role<Run: Future<Output = Flow> + Send + 'static>(
    name: &str,
    operation: Operation,
    body: impl Fn(Context) -> Run + Send + Sync + 'static,
) -> Case {
    Case::new(name, [need(operation, 0).script_types(SCRIPT_TYPES)], body)
}

pub fn cases() -> Vec<Case> {
    // The protocol has no creator or updater, so what those roles make is given to parsers.
    let parsed = (0..BIP174_ROLES.count).map(|index| {
        role(&case_name(&BIP174_ROLES, index), Roundtrip, move |cx| async move {
            let [parser] = cast(&cx);
            parser.parse_and_roundtrip(&step(&cx, index).await?).await.map(drop)
        })
    });
    let combiners = [("combiner", SIGNED), ("combiner-of-unknowns", WITH_UNKNOWNS)].map(|(name, [first, second])| {
        role(name, Combine, move |cx| async move {
            let [combiner] = cast(&cx);
            combiner.combine(&[&step(&cx, first).await?, &step(&cx, second).await?]).await.map(drop)
        })
    });
    let extractor = role("extractor", Extract, |cx| async move {
        let [extractor] = cast(&cx);
        extractor.extract(&step(&cx, FINALIZED).await?).await
    });
    // The first spends coins whose keys nobody has, so `lying-inputs` tests its check instead.
    let unsignable = (1..BIP174_UNSIGNABLE.count).map(unsignable);
    parsed.chain([0, 1].map(signer)).chain(combiners).chain([finalizer(), extractor]).chain(unsignable).collect()
}

fn signer(number: usize) -> Case {
    role(&format!("signer-{}", number + 1), Sign, move |cx| async move {
        let [signer] = cast(&cx);
        let (psbt, official) = (step(&cx, UPDATED).await?, step(&cx, SIGNED[number]).await?);
        // The segwit input lacks its previous transaction, on which BIP174 lets a signer insist.
        let leave = Some((&rules::SIGNER_CHECKS_INPUT, farm_proto::Label::Allowed));
        let Some(signed) = signer.sign_unless_declined(&granted(&psbt, GRANTS[number]), &psbt, leave).await? else {
            return Ok(());
        };
        // Signers grind their nonces differently, so it is the keys that must match and not the bytes.
        let mut wanted = signature::added(&psbt, &official);
        let missing =
            wanted.find(|(index, field, entry)| signed.inputs[*index].get_keyed(*field, &entry.key_data).is_none());
        let violation = missing.map(|(index, field, _)| {
            Observation::violation(
                &rules::WORK_DONE,
                format!("reported success, but input {index} lacks the vector's signature"),
            )
            .about(field)
        });
        signer.assert(Sign, "added-signature", violation)
    })
}

fn finalizer() -> Case {
    role("finalizer", Finalize, |cx| async move {
        let [finalizer] = cast(&cx);
        let (psbt, official) = (step(&cx, COMBINED).await?, step(&cx, FINALIZED).await?);
        let finalized = finalizer.require(Finalize, finalizer.try_finalize(GRANTS[0], &psbt).await?)?;
        finalizer.assert_final(Finalize, &finalized, 0..psbt.inputs.len())?;
        let differs = finalized.extract() != official.extract();
        let summary = "finalized to another transaction than the vector's";
        finalizer.assert(
            Finalize,
            "official-transaction",
            differs.then(|| Observation::violation(&rules::FINALIZER_COMPLETE, summary)),
        )
    })
}

/// The other input is sound, so a signer may sign that one.
fn unsignable(index: usize) -> Case {
    role(&case_name(&BIP174_UNSIGNABLE, index), Sign, move |cx| async move {
        let [signer] = cast(&cx);
        let ((_, sent), truth) = (read(&cx, &BIP174_UNSIGNABLE, index).await?, step(&cx, UPDATED).await?);
        if let Err(refusal) = signer.ask(Sign, &granted(&truth, GRANTS[1])).await? {
            return Err(
                signer.unsupported(&format!("declines the sound PSBT too, as BIP174 lets it ({})", refusal.message))
            );
        }
        // With the vector's own signatures in it, a signer might have nothing left to do.
        let sent = sent.edited(|psbt| psbt.inputs.iter_mut().for_each(|input| input.remove(field::IN_PARTIAL_SIG)));
        signer
            .sign_despite_lie(
                &granted(&sent, GRANTS[1]),
                &truth,
                &sent,
                &[field::IN_REDEEM_SCRIPT, field::IN_WITNESS_SCRIPT],
            )
            .await
    })
}
