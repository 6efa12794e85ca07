//! A silent payment from its address to its spending. The farm plays every part that a case gives to no library.

use std::collections::BTreeSet;

use bitcoin::Transaction;
use farm_engine::{Case, Context, Flow, Need, Stop};
use farm_judge::{
    Psbt, rules, signature,
    silent_payment::{self, Stage},
    transition,
};
use farm_proto::{Label, adapter::Operation};

use super::{
    ensure,
    payment::Payment,
    receiver::{Found, STRANGERS, Wallet},
    sender::{self, Shares},
    spend::{self, Spend},
};
use crate::{
    actor::Actor,
    job::{Job, Leave},
    node, reference,
};

/// Where the BIPs disagree about what a finalizer leaves, an extractor may refuse.
const MAY_REFUSE: Leave = (&rules::WORKFLOW_COMPLETED, Label::Unspecified);

/// What a library can do for a payment, or for the spend of one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Sign,
    Finalize,
    Extract,
    FinalizeSpend,
    ExtractSpend,
}

impl Part {
    fn name(self) -> &'static str {
        match self {
            Self::Sign => "sign",
            Self::Finalize => "finalize",
            Self::Extract => "extract",
            Self::FinalizeSpend => "finalize-spend",
            Self::ExtractSpend => "extract-spend",
        }
    }

    fn need(self, payment: Job) -> Need {
        match self {
            Self::Sign => payment.need(Operation::Sign),
            Self::Finalize => payment.need(Operation::Finalize),
            Self::Extract => payment.need(Operation::Extract),
            Self::FinalizeSpend => spend::mined_job().need(Operation::Finalize),
            Self::ExtractSpend => spend::mined_job().need(Operation::Extract),
        }
    }
}

/// A cell, and the part of each of its libraries.
pub struct Crew {
    cx: Context,
    parts: Vec<Part>,
}

fn case<Run>(name: &str, job: Job, parts: &[Part], body: impl Fn(Crew) -> Run + Send + Sync + 'static) -> Case
where
    Run: Future<Output = Flow> + Send + 'static,
{
    let names: Vec<_> = parts.iter().map(|part| part.name()).collect();
    let (roles, parts): (Vec<_>, _) = (parts.iter().map(|part| part.need(job)).collect(), parts.to_vec());
    Case::new(format!("{}.{name}", names.join("+")), roles, move |cx| body(Crew { cx, parts: parts.clone() }))
}

/// A payment is made, and its receivers find it.
pub fn send(payment: Payment, shares: Shares, parts: &[Part]) -> Case {
    case(&format!("{}.{}", payment.name(), shares.name()), payment.job(), parts, move |crew| async move {
        crew.pay(payment, shares).await.map(drop)
    })
}

/// The same, and then each receiver spends what it found.
pub fn lifecycle(payment: Payment, shares: Shares, parts: &[Part]) -> Case {
    case(&format!("{}.{}", payment.name(), shares.name()), payment.job(), parts, move |crew| async move {
        for wallet_spend in crew.pay_for_spending(payment, shares).await? {
            crew.spend(&wallet_spend).await?;
        }
        Ok(())
    })
}

/// The spend of a silent payment that is on the chain.
pub fn spend_mined(parts: &[Part]) -> Case {
    case("mined", spend::mined_job(), parts, |crew| async move { crew.spend(&Spend::mined()).await })
}

/// The farm's own PSBT of a payment, ready to be signed.
pub async fn prepare(cx: &Context, payment: Payment, shares: Shares) -> Flow<Psbt> {
    let job = payment.job();
    let computed = sender::prepare(cx, payment.template(&job.unsigned(cx).await?), &payment.secrets(), shares)?;
    ensure(cx, "changed-only-scripts", computed.unsigned_transaction().as_ref() == Ok(&job.fixture.transaction))?;
    if payment != payment.plain() {
        let scripts =
            |payment: Payment| payment.scripts().into_iter().map(|(_, script)| script).collect::<BTreeSet<_>>();
        ensure(cx, "same-scripts-in-any-order", scripts(payment) == scripts(payment.plain()))?;
    }
    Ok(computed)
}

impl Crew {
    pub fn without_libraries(cx: &Context) -> Self {
        Self { cx: cx.clone(), parts: Vec::new() }
    }

    fn actor(&self, part: Part) -> Option<Actor<'_>> {
        self.parts.iter().position(|&played| played == part).map(|role| Actor::new(&self.cx, role))
    }

    async fn pay(&self, payment: Payment, shares: Shares) -> Flow<Transaction> {
        let (cx, fixture) = (&self.cx, payment.job().fixture);
        let (computed, keys) = (prepare(cx, payment, shares).await?, fixture.signers());
        let mut signed = reference::sign(&computed, fixture, &keys);
        node::control(cx, fixture, &signed).await?;
        if let Some(signer) = self.actor(Part::Sign) {
            signed = signer.sign(fixture, &keys, &computed).await?;
            signer.core_completes(Operation::Sign, fixture, &signed).await?;
        }
        let signed = sender::validated(cx, "sender-signed", signed)?;
        let finalized = match self.actor(Part::Finalize) {
            Some(finalizer) => finalizer.finalize(fixture, &signed, None).await?.unwrap_or_default(),
            None => sender::validated(cx, "sender-finalized", sender::finalize(&signed, fixture))?,
        };
        if let Some(extractor) = self.actor(Part::Extract) {
            // BIP174 has a finalizer clear the shares, without which BIP375's extractor should fail.
            let leave = silent_payment::validate(&finalized, &Stage::ALL).is_err().then_some(MAY_REFUSE);
            extractor.settle(Operation::Extract, extractor.try_extract(&finalized).await?, leave)?;
        }
        cx.stop_if_blamed()?;
        let transaction = finalized.extract().ok_or_else(|| Stop::Error("the payment is not final".into()))?;
        self.check_found(payment, &transaction)?;
        Ok(transaction)
    }

    fn check_found(&self, payment: Payment, transaction: &Transaction) -> Flow {
        let finds = |wallet: Wallet, labels: &[u32]| {
            scan(payment, wallet, labels, transaction).map(|found| found.into_keys().collect::<Vec<_>>())
        };
        for wallet in payment.wallets().chain(STRANGERS) {
            let name = format!("{}-finds-only-its-outputs", wallet.name);
            ensure(&self.cx, &name, finds(wallet, &labels(payment))? == payment.outputs_of(wallet))?;
        }
        if let Some((_, address)) = payment.addresses().into_iter().find(|(_, address)| address.label.is_some()) {
            ensure(&self.cx, "nothing-found-without-the-label", finds(address.wallet, &[])?.is_empty())?;
        }
        Ok(())
    }

    /// Makes a payment, and gives each receiver's spend of what it finds.
    pub async fn pay_for_spending(&self, payment: Payment, shares: Shares) -> Flow<Vec<Spend>> {
        let parent = self.pay(payment, shares).await?;
        let found = |wallet| scan(payment, wallet, &labels(payment), &parent);
        payment.wallets().map(|wallet| Ok(Spend::of(payment, wallet, &parent, found(wallet)?))).collect()
    }

    async fn spend(&self, spend: &Spend) -> Flow {
        let signed = sign_spend(&self.cx, spend).await?;
        let finalized = match self.actor(Part::FinalizeSpend) {
            Some(finalizer) => finalize_spend(finalizer, spend, &signed).await?,
            None => spend.finalize(&signed),
        };
        if let Some(extractor) = self.actor(Part::ExtractSpend) {
            let bare = spend::without_utxos(&finalized);
            if bare != finalized {
                extractor.extract(&finalized).await?;
            }
            extractor.settle(Operation::Extract, extractor.try_extract(&bare).await?, Some(MAY_REFUSE))?;
        }
        self.cx.stop_if_blamed()
    }
}

fn labels(payment: Payment) -> Vec<u32> {
    payment.addresses().into_iter().filter_map(|(_, address)| address.label).collect()
}

fn scan(payment: Payment, wallet: Wallet, labels: &[u32], transaction: &Transaction) -> Flow<Found> {
    let found = wallet.scan(labels, transaction, &payment.job().fixture.coins);
    found.map_err(|why| Stop::Error(format!("the silentpayments crate could not scan: {why}")))
}

/// Signs a spend, and shows that Core accepts it, and only together with its payment.
pub async fn sign_spend(cx: &Context, spend: &Spend) -> Flow<Psbt> {
    let updated = spend.updated();
    cx.checkpoint("receiver-discovered", &updated);
    let tweaks = silent_payment::check_tweaks(&updated, spend.key.public().inner);
    cx.assert_reference("tweaks-give-output-keys", tweaks.map_err(|invalid| invalid.to_string()))?;
    let signed = spend.sign(&updated);
    cx.checkpoint("receiver-signed", &signed);
    let each_signed = signature::added(&updated, &signed).count() == updated.inputs.len();
    ensure(cx, "added-only-valid-signatures", each_signed && transition::sign(&updated, &signed).is_empty())?;
    let finalized = spend::without_utxos(&spend.finalize(&signed));
    cx.checkpoint("receiver-finalized", &finalized);
    ensure(
        cx,
        "cleared-signing-data",
        transition::finalize(&signed, &finalized).iter().all(|seen| seen.label == Label::Allowed),
    )?;
    cx.assert_reference("core-accepted-spend", spend.ask_core(cx, &finalized).await?)?;
    if spend.parent.is_some() {
        let alone = Spend { parent: None, ..spend.clone() }.ask_core(cx, &finalized).await?;
        ensure(cx, "core-refused-spend-alone", alone == Err("missing-inputs".into()))?;
    }
    Ok(signed)
}

async fn finalize_spend(finalizer: Actor<'_>, spend: &Spend, signed: &Psbt) -> Flow<Psbt> {
    let operation = Operation::Finalize;
    let finalized = finalizer.require(operation, finalizer.try_finalize(&spend.fixture.id, signed).await?)?;
    finalizer.assert_final(operation, &finalized, 0..finalized.inputs.len())?;
    let verdict = spend.ask_core(finalizer.cx, &finalized).await?;
    finalizer.core_said(operation, verdict.map_err(|why| format!("Core does not accept its transaction: {why}")))?;
    Ok(finalized)
}
