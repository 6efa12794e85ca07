//! Every language's kit keeps to the protocol, and guards the keys, in the same way.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use farm_fixtures::{Key::K1, named};
use farm_judge::{Psbt, convert, field};
use farm_proto::adapter::{self, Grants, GrantsFile, MAX_LINE_BYTES, PROTOCOL};
use farm_runtime::Program;
use serde_json::{Value, json};

use crate::{planting::Bench, support::Farm};

/// Sends each line to one process, and gives each response's error class, or `ok`.
fn classes(program: &Program, farm: &Farm, grants: Option<&Grants>, lines: Vec<String>) -> Vec<String> {
    let folder = program.bundle.join(&program.name);
    let mut command = Command::new(folder.join(&program.command));
    let args = program.args.iter().map(|arg| arg.replace("{scratch}", std::env::temp_dir().to_str().unwrap()));
    command
        .args(args)
        .current_dir(folder)
        .envs(&program.env)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    if let Some(grants) = grants {
        fs::write(farm.path("grants.json"), farm_proto::to_json(&GrantsFile::from(grants))).unwrap();
        command.env("PSBT_FARM_FIXTURES", farm.path("grants.json"));
    }
    let mut process = command.spawn().unwrap();
    let (mut stdin, mut stdout) =
        (process.stdin.take().unwrap(), BufReader::new(process.stdout.take().unwrap()).lines());
    let ask = |line: String| {
        writeln!(stdin, "{line}").unwrap();
        let line = stdout.next().unwrap().unwrap();
        let response: Value = serde_json::from_str(&line).unwrap();
        adapter::read_response(line.as_bytes(), response["id"].as_str().unwrap()).unwrap();
        response["error"]["class"].as_str().unwrap_or("ok").to_owned()
    };
    let classes = lines.into_iter().map(ask).collect();
    drop(stdin);
    assert!(process.wait().unwrap().success(), "{} ends with its input", program.name);
    classes
}

fn request(operation: &str, payload: Value) -> String {
    json!({"protocol": PROTOCOL, "id": "request-1", "operation": operation, "payload": payload}).to_string()
}

#[tokio::test]
async fn each_kit_refuses_bad_requests_and_signs_only_what_is_granted() {
    let (bench, farm) = (Bench::start().await, Farm::new());
    let fixture = named::get("p2pkh");
    let grants = Grants::from([fixture.grant(&[K1])]);
    let kits = [
        ("rust-bitcoin", 0),
        ("rust-psbt-v2", 2),
        ("btcsuite-go", 0),
        ("scure-btc-signer", 0),
        ("scure-btc-signer", 2),
        ("libwally", 0),
        ("libwally", 2),
        ("bitcoin-kmp", 0),
    ];
    for (name, version) in kits {
        let program = bench.programs.iter().find(|program| program.name == name).unwrap();
        let psbt = |sequence: u32| {
            let mut transaction = fixture.transaction.clone();
            transaction.input[0].sequence.0 ^= sequence;
            let psbt = Psbt::default().edited(|psbt| {
                psbt.set_unsigned_transaction(&transaction);
                psbt.inputs[0]
                    .set(field::IN_NON_WITNESS_UTXO, bitcoin::consensus::serialize(&fixture.coins[0].transaction));
                psbt.inputs[0].set_keyed(field::IN_BIP32_DERIVATION, K1.public().to_bytes(), K1.fingerprint());
            });
            convert::to_version(&psbt, version).unwrap().to_base64()
        };
        let sign = |psbt: String, network: &str, id: &str| {
            request("sign", json!({"psbt": psbt, "network": network, "fixtureId": id}))
        };
        let (lines, expected): (Vec<_>, Vec<_>) = [
            ("not JSON".to_owned(), "protocol.invalid_json"),
            (
                json!({"protocol": PROTOCOL, "id": "a", "operation": "hello", "payload": {}, "more": 1}).to_string(),
                "protocol.invalid_request",
            ),
            (request("roundtrip", json!({"psbt": psbt(0), "more": 1})), "protocol.invalid_payload"),
            (request("roundtrip", json!({"psbt": "A".repeat(MAX_LINE_BYTES)})), "protocol.line_too_large"),
            (request("musig2-aggregate", json!({"psbt": psbt(0), "fixtureId": "p2pkh"})), "operation.unsupported"),
            (request("native-parse", json!({"psbt": "bm90IGEgcHNidA=="})), "psbt.native_parse_failed"),
            (sign(psbt(0), "mainnet", "p2pkh"), "policy.network_not_allowed"),
            (sign(psbt(0), "regtest", "p2wpkh"), "policy.fixture_not_allowed"),
            (sign(psbt(1), "regtest", "p2pkh"), "policy.fixture_commitment_mismatch"),
            (sign(psbt(0), "regtest", "p2pkh"), "ok"),
        ]
        .into_iter()
        .unzip();
        assert_eq!(classes(program, &farm, Some(&grants), lines), expected, "{name}, PSBTv{version}");
        assert_eq!(
            classes(program, &farm, None, vec![sign(psbt(0), "regtest", "p2pkh")]),
            ["policy.fixture_not_allowed"],
            "{name}"
        );
    }
}
