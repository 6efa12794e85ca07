//! The transactions that this process may sign or finalize, and the keys for them.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::{env, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use crate::commitment::commitment;
use crate::{Failure, Outcome};

const SCHEMA: &str = "psbt-farm.fixtures/1";

/// Permission to sign or finalize one unsigned transaction.
#[derive(Deserialize)]
pub struct Grant {
    commitment: String,
    keys: Vec<Key>,
    /// Each distinct descriptor of the inputs, with the granted keys as WIF.
    pub descriptors: Vec<String>,
}

#[derive(Deserialize)]
struct Key {
    wif: String,
}

impl Grant {
    /// The untweaked keys to sign with, as `decode` reads them from WIF. A bad key is no fault of the library.
    pub fn keys_from_wif<K, E: Error>(&self, decode: fn(&str) -> Result<K, E>) -> Outcome<Vec<K>> {
        (self.keys.iter()).map(|key| decode(&key.wif).map_err(Failure::classed("reference.grant_unusable"))).collect()
    }
}

#[derive(Default, Deserialize)]
pub(crate) struct Grants {
    schema: String,
    fixtures: BTreeMap<String, Grant>,
}

impl Grants {
    pub(crate) fn from_environment() -> Result<Self, String> {
        let Some(path) = env::var_os("PSBT_FARM_FIXTURES") else {
            return Ok(Self::default());
        };
        Self::read(path.as_ref()).map_err(|error| format!("cannot use the grants file {}: {error}", path.display()))
    }

    fn read(path: &Path) -> Result<Self, Box<dyn Error>> {
        let grants: Self = serde_json::from_slice(&fs::read(path)?)?;
        if grants.schema != SCHEMA {
            return Err(format!("its schema is {:?}, not {SCHEMA}", grants.schema).into());
        }
        Ok(grants)
    }

    /// Returns the named grant if it is for the transaction in `psbt`.
    pub(crate) fn authorize(&self, fixture_id: &str, psbt: &str) -> Outcome<&Grant> {
        let grant = self.fixtures.get(fixture_id).ok_or_else(|| {
            let message = format!("no grant is named {fixture_id}");
            Failure::new("policy.fixture_not_allowed", message)
        })?;
        let bytes = BASE64_STANDARD
            .decode(psbt)
            .map_err(|error| Failure::invalid_payload(format!("psbt is not canonical base64: {error}")))?;
        let mismatch = match commitment(&bytes) {
            Ok(found) if found == grant.commitment => return Ok(grant),
            Ok(found) => format!("{fixture_id} grants {}, not {found}", grant.commitment),
            Err(cause) => format!("no commitment can be computed: {cause}"),
        };
        Err(Failure::new("policy.fixture_commitment_mismatch", mismatch))
    }
}
