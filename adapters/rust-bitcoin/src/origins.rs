//! Before 0.32.6, `Psbt::sign` asks for a Taproot key only by its origin, which the crate's own key maps cannot answer.

use std::collections::BTreeMap;

use bitcoin::bip32::KeySource;
use bitcoin::psbt::{GetKey, GetKeyError, KeyRequest, Psbt};
use bitcoin::secp256k1::{Secp256k1, Signing};
use bitcoin::{PrivateKey, PublicKey};

pub struct Keys {
    by_public_key: BTreeMap<PublicKey, PrivateKey>,
    by_origin: BTreeMap<KeySource, PrivateKey>,
}

impl Keys {
    /// A granted key has no master key, so it answers to the Taproot origins that the PSBT gives it.
    pub fn new(by_public_key: BTreeMap<PublicKey, PrivateKey>, psbt: &Psbt) -> Self {
        let mut by_origin = BTreeMap::new();
        for (public, private) in &by_public_key {
            let (x_only, _) = public.inner.x_only_public_key();
            let origins = psbt.inputs.iter().filter_map(|input| input.tap_key_origins.get(&x_only));
            by_origin.extend(origins.map(|(_, origin)| (origin.clone(), *private)));
        }
        Self { by_public_key, by_origin }
    }
}

impl GetKey for Keys {
    type Error = GetKeyError;

    fn get_key<C: Signing>(&self, request: KeyRequest, secp: &Secp256k1<C>) -> Result<Option<PrivateKey>, GetKeyError> {
        match request {
            KeyRequest::Bip32(origin) => Ok(self.by_origin.get(&origin).copied()),
            other => self.by_public_key.get_key(other, secp),
        }
    }
}
