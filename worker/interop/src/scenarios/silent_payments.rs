//! Silent Payments: sending (BIP375), finding (BIP352) and spending (BIP376).
//!
//! The adapter protocol has no operation for the steps that those BIPs add. So `farm-reference` makes the shares, the
//! proofs, the scripts and the tweaked signatures, and the judge checks them. Libraries play the ordinary roles.

mod carrying;
mod lab;
mod official;
mod payment;
mod receiver;
pub mod samples;
mod sender;
mod spend;
mod tampering;
mod workflow;

use farm_engine::{Context, Flow, Scenario};
use farm_fixtures::Fixture;
pub use official::grants;
use payment::{LIFECYCLES, MULTI, Payment, SINGLE};
use sender::Shares;
use workflow::Part::*;

use super::scenario;

const CATEGORY: &str = "silent-payments";

pub fn scenarios() -> Vec<Scenario> {
    let each_share = |payment| Shares::ALL.map(|shares| (payment, shares));
    let sends = payment::all()
        .flat_map(each_share)
        .flat_map(|(payment, shares)| [Sign, Finalize, Extract].map(|part| workflow::send(payment, shares, &[part])));
    let handoffs = [SINGLE, MULTI].into_iter().flat_map(each_share).flat_map(|(payment, shares)| {
        [[Sign, Finalize], [Finalize, Extract]].map(|parts| workflow::send(payment, shares, &parts).two_different())
    });
    let spenders: [&[_]; 2] = [&[FinalizeSpend], &[ExtractSpend]];
    let lifecycles = LIFECYCLES.into_iter().flat_map(Payment::output_orders).flat_map(|payment| {
        let casts = spenders.into_iter().chain([&[Sign, FinalizeSpend][..]]);
        casts.map(move |parts| workflow::lifecycle(payment, Shares::PerInput, parts))
    });
    let general = vec![
        scenario(CATEGORY, "bip375-vectors", "BIP375: valid and invalid silent payment fields", official::parsed()),
        scenario(
            CATEGORY,
            "bip375-vectors-signed",
            "The farm computes the scripts of BIP375's vectors again, and a library signs or finalizes",
            [official::simple(), official::advanced()].concat(),
        ),
        scenario(
            CATEGORY,
            "silent-payment-roundtrip",
            "A silent payment survives a round trip at each step, from its address to its spending",
            carrying::roundtrips(),
        ),
        scenario(
            CATEGORY,
            "silent-payment-combine",
            "A library combines two senders' shares, the scripts, or their signatures",
            carrying::combinations(),
        ),
        scenario(
            CATEGORY,
            "silent-payment-send",
            "A library signs, finalizes or extracts a payment, and the silentpayments crate (not SPDK's wallet) finds it",
            sends,
        ),
        scenario(
            CATEGORY,
            "silent-payment-handoff",
            "Two libraries take a payment to Core, and the silentpayments crate (not SPDK's wallet) finds it",
            handoffs,
        ),
        scenario(
            CATEGORY,
            "silent-payment-lifecycle",
            "The silentpayments crate (not SPDK's wallet) finds a payment, and Core accepts it with its spend",
            lifecycles,
        ),
        scenario(
            CATEGORY,
            "silent-payment-spend",
            "A library finalizes or extracts a BIP376 spend that the farm has signed",
            spenders.map(workflow::spend_mined),
        ),
        scenario(
            CATEGORY,
            "silent-payment-tampering",
            "The judge or Core catches an altered payment or spend",
            tampering::all(),
        ),
    ];
    [general, lab::scenarios()].concat()
}

/// Every payment, every spend of one, and the fixture of BIP376's loss samples.
pub fn fixtures() -> impl Iterator<Item = Fixture> {
    let spends = LIFECYCLES.into_iter().flat_map(Payment::output_orders).flat_map(spend::children);
    payment::all().map(Payment::make_fixture).chain(spends).chain([samples::spend_beside_ordinary_input()])
}

/// Asserts something about the farm's own work.
fn ensure(cx: &Context, name: &str, holds: bool) -> Flow {
    cx.assert_reference(name, if holds { Ok(()) } else { Err("it does not hold".into()) })
}
