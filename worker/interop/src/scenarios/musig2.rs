//! MuSig2 (BIP327) in BIP373's fields, on a key path whose output key is the aggregate of K1 and K2.
//!
//! Each library that holds a nonce costs its cell a process, so the farm plays every part that is not under test.

use farm_engine::{Case, Context, Flow, Need, Scenario};
use farm_fixtures::Key::{self, K1, K2};
use farm_judge::{Observation, Psbt, field, rules};
use farm_proto::adapter::{
    Operation::{self, Combine, Musig2Aggregate, Musig2Nonce, Musig2PartialSign, Roundtrip},
    feature,
};

use super::{
    lab::{self, JS, RUST},
    scenario,
};
use crate::{
    actor::{Actor, Seat, cast},
    job::{Job, VERSIONS},
    reference::musig2::{group, list_participants, with_nonce, with_partial},
    solo::prefixed,
};

const CATEGORY: &str = "musig2";
const KEYS: [Key; 2] = [K1, K2];
const NONCE_REUSE: &str = "musig2.nonce_reuse";

pub fn scenarios() -> Vec<Scenario> {
    let (first, second) = ("musig2-rust-signer-1", "musig2-scure-signer-2");
    let lab_cells = [
        lab::with(&[first, second, first, RUST, JS], [keypath(2)]),
        lab::with(&[first], nonce_safety(K1)),
        lab::with(&[second], nonce_safety(K2)),
    ];
    vec![
        scenario(
            CATEGORY,
            "musig2-keypath",
            "Two libraries sign with MuSig2, a third aggregates, and Core accepts",
            [keypath(0)],
        ),
        scenario(
            CATEGORY,
            "musig2-nonces",
            "A MuSig2 signer uses each nonce once",
            KEYS.into_iter().flat_map(nonce_safety),
        ),
        scenario(CATEGORY, "musig2-aggregation", "Aggregate sound partial signatures, and no others", aggregation()),
        scenario(
            CATEGORY,
            "musig2-carriers",
            "Each MuSig2 round survives parsers and combiners",
            VERSIONS.into_iter().flat_map(carriers),
        ),
        scenario(
            CATEGORY,
            "bip373-musig2-keypath",
            "Two MuSig2 signers work through rust-bitcoin and bitcoinjs-lib",
            lab_cells.concat(),
        ),
    ]
}

fn job(version: u32) -> Job {
    Job::new("p2tr-musig2", version).with("participants", |psbt| list_participants(psbt, &KEYS))
}

fn need(job: Job, operation: Operation) -> Need {
    job.need(operation).feature(feature::MUSIG2).feature(feature::FARM_FIXTURES)
}

fn signer(job: Job) -> Need {
    need(job, Musig2Nonce).and(Musig2PartialSign)
}

fn seat(job: Job, key: Key) -> Seat {
    Seat { fixture: job.fixture, key, session: 0 }
}

/// The roles are K1's signer, K2's, the aggregator, and then the parsers that carry the PSBT between rounds.
fn keypath(carriers: usize) -> Case {
    let job = job(0);
    let mut roles = vec![signer(job), signer(job), need(job, Musig2Aggregate)];
    let carriers = roles.len()..roles.len() + carriers;
    roles.resize(carriers.end, job.need(Roundtrip));
    Case::new(job.name(), roles, move |cx| {
        let carriers = carriers.clone();
        async move {
            let [first, second, aggregator] = cast(&cx);
            let carriers: Vec<_> = carriers.map(|role| Actor::new(&cx, role)).collect();
            let signers = [(first, seat(job, K1)), (second, seat(job, K2))];
            let mut psbt = carry(&carriers, job.unsigned(&cx).await?).await?;
            for (signer, seat) in signers {
                psbt = signer.add_nonce(seat, &psbt).await?;
            }
            psbt = carry(&carriers, psbt).await?;
            for (signer, seat) in signers {
                psbt = signer.add_partial(seat, &psbt).await?;
            }
            aggregator.aggregate(job.fixture, &carry(&carriers, psbt).await?).await
        }
    })
}

async fn carry(carriers: &[Actor<'_>], mut psbt: Psbt) -> Flow<Psbt> {
    for carrier in carriers {
        psbt = carrier.roundtrip(&psbt).await?;
        carrier.cx.stop_if_blamed()?;
    }
    Ok(psbt)
}

/// The library signs with `key`, and the farm with the other.
fn nonce_safety(key: Key) -> [Case; 3] {
    let job = job(0);
    let (seat, participant, other) = (seat(job, key), key.public().inner, if key == K1 { K2 } else { K1 });
    let named = |name| format!("{name}.k{}", key as u8);
    let refused = |signer: Actor<'_>, round, attempt| {
        signer.assert_refused_as(round, "a repeated round", attempt, NONCE_REUSE, &rules::MUSIG2_SESSION_SINGLE_USE)
    };
    let repeated_request = Case::new(named("repeated-request"), [signer(job)], move |cx| async move {
        let ([signer], psbt) = (cast(&cx), job.unsigned(&cx).await?);
        let first = signer.add_nonce(seat, &psbt).await?;
        let attempt = signer.ask_round(Musig2Nonce, seat, &psbt).await?;
        if let Ok(second) = &attempt {
            signer.assert(Musig2Nonce, "fresh-nonce", group(&psbt).judge_freshness(&first, second, participant))?;
        }
        refused(signer, Musig2Nonce, attempt)
    });
    let two_sessions = Case::new(named("two-sessions"), [signer(job)], move |cx| async move {
        let ([signer], psbt) = (cast(&cx), job.unsigned(&cx).await?);
        let first = signer.add_nonce(seat, &psbt).await?;
        let second = signer.add_nonce(Seat { session: 1, ..seat }, &psbt).await?;
        signer.assert(Musig2Nonce, "fresh-nonce", group(&psbt).judge_freshness(&first, &second, participant))
    });
    let second_signature = Case::new(named("second-signature"), [signer(job)], move |cx| async move {
        let ([signer], psbt) = (cast(&cx), job.unsigned(&cx).await?);
        let own_nonce = signer.add_nonce(seat, &psbt).await?;
        signer.add_partial(seat, &with_nonce(&own_nonce, other, 0)).await?;
        // A cosigner who changes nonces and gets further signatures can solve for the signer's key.
        let attempt = signer.ask_round(Musig2PartialSign, seat, &with_nonce(&own_nonce, other, 1)).await?;
        if let Ok(returned) = &attempt {
            let field = field::IN_MUSIG2_PARTIAL_SIG;
            let reuse = group(&psbt).contribution(returned, field, participant).map(|_| {
                Observation::violation(&rules::MUSIG2_NONCE_SINGLE_USE, "signed twice for one nonce").about(field)
            });
            signer.assert(Musig2PartialSign, "signed-once", reuse)?;
        }
        refused(signer, Musig2PartialSign, attempt)
    });
    [repeated_request, two_sessions, second_signature]
}

/// A round as the farm does it, for one key and with one draw of nonces.
type Round = fn(&Psbt, Key, u8) -> Psbt;

/// The PSBT after the farm has done `rounds` for every key.
async fn after(cx: &Context, job: Job, rounds: &[Round]) -> Flow<Psbt> {
    let mut psbt = job.unsigned(cx).await?;
    for round in rounds {
        psbt = KEYS.iter().fold(psbt, |psbt, &key| round(&psbt, key, 0));
        cx.checkpoint("farm-reference-round", &psbt);
    }
    Ok(psbt)
}

const ROUNDS: [Round; 2] = [with_nonce, with_partial];

fn aggregation() -> Vec<Case> {
    let job = job(0);
    let sound = Case::new("sound", [need(job, Musig2Aggregate)], move |cx| async move {
        let [aggregator] = cast(&cx);
        aggregator.aggregate(job.fixture, &after(&cx, job, &ROUNDS).await?).await
    });
    let unsound = KEYS.map(|key| {
        Case::new(format!("wrong-nonce.k{}", key as u8), [need(job, Musig2Aggregate)], move |cx| async move {
            let [aggregator] = cast(&cx);
            let psbt = with_partial(&after(&cx, job, &ROUNDS).await?, key, 1);
            cx.checkpoint("farm-reference-damaged", &psbt);
            let attempt = aggregator.try_aggregate(job.fixture, &psbt).await?;
            attempt.map(drop).or_else(|refusal| aggregator.refused(Musig2Aggregate, &refusal, None))
        })
    });
    [sound].into_iter().chain(unsound).collect()
}

fn carriers(version: u32) -> Vec<Case> {
    let job = job(version);
    let roundtrips = ["listed", "nonces", "partials"].into_iter().enumerate().map(|(done, stage)| {
        let case = Case::new(job.name(), [job.need(Roundtrip)], move |cx| async move {
            let [parser] = cast(&cx);
            parser.roundtrip(&after(&cx, job, &ROUNDS[..done]).await?).await.map(drop)
        });
        prefixed(&format!("roundtrip.{stage}"), case)
    });
    // Participants who do a round side by side each return a copy.
    let combinations = ["nonces", "partials"].into_iter().enumerate().map(|(done, stage)| {
        let case = Case::new(job.name(), [job.need(Combine)], move |cx| async move {
            let ([combiner], psbt) = (cast(&cx), after(&cx, job, &ROUNDS[..done]).await?);
            combiner.combine(&KEYS.map(|key| ROUNDS[done](&psbt, key, 0)).each_ref()).await.map(drop)
        });
        prefixed(&format!("combine.{stage}"), case)
    });
    roundtrips.chain(combinations).collect()
}
