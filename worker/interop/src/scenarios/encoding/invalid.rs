//! Bytes that are not a valid PSBT.

use base64::{Engine, prelude::BASE64_STANDARD};
use farm_engine::{Case, Need};
use farm_fixtures::Key::{K1, K2, K3};
use farm_judge::{Entry, Field, Location, Malformed, Psbt, field, field::*, rules};
use farm_proto::{
    Label, Scope,
    adapter::{Operation::NativeParse, feature},
};

use super::tree_value;
use crate::{
    actor::cast,
    job::{Job, VERSIONS, need, versioned},
    scenarios::loss::samples::{self, UNKNOWN_TYPE, slug},
};

/// Framing has nothing to do with scripts, so the job's script type need not be claimed.
fn parser(job: Job) -> Need {
    need(NativeParse, job.version)
}

/// Offers a parser the job's PSBT as `spoil` serializes it.
fn spoiled(
    name: &str,
    job: Job,
    need: Need,
    label: Label,
    spoil: impl Fn(Psbt) -> Vec<u8> + Clone + Send + Sync + 'static,
) -> Case {
    Case::new(versioned(name, job.version), [need], move |cx| {
        let spoil = spoil.clone();
        async move {
            let [parser] = cast(&cx);
            let sound = job.unsigned(&cx).await?;
            // A parser that refuses the sound one too has shown nothing.
            parser.parse(&rules::VALID_ACCEPTED, &sound).await?;
            let bytes = spoil(sound);
            let malformed = Psbt::parse(&bytes).err();
            cx.assert_reference("invalid", malformed.as_ref().map(drop).ok_or_else(|| "the judge reads it".into()))?;
            let rule = if matches!(malformed, Some(Malformed::DuplicateKey { .. })) {
                &rules::KEYS_UNIQUE
            } else {
                &rules::INVALID_REJECTED
            };
            let what = format!("a PSBT that is invalid: {}", malformed.map(|why| why.to_string()).unwrap_or_default());
            parser.reject(&BASE64_STANDARD.encode(bytes), &what, rule, label).await
        }
    })
}

fn edited(name: &str, job: Job, need: Need, edit: impl Fn(&mut Psbt) + Clone + Send + Sync + 'static) -> Case {
    spoiled(name, job, need, Label::Violation, move |psbt| psbt.edited(&edit).to_bytes())
}

/// psbt-lab's five.
pub fn lab_cases(job: Job) -> Vec<Case> {
    let need = parser(job);
    let not_base64 = Case::new(
        versioned("invalid-base64", job.version),
        [need.clone().feature(feature::NATIVE_BASE64)],
        |cx| async move {
            let [parser] = cast(&cx);
            parser
                .reject("not base64!", "a string that is not base64", &rules::INVALID_REJECTED, Label::Violation)
                .await
        },
    );
    let mut cases = vec![
        not_base64,
        spoiled("wrong-magic", job, need.clone(), Label::Violation, |psbt| [&[!b'p'], &psbt.to_bytes()[1..]].concat()),
        spoiled("truncated-map", job, need.clone(), Label::Violation, |psbt| {
            psbt.to_bytes().split_last().map_or(Vec::new(), |(_, rest)| rest.to_vec())
        }),
        edited("duplicate-global-key", job, need, |psbt| psbt.global.0.insert(1, psbt.global.0[0].clone())),
    ];
    cases.extend((job.version == 0).then(|| other_version(job)));
    cases
}

/// A library takes a PSBTv2 exactly if it claims to.
fn other_version(job: Job) -> Case {
    Case::new("unsupported-psbt-v2", [parser(job)], move |cx| async move {
        let [parser] = cast(&cx);
        let psbt = Job::new(&job.fixture.id, 2).unsigned(&cx).await?;
        if parser.claims_version(2) {
            return parser.parse(&rules::VALID_ACCEPTED, &psbt).await;
        }
        parser
            .reject(
                &psbt.to_base64(),
                "a PSBTv2, which it does not claim to know",
                &rules::INVALID_REJECTED,
                Label::Violation,
            )
            .await
    })
}

pub fn cases() -> Vec<Case> {
    let jobs = VERSIONS.map(|version| Job::new("p2wsh-2-of-3", version));
    jobs.into_iter()
        .flat_map(|job| {
            [lab_cases(job), framing(job), duplicates(job), values(job), taproot_values(job.version), misplaced(job)]
                .concat()
        })
        .collect()
}

fn framing(job: Job) -> Vec<Case> {
    // BIP174 demands the shortest form of a key type, and is silent on lengths and on what follows the last map.
    let endings: [(&str, &'static [u8], Label); 5] = [
        ("non-minimal-key-type", b"\x03\xfd\x50\x00\x01v\x00", Label::Violation),
        ("non-minimal-key-length", b"\xfd\x01\x00\x50\x01v\x00", Label::Unspecified),
        ("non-minimal-value-length", b"\x01\x50\xfd\x01\x00v\x00", Label::Unspecified),
        ("value-longer-than-the-psbt", b"\x01\x50\x20v\x00", Label::Violation),
        ("trailing-bytes", b"\x00\xde\xad", Label::Unspecified),
    ];
    let ending = |(name, ending, label): (&str, &'static [u8], Label)| {
        spoiled(name, job, parser(job), label, move |psbt| {
            let bytes = psbt.to_bytes();
            [&bytes[..bytes.len() - 1], ending].concat()
        })
    };
    let no_outputs = edited("missing-output-map", job, parser(job), |psbt| psbt.outputs.clear());
    endings.into_iter().map(ending).chain([no_outputs]).collect()
}

fn duplicates(job: Job) -> Vec<Case> {
    let twice = |field: Field, key_data: &'static [u8]| {
        edited(&format!("duplicate-{}", slug(field)), job, parser(job), move |psbt| {
            let map = psbt.map_mut(Location { scope: field.scope, index: 0 });
            if !map.has(field) {
                map.set_keyed(field, key_data, *b"\x01\0\0\0");
            }
            let again: Option<Entry> = map.all(field).next().cloned();
            map.0.extend(again);
        })
    };
    let registered = [
        IN_WITNESS_UTXO,
        IN_SIGHASH_TYPE,
        IN_WITNESS_SCRIPT,
        IN_BIP32_DERIVATION,
        OUT_WITNESS_SCRIPT,
        OUT_BIP32_DERIVATION,
    ];
    let extensions = [Scope::Global, Scope::Input, Scope::Output].into_iter().flat_map(|scope| {
        [
            twice(Field { scope, key_type: UNKNOWN_TYPE }, b"key"),
            twice(Field { scope, ..IN_PROPRIETARY }, b"\x09psbt-farm\x01"),
        ]
    });
    let (xpub, origin) = samples::xpub(0);
    let two_values = [
        Field { key_type: UNKNOWN_TYPE, ..IN_PROPRIETARY },
        Field { key_type: UNKNOWN_TYPE, ..OUT_PROPRIETARY },
        GLOBAL_XPUB,
    ]
    .map(|field| {
        let entry = |value| Entry { key_type: field.key_type, key_data: xpub.clone(), value };
        let entries = [entry(origin.clone()), entry([&[0; 4], &origin[4..]].concat())];
        edited(&format!("duplicate-{}-with-another-value", slug(field)), job, parser(job), move |psbt| {
            psbt.map_mut(Location { scope: field.scope, index: 0 }).0.extend(entries.clone());
        })
    });
    registered.into_iter().map(|field| twice(field, &[])).chain(extensions).chain(two_values).collect()
}

/// The job with this one entry of `field`.
fn holding(name: &str, job: Job, need: Need, field: Field, key_data: &[u8], value: &[u8]) -> Case {
    let (key_data, value) = (key_data.to_vec(), value.to_vec());
    edited(name, job, need, move |psbt| {
        let map = psbt.map_mut(Location { scope: field.scope, index: 0 });
        map.remove(field);
        map.set_keyed(field, key_data.clone(), value.clone());
    })
}

fn values(job: Job) -> Vec<Case> {
    let (xpub, origin) = samples::xpub(0);
    let (k1, output) = (K1.public().to_bytes(), bitcoin::consensus::serialize(job.fixture.coins[0].output()));
    let entries: [(&str, Field, &[u8], &[u8]); 11] = [
        ("witness-cut-short", IN_FINAL_SCRIPTWITNESS, &[], b"\x02\x01a\x05b"),
        ("witness-with-bytes-left-over", IN_FINAL_SCRIPTWITNESS, &[], b"\x01\x01a\x01b"),
        ("witness-utxo-cut-short", IN_WITNESS_UTXO, &[], &output[..output.len() - 1]),
        ("previous-transaction-cut-short", IN_NON_WITNESS_UTXO, &[], b"\x02\0\0\0\x01"),
        ("sighash-type-of-one-byte", IN_SIGHASH_TYPE, &[], &[1]),
        ("origin-of-five-bytes", IN_BIP32_DERIVATION, &k1, &[1; 5]),
        ("xpub-of-77-bytes", GLOBAL_XPUB, &xpub[..77], &origin),
        ("xpub-deeper-than-its-path", GLOBAL_XPUB, &xpub, &origin[..origin.len() - 4]),
        ("version-1", GLOBAL_VERSION, &[], &[1, 0, 0, 0]),
        ("version-3", GLOBAL_VERSION, &[], &[3, 0, 0, 0]),
        ("version-4294967295", GLOBAL_VERSION, &[], &[0xff; 4]),
    ];
    entries
        .into_iter()
        .map(|(name, field, key_data, value)| holding(name, job, parser(job), field, key_data, value))
        .collect()
}

/// A library that does not know these fields is right to pass them on, so only those that do are asked.
fn taproot_values(version: u32) -> Vec<Case> {
    let job = Job::new("p2tr-scriptpath", version).needing(feature::BIP371_FIELDS);
    let complete = tree_value(&[(1, K2), (1, K3)]);
    let trees = [
        ("tap-tree-empty", Vec::new()),
        ("tap-tree-incomplete", tree_value(&[(1, K2)])),
        ("tap-tree-with-a-leaf-too-many", tree_value(&[(1, K2), (1, K3), (1, K1)])),
        ("tap-tree-out-of-order", tree_value(&[(2, K2), (1, K3), (2, K1)])),
        ("tap-tree-cut-short", complete[..complete.len() - 1].to_vec()),
    ];
    trees
        .into_iter()
        .map(|(name, value)| holding(name, job, job.need(NativeParse), OUT_TAP_TREE, &[], &value))
        .collect()
}

/// Likewise, these are unknown fields to a library that does not know PSBTv2.
fn misplaced(job: Job) -> Vec<Case> {
    let need = parser(job).version(2);
    let transaction = bitcoin::consensus::serialize(&job.fixture.transaction);
    let entries: &[(Field, &[u8])] = match job.version {
        0 => &[
            (GLOBAL_TX_VERSION, &[2, 0, 0, 0]),
            (GLOBAL_TX_MODIFIABLE, &[0]),
            (IN_SEQUENCE, &[0xfd, 0xff, 0xff, 0xff]),
            (IN_REQUIRED_HEIGHT_LOCKTIME, &[1, 0, 0, 0]),
            (OUT_AMOUNT, &[1, 0, 0, 0, 0, 0, 0, 0]),
        ],
        _ => &[(field::GLOBAL_UNSIGNED_TX, &transaction)],
    };
    entries
        .iter()
        .map(|&(field, value)| holding(&format!("misplaced-{}", slug(field)), job, need.clone(), field, &[], value))
        .collect()
}
