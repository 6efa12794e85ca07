//! Transactions at the edges of what is valid.

use bitcoin::Amount;
use farm_engine::{Case, Scenario};
use farm_fixtures::{Key::K1, Standing};
use farm_judge::{Observation, field, rules};
use farm_proto::{
    Label,
    adapter::Operation::{Combine, Convert, Roundtrip},
};

use super::scenario;
use crate::{
    actor::cast,
    job::{Job, VERSIONS, need, versioned},
    material::{self, BOUNDARIES, CROWD, DIGESTS, Edit, MAX_MONEY, TAPROOT_CROWD},
    pipeline::{Step, pipeline},
    reference,
    solo::{self, prefixed},
};

const CATEGORY: &str = "boundaries";

/// Valid PSBTs that nobody could sign yet.
const SHAPES: [(&str, Edit); 5] = [
    // Its counts are `00 01`, as a segwit marker and flag would be.
    ("no-inputs-one-output", |tx| tx.input.clear()),
    ("no-inputs-two-outputs", |tx| (tx.input, tx.output) = (Vec::new(), vec![tx.output[0].clone(); 2])),
    ("no-outputs", |tx| tx.output.clear()),
    ("no-inputs-no-outputs", |tx| (tx.input, tx.output) = Default::default()),
    ("300-outputs", |tx| tx.output = vec![bitcoin::TxOut { value: Amount::ONE_BTC, ..tx.output[0].clone() }; 300]),
];

const IMPOSSIBLE_AMOUNTS: [(&str, Edit); 4] = [
    ("above-max-money", |tx| tx.output[0].value = Amount::MAX_MONEY + Amount::ONE_SAT),
    ("beyond-a-double", |tx| tx.output[0].value = Amount::from_sat((1 << 53) + 1)),
    ("negative", |tx| tx.output[0].value = Amount::from_sat(u64::MAX - 1)),
    ("total-above-max-money", |tx| {
        tx.output = vec![bitcoin::TxOut { value: Amount::MAX_MONEY, ..tx.output[0].clone() }; 2]
    }),
];

pub fn scenarios() -> Vec<Scenario> {
    let names = || BOUNDARIES.iter().map(|(name, ..)| *name).chain([MAX_MONEY]);
    let values = Job::each(DIGESTS.iter().flat_map(|spend| names().map(move |name| format!("{spend}.{name}"))))
        .flat_map(unusual_value);
    let each_version = |table: &'static [(&str, Edit)]| {
        table.iter().flat_map(|&(name, edit)| VERSIONS.map(|version| (name, edit, version)))
    };
    let shapes = each_version(&SHAPES).flat_map(|(name, edit, version)| unusual_shape(name, edit, version));
    let amounts = each_version(&IMPOSSIBLE_AMOUNTS).map(|(name, edit, version)| impossible_amount(name, edit, version));
    vec![
        scenario(
            CATEGORY,
            "boundary-values",
            "Sequence 0, amounts of 0 and 21 million, versions 0 to 3, every locktime form, an empty script",
            values,
        ),
        scenario(CATEGORY, "boundary-shapes", "No inputs, no outputs, and hundreds of outputs", shapes),
        scenario(CATEGORY, "many-inputs", "Hundreds of inputs", VERSIONS.into_iter().flat_map(many_inputs)),
        scenario(CATEGORY, "impossible-amounts", "Refuse amounts that cannot exist, or carry them unchanged", amounts),
    ]
}

fn unusual_value(job: Job) -> [Case; 5] {
    let mut cases = solo::every_role(job);
    if job.fixture.standing == Standing::Mined {
        // No BIP obliges a signer to sign what would not relay.
        cases[1] = prefixed("sign", solo::sign(job.declinable(&rules::WORKFLOW_COMPLETED, Label::Unspecified)));
    }
    if job.version == 0 && job.fixture.transaction.version.0 == 0 {
        // BIP370 wants version 2 or more of a PSBT that others may add to, which a converter may mean to make.
        cases[4] = prefixed("convert", solo::convert(job.declinable(&rules::WORKFLOW_COMPLETED, Label::Unspecified)));
    }
    cases
}

fn edited(edit: Edit, version: u32) -> farm_judge::Psbt {
    let mut transaction = material::get("p2wpkh").transaction.clone();
    edit(&mut transaction);
    let unfinished = version == 2 && (transaction.input.is_empty() || transaction.output.is_empty());
    reference::in_version(&reference::blank(&transaction), version).edited(|psbt| {
        // Otherwise it could never become a transaction.
        if unfinished {
            psbt.global.set(field::GLOBAL_TX_MODIFIABLE, [0x03]);
        }
    })
}

fn unusual_shape(name: &str, edit: Edit, version: u32) -> [Case; 3] {
    [Roundtrip, Combine, Convert].map(|operation| {
        Case::new(
            format!("{operation}.{}", versioned(name, version)),
            [need(operation, version)],
            move |cx| async move {
                let ([library], psbt) = (cast(&cx), edited(edit, version));
                cx.checkpoint("farm-reference-created", &psbt);
                match operation {
                    Combine => library.combine(&[&psbt, &psbt]).await,
                    Convert => library.convert(&psbt).await,
                    _ => library.parse_and_roundtrip(&psbt).await,
                }
                .map(drop)
            },
        )
    })
}

fn impossible_amount(name: &str, edit: Edit, version: u32) -> Case {
    Case::new(versioned(name, version), [need(Roundtrip, version)], move |cx| async move {
        let ([parser], psbt) = (cast(&cx), edited(edit, version));
        cx.checkpoint("farm-reference-created", &psbt);
        parser.parse(&rules::VALID_ACCEPTED, &edited(|_| {}, version)).await?;
        match parser.try_roundtrip(&psbt).await? {
            Ok(returned) => {
                let summary = "accepted output amounts that are more money than can exist";
                let seen = (!returned.amounts_in_range())
                    .then(|| Observation::new(&rules::MONEY_RANGE, Label::Unspecified, summary));
                parser.assert(Roundtrip, "money-range", seen)
            }
            Err(refusal) => parser.refused(Roundtrip, &refusal, None),
        }
    })
}

/// A signer has only the last input to sign, and the finalizers get Taproot: some libraries take a second over a few
/// ECDSA signatures, and slowness is not what is tested.
fn many_inputs(version: u32) -> [Case; 6] {
    let (crowd, taproot) = (Job::new(CROWD, version), Job::new(TAPROOT_CROWD, version));
    [
        prefixed("roundtrip", solo::roundtrip(crowd)),
        prefixed("convert", solo::convert(crowd)),
        prefixed("sign", pipeline(crowd, &[Step::SignWith(K1)])),
        prefixed("combine", pipeline(crowd, &[Step::ReferenceSignCopy(K1), Step::Combine])),
        prefixed("finalize", solo::finalize(taproot)),
        prefixed("extract", solo::extract(taproot)),
    ]
}
