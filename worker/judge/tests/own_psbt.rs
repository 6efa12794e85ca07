//! Reading, explaining and comparing a user's own PSBTs.

use base64::{Engine, prelude::BASE64_STANDARD};
use bitcoin::consensus::serialize;
use farm_fixtures::named;
use farm_judge::{
    Changes, Field, Location, Malformed, Psbt, convert,
    explain::{self, Totals},
    field::*,
    saved::{MAX_SAVED_BYTES, Saved, Unreadable},
};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

fn sample() -> Psbt {
    let fixture = named::get("p2wpkh");
    Psbt::default().edited(|psbt| {
        psbt.set_unsigned_transaction(&fixture.transaction);
        psbt.inputs[0].set(IN_WITNESS_UTXO, serialize(fixture.coins[0].output()));
    })
}

fn spelled(bytes: &[u8], spelling: usize) -> String {
    match spelling {
        0 => BASE64_STANDARD.encode(bytes),
        1 => BASE64_STANDARD.encode(bytes).replace('=', ""),
        2 => hex::encode(bytes),
        _ => hex::encode_upper(bytes),
    }
}

fn encoded(text: &str, encoding: usize) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    match encoding {
        0 => text.into(),
        1 => marked.into(),
        2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn however_it_was_saved_it_reads_the_same(
        value in vec(any::<u8>(), 0..80),
        (spelling, encoding, width) in (0..4usize, 0..4usize, 1..400usize),
        line_break in select(vec!["\n", "\r\n", "\r", " ", "\n\t", "\u{a0}", "\u{200b}"]),
        (open, close) in select(vec![("", ""), ("  ", " \r\n\r\n"), ("\"", "\"\n"), ("'", "'"), ("“", "”"), ("```\n", "\n```")]),
    ) {
        let bytes = sample().edited(|psbt| psbt.global.set(GLOBAL_GENERIC_SIGNED_MESSAGE, value)).to_bytes();
        let text = spelled(&bytes, spelling);
        let lines: Vec<_> = text.as_bytes().chunks(width).map(String::from_utf8_lossy).collect();
        let saved = Saved::read(&encoded(&format!("{open}{}{close}", lines.join(line_break)), encoding)).unwrap();
        prop_assert!(saved.is_valid());
        prop_assert_eq!(&saved.bytes, &bytes);
        prop_assert_eq!(&Saved::read(&bytes).unwrap(), &saved);
        prop_assert_eq!(&Saved::read(&[&bytes[..], b"\r\n"].concat()).unwrap(), &saved);
    }

    #[test]
    fn a_paste_that_was_cut_short_is_truncated(spelling in 1..4usize, cut in any::<usize>()) {
        let text = spelled(&sample().to_bytes(), spelling);
        let saved = Saved::read(&text.as_bytes()[..10 + cut % (text.len() - 10)]).unwrap();
        prop_assert!(matches!(saved.problem, Some(Malformed::Truncated { .. })), "{:?}", saved.problem);
    }

    #[test]
    fn damaged_text_is_never_misread(spelling in 0..4usize, place in any::<usize>(), stray in any::<char>()) {
        let bytes = sample().to_bytes();
        let mut text = spelled(&bytes, spelling);
        text.insert(place % (text.len() + 1), stray);
        if let Some(saved) = Saved::read(text.as_bytes()).ok().filter(Saved::is_valid) {
            prop_assert!(saved.bytes == bytes && !stray.is_ascii_alphanumeric());
        }
    }

    #[test]
    fn any_entry_is_explained_in_printable_ascii(
        index in 0..REGISTRY.len(),
        length in select(vec![0, 1, 4, 8, 32, 33, 64, 65, 66, 78, 98]),
        bytes in vec(prop_oneof![0..4u8, any::<u8>()], 98),
    ) {
        let (field, bytes) = (REGISTRY[index].field, &bytes[..length]);
        let text = explain::key(field, bytes) + &explain::value(field, bytes);
        prop_assert!(text.bytes().all(|byte| byte == b'\n' || (b' '..=b'~').contains(&byte)), "{}", text);
    }
}

#[test]
fn what_is_no_psbt_is_told_apart() {
    let (transaction, psbt) = (serialize(&named::get("p2wpkh").transaction), sample().to_base64());
    let stray = |line, column| Unreadable::Stray { encoding: "base64", line, column };
    let cases: [(Vec<u8>, Unreadable); 12] = [
        (Vec::new(), Unreadable::Empty),
        ("\u{feff} \r\n".into(), Unreadable::Empty),
        (transaction.clone(), Unreadable::RawTransaction),
        (spelled(&transaction, 0).into(), Unreadable::RawTransaction),
        (encoded(&spelled(&transaction, 2), 2), Unreadable::RawTransaction),
        (format!("{{\"psbt\": \"{psbt}\"}}").into(), Unreadable::Json),
        (format!("{psbt}\n{psbt}\n").into(), Unreadable::Several),
        (format!("{}\n{}*{}", &psbt[..20], &psbt[20..24], &psbt[24..]).into(), stray(2, 5)),
        (format!("{}0", hex::encode(sample().to_bytes())).into(), Unreadable::OddLength("hex")),
        (encoded(&String::from_utf8_lossy(&sample().to_bytes()), 2), Unreadable::SavedAsText),
        ("dear diary".into(), Unreadable::Other),
        (vec![b' '; MAX_SAVED_BYTES + 1], Unreadable::OVERSIZED),
    ];
    for (input, why) in cases {
        assert_eq!(Saved::read(&input), Err(why));
    }
}

#[test]
fn a_truncated_psbt_keeps_what_came_before_the_cut() {
    let bytes = sample().to_bytes();
    let saved = Saved::read(&bytes[..bytes.len() - 1]).unwrap();
    let location = Location::output(sample().outputs.len() - 1);
    assert_eq!(saved.problem, Some(Malformed::Truncated { location, offset: bytes.len() - 1 }));
    assert_eq!((saved.version(), saved.psbt), (Some(0), sample()));
}

#[test]
fn values_read_as_people_write_them() {
    let cases: [(Field, &str, &str); 9] = [
        (IN_SIGHASH_TYPE, "83000000", "SIGHASH_SINGLE|ANYONECANPAY"),
        (IN_SIGHASH_TYPE, "80000000", "the non-standard sighash type 0x80"),
        (IN_SIGHASH_TYPE, "01", "01"),
        (IN_BIP32_DERIVATION, "d90c6a4f5400008001000000", "fingerprint d90c6a4f, path m/84'/1"),
        (IN_WITNESS_UTXO, "e8030000000000000351017f", "1000 sat to OP_PUSHNUM_1 OP_PUSHBYTES_1 7f"),
        (IN_WITNESS_SCRIPT, "0501", "0501 (does not parse)"),
        (IN_FINAL_SCRIPTWITNESS, "020001aa", "item 0: (empty)\nitem 1: aa"),
        (GLOBAL_TX_MODIFIABLE, "05", "0x05, inputs modifiable, has a SIGHASH_SINGLE signature"),
        (OUT_TAP_TREE, "00c00151", "depth 0, leaf version 0xc0: OP_PUSHNUM_1"),
    ];
    for (field, value, meaning) in cases {
        assert_eq!(explain::value(field, &hex::decode(value).unwrap()), meaning);
    }
    assert_eq!(explain::key(IN_PROPRIETARY, b"\x03a\x1bb\x07\xff"), r#""a\x1bb", subtype 7, key ff"#);
}

#[test]
fn the_fee_is_known_only_from_utxos_that_fit() {
    let fixture = named::get("p2wpkh");
    let paid: u64 = fixture.transaction.output.iter().map(|output| output.value.to_sat()).sum();
    assert_eq!(Totals::of(&sample()).fee, Some((fixture.coins[0].output().value.to_sat() - paid).into()));
    let without = sample().edited(|psbt| psbt.inputs[0].remove(IN_WITNESS_UTXO));
    let unfit = sample().edited(|psbt| psbt.inputs[0].set(IN_NON_WITNESS_UTXO, serialize(&fixture.transaction)));
    assert_eq!([without, unfit].map(|psbt| Totals::of(&psbt).fee), [None, None]);
}

#[test]
fn other_versions_and_map_counts_compare_field_by_field() {
    let changed = |after: &Psbt| {
        let changes = Changes::between(&sample(), after).entries;
        changes.iter().map(|change| (change.location, change.field, change.harmless.is_some())).collect::<Vec<_>>()
    };
    let version = (Location::GLOBAL, GLOBAL_VERSION, false);
    let v2 = convert::to_version(&sample(), 2).unwrap();
    assert_eq!(changed(&v2), [version]);
    let cheaper = v2.edited(|psbt| psbt.outputs[0].set(OUT_AMOUNT, [0; 8]));
    assert_eq!(changed(&cheaper), [version, (Location::output(0), OUT_AMOUNT, false)]);

    let longer = sample().edited(|psbt| {
        let mut transaction = psbt.unsigned_transaction().unwrap();
        transaction.input.push(Default::default());
        psbt.set_unsigned_transaction(&transaction);
        psbt.inputs[1].set(IN_SIGHASH_TYPE, [1, 0, 0, 0]);
        psbt.global.set(GLOBAL_VERSION, [0; 4]);
    });
    let global = |field, harmless| (Location::GLOBAL, field, harmless);
    let added = (Location::input(1), IN_SIGHASH_TYPE, false);
    assert_eq!(changed(&longer), [global(GLOBAL_UNSIGNED_TX, false), global(GLOBAL_VERSION, true), added]);
}
