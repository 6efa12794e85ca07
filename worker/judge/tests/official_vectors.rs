//! The judge itself gets every official vector right.

mod packs;

use farm_fixtures::vectors::{self, List, Vectors};
use farm_judge::{Observation, Psbt, signature, spend, transition};

fn psbts(packs: &Vectors, list: &List) -> Vec<Psbt> {
    let read = |vector: &vectors::Vector| Psbt::from_base64(&vector.psbt).expect(&vector.description);
    packs.list(list).unwrap().iter().map(read).collect()
}

fn violations(observations: Vec<Observation>) -> Vec<Observation> {
    observations.into_iter().filter(Observation::is_violation).collect()
}

#[test]
fn valid_vectors_read_without_loss() {
    let Some(packs) = packs::load() else { return };
    for list in vectors::LISTS.iter().filter(|list| !list.name.ends_with("-invalid")) {
        for (psbt, vector) in psbts(&packs, list).iter().zip(packs.list(list).unwrap()) {
            assert!(!vector.heading.contains("invalid"), "{} is cut wrongly", list.name);
            assert_eq!(psbt.to_base64(), vector.psbt, "{}", vector.description);
        }
    }
}

#[test]
fn invalid_vectors_are_refused() {
    let Some(packs) = packs::load() else { return };
    for list in [vectors::BIP174_INVALID, vectors::BIP370_INVALID, vectors::BIP371_INVALID, vectors::BIP373_INVALID] {
        for vector in packs.list(&list).unwrap() {
            assert!(vector.heading.contains("invalid"), "{} is cut wrongly", list.name);
            assert!(Psbt::from_base64(&vector.psbt).is_err(), "{}", vector.description);
        }
    }
}

#[test]
fn each_unsignable_vector_fails_the_check_that_it_names() {
    let Some(packs) = packs::load() else { return };
    let first_failure = |psbt: &Psbt| {
        let inputs = psbt.unsigned_transaction().unwrap().input;
        let failure = psbt
            .inputs
            .iter()
            .zip(inputs)
            .find_map(|(map, input)| spend::check_signable(map, input.previous_output).err());
        failure.map(|failure| failure.field.name())
    };
    let failures: Vec<_> = psbts(&packs, &vectors::BIP174_UNSIGNABLE).iter().map(first_failure).collect();
    let expected = ["PSBT_IN_WITNESS_UTXO", "PSBT_IN_REDEEM_SCRIPT", "PSBT_IN_REDEEM_SCRIPT", "PSBT_IN_WITNESS_SCRIPT"];
    assert_eq!(failures, expected.map(Some));
    assert_eq!(first_failure(&psbts(&packs, &vectors::BIP174_ROLES)[2]), None);
}

#[test]
fn the_walk_through_the_roles_breaks_no_rule() {
    let Some(packs) = packs::load() else { return };
    let [_, _, updated, first, second, combined, finalized, left, right, union] =
        &psbts(&packs, &vectors::BIP174_ROLES)[..]
    else {
        panic!("the walk has ten PSBTs");
    };
    for signed in [first, second] {
        assert_eq!(signature::added(updated, signed).count(), 2);
        assert_eq!(violations(transition::sign(updated, signed)), []);
    }
    assert_eq!(violations(transition::combine(&[first, second], combined)), []);
    assert_eq!(violations(transition::finalize(combined, finalized)), []);
    assert_eq!(violations(transition::combine(&[left, right], union)), []);
    assert_eq!(combined.extract(), None);
    let txid = finalized.extract().unwrap().compute_txid();
    assert_eq!(txid.to_string(), "c001dff12b319c432360072394690d2e9ef1a28a5d77e3f5346ecc46dff966cd");
}

#[test]
fn taproot_signatures_of_the_vectors_verify() {
    let Some(packs) = packs::load() else { return };
    let valid = psbts(&packs, &vectors::BIP371_VALID);
    for (unsigned, signed, signatures) in [(&valid[0], &valid[1], 1), (&valid[3], &valid[5], 3)] {
        assert_eq!(signature::added(unsigned, signed).count(), signatures);
        assert_eq!(signature::judge_added(unsigned, signed), []);
    }
}

#[test]
fn each_locktime_is_the_one_that_bip370_gives() {
    let Some(packs) = packs::load() else { return };
    let list = &vectors::BIP370_LOCKTIME;
    for (psbt, vector) in psbts(&packs, list).iter().zip(packs.list(list).unwrap()) {
        let expected = vector.heading.trim_end_matches(':').rsplit(' ').next().unwrap().parse::<u32>().ok();
        let locktime = psbt.unsigned_transaction().ok().map(|transaction| transaction.lock_time.to_consensus_u32());
        assert_eq!(locktime, expected, "{}", vector.description);
    }
}
