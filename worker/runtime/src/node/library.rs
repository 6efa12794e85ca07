//! The `bitcoin-core` adapter: the node's wallet-free RPCs, as one more library under test.

use farm_engine::Flow;
use farm_judge::{Psbt, field};
use farm_proto::{
    Answer, BITCOIN_CORE, Bundle, Library, Missing, NodeIdentity,
    adapter::{Capabilities, Grant, Grants, Operation, Role, ScriptType, feature},
};
use serde_json::{Value, json};

use super::Node;

const OPERATIONS: [Operation; 5] =
    [Operation::Roundtrip, Operation::Sign, Operation::Combine, Operation::Finalize, Operation::Extract];

/// RPC_DESERIALIZATION_ERROR.
const PARSE_ERROR: &str = "rpc-22";

/// The library that a node is, or why there is none.
pub fn core_library(node: Result<&NodeIdentity, String>) -> Library {
    let release = node.as_ref().map_or("unknown", |node| &node.release).to_owned();
    Library {
        name: BITCOIN_CORE.into(),
        release,
        language: "c++".into(),
        pinned: true,
        bundle: node.map(bundle).map_err(Missing::not_installed),
    }
}

fn bundle(node: &NodeIdentity) -> Bundle {
    let script_types = || ScriptType::ALL.iter().copied().collect();
    let major: u32 = node.release.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0);
    let features = [
        feature::FARM_FIXTURES,
        feature::NATIVE_BASE64,
        feature::BIP371_FIELDS,
        feature::CALLER_SIGHASH,
        feature::MASTER_KEY,
    ];
    let capabilities = Capabilities {
        operations: [Operation::Hello, Operation::NativeParse].into_iter().chain(OPERATIONS).collect(),
        roles: [Role::Parser, Role::Signer, Role::Combiner, Role::Finalizer, Role::Extractor].into(),
        psbt_versions: [0].into_iter().chain(node.psbt_v2.then_some(2)).collect(),
        script_types: script_types(),
        operation_script_types: OPERATIONS.map(|operation| (operation, script_types())).into(),
        features: features.into_iter().chain((major >= 30).then_some(feature::BIP373_FIELDS)).map(Into::into).collect(),
    };
    let options = [
        "roundtrip: combinepsbt of one PSBT",
        "sign: descriptorprocesspsbt with finalize=false and the sighash type that the first input declares",
        "extract: finalizepsbt, which has no way to extract without finalizing",
    ];
    Bundle {
        digest: node.digest,
        package: "bitcoind".into(),
        runtime: node.subversion.clone(),
        interpreted: false,
        effort: 1,
        dependencies: Vec::new(),
        companions: Vec::new(),
        options: options.map(Into::into).into(),
        capabilities,
    }
}

impl Node {
    pub async fn as_library(&self, operation: Operation, payload: &Value, grants: &Grants) -> Flow<Answer> {
        let psbt = &payload["psbt"];
        let (method, params, failure) = match operation {
            Operation::NativeParse => ("decodepsbt", json!([psbt]), "psbt.native_parse_failed"),
            Operation::Roundtrip => ("combinepsbt", json!([[psbt]]), "psbt.serialize_failed"),
            Operation::Combine => ("combinepsbt", json!([payload["psbts"]]), "combine.failed"),
            Operation::Extract => ("finalizepsbt", json!([psbt, true]), "extract.failed"),
            Operation::Sign | Operation::Finalize => {
                let Some((grant, parsed)) = granted(payload, grants) else {
                    return Ok(Answer::rejected(
                        "policy.fixture_commitment_mismatch",
                        "no grant covers this transaction",
                    ));
                };
                if operation == Operation::Finalize {
                    ("finalizepsbt", json!([psbt, false]), "finalize.failed")
                } else {
                    let declared = parsed.inputs.iter().find_map(|input| input.get_u32(field::IN_SIGHASH_TYPE));
                    let sighash = payload["sighashType"].as_u64().or(declared.map(u64::from)).and_then(sighash_name);
                    let params = json!({"psbt": psbt, "descriptors": grant.descriptors, "sighashtype": sighash, "finalize": false});
                    ("descriptorprocesspsbt", params, "signing.failed")
                }
            }
            _ => return Ok(Answer::Unsupported { message: format!("Core has no RPC for {operation}") }),
        };
        Ok(match self.call(method, params).await? {
            Answer::Ok(result) if method == "finalizepsbt" && result["complete"] != true => {
                Answer::rejected(failure, "finalizepsbt reports that the transaction is not complete")
            }
            Answer::Ok(result) => Answer::Ok(output(operation, &result)),
            Answer::Rejected { class, message }
                if class == PARSE_ERROR && message.starts_with("TX decode") && operation != Operation::NativeParse =>
            {
                Answer::rejected("psbt.parse_failed", message)
            }
            Answer::Rejected { message, .. } => Answer::rejected(failure, message),
            fault => fault,
        })
    }
}

fn granted<'a>(payload: &Value, grants: &'a Grants) -> Option<(&'a Grant, Psbt)> {
    let grant = grants.get(payload["fixtureId"].as_str()?)?;
    let psbt = Psbt::from_base64(payload["psbt"].as_str()?).ok()?;
    (psbt.commitment()? == grant.commitment).then_some((grant, psbt))
}

fn sighash_name(sighash_type: u64) -> Option<&'static str> {
    Some(match sighash_type {
        0x00 => "DEFAULT",
        0x01 => "ALL",
        0x02 => "NONE",
        0x03 => "SINGLE",
        0x81 => "ALL|ANYONECANPAY",
        0x82 => "NONE|ANYONECANPAY",
        0x83 => "SINGLE|ANYONECANPAY",
        _ => return None,
    })
}

fn output(operation: Operation, result: &Value) -> Value {
    let count = |maps: &str| result[maps].as_array().map(Vec::len);
    match operation {
        Operation::NativeParse => json!({
            "nativeParser": BITCOIN_CORE,
            "psbtVersion": result["psbt_version"],
            "inputs": count("inputs"),
            "outputs": count("outputs"),
        }),
        Operation::Roundtrip | Operation::Combine => json!({ "psbt": result }),
        Operation::Extract => json!({ "transaction": result["hex"] }),
        _ => json!({ "psbt": result["psbt"] }),
    }
}
