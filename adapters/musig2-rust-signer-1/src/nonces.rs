//! Secret nonces between the two rounds. Each is handed out at most once, and only for what it was made for.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use musig2::SecNonce;
use musig2::secp::Point;
use psbt_farm_kit::{Failure, Outcome};

const NONCE_REUSE: &str = "musig2.nonce_reuse";
const MAX_LIVE: usize = 64;
const LIFETIME: Duration = Duration::from_secs(15 * 60);

/// What a nonce may sign, and with which key. The sighash covers the transaction and its spent output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Binding {
    pub sighash: [u8; 32],
    pub key: Point,
}

struct Session {
    nonce: SecNonce,
    binding: Binding,
    started: Instant,
}

enum Ending {
    Spent,
    Expired,
}

#[derive(Default)]
pub struct SecretNonces {
    live: BTreeMap<String, Session>,
    ended: BTreeMap<String, Ending>,
}

impl SecretNonces {
    pub fn keep(&mut self, session_id: &str, binding: Binding, nonce: SecNonce) -> Outcome<()> {
        self.end_expired();
        if self.live.contains_key(session_id) || self.ended.contains_key(session_id) {
            let message = format!("session {session_id} already got a nonce");
            return Err(Failure::new(NONCE_REUSE, message));
        }
        if self.live.len() >= MAX_LIVE {
            let message = format!("{MAX_LIVE} nonces are already waiting to be used");
            return Err(Failure::new("musig2.session_limit", message));
        }
        let session = Session { nonce, binding, started: Instant::now() };
        self.live.insert(session_id.into(), session);
        Ok(())
    }

    /// Ends the session, even if its nonce was made for something else.
    pub fn take(&mut self, session_id: &str, binding: Binding) -> Outcome<SecNonce> {
        self.end_expired();
        let refuse = |class, cause| {
            let message = format!("the nonce of session {session_id} {cause}");
            Err(Failure::new(class, message))
        };
        let Some(session) = self.live.remove(session_id) else {
            return match self.ended.get(session_id) {
                Some(Ending::Spent) => refuse(NONCE_REUSE, "is spent"),
                Some(Ending::Expired) => refuse("musig2.session_expired", "has expired"),
                None => refuse("musig2.session_missing", "was never made"),
            };
        };
        self.ended.insert(session_id.into(), Ending::Spent);
        if session.binding != binding {
            return refuse("musig2.session_mismatch", "is for another transaction or key");
        }
        Ok(session.nonce)
    }

    fn end_expired(&mut self) {
        let expired = self.live.extract_if(.., |_, session| session.started.elapsed() >= LIFETIME);
        self.ended.extend(expired.map(|(id, _)| (id, Ending::Expired)));
    }
}
