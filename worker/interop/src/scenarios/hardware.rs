//! Signers that wait for their user to confirm.

use farm_engine::{Case, Scenario};
use farm_fixtures::Key::K1;
use farm_judge::{Psbt, field, rules};
use farm_proto::adapter::{
    Operation::{Roundtrip, Sign},
    feature,
};

use super::{lab, scenario};
use crate::{
    actor::{cast, granted},
    job::Job,
    material, reference,
};

const CATEGORY: &str = "hardware-signing";
const DEVICE_FINGERPRINT: [u8; 4] = [0x73, 0xc5, 0xda, 0x0a];

pub fn scenarios() -> Vec<Scenario> {
    vec![
        scenario(
            CATEGORY,
            "user-confirmation",
            "A device signs when its user approves, and only then",
            ["p2wpkh", &material::pair("p2wpkh")].map(confirmation),
        ),
        scenario(
            CATEGORY,
            "hwi-simulator-p2wpkh",
            "The simulated device refuses and then signs P2WPKH",
            lab::with(&["hwi-simulator"], [confirmation("p2wpkh")]),
        ),
    ]
}

/// Puts K1 at 84'/1'/0'/0/0 under the device's master key.
fn name_the_device(psbt: &mut Psbt) {
    for input in &mut psbt.inputs {
        input.set_keyed(field::IN_BIP32_DERIVATION, K1.public().to_bytes(), DEVICE_FINGERPRINT);
    }
    *psbt = reference::with_paths(psbt);
}

fn confirmation(fixture: &str) -> Case {
    let job = Job::new(fixture, 0).with("device-origin", name_the_device).needing(feature::USER_CONFIRMATION);
    Case::new(job.name(), [job.need(Sign)], move |cx| async move {
        let ([device], fixture) = (cast(&cx), job.fixture);
        let mut psbt = job.unsigned(&cx).await?;
        // Not part of its need, which would keep out a host whose parser is a companion's.
        if device.claims(Roundtrip) {
            psbt = device.roundtrip(&psbt).await?;
        }
        let pressing = |button: &str| {
            let mut payload = granted(&psbt, &fixture.id);
            payload["userAction"] = button.into();
            payload
        };
        // A refusal has no output, so no signature can come with it.
        let rejected = device.ask(Sign, &pressing("reject")).await?;
        device.assert_refused_as(Sign, "its user's `reject`", rejected, "hwi.action_canceled", &rules::USER_REFUSAL)?;
        let signed = device.require(Sign, device.try_sign(&pressing("approve"), &psbt).await?)?;
        device.assert_signed(fixture, &[K1], &psbt, &signed)?;
        device.core_completes(Sign, fixture, &signed).await.map(drop)
    })
}
