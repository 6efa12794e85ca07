//! A signer that holds only a master key, and must derive the key that an input's origin names.

use bitcoin::{
    NetworkKind, OutPoint, ScriptBuf,
    bip32::{DerivationPath, Xpriv},
    consensus::serialize,
};
use farm_engine::{Case, Scenario};
use farm_fixtures::Standing;
use farm_judge::{Psbt, field, rules, signature::SECP};
use farm_proto::{
    Label,
    adapter::{Grant, Grants, Operation::Sign, feature},
};

use super::scenario;
use crate::{
    actor::{cast, granted},
    job::Job,
    material, reference,
};

const GRANT: &str = "from-master-key";
const PATH: &str = "84'/1'/0'/0/7";

fn master() -> Xpriv {
    Xpriv::new_master(NetworkKind::Test, b"psbt-farm public test seed").expect("the seed gives a key")
}

/// The key at `path`, and its origin as a PSBT gives it.
pub fn derive(path: &str) -> (Xpriv, Vec<u8>) {
    let path: DerivationPath = path.parse().expect("it is a path");
    let steps = path.to_u32_vec().into_iter().flat_map(u32::to_le_bytes);
    let origin = master().fingerprint(&SECP).to_bytes().into_iter().chain(steps).collect();
    (master().derive_priv(&SECP, &path).expect("the path derives"), origin)
}

/// The P2WPKH fixture, had its coin been paid to the derived key.
fn unsigned() -> Psbt {
    let (fixture, (key, origin)) = (material::get("p2wpkh"), derive(PATH));
    let key = key.to_priv().public_key(&SECP);
    let (mut previous, mut transaction) = (fixture.coins[0].transaction.clone(), fixture.transaction.clone());
    previous.output[0].script_pubkey = ScriptBuf::new_p2wpkh(&key.wpubkey_hash().expect("it is compressed"));
    transaction.input[0].previous_output = OutPoint::new(previous.compute_txid(), 0);
    reference::blank(&transaction).edited(|psbt| {
        psbt.inputs[0].set(field::IN_NON_WITNESS_UTXO, serialize(&previous));
        psbt.inputs[0].set(field::IN_WITNESS_UTXO, serialize(&previous.output[0]));
        psbt.inputs[0].set_keyed(field::IN_BIP32_DERIVATION, key.to_bytes(), origin);
    })
}

pub fn grants() -> Grants {
    let commitment = unsigned().commitment().expect("a PSBTv0 has a locktime");
    let descriptors = vec![format!("wpkh({}/{PATH})", master())];
    [(GRANT.into(), Grant { commitment, keys: Vec::new(), descriptors, master_key: Some(master().to_string()) })].into()
}

pub fn scenarios() -> Vec<Scenario> {
    let case = |job: Job| {
        Case::new(job.name(), [job.need(Sign).feature(feature::MASTER_KEY)], move |cx| async move {
            let ([signer], psbt) = (cast(&cx), reference::in_version(&unsigned(), job.version));
            cx.checkpoint("farm-reference-created", &psbt);
            // BIP174 has origins for this, but does not oblige a signer to derive.
            let leave = Some((&rules::WORKFLOW_COMPLETED, Label::Unspecified));
            let Some(signed) = signer.sign_unless_declined(&granted(&psbt, GRANT), &psbt, leave).await? else {
                return Ok(());
            };
            let mut off_chain = job.fixture.clone();
            off_chain.standing = Standing::OffChain;
            signer.core_completes(Sign, &off_chain, &signed).await.map(drop)
        })
    };
    vec![scenario(
        "roles",
        "sign-from-master-key",
        "Derive the key that an input's origin names, and sign",
        Job::each(["p2wpkh"]).map(case),
    )]
}
