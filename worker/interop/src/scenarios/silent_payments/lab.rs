//! psbt-lab's silent payment scenarios, under its ids and categories.

use farm_engine::{Case, Scenario};

use super::{
    official,
    payment::{LABELS, MULTI, MULTI_OUTPUT, MULTI_RECEIVER, Payment, SINGLE},
    sender::Shares,
    tampering,
    workflow::{self, Part, Part::*},
};
use crate::{
    scenarios::{
        lab::{V2, WALLY, with},
        scenario,
    },
    solo::prefixed,
};

const INTEROP: &str = "silent-payment-interop";

/// Parts, and the library for each. A cell stops at its first violation, so each of psbt-v2's parts has a cell of its
/// own, and libwally's cell reaches the end whatever psbt-v2 does.
type Cast = (&'static [Part], &'static [&'static str]);

const SENDERS: [Cast; 4] = [(&[Sign], &[V2]), (&[Finalize], &[V2]), (&[Extract], &[V2]), (&[Extract], &[WALLY])];
const SPENDERS: [Cast; 3] = [(&[FinalizeSpend], &[V2]), (&[ExtractSpend], &[V2]), (&[ExtractSpend], &[WALLY])];
const FROM_END_TO_END: Cast = (&[Sign, Extract, ExtractSpend], &[V2, WALLY, WALLY]);

fn cells(casts: impl IntoIterator<Item = Cast>, case: impl Fn(&[Part]) -> Case) -> Vec<Case> {
    casts.into_iter().map(|(parts, libraries)| prefixed(libraries[0], case(parts)).only_with(libraries)).collect()
}

fn sends(payments: &[Payment], modes: &[Shares]) -> Vec<Case> {
    let each = payments.iter().flat_map(|&payment| modes.iter().map(move |&shares| (payment, shares)));
    let sent = each.flat_map(|(payment, shares)| cells(SENDERS, |parts| workflow::send(payment, shares, parts)));
    sent.chain(tampering::of_payment(payments[0])).collect()
}

fn lifecycles(payment: Payment, shares: Shares) -> Vec<Case> {
    let lived = payment.output_orders().into_iter().flat_map(|payment| {
        let casts = [FROM_END_TO_END, (&[Finalize], &[V2])].into_iter().chain(SPENDERS);
        cells(casts, move |parts| workflow::lifecycle(payment, shares, parts))
    });
    lived.chain(tampering::of_spend(payment)).collect()
}

pub fn scenarios() -> Vec<Scenario> {
    let interop = |id, title, cases: Vec<Case>| scenario(INTEROP, id, title, cases);
    vec![
        scenario(
            "silent-payment-conformance",
            "bip375-official-reference-vectors",
            "The judge's own validator gets BIP375's vectors right",
            official::judged(),
        ),
        interop("bip375-official-vectors-rust-psbt-v2", "BIP375's vectors in psbt-v2", with(&[V2], official::parsed())),
        interop(
            "bip375-sender-workflow-rust-psbt-v2",
            "The farm computes the script of BIP375's P2PKH vector, and psbt-v2 signs and finalizes it",
            with(&[V2], official::simple()),
        ),
        interop(
            "bip375-advanced-sender-workflows-rust-psbt-v2",
            "The farm computes the scripts of five BIP375 vectors, and psbt-v2 signs them",
            [with(&[V2], official::advanced()), official::classified().into()].concat(),
        ),
        interop(
            "bip375-core-funded-sender-rust-psbt-v2",
            "psbt-v2 takes a payment to Core, and the silentpayments crate (not SPDK's wallet) finds it",
            sends(&[SINGLE], &[Shares::PerInput]),
        ),
        interop(
            "bip375-core-funded-multi-input-rust-psbt-v2",
            "psbt-v2 pays from two inputs in either order, and the silentpayments crate (not SPDK's wallet) finds it",
            sends(&[MULTI, MULTI.with_inputs_reversed()], &Shares::ALL),
        ),
        interop(
            "bip352-sender-receiver-lifecycle-rust-psbt-v2",
            "psbt-v2 signs a payment, the silentpayments crate (not SPDK's wallet) finds it, and it is spent",
            lifecycles(MULTI, Shares::PerInput),
        ),
        interop(
            "bip352-multi-output-lifecycle-rust-psbt-v2",
            "The silentpayments crate (not SPDK's wallet) finds two outputs, which are spent together",
            [lifecycles(MULTI_OUTPUT, Shares::PerInput), tampering::of_payment(MULTI_OUTPUT).into()].concat(),
        ),
        interop(
            "bip352-labels-spdk",
            "The silentpayments crate (not SPDK's wallet) finds payments to a label, which are spent",
            lifecycles(LABELS, Shares::PerInput),
        ),
        interop(
            "bip352-multi-receiver-spdk",
            "Two receivers find and spend only their own outputs, with the silentpayments crate (not SPDK's wallet)",
            [lifecycles(MULTI_RECEIVER, Shares::PerInput), vec![tampering::other_receiver(MULTI_RECEIVER)]].concat(),
        ),
        interop(
            "bip352-spdk-wallet-interop",
            "The silentpayments crate (not SPDK's wallet) finds two outputs, and the farm signs with its tweaks",
            lifecycles(MULTI_OUTPUT, Shares::Global),
        ),
        interop(
            "bip376-spend-workflow-rust-psbt-v2",
            "The farm signs a BIP376 spend, psbt-v2 finalizes it, and both it and libwally extract",
            [cells(SPENDERS, workflow::spend_mined), vec![tampering::wrong_tweak()]].concat(),
        ),
    ]
}
