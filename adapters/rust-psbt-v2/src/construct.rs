//! The crate's Creator, Constructor and Updater.

use psbt_farm_kit::{NewInput, NewOutput, NewPsbt, Outcome, SealScope};
use psbt_v2::bitcoin::absolute::{Height, LockTime, Time};
use psbt_v2::bitcoin::hashes::Hash;
use psbt_v2::bitcoin::{Amount, OutPoint, Sequence, TxOut, Txid, transaction};
use psbt_v2::v2::{
    Constructor, Creator, Input, InputsOnlyModifiable, Mod, Output, OutputsOnlyModifiable, Psbt, Updater,
};

pub const CALLS: psbt_farm_kit::Constructor<Psbt> =
    psbt_farm_kit::Constructor { create, add_input, add_output, set_sequence, seal, locktime };

const INPUTS_MODIFIABLE: u8 = 0x01;

fn create(new: NewPsbt) -> Outcome<Psbt> {
    let mut creator = Creator::new().fallback_lock_time(LockTime::from_consensus(new.fallback_locktime));
    if new.inputs_modifiable {
        creator = creator.inputs_modifiable();
    }
    if new.outputs_modifiable {
        creator = creator.outputs_modifiable();
    }
    if let Some(version) = new.transaction_version {
        creator = creator.transaction_version(transaction::Version(version));
    }
    Ok(creator.psbt())
}

fn add_input(psbt: Psbt, new: NewInput) -> Outcome<Psbt> {
    let spent = OutPoint::new(Txid::from_byte_array(new.previous_txid), new.output_index);
    let input = Input {
        sequence: new.sequence.map(Sequence),
        min_height: (new.required_height_locktime.map(Height::from_consensus)).transpose()?,
        min_time: (new.required_time_locktime.map(Time::from_consensus)).transpose()?,
        ..Input::new(&spent)
    };
    let constructor = Constructor::<InputsOnlyModifiable>::new(psbt)?;
    Ok(constructor.input(input).psbt()?)
}

fn add_output(psbt: Psbt, new: NewOutput) -> Outcome<Psbt> {
    let output = Output::new(TxOut { value: Amount::from_sat(new.amount_sats), script_pubkey: new.script.into() });
    let constructor = Constructor::<OutputsOnlyModifiable>::new(psbt)?;
    Ok(constructor.output(output).psbt()?)
}

fn set_sequence(psbt: Psbt, index: usize, sequence: u32) -> Outcome<Psbt> {
    let updater = Updater::new(psbt)?;
    Ok(updater.set_sequence(Sequence(sequence), index)?.psbt())
}

/// Any `Constructor` can seal either side, but the caller must name a kind that the flags allow.
fn seal(psbt: Psbt, scope: SealScope) -> Outcome<Psbt> {
    if psbt.global.tx_modifiable_flags & INPUTS_MODIFIABLE != 0 {
        seal_with(Constructor::<InputsOnlyModifiable>::new(psbt)?, scope)
    } else {
        seal_with(Constructor::<OutputsOnlyModifiable>::new(psbt)?, scope)
    }
}

fn seal_with<T: Mod>(constructor: Constructor<T>, scope: SealScope) -> Outcome<Psbt> {
    let sealed = match scope {
        SealScope::Inputs => constructor.no_more_inputs(),
        SealScope::Outputs => constructor.no_more_outputs(),
        SealScope::All => constructor.no_more_inputs().no_more_outputs(),
    };
    Ok(sealed.psbt()?)
}

fn locktime(psbt: &Psbt) -> Outcome<u32> {
    Ok(psbt.determine_lock_time()?.to_consensus_u32())
}
