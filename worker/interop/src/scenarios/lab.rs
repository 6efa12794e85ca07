//! psbt-lab's scenarios, under its ids and categories. Each selects particular cells of the workflows beside it.

use farm_engine::{Case, Scenario};
use farm_fixtures::Key::{K1, K2};
use farm_judge::{Field, Psbt, field};
use farm_proto::{BITCOIN_CORE, Scope};

use super::{
    combiners::{self, CONFLICTS},
    encoding::invalid,
    handoff::SIGN_AND_COMBINE,
    loss::samples::UNKNOWN_TYPE,
    scenario, sighash,
    signer_safety::{self, LAB_LIES, LEAF_LIES, Lie},
    vectors,
};
use crate::{
    job::Job,
    pipeline::{
        Step::{self, *},
        pipeline,
    },
    solo::prefixed,
};

pub const RUST: &str = "rust-bitcoin";
pub const GO: &str = "btcsuite-go";
pub const JS: &str = "bitcoinjs-lib";
pub const BDK_PYTHON: &str = "bdkpython";
pub const BDK: &str = "bdk-wallet-current";
pub const V2: &str = "rust-psbt-v2";
pub const WALLY: &str = "libwally";

pub fn scenarios() -> Vec<Scenario> {
    [handoffs(), multisig(), safety(), chains(), regressions(), taproot(), psbt_v2(), official_vectors()].concat()
}

/// The one cell of these libraries in each case.
pub fn with(libraries: &[&'static str], cases: impl IntoIterator<Item = Case>) -> Vec<Case> {
    cases.into_iter().map(|case| case.only_with(libraries)).collect()
}

fn cell(fixture: &str, steps: &[Step], libraries: &[&'static str]) -> [Case; 1] {
    [pipeline(Job::new(fixture, 0), steps).only_with(libraries)]
}

fn handoffs() -> Vec<Scenario> {
    let (signing, key_path) = ("cross-library-signing", "taproot-key-path");
    #[rustfmt::skip]
    let table = [
        (signing, "happy-path", "rust-bitcoin signs P2WSH", "happy-path", RUST),
        (signing, "p2wsh-sign-btcsuite-go", "btcsuite signs P2WSH", "happy-path", GO),
        (signing, "p2wsh-sign-bitcoinjs-lib", "bitcoinjs-lib signs P2WSH", "happy-path", JS),
        (signing, "p2wsh-sign-bdk-wallet-current", "BDK signs P2WSH", "happy-path", BDK),
        (signing, "p2wpkh-sign-rust-bitcoin", "rust-bitcoin signs P2WPKH", "p2wpkh", RUST),
        (signing, "p2wpkh-sign-btcsuite-go", "btcsuite signs P2WPKH", "p2wpkh", GO),
        (signing, "p2wpkh-sign-bitcoinjs-lib", "bitcoinjs-lib signs P2WPKH", "p2wpkh", JS),
        (signing, "p2wpkh-sign-bdk-wallet-current", "BDK signs P2WPKH", "p2wpkh", BDK),
        ("legacy-signing", "p2pkh-sign-rust-bitcoin", "rust-bitcoin signs P2PKH", "p2pkh", RUST),
        (key_path, "p2tr-keypath-sign-rust-bitcoin", "rust-bitcoin signs a Taproot key path", "p2tr-keypath", RUST),
        (key_path, "p2tr-keypath-sign-btcsuite-go", "btcsuite signs a Taproot key path", "p2tr-keypath", GO),
        (key_path, "p2tr-keypath-sign-bitcoinjs-lib", "bitcoinjs-lib signs a Taproot key path", "p2tr-keypath", JS),
        (key_path, "p2tr-keypath-sign-bdk-wallet-current", "BDK signs a Taproot key path", "p2tr-keypath", BDK),
    ];
    table
        .map(|(category, id, title, fixture, library)| {
            scenario(category, id, title, cell(fixture, &[Roundtrip, Sign], &[library; 2]))
        })
        .into()
}

fn multisig() -> Vec<Scenario> {
    let category = "cross-library-multisig";
    let two_signers = |fixture| cell(fixture, &SIGN_AND_COMBINE, &[RUST, JS, JS]);
    vec![
        scenario(
            category,
            "same-input-2-of-3-multisig",
            "Two libraries sign one P2WSH 2-of-3",
            two_signers("p2wsh-2-of-3"),
        ),
        scenario(
            category,
            "nested-p2sh-p2wsh-2-of-3-multisig",
            "Two libraries sign one nested 2-of-3",
            two_signers("p2sh-p2wsh-2-of-3"),
        ),
        // Each input has its own key, because not every library can be told which input to sign.
        scenario(
            "parallel-signing",
            "parallel-sign-and-combine",
            "Two libraries sign one input each",
            cell("bip375-multi", &SIGN_AND_COMBINE, &[RUST, GO, JS]),
        ),
    ]
}

fn lies(lies: &[Lie], signer: &'static str) -> Vec<Case> {
    with(&[signer], lies.iter().map(|&lie| signer_safety::lied_to(Job::new(lie.spends[0], 0), lie)))
}

fn safety() -> Vec<Scenario> {
    let sighashes = |fixture| {
        let job = Job::new(fixture, 0);
        with(&[RUST], sighash::types(job).map(|named| sighash::commitments(sighash::declaring(job, named), named.1)))
    };
    let undefined = sighash::sound_or_declined(sighash::declaring(
        Job::new("sighash-p2tr-keypath", 0),
        ("anyonecanpay-alone", 0x80),
    ));
    let conflicts = with(&[JS], CONFLICTS.map(|conflict| combiners::conflicting(Job::new(conflict.1, 0), conflict)));
    let invalid = [RUST, GO, JS, BDK_PYTHON].map(|parser| {
        with(&[parser], invalid::lab_cases(Job::new("happy-path", 0)).into_iter().map(|case| prefixed(parser, case)))
    });
    vec![
        scenario(
            "sighash-safety",
            "ecdsa-sighash-matrix-rust-bitcoin",
            "rust-bitcoin signs each ECDSA sighash type",
            sighashes("sighash-p2wpkh"),
        ),
        scenario(
            "sighash-safety",
            "taproot-sighash-matrix-rust-bitcoin",
            "rust-bitcoin signs each Taproot sighash type",
            [sighashes("sighash-p2tr-keypath"), with(&[RUST], [undefined])].concat(),
        ),
        scenario(
            "signer-safety",
            "adversarial-signer-inputs-rust-bitcoin",
            "rust-bitcoin is handed inputs that lie",
            lies(&LAB_LIES, RUST),
        ),
        scenario(
            "combiner-safety",
            "combiner-conflicts-bitcoinjs-lib",
            "bitcoinjs-lib combines copies that disagree",
            conflicts,
        ),
        scenario(
            "invalid-inputs",
            "invalid-and-unsupported-inputs",
            "Four parsers refuse five bad inputs",
            invalid.concat(),
        ),
    ]
}

/// A proprietary and an unknown entry in every map.
fn add_metadata(psbt: &mut Psbt) {
    for location in psbt.maps().map(|(location, _)| location).collect::<Vec<_>>() {
        let (scope, index) = (location.scope, location.index as u8);
        let (kind, number, subtype) = match scope {
            Scope::Global => ("global", 0, 1),
            Scope::Input => ("input", 1, 0x10 + index),
            Scope::Output => ("output", 2, 0x80 + index),
        };
        let map = psbt.map_mut(location);
        map.set_keyed(
            Field { scope, ..field::IN_PROPRIETARY },
            [b"\x08psbt-lab", &[subtype][..]].concat(),
            format!("psbt-lab:{kind}:{index}"),
        );
        map.set_keyed(
            Field { scope, key_type: UNKNOWN_TYPE },
            [number, index],
            format!("psbt-lab-unknown:{kind}:{index}"),
        );
    }
}

fn chains() -> Vec<Scenario> {
    let four_parsers = |fixture| cell(fixture, &[Roundtrip; 4], &[RUST, GO, JS, BDK]);
    let intent = sighash::declaring(Job::new("intent-rich-p2wpkh", 0), ("all", 1));
    let metadata = |name, steps: &[Step], libraries: &[&'static str]| {
        prefixed(name, pipeline(Job::new("p2wsh-2-of-3", 0).with("metadata", add_metadata), steps)).only_with(libraries)
    };
    vec![
        scenario(
            "multi-library-handoff",
            "four-library-roundtrip-chain",
            "Four libraries pass a PSBT on, and the last signs it",
            cell("happy-path", &[Roundtrip, Roundtrip, Roundtrip, Roundtrip, Sign], &[BDK_PYTHON, RUST, GO, JS, JS]),
        ),
        scenario(
            "transaction-intent",
            "transaction-intent-preservation",
            "Version, sequence, locktime, outputs, sighash type and origin survive three libraries",
            [pipeline(intent, &[Roundtrip, Roundtrip, Roundtrip, Sign]).only_with(&[RUST, GO, JS, RUST])],
        ),
        scenario(
            "metadata-preservation",
            "proprietary-metadata-preservation",
            "Proprietary and unknown entries survive parsers, signers, a combiner and Core's finalizer",
            [
                metadata("roundtrip", &[Roundtrip; 4], &[RUST, GO, JS, BDK_PYTHON]),
                metadata("sign", &[SignWith(K1)], &[GO]),
                metadata("finalize", &[SignCopy(K1), SignCopy(K2), Combine, Finalize], &[RUST, JS, JS, BITCOIN_CORE]),
            ],
        ),
        scenario(
            "script-profile-roundtrip",
            "nested-segwit-roundtrip-matrix",
            "Four libraries pass on nested P2WPKH",
            four_parsers("p2sh-p2wpkh"),
        ),
        scenario(
            "script-profile-roundtrip",
            "taproot-scriptpath-roundtrip-matrix",
            "Four libraries pass on a Taproot script path",
            four_parsers("p2tr-scriptpath"),
        ),
    ]
}

fn regressions() -> Vec<Scenario> {
    let (category, fixture) = ("historical-regression", "bdk-finalize-regression");
    let by = |signer| {
        cell(fixture, &[Roundtrip, Sign, FinalizeInput(0), Finalize], &[BDK_PYTHON, signer, signer, BDK_PYTHON])
    };
    // btcsuite's finalizer does not know this script, so the farm does that step.
    let by_go = cell(fixture, &[Roundtrip, Sign, ReferenceFinalizeInput(0), Finalize], &[BDK_PYTHON, GO, BDK_PYTHON]);
    vec![
        scenario(category, "bdk-finalize-regression", "BDK finalizes what rust-bitcoin has half finalized", by(RUST)),
        scenario(
            category,
            "bdk-regression-btcsuite-go",
            "BDK finalizes what btcsuite has signed, half finalized",
            by_go,
        ),
        scenario(
            category,
            "bdk-regression-bitcoinjs-lib",
            "BDK finalizes what bitcoinjs-lib has half finalized",
            by(JS),
        ),
    ]
}

fn taproot() -> Vec<Scenario> {
    let (category, fixture) = ("taproot-scriptpath", "p2tr-scriptpath");
    let canaries = [RUST, BDK]
        .into_iter()
        .flat_map(|signer| lies(&LEAF_LIES, signer).into_iter().map(move |case| prefixed(signer, case)));
    vec![
        scenario(
            category,
            "taproot-scriptpath-rust-to-bdk",
            "rust-bitcoin signs a leaf, and BDK finalizes",
            cell(fixture, &[Sign, Finalize], &[RUST, BDK]),
        ),
        scenario(
            category,
            "taproot-scriptpath-bdk-to-rust",
            "BDK signs a leaf, and rust-bitcoin finalizes",
            cell(fixture, &[Sign, FinalizeInput(0)], &[BDK, RUST]),
        ),
        scenario(
            category,
            "taproot-scriptpath-negative-canaries",
            "Two signers are handed a wrong or missing leaf",
            canaries,
        ),
    ]
}

fn psbt_v2() -> Vec<Scenario> {
    let (interop, taproot) = ("psbtv2-interop", "psbtv2-taproot");
    // A cell ends at the first violation, so beside each whole chain its parts run from a PSBTv2 of the farm's.
    let part = |name, fixture, version, steps: &[Step], libraries: &[&'static str]| {
        prefixed(name, pipeline(Job::new(fixture, version), steps)).only_with(libraries)
    };
    let single = |signer, finalizer| {
        let whole = [Convert, Sign, Finalize, Extract, Extract, Convert];
        [
            part("whole", "p2wpkh", 0, &whole, &[WALLY, signer, finalizer, WALLY, V2, WALLY]),
            part("finalize", "p2wpkh", 2, &[Sign, Finalize], &[signer, finalizer]),
            part("convert-back", "p2wpkh", 2, &[Sign, ReferenceFinalize, Extract, Convert], &[signer, WALLY, WALLY]),
        ]
    };
    let steps = [Convert, SignCopy(K1), SignCopy(K2), Combine, Finalize, Extract, Extract];
    let libraries = [WALLY, V2, WALLY, V2, WALLY, WALLY, V2];
    let multisig = [
        part("whole", "p2wsh-2-of-3", 0, &steps, &libraries),
        part("from-v2", "p2wsh-2-of-3", 2, &steps[1..], &libraries[1..]),
    ];
    let through = |first, second| with(&[WALLY, first, second, WALLY], vectors::taproot_through_v2(2));
    vec![
        scenario(
            interop,
            "psbtv2-p2wpkh-rust-to-libwally",
            "psbt-v2 signs a PSBTv2, and libwally finalizes",
            single(V2, WALLY),
        ),
        scenario(
            interop,
            "psbtv2-p2wpkh-libwally-to-rust",
            "libwally signs a PSBTv2, and psbt-v2 finalizes",
            single(WALLY, V2),
        ),
        scenario(interop, "psbtv2-2-of-3-cross-library", "psbt-v2 and libwally sign one 2-of-3 in PSBTv2", multisig),
        scenario(
            taproot,
            "psbtv2-taproot-rust-to-libwally",
            "Taproot fields survive PSBTv2, through psbt-v2 and then libwally",
            through(V2, WALLY),
        ),
        scenario(
            taproot,
            "psbtv2-taproot-libwally-to-rust",
            "Taproot fields survive PSBTv2, through libwally and then psbt-v2",
            through(WALLY, V2),
        ),
    ]
}

fn official_vectors() -> Vec<Scenario> {
    let (v2, taproot) = ("psbtv2-conformance", "taproot-conformance");
    let (bip370, bip371) =
        (|library| with(&[library], vectors::bip370()), |library| with(&[library], vectors::bip371()));
    vec![
        scenario(v2, "bip370-official-vectors-rust-psbt-v2", "BIP370's vectors in psbt-v2", bip370(V2)),
        scenario(v2, "bip370-official-vectors-libwally", "BIP370's vectors in libwally", bip370(WALLY)),
        scenario(taproot, "bip371-official-vectors-rust-bitcoin", "BIP371's vectors in rust-bitcoin", bip371(RUST)),
        scenario(taproot, "bip371-official-vectors-btcsuite-go", "BIP371's vectors in btcsuite", bip371(GO)),
        scenario(taproot, "bip371-official-vectors-bitcoinjs-lib", "BIP371's vectors in bitcoinjs-lib", bip371(JS)),
        scenario(taproot, "bip371-official-vectors-bdk-wallet-current", "BIP371's vectors in BDK", bip371(BDK)),
    ]
}
