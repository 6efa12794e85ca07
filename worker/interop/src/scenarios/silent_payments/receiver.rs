//! The receiver: the `silentpayments` crate, which shares no code with the judge and sees no PSBT.

use std::collections::BTreeMap;

use bitcoin::{
    Transaction, XOnlyPublicKey,
    hashes::Hash,
    secp256k1::{PublicKey, Scalar},
};
use farm_fixtures::{
    Key::{self, K1, K2, K3, K4},
    chain::Coin,
};
use silentpayments::{
    Error, Network, SpVersion,
    receiving::{Label, Receiver},
    utils::{OutPoint, receiving},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Wallet {
    pub name: &'static str,
    scan: Key,
    pub spend: Key,
}

pub const ALICE: Wallet = Wallet { name: "alice", scan: K2, spend: K1 };
pub const BOB: Wallet = Wallet { name: "bob", scan: K3, spend: K2 };

/// Each has one of Alice's two keys.
pub const STRANGERS: [Wallet; 2] =
    [Wallet { name: "wrong-scan-key", scan: K4, ..ALICE }, Wallet { name: "wrong-spend-key", spend: K4, ..ALICE }];

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Address {
    pub wallet: Wallet,
    pub label: Option<u32>,
}

impl Address {
    /// The scan key and the spend key, as the receiver hands them out.
    pub fn keys(self) -> [PublicKey; 2] {
        let code = self.wallet.receiver(self.label.as_slice()).and_then(|receiver| match self.label {
            Some(label) => receiver.receiving_code_for_label(&self.wallet.label(label)),
            None => Ok(receiver.receiving_code()),
        });
        code.map(|code| [code.scan_key(), code.m_pubkey()]).expect("the test keys make an address")
    }
}

/// For each output that was found, what to add to the spend key.
pub type Found = BTreeMap<usize, Scalar>;

impl Wallet {
    fn label(self, number: u32) -> Label {
        Label::new(self.scan.secret(), number)
    }

    fn receiver(self, labels: &[u32]) -> Result<Receiver, Error> {
        let (scan, spend) = (self.scan.public().inner, self.spend.public().inner);
        let mut receiver = Receiver::new(SpVersion::ZERO, scan, spend, self.label(0), Network::Regtest)?;
        labels.iter().try_for_each(|&number| receiver.add_label(self.label(number)).map(drop))?;
        Ok(receiver)
    }

    /// Looks for its outputs in public data alone: a signed transaction and the coins that it spends.
    pub fn scan(self, labels: &[u32], transaction: &Transaction, coins: &[Coin]) -> Result<Found, Error> {
        let (mut keys, mut outpoints) = (Vec::new(), Vec::new());
        for (input, coin) in transaction.input.iter().zip(coins) {
            let (script_sig, spent) = (input.script_sig.as_bytes(), coin.output().script_pubkey.as_bytes());
            keys.extend(receiving::get_pubkey_from_input(script_sig, &input.witness.to_vec(), spent)?);
            let bitcoin::OutPoint { txid, vout } = input.previous_output;
            outpoints.push(OutPoint::from_txid_bytes_and_vout(txid.to_byte_array(), vout));
        }
        let tweak_data = receiving::calculate_tweak_data(&keys.iter().collect::<Vec<_>>(), &outpoints)?;
        let secret = receiving::calculate_ecdh_shared_secret(&tweak_data, &self.scan.secret());
        let mut indexes = BTreeMap::new();
        for (index, output) in transaction.output.iter().enumerate() {
            if output.script_pubkey.is_p2tr() {
                indexes.insert(XOnlyPublicKey::from_slice(&output.script_pubkey.as_bytes()[2..])?, index);
            }
        }
        let found = self.receiver(labels)?.scan_transaction(&secret, &indexes.keys().copied().collect::<Vec<_>>())?;
        Ok(found.into_values().flatten().map(|(key, tweak)| (indexes[&key], tweak)).collect())
    }
}
