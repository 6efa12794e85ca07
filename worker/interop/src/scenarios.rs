//! The catalog. Each file holds one kind of scenario, written once with its libraries as parameters.

mod handoff;
mod roles;

use farm_engine::Scenario;
use farm_fixtures::vectors::Vectors;
use farm_proto::adapter::Grants;

use crate::material;

pub fn all() -> Vec<Scenario> {
    [roles::scenarios(), handoff::scenarios()].concat()
}

pub fn grants(_: &Vectors) -> Grants {
    material::grants()
}
