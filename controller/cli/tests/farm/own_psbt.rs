//! `check`, `inspect` and `diff`.

use std::{collections::BTreeMap, fs};

use bitcoin::{consensus::serialize, hex::DisplayHex};
use farm_fixtures::named;
use farm_judge::{Field, Psbt, convert, field::*};
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::support::{Farm, Ran, items, text};

const UNKNOWN: Field = Field { key_type: 0x50, ..IN_PROPRIETARY };

fn sample() -> Psbt {
    let fixture = named::get("p2wpkh");
    Psbt::default().edited(|psbt| {
        psbt.set_unsigned_transaction(&fixture.transaction);
        psbt.inputs[0].set(IN_WITNESS_UTXO, serialize(fixture.coins[0].output()));
    })
}

fn farm_with(files: &[(&str, Vec<u8>)]) -> Farm {
    let farm = Farm::new();
    files.iter().for_each(|(name, bytes)| fs::write(farm.path(name), bytes).unwrap());
    farm
}

pub fn indiscreet_adapter(farm: &Farm, name: &str) -> String {
    let option = farm.faulty_adapter(name, 60_000);
    fs::write(farm.path(name).join("adapter.py"), include_str!("faulty/indiscreet.py")).unwrap();
    option
}

fn outcomes(file: &Value) -> BTreeMap<&str, &str> {
    items(&file["results"]).iter().map(|result| (text(&result["library"]), text(&result["outcome"]))).collect()
}

fn result<'a>(file: &'a Value, library: &str) -> &'a Value {
    items(&file["results"]).iter().find(|result| result["library"] == library).unwrap()
}

#[track_caller]
fn assert_discreet(ran: &Ran) {
    let (said, psbt) = (format!("{}{}", ran.stdout, ran.stderr), sample());
    for spelling in [psbt.to_base64(), psbt.to_bytes().to_lower_hex_string()] {
        assert!((16..spelling.len()).all(|end| !said.contains(&spelling[end - 16..end])), "{said}");
    }
    assert!(!said.contains(r"\x") && !said.contains("on stderr"), "{said}");
}

#[test]
fn every_parser_is_asked_with_no_node_and_nothing_is_left_behind() {
    let unknown = sample().edited(|psbt| psbt.inputs[0].set(UNKNOWN, *b"ours"));
    let v2 = convert::to_version(&sample(), 2).unwrap();
    let farm = farm_with(&[("v0", sample().to_bytes()), ("unknown", unknown.to_bytes()), ("v2", v2.to_bytes())]);
    let files = farm.run("check v0 unknown v2 --json --bitcoind absent").exits(1).json();
    let [v0, unknown, v2] = [0, 1, 2].map(|file| outcomes(&files[file]));
    assert!(v0.len() > 10 && !v0.contains_key("bitcoin-core") && !v0.contains_key("hwi-simulator"), "{v0:?}");
    assert_eq!(
        [v0["rust-bitcoin"], v0["rust-psbt-v2"], v0["ledger-psbtv2"]],
        ["identical", "unsupported", "equivalent"]
    );
    assert_eq!(result(&files[0], "ledger-psbtv2")["conversion"], true);
    assert_eq!([v2["rust-bitcoin"], v2["libwally"]], ["unsupported", "identical"]);
    assert_eq!([unknown["rust-bitcoin"], unknown["scure-btc-signer"]], ["identical", "changed"]);
    assert_eq!(result(&files[1], "scure-btc-signer")["findings"][0]["field"], "PSBT_IN_UNKNOWN");
    assert_eq!(WalkDir::new(farm.path("")).into_iter().count(), 5, "the folder, its three files and an empty tmp");

    farm.run("check v0 --library ledger-psbtv2").exits(0).says("judged as a conversion");
    farm.run("check v2 --library bitcoinjs-lib").exits(3).says("does not claim PSBTv2");
    let with_core = farm.run("check v0 --library bitcoin-core --json").exits(0).json();
    assert_eq!(outcomes(&with_core[0]), [("bitcoin-core", "identical")].into());
}

#[test]
fn releases_that_behave_alike_share_a_row() {
    let farm = farm_with(&[("own", sample().to_bytes())]);
    farm.run("check own --library bitcoinjs-lib@7.0.1,6.1.5").exits(0).says("bitcoinjs-lib  6.1.5, 7.0.1  identical");
}

#[test]
fn an_invalid_psbt_is_still_offered_and_a_doubtful_one_blames_nobody() {
    let bytes = sample().to_bytes();
    let twice = sample().edited(|psbt| psbt.inputs[0].0.extend_from_within(..));
    let unfit = sample().edited(|psbt| psbt.inputs[0].set_keyed(IN_SHA256, [7; 32], *b"not its preimage"));
    let farm = farm_with(&[
        ("cut", bytes[..bytes.len() - 10].to_vec()),
        ("twice", twice.to_bytes()),
        ("trailing", [&bytes[..], b"\xde\xad"].concat()),
        ("unfit", unfit.to_bytes()),
    ]);
    farm.run("check cut --library libwally").exits(1).says("truncated: it ends inside input 0, at byte");
    let echoes = farm.faulty_adapter("echoes", 60_000);
    let libraries = "--library echoes --library rust-bitcoin --library bitcoinjs-lib";
    let files = farm.run(&format!("check twice trailing unfit --json {libraries} {echoes}")).exits(1).json();
    assert_eq!([0, 1, 2].map(|file| files[file]["valid"] == true), [false, false, true]);
    let judged = |file: usize, library| {
        let result = result(&files[file], library);
        json!([result["outcome"], result["findings"][0]["rule"], result["findings"][0]["label"]])
    };
    assert_eq!(judged(0, "rust-bitcoin"), json!(["rejected", null, null]));
    assert!(text(&result(&files[0], "rust-bitcoin")["detail"]).contains("duplicate key"));
    assert_eq!(judged(0, "echoes"), json!(["identical", "bip174.map-keys.unique", "violation"]));
    assert_eq!(judged(1, "bitcoinjs-lib"), json!(["changed", "bip174.invalid-psbt.rejected", "unspecified"]));
    assert_eq!(judged(2, "rust-bitcoin"), json!(["rejected", "bip174.valid-psbt.accepted", "unspecified"]));
}

#[test]
fn only_the_librarys_own_failure_is_put_down_to_it_and_none_quotes_the_psbt() {
    let large = sample().edited(|psbt| psbt.inputs[0].set(UNKNOWN, vec![0; 3 << 20]));
    let farm = farm_with(&[("large", large.to_bytes())]);
    let expected = [
        ("crashes", "crashed", 1),
        ("hangs", "timeout", 1),
        ("drops-a-field", "changed", 1),
        ("quotes", "rejected", 1),
        ("kit-fails", "unavailable", 3),
        ("answers-another-id", "unavailable", 3),
        ("will-not-start", "unavailable", 3),
        ("is-another-release", "unavailable", 3),
    ];
    for (name, outcome, code) in expected {
        let adapter = match name {
            "quotes" | "kit-fails" => indiscreet_adapter(&farm, name),
            _ => farm.faulty_adapter(name, if name == "hangs" { 300 } else { 60_000 }),
        };
        let check = format!("check {} --library {name} {adapter}", sample().to_base64());
        let (table, json) = (farm.run(&check).exits(code).says(outcome), farm.run(&format!("{check} --json")));
        assert_eq!((text(&json.json()[0]["file"]), outcomes(&json.json()[0])[name]), ("argument 1", outcome));
        assert!(!table.stdout.contains("no such luck") && (name != "quotes" || table.stdout.contains(": 0 grants")));
        [table, json].iter().for_each(assert_discreet);
    }
    farm.run("check large --library quotes --adapter-dir quotes").exits(3).says("unavailable  not asked");
}

#[test]
fn what_is_no_psbt_is_refused_before_anything_starts() {
    let (base64, transaction) = (sample().to_base64(), serialize(&named::get("p2wpkh").transaction));
    let json = json!({"psbt": base64}).to_string();
    let farm = farm_with(&[("raw", transaction.clone()), ("empty", Vec::new()), ("json", json.clone().into())]);
    fs::File::create(farm.path("huge")).unwrap().set_len(1 << 40).unwrap();
    let refusals = [
        ("raw".to_owned(), "raw is a raw transaction"),
        (transaction.to_lower_hex_string(), "argument 1 is a raw transaction"),
        ("empty".into(), "empty is empty"),
        ("tmp".into(), "tmp is a folder"),
        ("json".into(), "json is JSON"),
        (json, "argument 1 is JSON"),
        ("absent.psbt".into(), "absent.psbt does not exist"),
        ("huge".into(), "huge is too large"),
        ("/dev/zero".into(), "/dev/zero is too large"),
        (base64[9..].into(), "argument 1 names no file"),
        (format!("{} {}", &base64[..140], &base64[140..]), "argument 2 names no file"),
        (format!("{}*{}", &base64[..50], &base64[50..]), "line 1, column 51"),
    ];
    for (argument, message) in refusals {
        for command in ["check {} --cache-dir unused", "inspect {}", "diff {} raw"] {
            assert_discreet(&farm.run(&command.replace("{}", &argument)).exits(2).says(message));
        }
    }
    assert!(!farm.path("unused").exists());
    assert_discreet(&farm.run(&format!("inspect {base64} {base64}")).exits(2).says("takes one PSBT"));
}

#[test]
fn inspect_and_diff_name_the_fields() {
    let other = sample().edited(|psbt| psbt.inputs[0].set(IN_SIGHASH_TYPE, [0x81, 0, 0, 0]));
    let explicit = sample().edited(|psbt| psbt.global.set(GLOBAL_VERSION, [0; 4]));
    let farm = farm_with(&[
        ("own", format!("\u{feff}\"{}\"\r\n", sample().to_base64()).into()),
        ("other", other.to_bytes()),
        ("explicit", explicit.to_bytes()),
        ("cut", other.to_bytes()[..other.to_bytes().len() - 1].to_vec()),
    ]);
    let piped = |command| Ran::of(farm.command(command).stdin(fs::File::open(farm.path("own")).unwrap()));
    let inspected = piped("inspect --json").exits(0).json();
    assert_eq!(inspected["unsignedTxid"], named::get("p2wpkh").transaction.compute_txid().to_string());
    assert_eq!(inspected["maps"][1]["entries"][0]["field"], "PSBT_IN_WITNESS_UTXO");
    farm.run("inspect other").exits(0).says(&format!("Fee: {} sat", inspected["fee"])).says("SIGHASH_ALL|ANYONECANPAY");
    farm.run("inspect cut").exits(1).says("truncated").says("PSBT_IN_SIGHASH_TYPE");

    piped("diff - own").exits(0).says("They are identical");
    farm.run("diff own other").exits(1).says("Input 0\n  added PSBT_IN_SIGHASH_TYPE (0x03)\n      + SIGHASH_ALL|ANY");
    assert_eq!(farm.run("diff other own --json").exits(1).json()["differences"][0]["change"], "removed");
    farm.run("diff own explicit").exits(1).says("(harmless: an absent version is 0)").says("only in harmless ways");
    farm.run("diff own cut").exits(2).says("cut is an invalid PSBT: it is truncated");
}
