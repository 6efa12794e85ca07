//! Bitcoin Core as the maker of fixtures and as the last word.

use bitcoin::{
    Denomination, Transaction,
    consensus::{encode::serialize_hex, serialize},
};
use farm_engine::{Context, Flow, Stop};
use farm_fixtures::{Fixture, Standing, Template};
use farm_judge::{Map, Psbt, field};
use serde_json::{Value, json};

use crate::reference;

/// The fixture's PSBTv0, from `createpsbt` and `utxoupdatepsbt`.
pub async fn create(cx: &Context, fixture: &Fixture) -> Flow<Psbt> {
    let created = &fixture.created;
    let inputs = created.input.iter().map(|input| {
        json!({"txid": input.previous_output.txid.to_string(), "vout": input.previous_output.vout, "sequence": input.sequence.0})
    });
    let outputs = fixture.outputs.iter().zip(&created.output);
    let outputs = outputs.map(|(to, output)| json!({to.address(): output.value.to_string_in(Denomination::Bitcoin)}));
    let params = json!({
        "inputs": inputs.collect::<Value>(),
        "outputs": outputs.collect::<Value>(),
        "locktime": created.lock_time.to_consensus_u32(),
    });
    let failed = |why: String| Stop::Error(format!("the node did not make the fixture {}: {why}", fixture.id));
    let blank = cx.ask_node("createpsbt", &params).await?.map_err(failed)?;
    let descriptors: Vec<_> = fixture.templates().into_iter().map(|template| template.descriptor(&[])).collect();
    let updated = cx.ask_node("utxoupdatepsbt", &json!([blank, descriptors])).await?.map_err(failed)?;
    let mut psbt =
        Psbt::from_base64(updated.as_str().unwrap_or_default()).map_err(|error| failed(error.to_string()))?;
    if psbt.unsigned_transaction().as_ref() != Ok(created) {
        return Err(failed("it made another transaction".into()));
    }
    if fixture.transaction != *created {
        retarget(&mut psbt, fixture);
    }
    Ok(psbt)
}

/// Puts in what `createpsbt` cannot make, and takes out what no longer describes the transaction.
pub fn retarget(psbt: &mut Psbt, Fixture { created, transaction, coins, .. }: &Fixture) {
    psbt.set_unsigned_transaction(transaction);
    for ((map, coin), was) in psbt.inputs.iter_mut().zip(coins).zip(&created.input) {
        let utxos = [
            (field::IN_NON_WITNESS_UTXO, serialize(&coin.transaction)),
            (field::IN_WITNESS_UTXO, serialize(coin.output())),
        ];
        for (field, value) in utxos {
            if coin.outpoint != was.previous_output && map.has(field) {
                map.set(field, value);
            }
        }
    }
    for ((map, output), was) in psbt.outputs.iter_mut().zip(&transaction.output).zip(&created.output) {
        if output.script_pubkey != was.script_pubkey {
            *map = Map::default();
        }
    }
}

/// What `finalizepsbt` makes of a signed PSBT, or why it makes nothing.
pub async fn finalize(cx: &Context, signed: &Psbt) -> Flow<Result<Psbt, String>> {
    let answer = cx.ask_node("finalizepsbt", &json!([reference::in_version(signed, 0).to_base64(), false])).await?;
    Ok(answer.and_then(|result| match result["psbt"].as_str().filter(|_| result["complete"] == true) {
        Some(finalized) => Psbt::from_base64(finalized).map_err(|error| error.to_string()),
        None => Err("it is not complete".into()),
    }))
}

/// Whether Core accepts a signed transaction, as far as `standing` lets it say. Nothing is broadcast or mined.
pub async fn accept(cx: &Context, standing: Standing, transaction: &Transaction) -> Flow<Result<(), String>> {
    let hex = serialize_hex(transaction);
    if standing == Standing::Mined {
        let miner = Template::P2wpkh.address();
        return Ok(cx.ask_node("generateblock", &json!([miner, [hex], false])).await?.map(drop));
    }
    let answer = cx.ask_node("testmempoolaccept", &json!([[hex]])).await?;
    Ok(answer.and_then(|verdicts| match verdicts[0]["allowed"] == true {
        true => Ok(()),
        false => Err(verdicts[0]["reject-reason"].as_str().unwrap_or_default().to_owned()),
    }))
}

/// Has Core finalize a PSBT and accept its transaction. For a coin that is off the chain, finalizing checks the scripts.
pub async fn complete(cx: &Context, standing: Standing, signed: &Psbt) -> Flow<Result<Psbt, String>> {
    let finalized = match finalize(cx, signed).await? {
        Ok(finalized) => finalized,
        Err(why) => return Ok(Err(format!("Core does not finalize it: {why}"))),
    };
    let accepted = match finalized.extract() {
        None => Err("it has an input that is not final".into()),
        Some(_) if standing == Standing::OffChain => Ok(()),
        Some(transaction) => accept(cx, standing, &transaction).await?,
    };
    Ok(accepted.map(|()| finalized).map_err(|why| format!("Core does not accept its transaction: {why}")))
}

/// Shows that a PSBT of the farm's own making is complete, before a library is blamed for refusing it.
pub async fn control(cx: &Context, fixture: &Fixture, signed: &Psbt) -> Flow {
    cx.assert_reference("core-accepted", complete(cx, fixture.standing, signed).await?.map(drop))
}
