//! The control case: the plainest PSBT. An adapter that cannot pass it on does not fit the release, and whatever it
//! answered to other cases would be no verdict on the library.

use farm_proto::{
    Answer,
    adapter::{Capabilities, Operation},
};
use farm_runtime::Process;
use serde_json::json;

/// One P2WPKH input with its witness UTXO, and one output.
const V0: &str = "cHNidP8BAFICAAAAAQ/NVopcub20Z3tpNUsR7kFa+PeEUZz/PaSaJvhOrufyAQAAAAD9////AZBfAQAAAAAAFgAUdR526BmRltRUlBxF0bOjI/\
                  FDO9YAAAAAAAEBH6CGAQAAAAAAFgAUdR526BmRltRUlBxF0bOjI/FDO9YAAA==";
const V2: &str = "cHNidP8BAgQCAAAAAQMEAAAAAAEEAQEBBQEBAfsEAgAAAAABAR+ghgEAAAAAABYAFHUedugZkZbUVJQcRdGzoyPxQzvWAQ4gD81Wily5vbRn\
                  e2k1SxHuQVr494RRnP89pJom+E6u5/IBDwQBAAAAARAE/f///wABAwiQXwEAAAAAAAEEFgAUdR526BmRltRUlBxF0bOjI/FDO9YA";

pub(crate) async fn run(process: &mut Process, capabilities: &Capabilities) -> Result<(), String> {
    let payload = (&json!({"psbt": if capabilities.psbt_versions.contains(&0) { V0 } else { V2 }})).into();
    for operation in [Operation::NativeParse, Operation::Roundtrip] {
        if capabilities.operations.contains(&operation)
            && let Answer::Rejected { message, .. } | Answer::Unsupported { message } | Answer::Fault { message, .. } =
                process.ask(operation, &payload).await.answer
        {
            return Err(format!("failed the control case, `{operation}` of a plain PSBT: {message}"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use farm_judge::Psbt;

    #[test]
    fn the_control_is_one_valid_psbt_in_both_versions() {
        let [v0, v2] = [super::V0, super::V2].map(|text| Psbt::from_base64(text).unwrap());
        assert_eq!(farm_judge::convert::to_version(&v0, 2).unwrap(), v2);
    }
}
