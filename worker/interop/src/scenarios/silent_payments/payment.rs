//! The transactions that pay silent payment addresses.

use bitcoin::{
    ScriptBuf,
    key::{Keypair, TapTweak},
    secp256k1::{Parity, SecretKey},
};
use farm_fixtures::{Fixture, Template, chain::Coin, named};
use farm_judge::{
    Psbt, field,
    signature::SECP,
    silent_payment::derivation::{SharedSecret, sum},
};

use super::{
    receiver::{ALICE, Address, BOB, Wallet},
    sender,
};
use crate::job::Job;

const FEE: u64 = 12_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Payment {
    name: &'static str,
    /// The named fixtures whose coins it spends.
    funds: &'static [&'static str],
    /// `None` is the sender's change.
    payees: &'static [Option<Address>],
    inputs_reversed: bool,
    outputs_shuffled: bool,
}

const fn payment(name: &'static str, funds: &'static [&'static str], payees: &'static [Option<Address>]) -> Payment {
    Payment { name, funds, payees, inputs_reversed: false, outputs_shuffled: false }
}

const TO_ALICE: Option<Address> = Some(Address { wallet: ALICE, label: None });
const TO_LABEL: Option<Address> = Some(Address { wallet: ALICE, label: Some(1) });
const TO_BOB: Option<Address> = Some(Address { wallet: BOB, label: None });

pub const SINGLE: Payment = payment("p2wpkh", &["p2wpkh"], &[TO_ALICE]);
pub const MULTI: Payment = payment("multi-input", &["bip375-multi"], &[TO_ALICE, None]);
pub const MULTI_OUTPUT: Payment = payment("multi-output", &["bip352-multi-output"], &[TO_ALICE, TO_ALICE, None]);
pub const LABELS: Payment = payment("labels", &["bip352-labels"], &[TO_LABEL, TO_LABEL, None]);
pub const MULTI_RECEIVER: Payment =
    payment("multi-receiver", &["bip352-multi-receiver"], &[TO_ALICE, TO_BOB, TO_ALICE, None]);

/// The payments that are spent in turn. They have no scriptSigs, so no signer can change their txids.
pub const LIFECYCLES: [Payment; 4] = [MULTI, MULTI_OUTPUT, LABELS, MULTI_RECEIVER];

/// The other kinds of input that BIP352 counts, and one that it skips.
const INPUT_KINDS: [Payment; 4] = [
    payment("p2pkh", &["p2pkh"], &[TO_ALICE]),
    payment("p2sh-p2wpkh", &["p2sh-p2wpkh"], &[TO_ALICE]),
    payment("p2tr-keypath", &["p2tr-keypath"], &[TO_ALICE]),
    payment("beside-multisig", &["p2wsh-2-of-3", "p2wpkh"], &[TO_ALICE]),
];

pub fn all() -> impl Iterator<Item = Payment> {
    let lifecycles = LIFECYCLES.into_iter().flat_map(Payment::output_orders);
    [SINGLE, MULTI.with_inputs_reversed()].into_iter().chain(INPUT_KINDS).chain(lifecycles)
}

impl Payment {
    pub fn with_inputs_reversed(self) -> Self {
        Self { inputs_reversed: true, ..self }
    }

    pub fn output_orders(self) -> [Self; 2] {
        [self, Self { outputs_shuffled: true, ..self }]
    }

    /// The same payment with nothing reordered.
    pub fn plain(self) -> Self {
        payment(self.name, self.funds, self.payees)
    }

    pub fn name(self) -> String {
        let reversed = if self.inputs_reversed { ".reversed" } else { "" };
        format!("{}{reversed}{}", self.name, if self.outputs_shuffled { ".shuffled" } else { "" })
    }

    fn fixture_id(self) -> String {
        format!("silent-payment.{}", self.name())
    }

    pub fn job(self) -> Job {
        Job::new(&self.fixture_id(), 2)
    }

    fn coins(self) -> Vec<Coin> {
        let mut coins: Vec<_> = self.funds.iter().flat_map(|id| named::get(id).coins.clone()).collect();
        if self.inputs_reversed {
            coins.reverse();
        }
        coins
    }

    /// The index and address of each output that is not change.
    pub fn addresses(self) -> Vec<(usize, Address)> {
        let mut payees = self.payees.to_vec();
        if self.outputs_shuffled {
            payees.reverse();
        }
        payees.into_iter().enumerate().filter_map(|(index, payee)| Some((index, payee?))).collect()
    }

    /// The indexes of the outputs that pay `wallet`.
    pub fn outputs_of(self, wallet: Wallet) -> Vec<usize> {
        self.addresses().into_iter().filter(|(_, to)| to.wallet == wallet).map(|(index, _)| index).collect()
    }

    pub fn wallets(self) -> impl Iterator<Item = Wallet> {
        [ALICE, BOB].into_iter().filter(move |&wallet| !self.outputs_of(wallet).is_empty())
    }

    /// For each input, the secret that goes into the shares, if it is eligible.
    pub fn secrets(self) -> Vec<Option<SecretKey>> {
        self.coins().iter().map(|coin| secret(coin.template)).collect()
    }

    /// The scripts as a sender with every key and no PSBT works them out, since grants are fixed before any cell runs.
    pub fn scripts(self) -> Vec<(usize, ScriptBuf)> {
        let outpoints: Vec<_> = self.coins().iter().map(|coin| coin.outpoint).collect();
        let secrets: Vec<_> = self.secrets().into_iter().flatten().collect();
        let keys: Vec<_> = secrets.iter().map(|secret| secret.public_key(&SECP)).collect();
        let script = |index, address: Address| {
            let [scan, spend] = address.keys();
            let shares: Vec<_> = secrets.iter().flat_map(|&secret| scan.mul_tweak(&SECP, &secret.into())).collect();
            let k = self.outputs_of(address.wallet).iter().position(|&output| output == index)?;
            SharedSecret::new(&outpoints, &keys, sum(&shares)?)?.script(spend, k)
        };
        let addresses = self.addresses().into_iter();
        addresses.map(|(index, address)| (index, script(index, address).expect("the test keys derive"))).collect()
    }

    pub fn make_fixture(self) -> Fixture {
        // Core creates each silent payment as an ordinary output, and takes no address twice.
        let mut outputs = vec![Template::P2wpkhScalar2; self.payees.len()];
        for ((index, _), stand_in) in
            self.addresses().into_iter().zip([Template::P2wpkh, Template::P2pkh, Template::P2shP2wpkh])
        {
            outputs[index] = stand_in;
        }
        let mut fixture = Fixture::new(&self.fixture_id(), self.coins(), &outputs, FEE);
        for (index, script) in self.scripts() {
            fixture.transaction.output[index].script_pubkey = script;
        }
        fixture
    }

    /// The fixture's PSBTv2 as a constructor leaves it: with addresses in place of scripts, and modifiable.
    pub fn template(self, created: &Psbt) -> Psbt {
        sender::undo(&created.edited(|psbt| {
            for (index, address) in self.addresses() {
                let output = &mut psbt.outputs[index];
                output.set(field::OUT_SP_V0_INFO, address.keys().map(|key| key.serialize()).concat());
                if let Some(label) = address.label {
                    output.set(field::OUT_SP_V0_LABEL, label.to_le_bytes());
                }
            }
        }))
    }
}

fn secret(template: Template) -> Option<SecretKey> {
    let secret = template.signers()[0].secret();
    match template {
        Template::P2pkh | Template::P2wpkh | Template::P2wpkhScalar2 | Template::P2shP2wpkh => Some(secret),
        Template::P2trKeypath => {
            let output_key = Keypair::from_secret_key(&SECP, &secret).tap_tweak(&SECP, None).to_keypair();
            let is_odd = output_key.x_only_public_key().1 == Parity::Odd;
            Some(if is_odd { output_key.secret_key().negate() } else { output_key.secret_key() })
        }
        _ => None,
    }
}
