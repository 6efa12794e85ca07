//! A valid PSBT for each field of BIP375 and BIP376 to travel in.

use farm_fixtures::{Fixture, Template, chain};
use farm_judge::{Psbt, field::*};

use super::{
    payment::{LABELS, MULTI, Payment},
    receiver::ALICE,
    sender::{self, Shares},
    spend,
};
use crate::{
    job::Job,
    scenarios::loss::{Sample, samples::slug},
};

const SPEND: &str = "silent-payment-and-p2wpkh";

/// The farm signs the silent payment, and a library the other input.
pub fn spend_beside_ordinary_input() -> Fixture {
    let templates = [Template::P2trSilentPayment, Template::P2wpkhScalar2];
    let coins = templates.into_iter().flat_map(|template| chain::coins(template).take(1)).cloned().collect();
    Fixture::new(SPEND, coins, &[Template::P2wpkh], 20_000)
}

/// The field that must go when `field` does: a share without its proof is invalid.
pub fn paired_with(field: Field) -> impl Iterator<Item = Field> {
    let pairs = [sender::GLOBAL_FIELDS, sender::INPUT_FIELDS].into_iter().filter(move |pair| pair.contains(&field));
    pairs.flatten().filter(move |&other| other != field)
}

/// Ready to be signed. It has both kinds of share, so a copy that lacks one kind is valid too.
fn computed(payment: Payment, created: &Psbt) -> Psbt {
    let add = |psbt, shares| sender::add_shares(&psbt, &payment.secrets(), shares);
    let shared = Shares::ALL.into_iter().fold(payment.template(created), add);
    sender::compute_scripts(&shared).expect("every input has given its share")
}

pub fn all() -> Vec<Sample> {
    let sending = [GLOBAL_SP_ECDH_SHARE, GLOBAL_SP_DLEQ, IN_SP_ECDH_SHARE, IN_SP_DLEQ, OUT_SP_V0_INFO, OUT_SP_V0_LABEL];
    let sending = sending.map(|field| {
        let payment = if field == OUT_SP_V0_LABEL { LABELS } else { MULTI };
        (field, payment.job().with(&slug(field), move |psbt| *psbt = computed(payment, psbt)))
    });
    let spending = [IN_SP_SPEND_BIP32_DERIVATION, IN_SP_TWEAK].map(|field| {
        let describe = |psbt: &mut Psbt| spend::describe(&mut psbt.inputs[0], ALICE.spend, spend::mined_tweak());
        (field, Job::new(SPEND, 2).with(&slug(field), describe))
    });
    sending.into_iter().chain(spending).map(|(field, job)| Sample { field, job, has_meaning: true }).collect()
}
