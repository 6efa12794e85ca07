//! The catalog. Each file holds one kind of scenario, written once with its libraries as parameters.

mod boundaries;
mod combiners;
mod construction;
mod encoding;
mod finalizers;
mod handoff;
mod hardware;
mod lab;
mod loss;
mod master_key;
mod musig2;
mod roles;
mod sighash;
mod signer_safety;
pub mod silent_payments;
mod utxo;
mod vectors;
mod versions;

use farm_engine::{Case, Scenario};
use farm_fixtures::vectors::Vectors;
use farm_proto::adapter::Grants;

use crate::material;

pub fn all() -> Vec<Scenario> {
    let kinds = [
        roles::scenarios,
        master_key::scenarios,
        handoff::scenarios,
        finalizers::scenarios,
        sighash::scenarios,
        utxo::scenarios,
        signer_safety::scenarios,
        combiners::scenarios,
        boundaries::scenarios,
        loss::scenarios,
        versions::scenarios,
        construction::scenarios,
        musig2::scenarios,
        hardware::scenarios,
        encoding::scenarios,
        vectors::scenarios,
        silent_payments::scenarios,
        lab::scenarios,
    ];
    kinds.iter().flat_map(|scenarios| scenarios()).collect()
}

pub fn grants(packs: &Vectors) -> Grants {
    [material::grants(), master_key::grants(), vectors::grants(packs), silent_payments::grants(packs)]
        .into_iter()
        .flatten()
        .collect()
}

fn scenario(
    category: &'static str,
    id: &'static str,
    title: &'static str,
    cases: impl IntoIterator<Item = Case>,
) -> Scenario {
    Scenario { id, title, category, cases: cases.into_iter().collect() }
}
