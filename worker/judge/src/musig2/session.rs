//! The arithmetic of BIP327, without tweaks. It is our own because the MuSig2 libraries are under test.

use bitcoin::secp256k1::{Message, Parity, PublicKey, Scalar, SecretKey};

use crate::signature::SECP;
use crate::tagged::tagged_hash;

/// `None` is the point at infinity.
type Point = Option<PublicKey>;

pub type PublicNonce = [PublicKey; 2];

fn sum(points: impl IntoIterator<Item = Point>) -> Point {
    let finite: Vec<_> = points.into_iter().flatten().collect();
    PublicKey::combine_keys(&finite.iter().collect::<Vec<_>>()).ok()
}

fn times(point: Point, factor: Scalar) -> Point {
    point?.mul_tweak(&SECP, &factor).ok()
}

fn generator() -> PublicKey {
    SecretKey::from_slice(&Scalar::ONE.to_be_bytes()).expect("1 is a secret key").public_key(&SECP)
}

fn is_odd(point: PublicKey) -> bool {
    point.x_only_public_key().1 == Parity::Odd
}

fn x_bytes(point: PublicKey) -> [u8; 32] {
    point.x_only_public_key().0.serialize()
}

fn tagged_scalar(tag: &str, parts: &[&[u8]]) -> Scalar {
    Scalar::from_be_bytes(tagged_hash(tag, parts)).expect("no hash is known that exceeds the curve's order")
}

fn key_coefficient(participants: &[PublicKey], key: PublicKey) -> Scalar {
    if participants.iter().find(|&other| *other != participants[0]) == Some(&key) {
        return Scalar::ONE;
    }
    let list: Vec<u8> = participants.iter().flat_map(PublicKey::serialize).collect();
    tagged_scalar("KeyAgg coefficient", &[&tagged_hash("KeyAgg list", &[&list]), &key.serialize()])
}

/// KeyAgg. The order of the participants matters.
pub fn aggregate_key(participants: &[PublicKey]) -> Option<PublicKey> {
    sum(participants.iter().map(|&key| times(Some(key), key_coefficient(participants, key))))
}

/// One message, once every participant has given a nonce for it.
pub struct Session {
    participants: Vec<PublicKey>,
    nonces: Vec<PublicNonce>,
    aggregate_key: PublicKey,
    nonce_coefficient: Scalar,
    final_nonce: PublicKey,
    challenge: Scalar,
}

impl Session {
    /// `nonces` has one for each participant, in their order.
    pub(super) fn new(participants: Vec<PublicKey>, nonces: Vec<PublicNonce>, message: Message) -> Option<Self> {
        let aggregate_key = aggregate_key(&participants)?;
        let (key, message) = (x_bytes(aggregate_key), &message[..]);
        let halves = [0, 1].map(|half| sum(nonces.iter().map(|nonce| Some(nonce[half]))));
        let encoded = halves.map(|half| half.map_or([0; 33], |point| point.serialize())).concat();
        let nonce_coefficient = tagged_scalar("MuSig/noncecoef", &[&encoded, &key, message]);
        let final_nonce = sum([halves[0], times(halves[1], nonce_coefficient)]).unwrap_or_else(generator);
        let challenge = tagged_scalar("BIP0340/challenge", &[&x_bytes(final_nonce), &key, message]);
        Some(Self { participants, nonces, aggregate_key, nonce_coefficient, final_nonce, challenge })
    }

    /// PartialSigVerify.
    pub fn verifies(&self, participant: PublicKey, partial: &[u8]) -> bool {
        let position = self.participants.iter().position(|&key| key == participant);
        let partial = partial.try_into().ok().and_then(|bytes| Scalar::from_be_bytes(bytes).ok());
        let (Some(position), Some(partial)) = (position, partial) else { return false };
        let signed_like =
            |model, point: Point| point.map(|point| if is_odd(model) { point.negate(&SECP) } else { point });
        let [first, second] = self.nonces[position].map(Some);
        let nonce = sum([first, times(second, self.nonce_coefficient)]);
        let key = times(times(Some(participant), key_coefficient(&self.participants, participant)), self.challenge);
        times(Some(generator()), partial)
            == sum([signed_like(self.final_nonce, nonce), signed_like(self.aggregate_key, key)])
    }

    /// Sign, for the farm's own test keys: nothing here keeps a nonce from being used twice.
    pub fn sign(&self, secret: SecretKey, [first, second]: [SecretKey; 2]) -> Option<[u8; 32]> {
        let signed_like = |model, number: SecretKey| if is_odd(model) { number.negate() } else { number };
        let nonce = second.mul_tweak(&self.nonce_coefficient).ok()?.add_tweak(&first.into()).ok()?;
        let coefficient = key_coefficient(&self.participants, secret.public_key(&SECP));
        let key = secret.mul_tweak(&coefficient).ok()?.mul_tweak(&self.challenge).ok()?;
        let partial = signed_like(self.final_nonce, nonce).add_tweak(&signed_like(self.aggregate_key, key).into());
        Some(partial.ok()?.secret_bytes())
    }
}
