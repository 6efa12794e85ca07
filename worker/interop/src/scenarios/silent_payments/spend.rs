//! `farm-reference` as BIP376's updater, signer and finalizer.

use bitcoin::{
    OutPoint, Transaction,
    consensus::{encode::serialize_hex, serialize},
    secp256k1::Scalar,
};
use farm_engine::{Context, Flow, Stop};
use farm_fixtures::{Fixture, Key, Standing, Template, chain::Coin};
use farm_judge::{Map, Psbt, field};
use serde_json::{Value, json};

use super::{
    payment::Payment,
    receiver::{ALICE, Found, Wallet},
};
use crate::{job::Job, reference};

const FEE: u64 = 10_000;

/// A wallet spends silent payments, all in one transaction.
#[derive(Clone)]
pub struct Spend {
    pub fixture: &'static Fixture,
    pub key: Key,
    /// One for each input.
    pub tweaks: Vec<Scalar>,
    /// The payment, if it is not on the chain.
    pub parent: Option<Transaction>,
}

fn child_id(payment: Payment, wallet: Wallet) -> String {
    format!("silent-payment.{}.spent-by-{}", payment.name(), wallet.name)
}

/// For each wallet that a payment pays, the transaction that spends all it got.
pub fn children(payment: Payment) -> impl Iterator<Item = Fixture> {
    let parent = payment.make_fixture().transaction;
    payment.wallets().map(move |wallet| {
        let coin = |index: usize| Coin {
            template: Template::P2trSilentPayment,
            transaction: parent.clone(),
            outpoint: OutPoint::new(parent.compute_txid(), index as u32),
        };
        let coins = payment.outputs_of(wallet).into_iter().map(coin).collect();
        let child = Fixture::new(&child_id(payment, wallet), coins, &[Template::P2wpkh], FEE);
        Fixture { standing: Standing::OffChain, ..child }
    })
}

/// The spend of the chain's own silent payment.
pub fn mined_job() -> Job {
    Job::new("bip376-spend", 2)
}

/// What takes K1 to K3, the key of the chain's own silent payments.
pub fn mined_tweak() -> Scalar {
    Key::K2.secret().into()
}

/// BIP376's two fields. The spend key's origin is withheld, in the way that the BIP allows.
pub fn describe(input: &mut Map, key: Key, tweak: Scalar) {
    input.set_keyed(field::IN_SP_SPEND_BIP32_DERIVATION, key.public().to_bytes(), [0; 4]);
    input.set(field::IN_SP_TWEAK, tweak.to_be_bytes());
}

/// A finalized spend without its UTXOs: BIP376 has a finalizer remove them, where BIP174 has it keep them.
pub fn without_utxos(finalized: &Psbt) -> Psbt {
    finalized.edited(|psbt| psbt.inputs.iter_mut().for_each(|input| input.remove(field::IN_WITNESS_UTXO)))
}

impl Spend {
    pub fn mined() -> Self {
        Self { fixture: mined_job().fixture, key: ALICE.spend, tweaks: vec![mined_tweak()], parent: None }
    }

    pub fn of(payment: Payment, wallet: Wallet, parent: &Transaction, found: Found) -> Self {
        let fixture = Job::new(&child_id(payment, wallet), 2).fixture;
        Self { fixture, key: wallet.spend, tweaks: found.into_values().collect(), parent: Some(parent.clone()) }
    }

    pub fn updated(&self) -> Psbt {
        reference::in_version(&reference::blank(&self.fixture.transaction), 2).edited(|psbt| {
            for ((input, coin), &tweak) in psbt.inputs.iter_mut().zip(&self.fixture.coins).zip(&self.tweaks) {
                input.set(field::IN_WITNESS_UTXO, serialize(coin.output()));
                describe(input, self.key, tweak);
            }
        })
    }

    /// Signs with the tweaks that the PSBT has, right or wrong.
    pub fn sign(&self, psbt: &Psbt) -> Psbt {
        reference::sign_inputs(psbt, self.fixture, (0..psbt.inputs.len()).map(|index| (index, self.key)))
    }

    pub fn finalize(&self, signed: &Psbt) -> Psbt {
        reference::finalize(signed, self.fixture)
    }

    /// Whether Core accepts a finalized spend, in one package with the payment if that is not on the chain.
    pub async fn ask_core(&self, cx: &Context, finalized: &Psbt) -> Flow<Result<(), String>> {
        let child = finalized.extract().ok_or_else(|| Stop::Error("the spend is not final".into()))?;
        let package: Vec<_> = self.parent.iter().chain([&child]).map(serialize_hex).collect();
        let verdicts = cx.ask_node("testmempoolaccept", &json!([package])).await?;
        let verdicts = verdicts.map_err(|why| Stop::Error(format!("the node did not test a package: {why}")))?;
        let verdicts = verdicts.as_array().map_or(&[][..], Vec::as_slice);
        if verdicts.iter().filter(|verdict| verdict["allowed"] == true).count() == package.len() {
            return Ok(Ok(()));
        }
        let reason = |key: &str| verdicts.iter().find_map(|verdict: &Value| verdict[key].as_str());
        Ok(Err(reason("reject-reason").or_else(|| reason("package-error")).unwrap_or_default().to_owned()))
    }
}
