//! BIP373, Signer.

use farm_engine::Flow;
use farm_fixtures::{Fixture, Key};
use farm_judge::Psbt;
use farm_proto::adapter::Operation::{self, Musig2Aggregate, Musig2Nonce, Musig2PartialSign};
use serde_json::json;

use super::{Actor, Attempt};
use crate::reference::musig2::group;

/// One participant's part in one signing session.
#[derive(Clone, Copy)]
pub struct Seat {
    pub fixture: &'static Fixture,
    pub key: Key,
    pub session: u8,
}

impl Actor<'_> {
    /// Either round, without judging the result.
    pub async fn ask_round(self, round: Operation, seat: Seat, psbt: &Psbt) -> Flow<Attempt<Psbt>> {
        // One process may hold every seat, so the key is part of the id.
        let session_id = format!("musig2-k{}-{}", seat.key as u8, seat.session);
        let grant = seat.fixture.grant_id(&[seat.key]);
        self.ask_psbt(round, &json!({"psbt": psbt.to_base64(), "fixtureId": grant, "sessionId": session_id})).await
    }

    pub async fn add_nonce(self, seat: Seat, psbt: &Psbt) -> Flow<Psbt> {
        let returned = self.require(Musig2Nonce, self.ask_round(Musig2Nonce, seat, psbt).await?)?;
        self.assert(Musig2Nonce, "added-nonce", group(psbt).judge_nonce(psbt, &returned, seat.key.public().inner))?;
        self.cx.stop_if_blamed().map(|()| returned)
    }

    pub async fn add_partial(self, seat: Seat, psbt: &Psbt) -> Flow<Psbt> {
        let returned = self.require(Musig2PartialSign, self.ask_round(Musig2PartialSign, seat, psbt).await?)?;
        let observations = group(psbt).judge_partial(psbt, &returned, seat.key.public().inner);
        self.assert(Musig2PartialSign, "added-partial-signature", observations)?;
        self.cx.stop_if_blamed().map(|()| returned)
    }

    pub async fn try_aggregate(self, fixture: &Fixture, psbt: &Psbt) -> Flow<Attempt<Psbt>> {
        let payload = json!({"psbt": psbt.to_base64(), "fixtureId": fixture.id});
        match self.ask_psbt(Musig2Aggregate, &payload).await? {
            Ok(returned) => {
                self.assert(Musig2Aggregate, "aggregated", group(psbt).judge_aggregate(psbt, &returned))?;
                Ok(Ok(returned))
            }
            Err(refusal) => self.past_parser(Musig2Aggregate, refusal).map(Err),
        }
    }

    /// Has the library aggregate the partial signatures, and Core finalize and accept.
    pub async fn aggregate(self, fixture: &Fixture, psbt: &Psbt) -> Flow {
        let signed = self.require(Musig2Aggregate, self.try_aggregate(fixture, psbt).await?)?;
        self.core_completes(Musig2Aggregate, fixture, &signed).await.map(drop)
    }
}
