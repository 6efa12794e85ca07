//! Every fixture that scenarios use: the named ones, and those generated here.

use std::{collections::BTreeMap, sync::LazyLock};

use bitcoin::{Amount, ScriptBuf, Sequence, Transaction, absolute::LockTime, transaction::Version};
use farm_fixtures::{
    Fixture,
    Standing::{self, Mined, Relayed},
    Template, chain, named,
};
use farm_proto::adapter::Grants;

/// The fixtures that one key signs, one for each way of spending.
pub const SINGLE_KEY: [&str; 7] =
    ["p2pkh", "p2wpkh", "p2sh-p2wpkh", "p2wsh-single-key", "p2tr-keypath", "p2tr-keypath-with-tree", "p2tr-scriptpath"];

/// The fixtures that K1 and K2 sign together.
pub const MULTISIG: [&str; 4] = ["p2wsh-2-of-3", "p2sh-p2wsh-2-of-3", "p2sh-2-of-3", "p2tr-2-of-2"];

/// One of each kind that libraries treat apart.
pub const SPENDS: [&str; 6] = ["p2pkh", "p2wpkh", "p2sh-p2wpkh", "p2wsh-2-of-3", "p2tr-keypath", "p2tr-scriptpath"];

/// Every way of spending.
pub fn spends() -> impl Iterator<Item = &'static str> {
    SINGLE_KEY.into_iter().chain(MULTISIG)
}

/// The plain spend that is most like a fixture's first input.
pub fn plain_twin(fixture: &Fixture) -> &'static str {
    let template = fixture.coins[0].template;
    let likeness = |spend: &&str| {
        let own = named::get(spend).coins[0].template;
        (own == template, own.script_types() == template.script_types())
    };
    spends().max_by_key(likeness).expect("there are spends")
}

/// A spend's twin with two inputs and two outputs.
pub fn pair(spend: &str) -> String {
    format!("{spend}.pair")
}

/// The spends that get every boundary value: one for each signature digest.
pub const DIGESTS: [&str; 3] = ["p2pkh", "p2wpkh", "p2tr-keypath"];

pub type Edit = fn(&mut Transaction);

fn lock(transaction: &mut Transaction, locktime: u32, sequence: Sequence) {
    (transaction.lock_time, transaction.input[0].sequence) = (LockTime::from_consensus(locktime), sequence);
}

/// Unusual transactions that are valid. Each is a fixture `<spend>.<name>`.
pub const BOUNDARIES: &[(&str, Standing, Edit)] = &[
    ("sequence-0", Relayed, |tx| tx.input[0].sequence = Sequence::ZERO),
    ("sequence-final", Relayed, |tx| tx.input[0].sequence = Sequence::MAX),
    ("version-0", Mined, |tx| tx.version = Version(0)),
    ("version-1", Relayed, |tx| tx.version = Version::ONE),
    ("version-1-locktime", Relayed, |tx| (tx.version, tx.lock_time) = (Version::ONE, LockTime::from_consensus(HEIGHT))),
    // Standard only from Core 28.
    ("version-3", Mined, |tx| tx.version = Version(3)),
    ("locktime-height", Relayed, |tx| tx.lock_time = LockTime::from_consensus(42)),
    ("locktime-last-height", Relayed, |tx| lock(tx, 499_999_999, Sequence::MAX)),
    ("locktime-first-time", Relayed, |tx| tx.lock_time = LockTime::from_consensus(500_000_000)),
    ("locktime-last-time", Relayed, |tx| lock(tx, u32::MAX, Sequence::MAX)),
    ("amount-0", Relayed, |tx| {
        tx.output.push(bitcoin::TxOut { value: Amount::ZERO, script_pubkey: ScriptBuf::new_op_return(b"psbt-farm") })
    }),
    ("empty-script", Mined, |tx| tx.output[0].script_pubkey = ScriptBuf::new()),
];

/// The fixture `<spend>.<name>` that spends all the money there can be.
pub const MAX_MONEY: &str = "amount-max";

/// 260 inputs of K2's and then one of K1's, and the same in Taproot.
pub const CROWD: &str = "crowd-p2wpkh";
pub const TAPROOT_CROWD: &str = "crowd-p2tr";

/// An input of K1's and then one of K2's.
pub const TWO_TAPROOT: &str = "p2tr-keypath-and-scriptpath";
pub const LEGACY_AND_SEGWIT: &str = "p2pkh-and-p2wpkh";

/// Two P2WPKH inputs, under a locktime of [`HEIGHT`] or [`TIME`].
pub const LOCKED_BY_HEIGHT: &str = "locked-by-height";
pub const LOCKED_BY_TIME: &str = "locked-by-time";
pub const HEIGHT: u32 = 42;
pub const TIME: u32 = 1_200_000_000;

fn generate() -> Vec<Fixture> {
    let mut fixtures = Vec::new();
    for spend in spends() {
        let template = named::get(spend).coins[0].template;
        let other = if template == Template::P2wpkh { Template::P2pkh } else { Template::P2wpkh };
        let coins = chain::coins(template).take(2).cloned().collect();
        let twin = Fixture::new(&pair(spend), coins, &[template, other], 20_000);
        // For SIGHASH_SINGLE without an output to go with the second input.
        fixtures.push(twin.variant("one-output", Relayed, |tx| {
            let second = tx.output.remove(1);
            tx.output[0].value += second.value;
        }));
        fixtures.push(twin);
    }
    for spend in DIGESTS.map(named::get) {
        fixtures.extend(BOUNDARIES.iter().map(|(name, standing, edit)| spend.variant(name, *standing, edit)));
        fixtures.push(spend.funded_with(MAX_MONEY, Amount::MAX_MONEY));
    }
    for (id, many, last) in [
        (CROWD, Template::P2wpkhScalar2, Template::P2wpkh),
        (TAPROOT_CROWD, Template::P2trScriptpath, Template::P2trKeypath),
    ] {
        let coins = chain::crowd(many).chain(chain::coins(last).take(1)).cloned().collect();
        fixtures.push(Fixture::new(id, coins, &[last], 100_000));
    }
    let mixed = [
        (TWO_TAPROOT, [Template::P2trKeypath, Template::P2trScriptpath]),
        (LEGACY_AND_SEGWIT, [Template::P2pkh, Template::P2wpkhScalar2]),
    ];
    for (id, templates) in mixed {
        let coins = templates.into_iter().flat_map(|template| chain::coins(template).take(1)).cloned().collect();
        fixtures.push(Fixture::new(id, coins, &templates[..1], 20_000));
    }
    for (id, locktime) in [(LOCKED_BY_HEIGHT, HEIGHT), (LOCKED_BY_TIME, TIME)] {
        let coins = chain::coins(Template::P2wpkh).take(2).cloned().collect();
        let fixture = Fixture::new(id, coins, &[Template::P2wpkh], 20_000);
        fixtures.push(fixture.created_with(|tx| tx.lock_time = LockTime::from_consensus(locktime)));
    }
    fixtures.extend(crate::scenarios::silent_payments::fixtures());
    fixtures
}

static FIXTURES: LazyLock<BTreeMap<String, Fixture>> = LazyLock::new(|| {
    named::all().iter().cloned().chain(generate()).map(|fixture| (fixture.id.clone(), fixture)).collect()
});

/// # Panics
///
/// If there is no such fixture, which is a mistake in a scenario.
pub fn get(id: &str) -> &'static Fixture {
    FIXTURES.get(id).unwrap_or_else(|| panic!("there is no fixture {id}"))
}

/// Each fixture may be signed with all its keys, or with one.
pub fn grants() -> Grants {
    let grants_of = |fixture: &'static Fixture| {
        let signers = fixture.signers();
        let all = fixture.grant(&signers);
        signers.into_iter().map(|key| fixture.grant(&[key])).chain([all])
    };
    FIXTURES.values().flat_map(grants_of).collect()
}
