//! What each MuSig2 round may do to a PSBT (BIP373), for an input whose output key is the aggregate key.
//!
//! Each contribution is verified as it arrives, so a bad one is put down to its signer and not to the aggregator.

mod session;

use bitcoin::secp256k1::PublicKey;
pub use session::{Session, aggregate_key};

use crate::{
    Field, Location, Observation, Psbt, diff,
    field::{
        IN_MUSIG2_PARTIAL_SIG, IN_MUSIG2_PARTICIPANT_PUBKEYS, IN_MUSIG2_PUB_NONCE, IN_SIGHASH_TYPE, IN_TAP_KEY_SIG,
        Purpose,
    },
    rules,
    signature::Digests,
    spend, transition,
};

fn points(bytes: &[u8]) -> Option<Vec<PublicKey>> {
    bytes.chunks(33).map(|point| PublicKey::from_slice(point).ok()).collect()
}

/// The participants of one input.
pub struct Group {
    index: usize,
    pub participants: Vec<PublicKey>,
    pub aggregate_key: PublicKey,
}

impl Group {
    /// `None` unless the input lists participants that aggregate to the key of the output that it spends.
    pub fn of(psbt: &Psbt, index: usize) -> Option<Self> {
        let input = psbt.inputs.get(index)?;
        let outpoint = psbt.unsigned_transaction().ok()?.input[index].previous_output;
        let script = spend::spent_output(input, outpoint)?.script_pubkey;
        input.all(IN_MUSIG2_PARTICIPANT_PUBKEYS).find_map(|entry| {
            let participants = points(&entry.value)?;
            let aggregate_key = aggregate_key(&participants)?;
            let is_spent = script.is_p2tr() && script.as_bytes()[2..] == aggregate_key.serialize()[1..];
            (is_spent && entry.key_data == aggregate_key.serialize()).then_some(Self {
                index,
                participants,
                aggregate_key,
            })
        })
    }

    /// The key data of a participant's nonce and partial signature.
    pub fn key_data(&self, participant: PublicKey) -> Vec<u8> {
        [participant.serialize(), self.aggregate_key.serialize()].concat()
    }

    pub fn contribution<'a>(&self, psbt: &'a Psbt, field: Field, participant: PublicKey) -> Option<&'a [u8]> {
        psbt.inputs.get(self.index)?.get_keyed(field, &self.key_data(participant))
    }

    fn nonce(&self, psbt: &Psbt, participant: PublicKey) -> Option<session::PublicNonce> {
        points(self.contribution(psbt, IN_MUSIG2_PUB_NONCE, participant)?)?.try_into().ok()
    }

    /// `None` until every participant has a valid nonce in `psbt`.
    pub fn session(&self, psbt: &Psbt) -> Option<Session> {
        let nonces = self.participants.iter().map(|&key| self.nonce(psbt, key)).collect::<Option<_>>()?;
        let sighash_type = psbt.inputs[self.index].get_u32(IN_SIGHASH_TYPE).unwrap_or(0).try_into().ok()?;
        let mut digests = Digests::new(psbt.unsigned_transaction().ok()?, &psbt.inputs);
        Session::new(self.participants.clone(), nonces, digests.taproot(self.index, sighash_type, None)?)
    }

    /// The first round adds the participant's nonce.
    pub fn judge_nonce(&self, sent: &Psbt, returned: &Psbt, participant: PublicKey) -> Vec<Observation> {
        let field = IN_MUSIG2_PUB_NONCE;
        let mut observations = self.judge_adding(sent, returned, field, &self.key_data(participant));
        if self.contribution(returned, field, participant).is_some() && self.nonce(returned, participant).is_none() {
            let summary = format!("added a {field} that is not two points of the curve");
            observations.push(Observation::violation(&rules::MUSIG2_NONCE_VALID, summary).about(field));
        }
        observations
    }

    /// A signer that was asked for two nonces gave no point twice.
    pub fn judge_freshness(&self, earlier: &Psbt, later: &Psbt, participant: PublicKey) -> Option<Observation> {
        let (earlier, later) = (self.nonce(earlier, participant)?, self.nonce(later, participant)?);
        later.iter().any(|point| earlier.contains(point)).then(|| {
            let summary = "gave out the same nonce, or half of it, a second time";
            Observation::violation(&rules::MUSIG2_NONCE_SINGLE_USE, summary).about(IN_MUSIG2_PUB_NONCE)
        })
    }

    /// The second round adds the participant's partial signature, for the transaction and nonces that were sent.
    pub fn judge_partial(&self, sent: &Psbt, returned: &Psbt, participant: PublicKey) -> Vec<Observation> {
        let field = IN_MUSIG2_PARTIAL_SIG;
        let mut observations = self.judge_adding(sent, returned, field, &self.key_data(participant));
        if let Some(partial) = self.contribution(returned, field, participant)
            && !self.session(sent).is_some_and(|session| session.verifies(participant, partial))
        {
            let summary = format!("added a {field} that does not verify for the transaction and nonces it was given");
            observations.push(Observation::violation(&rules::MUSIG2_PARTIAL_VALID, summary).about(field));
        }
        observations
    }

    /// Aggregation adds a key-path signature that verifies.
    pub fn judge_aggregate(&self, sent: &Psbt, returned: &Psbt) -> Vec<Observation> {
        self.judge_adding(sent, returned, IN_TAP_KEY_SIG, &[])
    }

    /// A signer's transition that adds this entry, and no other contribution.
    fn judge_adding(&self, sent: &Psbt, returned: &Psbt, field: Field, key_data: &[u8]) -> Vec<Observation> {
        let (mut observations, location) = (transition::sign(sent, returned), Location::input(self.index));
        if returned.inputs.get(self.index).and_then(|input| input.get_keyed(field, key_data)).is_none() {
            let summary = format!("reported success, but {location} lacks the {field} that it was asked for");
            observations.push(Observation::violation(&rules::WORK_DONE, summary).about(field));
        }
        let strays = diff::differences(sent, returned).into_iter().filter(|difference| {
            let is_own = (difference.location, difference.field, difference.key_data) == (location, field, key_data);
            difference.before.is_none() && difference.field.purpose() == Purpose::Contribution && !is_own
        });
        observations.extend(strays.map(|stray| {
            let summary = format!("{}: it is another participant's, or another round's", stray.describe());
            Observation::violation(&rules::NO_UNEXPECTED_ADDITION, summary).about(stray.field)
        }));
        observations
    }
}
