//! Whom the Node kit blames, and how an npm library is built from a checkout.

use std::{fs, process::Command};

use farm_proto::adapter::PROTOCOL;
use serde_json::{Value, json};

use crate::support::{Farm, Ran, items, repository, text, violations};

const LIBRARY: &str = "
export const refuse = () => { throw new TypeError('expected bytes'); };
export const stumble = (psbt) => psbt.inputs.length;
export const misuseNode = () => Buffer.from(undefined);
export const quoteUs = (url) => { throw new TypeError(`bad\\n    at ${url}:1:1`); };
export const loadLate = (require) => require('absent');";

/// A request's `psbt` is the index of the call to make.
const ADAPTER: &str = "
import { createRequire } from 'node:module';
import { serve, signWherePossible } from '../kits/node/index.mjs';
import * as library from './node_modules/library/index.mjs';
const calls = [CALLS];
serve({ name: 'a', version: '1', psbtVersions: [0], scriptTypes: [], parse: ({ base64 }) => calls[base64]() });";

#[test]
fn a_call_that_never_reached_the_library_is_not_its_refusal() {
    let (ours, theirs) = ("adapter.unexpected_failure", "psbt.parse_failed");
    let cases = [
        ("library.renamed()", ours),
        ("new library.Renamed()", ours),
        ("undeclared()", ours),
        ("Buffer.from(library.renamed)", ours),
        ("BigInt(library.renamed)", ours),
        ("library.loadLate(createRequire(import.meta.url))", ours),
        ("signWherePossible(2, () => [1], (index) => index && library.renamed())", ours),
        ("library.refuse()", theirs),
        ("library.stumble({})", theirs),
        ("library.misuseNode()", theirs),
        ("library.quoteUs(import.meta.url)", theirs),
        ("signWherePossible(1, () => [1], library.stumble)", theirs),
    ];
    let farm = Farm::new();
    // A cache may itself lie under a folder of this name.
    let bundle = farm.path("node_modules/bundle");
    fs::create_dir_all(bundle.join("a/node_modules/library")).unwrap();
    Ran::of(Command::new("cp").arg("-r").arg(repository().join("adapters/kits")).arg(&bundle)).exits(0);
    fs::write(bundle.join("a/node_modules/library/index.mjs"), LIBRARY).unwrap();
    let calls = cases.map(|(call, _)| format!("() => {call}")).join(",\n");
    fs::write(bundle.join("a/adapter.mjs"), ADAPTER.replace("CALLS", &calls)).unwrap();
    let request = |index: usize| {
        let payload = json!({"psbt": index.to_string()});
        format!("{}\n", json!({"protocol": PROTOCOL, "id": "a", "operation": "roundtrip", "payload": payload}))
    };
    fs::write(farm.path("requests"), (0..cases.len()).map(request).collect::<String>()).unwrap();

    let requests = fs::File::open(farm.path("requests")).unwrap();
    let ran = Ran::of(Command::new("node").arg(bundle.join("a/adapter.mjs")).stdin(requests)).exits(0);
    let responses: Vec<Value> = ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let classes = responses.iter().map(|response| text(&response["error"]["class"]));
    assert_eq!(cases.iter().map(|(call, _)| *call).zip(classes).collect::<Vec<_>>(), cases);
}

#[test]
fn a_checkout_is_judged_as_its_build_script_leaves_it() {
    const CELL: &str = "invalid-encodings/duplicate-in-sighash-type/scure-btc-signer";
    let farm = Farm::new();
    let unpack = "tar xzf $(npm pack --silent --ignore-scripts @scure/btc-signer@2.4.1)";
    Ran::of(Command::new("sh").args(["-c", unpack]).current_dir(farm.path(""))).exits(0);
    let run = format!("run --library scure-btc-signer@path:package --cell {CELL}");
    farm.run(&run).exits(0);

    let file = farm.path("package/package.json");
    let mut package: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    package["devDependencies"] = json!({});
    package["scripts"] = json!({
        "build": "npm run compile",
        "compile": "sed -i '/decodeStream/,$s/throw new Error(.PSBT: duplicate key.*/continue;/' psbt.js",
    });
    fs::write(file, package.to_string()).unwrap();
    fs::write(farm.path("package/tsconfig.json"), "{}").unwrap();
    let before = fs::read(farm.path("package/psbt.js")).unwrap();
    farm.run(&run).exits(1);
    let cell = &farm.cells()[CELL];
    assert_eq!(violations(cell).count(), 1, "{cell}");
    assert!(text(&items(&cell["libraries"])[0]).starts_with("scure-btc-signer@2.4.1+path."), "{cell}");
    assert_eq!(fs::read(farm.path("package/psbt.js")).unwrap(), before, "the user's folder is left alone");
}
