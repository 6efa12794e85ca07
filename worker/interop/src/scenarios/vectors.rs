//! The BIPs' official test vectors, for every library that claims their format.

mod walkthrough;

use farm_engine::{Case, Context, Flow, Need, Scenario, Stop};
use farm_fixtures::vectors::{self, List, Vector};
use farm_judge::{Psbt, Rule, rules};
use farm_proto::{
    Label,
    adapter::{
        Operation::{Convert, NativeParse, Roundtrip},
        ScriptType, feature,
    },
};
pub use walkthrough::grants;

use super::scenario;
use crate::{
    actor::{Actor, cast},
    job::need,
    material, reference,
};

const CATEGORY: &str = "vectors";

const TAPROOT: [ScriptType; 2] = [ScriptType::P2trKeypath, ScriptType::P2trScriptpath];

pub fn scenarios() -> Vec<Scenario> {
    let bip174 = [
        valid(&vectors::BIP174_VALID, need(Roundtrip, 0), &rules::BIP174_VALID_VECTORS),
        invalid(&vectors::BIP174_INVALID, need(NativeParse, 0), &rules::BIP174_INVALID_VECTORS),
        walkthrough::cases(),
    ];
    let bip373 = [
        // A library that does not know these fields must still pass them on.
        valid(&vectors::BIP373_VALID, need(Roundtrip, 0).script_types(TAPROOT), &rules::BIP373_VALID_VECTORS),
        invalid(
            &vectors::BIP373_INVALID,
            need(NativeParse, 0).feature(feature::BIP373_FIELDS),
            &rules::BIP373_INVALID_VECTORS,
        ),
    ];
    vec![
        scenario(
            CATEGORY,
            "bip174-vectors",
            "BIP174: valid, invalid, signer checks and the walk through the roles",
            bip174.concat(),
        ),
        scenario(
            CATEGORY,
            "bip370-vectors",
            "BIP370: valid, invalid and locktime determination",
            [bip370(), locktimes()].concat(),
        ),
        scenario(CATEGORY, "bip371-vectors", "BIP371: valid and invalid Taproot fields", bip371()),
        scenario(
            CATEGORY,
            "bip371-vectors-v2",
            "BIP371's valid vectors, converted to PSBTv2 and back",
            taproot_through_v2(0),
        ),
        scenario(CATEGORY, "bip373-vectors", "BIP373: valid and invalid MuSig2 fields", bip373.concat()),
    ]
}

pub fn bip370() -> Vec<Case> {
    // The first are PSBTv0s with a field that BIP370 excludes from version 0, so they are every parser's to refuse.
    const IN_V0: usize = 13;
    let refused_by = |need| invalid(&vectors::BIP370_INVALID, need, &rules::BIP370_INVALID_VECTORS);
    [
        valid(&vectors::BIP370_VALID, need(Roundtrip, 2), &rules::BIP370_VALID_VECTORS),
        refused_by(Need::of(NativeParse))[..IN_V0].to_vec(),
        refused_by(need(NativeParse, 2)).split_off(IN_V0),
    ]
    .concat()
}

pub fn bip371() -> Vec<Case> {
    [
        valid(&vectors::BIP371_VALID, need(Roundtrip, 0).script_types(TAPROOT), &rules::BIP371_VALID_VECTORS),
        invalid(
            &vectors::BIP371_INVALID,
            need(NativeParse, 0).feature(feature::BIP371_FIELDS),
            &rules::BIP371_INVALID_VECTORS,
        ),
    ]
    .concat()
}

/// `valid-01`: the list's name without its BIP, and the vector's place in the pinned file.
pub fn case_name(list: &List, index: usize) -> String {
    format!("{}-{:02}", list.name.split_once('-').map_or(list.name, |(_, kind)| kind), index + 1)
}

/// A vector that the judge must be able to read.
pub async fn read(cx: &Context, list: &List, index: usize) -> Flow<(Vector, Psbt)> {
    let vector = cx.vector(list, index).await?;
    let psbt = Psbt::from_base64(&vector.psbt)
        .map_err(|why| Stop::Error(format!("the judge refuses a vector of {}: {why}", list.name)))?;
    cx.checkpoint(case_name(list, index), &psbt);
    Ok((vector, psbt))
}

pub fn valid(list: &'static List, need: Need, rule: &'static Rule) -> Vec<Case> {
    let case = |index| {
        Case::new(case_name(list, index), [need.clone()], move |cx| async move {
            let [parser] = cast(&cx);
            let (_, psbt) = read(&cx, list, index).await?;
            parser.parse(rule, &psbt).await?;
            parser.roundtrip(&psbt).await.map(drop)
        })
    };
    (0..list.count).map(case).collect()
}

fn invalid(list: &'static List, need: Need, rule: &'static Rule) -> Vec<Case> {
    let case = |index| {
        Case::new(case_name(list, index), [need.clone()], move |cx| async move {
            let [parser] = cast(&cx);
            let vector = cx.vector(list, index).await?;
            // A parser that refuses everything has shown nothing.
            let plain = reference::blank(&material::get("p2wpkh").transaction);
            parser
                .parse(
                    &rules::VALID_ACCEPTED,
                    &reference::in_version(&plain, if parser.claims_version(0) { 0 } else { 2 }),
                )
                .await?;
            parser
                .reject(&vector.psbt, &format!("the invalid vector \"{}\"", vector.description), rule, Label::Violation)
                .await
        })
    };
    (0..list.count).map(case).collect()
}

/// The locktime shows when the PSBT becomes a PSBTv0. The last vector has none.
fn locktimes() -> Vec<Case> {
    let list = &vectors::BIP370_LOCKTIME;
    let case = |index, operation| {
        Case::new(format!("{operation}.{}", case_name(list, index)), [need(operation, 2)], move |cx| async move {
            let [library] = cast(&cx);
            let (_, psbt) = read(&cx, list, index).await?;
            let attempt = if operation == Convert {
                library.try_convert(&psbt).await?
            } else {
                library.try_roundtrip(&psbt).await?
            };
            let leave =
                psbt.unsigned_transaction().is_err().then_some((&rules::LOCKTIME_DETERMINATION, Label::Allowed));
            library.settle(operation, attempt, leave).map(drop)
        })
    };
    (0..list.count).flat_map(|index| [Roundtrip, Convert].map(|operation| case(index, operation))).collect()
}

/// One library converts to PSBTv2, `parsers` others pass it on, and one converts it back.
pub fn taproot_through_v2(parsers: usize) -> Vec<Case> {
    let list = &vectors::BIP371_VALID;
    let roles = [vec![need(Convert, 0)], vec![need(Roundtrip, 2); parsers], vec![need(Convert, 2)]].concat();
    let roles: Vec<_> = roles.into_iter().map(|need| need.script_types(TAPROOT)).collect();
    let case = |index| {
        Case::new(case_name(list, index), roles.clone(), move |cx| async move {
            let mut psbt = Actor::new(&cx, 0).convert(&read(&cx, list, index).await?.1).await?;
            for role in 1..=parsers {
                psbt = Actor::new(&cx, role).roundtrip(&psbt).await?;
            }
            Actor::new(&cx, parsers + 1).convert(&psbt).await.map(drop)
        })
    };
    (0..list.count).map(case).collect()
}
