use farm_fixtures::named;
use farm_judge::{Entry, Location, Malformed, Map, Psbt, convert, field, transition};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

fn blank(version: u32) -> Psbt {
    let psbt = Psbt::default().edited(|psbt| psbt.set_unsigned_transaction(&named::get("sighash-p2wpkh").transaction));
    convert::to_version(&psbt, version).unwrap()
}

/// A valid PSBT of either version, with unknown entries in any of its maps.
fn psbts() -> impl Strategy<Value = Psbt> {
    let key_type = prop_oneof![0x40..0xfbu64, 0xfd..0x1_0000_0010u64];
    let entry = (0..5usize, key_type, vec(any::<u8>(), 0..300), vec(any::<u8>(), 0..300));
    (prop_oneof![Just(0), Just(2)], vec(entry, 0..6)).prop_map(|(version, entries)| {
        let mut psbt = blank(version);
        for (map, key_type, key_data, value) in entries {
            let location = psbt.maps().nth(map).unwrap().0;
            psbt.map_mut(location).set_keyed(field::Field { scope: location.scope, key_type }, key_data, value);
        }
        psbt
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn what_is_written_reads_back(psbt in psbts()) {
        prop_assert_eq!(Psbt::from_base64(&psbt.to_base64()), Ok(psbt));
    }

    #[test]
    fn damage_is_refused_or_read_without_loss(psbt in psbts(), damage in vec((any::<usize>(), any::<u8>()), 1..4)) {
        let mut bytes = psbt.to_bytes();
        for (offset, byte) in damage {
            let offset = offset % bytes.len();
            bytes[offset] = byte;
        }
        if let Ok(damaged) = Psbt::parse(&bytes) {
            prop_assert_eq!(damaged.to_bytes(), bytes);
            for judge in [transition::roundtrip, transition::sign, transition::finalize] {
                judge(&psbt, &damaged);
            }
            // No change goes without a word.
            prop_assert_eq!(transition::roundtrip(&psbt, &damaged).is_empty(), damaged == psbt);
        }
    }

    #[test]
    fn no_prefix_is_a_psbt(psbt in psbts(), cut in any::<usize>()) {
        let bytes = psbt.to_bytes();
        prop_assert!(Psbt::parse(&bytes[..cut % bytes.len()]).is_err());
    }

    #[test]
    fn any_value_of_any_field_is_judged_without_a_panic(
        index in 0..field::REGISTRY.len(),
        key_data in prop_oneof![Just(vec![]), vec(any::<u8>(), 0..100)],
        value in vec(prop_oneof![0..4u8, any::<u8>()], 0..100),
    ) {
        let field = field::REGISTRY[index].field;
        let sent = blank(2);
        let edited = sent.edited(|psbt| psbt.map_mut(Location { scope: field.scope, index: 0 }).set_keyed(field, key_data, value));
        if let Ok(returned) = Psbt::parse(&edited.to_bytes()) {
            prop_assert_eq!(&returned, &edited);
            transition::sign(&sent, &returned);
            transition::finalize(&sent, &returned);
            transition::combine(&[&sent, &returned], &returned);
        }
    }

    #[test]
    fn conversion_there_and_back_changes_nothing(psbt in psbts()) {
        let other = convert::to_version(&psbt, 2 - psbt.version()).unwrap();
        prop_assert_eq!(other.commitment(), psbt.commitment());
        prop_assert_eq!(convert::to_version(&other, psbt.version()).unwrap(), psbt);
    }
}

#[test]
fn an_error_gives_the_map_and_the_offset() {
    let bytes = blank(0).to_bytes();
    let (location, offset) = (Location::output(1), bytes.len() - 1);
    assert_eq!(Psbt::parse(&bytes[..offset]), Err(Malformed::Truncated { location, offset }));
    assert_eq!(Psbt::parse(&[&bytes[..], b"ab"].concat()), Err(Malformed::TrailingBytes(2)));
    assert_eq!(Psbt::from_base64(&format!(" {}", blank(0).to_base64())), Err(Malformed::Base64));
}

#[test]
fn counts_past_the_limits_are_refused_before_anything_is_allocated() {
    let countless = blank(2).edited(|psbt| psbt.global.set(field::GLOBAL_INPUT_COUNT, [0xff; 9]));
    assert_eq!(Psbt::parse(&countless.to_bytes()), Err(Malformed::TooLarge("10,000 maps")));
    let entry = |number: u32| Entry { key_type: 0x50, key_data: number.to_le_bytes().into(), value: Vec::new() };
    let crowded = blank(0).edited(|psbt| psbt.inputs[0] = Map((0..10_001).map(entry).collect()));
    assert_eq!(Psbt::parse(&crowded.to_bytes()), Err(Malformed::TooLarge("10,000 entries in a map")));
}

#[test]
fn the_protocols_probe_has_its_published_commitment_and_facts() {
    let probe = "cHNidP8BADwCAAAAAQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA/////wD/////AQAAAAAAAAAAAAAAAAAAAAA=";
    let psbt = Psbt::from_base64(probe).unwrap();
    assert_eq!(psbt.commitment().unwrap().hex(), "e0ec6623ff5187182c8b28b580eda267177424f654f0b8b9b703eda1e60665f6");
    let facts = psbt.facts();
    assert_eq!((facts.psbt_version, facts.byte_length, facts.input_count, facts.output_count), (0, 71, 1, 1));
    assert_eq!(facts.maps[0].entries, [farm_proto::EntryFacts(0, 0, 60)]);
}
