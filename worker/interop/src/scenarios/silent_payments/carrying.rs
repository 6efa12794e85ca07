//! Silent payments in the hands of parsers and combiners.

use farm_engine::{Case, Context, Flow};
use farm_fixtures::Key::{K1, K2};
use farm_judge::{Psbt, field, silent_payment};
use farm_proto::adapter::{
    Operation::{Combine, Roundtrip},
    feature::BIP375_FIELDS,
};

use super::{
    ensure,
    payment::{LABELS, MULTI, MULTI_RECEIVER, Payment},
    sender::{self, Shares},
    spend::{self, Spend},
    workflow,
};
use crate::{actor::cast, job::Job, reference};

#[derive(Clone, Copy)]
enum Progress {
    Template,
    Shares,
    Scripts,
    Signed,
    Finalized,
}

const STEPS: [(&str, Progress); 5] = [
    ("template", Progress::Template),
    ("shares", Progress::Shares),
    ("scripts", Progress::Scripts),
    ("signed", Progress::Signed),
    ("finalized", Progress::Finalized),
];

type SpendStep = fn(&Spend) -> Psbt;

impl Progress {
    /// BIP375: until every script is computed, it is no PSBTv2 to a library that does not know the fields.
    fn job(self, payment: Payment) -> Job {
        match self {
            Self::Template | Self::Shares => payment.job().needing(BIP375_FIELDS),
            _ => payment.job(),
        }
    }

    async fn reach(self, cx: &Context, payment: Payment, shares: Shares) -> Flow<Psbt> {
        let (computed, fixture) = (workflow::prepare(cx, payment, shares).await?, payment.job().fixture);
        let signed = || reference::sign(&computed, fixture, &fixture.signers());
        let psbt = match self {
            Self::Template => sender::undo(&computed),
            Self::Shares => sender::add_shares(&sender::undo(&computed), &payment.secrets(), shares),
            Self::Scripts => computed.clone(),
            Self::Signed => signed(),
            Self::Finalized => sender::finalize(&signed(), fixture),
        };
        sender::validated(cx, "sent", psbt)
    }
}

pub fn roundtrips() -> Vec<Case> {
    let mut cases = Vec::new();
    for (payment, shares) in [(LABELS, Shares::Global), (MULTI_RECEIVER, Shares::PerInput)] {
        cases.extend(STEPS.map(|(step, progress)| {
            let name = format!("{step}.{}.{}", payment.name(), shares.name());
            Case::new(name, [progress.job(payment).need(Roundtrip)], move |cx| async move {
                let [parser] = cast(&cx);
                parser.parse_and_roundtrip(&progress.reach(&cx, payment, shares).await?).await.map(drop)
            })
        }));
    }
    let spend_steps: [(&str, SpendStep); 3] = [
        ("updated", Spend::updated),
        ("signed", |spend| spend.sign(&spend.updated())),
        ("finalized", |spend| spend::without_utxos(&spend.finalize(&spend.sign(&spend.updated())))),
    ];
    cases.extend(spend_steps.map(|(step, make)| {
        Case::new(format!("{step}.spend"), [spend::mined_job().need(Roundtrip)], move |cx| async move {
            let [parser] = cast(&cx);
            parser.parse_and_roundtrip(&make(&Spend::mined())).await.map(drop)
        })
    }));
    cases
}

pub fn combinations() -> Vec<Case> {
    let cases = [MULTI, MULTI_RECEIVER]
        .into_iter()
        .flat_map(|payment| [shares(payment), scripts(payment, true), scripts(payment, false), signatures(payment)]);
    cases.collect()
}

/// Each sender holds one input, and gives its share on a copy of its own.
fn shares(payment: Payment) -> Case {
    let need = Progress::Shares.job(payment).need(Combine);
    Case::new(format!("shares.{}", payment.name()), [need], move |cx| async move {
        let ([combiner], secrets) = (cast(&cx), payment.secrets());
        let computed = workflow::prepare(&cx, payment, Shares::PerInput).await?;
        let copies = [[secrets[0], None], [None, secrets[1]]]
            .map(|held| sender::add_shares(&sender::undo(&computed), &held, Shares::PerInput));
        ensure(
            &cx,
            "one-share-gives-no-script",
            copies.iter().all(|copy| silent_payment::output_scripts(copy).is_none()),
        )?;
        let combined = sender::validated(&cx, "combined", combiner.combine(&copies.each_ref()).await?)?;
        ensure(&cx, "same-transaction", sender::complete(&cx, &combined)?.commitment() == computed.commitment())
    })
}

/// BIP375, Unique Identification: a PSBT is the same one before and after its scripts are computed.
fn scripts(payment: Payment, computed_first: bool) -> Case {
    let name = format!("scripts-{}.{}", if computed_first { "first" } else { "second" }, payment.name());
    Case::new(name, [Progress::Template.job(payment).need(Combine)], move |cx| async move {
        let [combiner] = cast(&cx);
        let computed = workflow::prepare(&cx, payment, Shares::Global).await?;
        // With equal flags, so that only the scripts and shares differ.
        let template = sender::undo(&computed).edited(|psbt| psbt.global.set(field::GLOBAL_TX_MODIFIABLE, [0]));
        let sources = if computed_first { [&computed, &template] } else { [&template, &computed] };
        sender::validated(&cx, "combined", combiner.combine(&sources).await?).map(drop)
    })
}

fn signatures(payment: Payment) -> Case {
    Case::new(format!("signatures.{}", payment.name()), [payment.job().need(Combine)], move |cx| async move {
        let ([combiner], fixture) = (cast(&cx), payment.job().fixture);
        let computed = workflow::prepare(&cx, payment, Shares::PerInput).await?;
        let copies = [K1, K2].map(|key| reference::sign(&computed, fixture, &[key]));
        let combined = combiner.combine(&copies.each_ref()).await?;
        combiner.core_completes(Combine, fixture, &combined).await?;
        sender::validated(&cx, "combined", combined).map(drop)
    })
}
