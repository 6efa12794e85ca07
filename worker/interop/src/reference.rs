//! `farm-reference`: the steps that the farm does itself, so that a library is tested on input from no other library.

pub mod musig2;

use bitcoin::{
    Script, ScriptBuf, TapLeafHash, TapNodeHash, Witness,
    consensus::serialize,
    hashes::Hash,
    key::{Keypair, TapTweak},
    script::{Builder, PushBytes},
    secp256k1::SecretKey,
    taproot::LeafVersion,
};
use farm_fixtures::{Fixture, Key, Template};
use farm_judge::{
    Field, Map, Psbt, convert, field,
    field::Purpose,
    signature::{self, Digests, SECP},
};
use farm_proto::adapter::ScriptType;

pub fn in_version(psbt: &Psbt, version: u32) -> Psbt {
    convert::to_version(psbt, version).expect("only PSBTs that have a locktime are converted")
}

/// A PSBTv0 of the transaction and nothing else.
pub fn blank(transaction: &bitcoin::Transaction) -> Psbt {
    Psbt::default().edited(|psbt| psbt.set_unsigned_transaction(transaction))
}

fn is_script_path(template: Template) -> bool {
    template.script_types() == [ScriptType::P2trScriptpath]
}

/// The one leaf of a fixture's Taproot input: its script and its control block.
fn leaf(input: &Map) -> (&[u8], &[u8]) {
    let entry = input.all(field::IN_TAP_LEAF_SCRIPT).next().expect("a script-path fixture has its leaf");
    (&entry.value[..entry.value.len() - 1], &entry.key_data)
}

fn leaf_hash(input: &Map) -> TapLeafHash {
    TapLeafHash::from_script(Script::from_bytes(leaf(input).0), LeafVersion::TapScript)
}

/// The field and key data under which `key`'s signature of an input goes.
pub fn slot(input: &Map, template: Template, key: Key) -> (Field, Vec<u8>) {
    if is_script_path(template) {
        (field::IN_TAP_SCRIPT_SIG, [key.x_only().serialize(), leaf_hash(input).to_byte_array()].concat())
    } else if template.is_taproot() {
        (field::IN_TAP_KEY_SIG, Vec::new())
    } else {
        (field::IN_PARTIAL_SIG, key.public().to_bytes())
    }
}

/// Signs each input with those of `keys` that it needs, in the sighash type that it declares.
pub fn sign(psbt: &Psbt, fixture: &Fixture, keys: &[Key]) -> Psbt {
    let open = fixture.coins.iter().enumerate().filter(|&(index, _)| !psbt.inputs[index].is_final());
    let needed = open.flat_map(|(index, coin)| {
        coin.template.signers().iter().filter(|key| keys.contains(key)).map(move |&key| (index, key))
    });
    sign_inputs(psbt, fixture, needed)
}

/// `psbt` with the signatures that `keys` make on `sound`, a copy that no library has touched.
pub fn cosign(psbt: &Psbt, sound: &Psbt, fixture: &Fixture, keys: &[Key]) -> Psbt {
    let mut cosigned = psbt.clone();
    if !keys.is_empty() {
        for (index, field, entry) in signature::added(sound, &sign(sound, fixture, keys)) {
            cosigned.inputs[index].set_keyed(field, &*entry.key_data, &*entry.value);
        }
    }
    cosigned
}

/// Signs these inputs with these keys, whether or not their scripts have any use for them.
pub fn sign_inputs(psbt: &Psbt, fixture: &Fixture, signers: impl IntoIterator<Item = (usize, Key)>) -> Psbt {
    let mut digests = Digests::new(psbt.unsigned_transaction().expect("it has a locktime"), &psbt.inputs);
    let mut signed = psbt.clone();
    for (index, key) in signers {
        let (input, template) = (&psbt.inputs[index], fixture.coins[index].template);
        let default = u32::from(!template.is_taproot());
        let sighash_type = input.get_u32(field::IN_SIGHASH_TYPE).unwrap_or(default) as u8;
        let mut signature = if template.is_taproot() {
            let (keypair, leaf) = taproot_signer(input, template, key);
            let digest = digests.taproot(index, sighash_type, leaf).expect("the fixture has its UTXOs");
            SECP.sign_schnorr_no_aux_rand(&digest, &keypair).serialize().to_vec()
        } else {
            let digest = digests.ecdsa(index, sighash_type).expect("the fixture has its UTXO and scripts");
            SECP.sign_ecdsa(&digest, &key.secret()).serialize_der().to_vec()
        };
        signature.extend((sighash_type != 0).then_some(sighash_type));
        let (field, key_data) = slot(input, template, key);
        signed.inputs[index].set_keyed(field, key_data, signature);
    }
    signed
}

fn taproot_signer(input: &Map, template: Template, key: Key) -> (Keypair, Option<TapLeafHash>) {
    let keypair = Keypair::from_secret_key(&SECP, &key.secret());
    if is_script_path(template) {
        return (keypair, Some(leaf_hash(input)));
    }
    // BIP376: the tweaked key is the output key, with no BIP341 tweak on top.
    if let Some(tweak) = input.get(field::IN_SP_TWEAK) {
        let tweaked = SecretKey::from_slice(tweak).and_then(|tweak| key.secret().add_tweak(&tweak.into()));
        return (tweaked.expect("the tweak is a scalar").keypair(&SECP), None);
    }
    let root = input.get(field::IN_TAP_MERKLE_ROOT).and_then(|root| TapNodeHash::from_slice(root).ok());
    (keypair.tap_tweak(&SECP, root).to_keypair(), None)
}

/// Finalizes every input of a fully signed fixture.
pub fn finalize(signed: &Psbt, fixture: &Fixture) -> Psbt {
    finalize_inputs(signed, fixture, (0..signed.inputs.len()).filter(|&index| !signed.inputs[index].is_final()))
}

pub fn finalize_inputs(signed: &Psbt, fixture: &Fixture, indexes: impl IntoIterator<Item = usize>) -> Psbt {
    signed.edited(|psbt| {
        indexes.into_iter().for_each(|index| finalize_input(&mut psbt.inputs[index], fixture.coins[index].template))
    })
}

fn finalize_input(input: &mut Map, template: Template) {
    let signature = |&key: &Key| {
        let (field, key_data) = slot(input, template, key);
        input.get_keyed(field, &key_data).expect("the input is fully signed").to_vec()
    };
    let mut stack: Vec<Vec<u8>> = template.signers().iter().map(signature).collect();
    let [redeem_script, witness_script] =
        [field::IN_REDEEM_SCRIPT, field::IN_WITNESS_SCRIPT].map(|field| input.get(field).map(<[u8]>::to_vec));
    if is_script_path(template) {
        let (script, control_block) = leaf(input);
        stack.reverse();
        stack.extend([script.to_vec(), control_block.to_vec()]);
    } else if stack.len() > 1 {
        // OP_CHECKMULTISIG takes one item too many.
        stack.insert(0, Vec::new());
    } else if !template.is_taproot() && witness_script.is_none() {
        stack.push(template.signers()[0].public().to_bytes());
    }
    stack.extend(witness_script);
    let (mut pushes, witness) = if template.is_legacy() { (stack, Vec::new()) } else { (Vec::new(), stack) };
    pushes.extend(redeem_script);

    input.0.retain(|entry| {
        let purpose = Field { key_type: entry.key_type, ..field::IN_PARTIAL_SIG }.purpose();
        matches!(purpose, Purpose::Identity | Purpose::Utxo | Purpose::Extension)
    });
    if !pushes.is_empty() {
        input.set(field::IN_FINAL_SCRIPTSIG, script_of(&pushes).into_bytes());
    }
    if !witness.is_empty() {
        input.set(field::IN_FINAL_SCRIPTWITNESS, serialize(&Witness::from_slice(&witness)));
    }
}

fn script_of(pushes: &[Vec<u8>]) -> ScriptBuf {
    let push =
        |script: Builder, item: &Vec<u8>| script.push_slice(<&PushBytes>::try_from(&item[..]).expect("it is small"));
    pushes.iter().fold(Builder::new(), push).into_script()
}

/// Declares a sighash type on every input.
pub fn declaring(psbt: &Psbt, sighash_type: u32) -> Psbt {
    psbt.edited(|psbt| {
        psbt.inputs.iter_mut().for_each(|input| input.set(field::IN_SIGHASH_TYPE, sighash_type.to_le_bytes()))
    })
}

/// Gives every key origin a path, as a wallet's would have. Core's origins for lone keys have none.
pub fn with_paths(psbt: &Psbt) -> Psbt {
    const PATH: [u32; 5] = [0x8000_0054, 0x8000_0001, 0x8000_0000, 0, 0];
    let origins = [
        field::IN_BIP32_DERIVATION,
        field::IN_TAP_BIP32_DERIVATION,
        field::OUT_BIP32_DERIVATION,
        field::OUT_TAP_BIP32_DERIVATION,
    ];
    psbt.edited(|edited| {
        for (location, _) in psbt.maps() {
            let entries = edited.map_mut(location).0.iter_mut();
            for entry in
                entries.filter(|entry| origins.contains(&Field { scope: location.scope, key_type: entry.key_type }))
            {
                entry.value.extend(PATH.iter().flat_map(|step| step.to_le_bytes()));
            }
        }
    })
}
