//! A PSBT as wallets save it and people paste it: binary, base64 or hex. No error repeats any of the input.

use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, general_purpose::NO_PAD},
};
use bitcoin::{Transaction, consensus::deserialize};

use crate::{Malformed, Psbt, wire::MAGIC};

/// Room for the largest PSBT as hex in UTF-16, with line breaks.
pub const MAX_SAVED_BYTES: usize = 20 << 20;

const BASE64_MAGIC: &str = "cHNidP";
const HEX_MAGIC: &str = "70736274ff";
const QUOTES: [char; 7] = ['"', '\'', '`', '‘', '’', '“', '”'];

/// A paste that was cut short ends in the middle of a byte.
const BASE64: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));

/// Why some input is not even an invalid PSBT.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("is empty")]
    Empty,
    #[error("is a raw transaction, not a PSBT")]
    RawTransaction,
    #[error("is JSON, not a PSBT; give only the PSBT's own text, such as its `psbt` member")]
    Json,
    #[error("is too large: the limit is {0}")]
    TooLarge(&'static str),
    #[error("holds several PSBTs; give each on its own")]
    Several,
    #[error("starts as a PSBT in {encoding}, but the character at line {line}, column {column} is not {encoding}")]
    Stray { encoding: &'static str, line: usize, column: usize },
    #[error("starts as a PSBT in {0}, but has lost or gained a character")]
    OddLength(&'static str),
    #[error("is a binary PSBT that was damaged by being saved as text")]
    SavedAsText,
    #[error("is not a PSBT, which starts with `psbt` in binary, `cHNid` in base64 or `70736274` in hex")]
    Other,
}

impl Unreadable {
    pub const OVERSIZED: Self = Self::TooLarge("4 MiB for a PSBT, and 20 MiB for its text");
}

/// Whether a PSBT in base64 or hex starts somewhere in `text`.
pub fn mentions_psbt(text: &str) -> bool {
    text.contains(BASE64_MAGIC) || text.to_ascii_lowercase().contains(HEX_MAGIC)
}

/// What someone gave as a PSBT. It starts as one does, and may be invalid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Saved {
    pub bytes: Vec<u8>,
    /// As much of it as can be read.
    pub psbt: Psbt,
    pub problem: Option<Malformed>,
}

impl Saved {
    /// # Errors
    ///
    /// Says what the input is instead.
    pub fn read(input: &[u8]) -> Result<Self, Unreadable> {
        if input.len() > MAX_SAVED_BYTES {
            return Err(Unreadable::OVERSIZED);
        }
        match Self::from_binary(input) {
            Err(Unreadable::Other) => Self::from_text(&encoding_rs::UTF_8.decode(input).0),
            // An editor's last line break is no part of it.
            Ok(saved) if matches!(saved.problem, Some(Malformed::TrailingBytes(_))) => {
                Ok(Self::from_binary(input.trim_ascii_end()).ok().filter(Self::is_valid).unwrap_or(saved))
            }
            settled => settled,
        }
    }

    pub fn is_valid(&self) -> bool {
        self.problem.is_none()
    }

    /// What makes it invalid, for people.
    pub fn why_invalid(&self) -> Option<String> {
        self.problem.as_ref().map(|problem| match problem {
            Malformed::Truncated { .. } => format!("it is truncated: {problem}"),
            _ => problem.to_string(),
        })
    }

    /// Its version, unless what is wrong with it hides that.
    pub fn version(&self) -> Option<u32> {
        let global = &self.psbt.global;
        let says_so = global.get_u32(crate::field::GLOBAL_VERSION);
        let implied = || global.has(crate::field::GLOBAL_UNSIGNED_TX).then_some(0);
        says_so.or_else(implied).filter(|version| matches!(version, 0 | 2))
    }

    fn from_binary(bytes: &[u8]) -> Result<Self, Unreadable> {
        if !bytes.starts_with(MAGIC) {
            return Err(deserialize::<Transaction>(bytes).map_or(Unreadable::Other, |_| Unreadable::RawTransaction));
        }
        match Psbt::salvage(bytes) {
            (_, Some(Malformed::TooLarge(limit))) => Err(Unreadable::TooLarge(limit)),
            (psbt, problem) => Ok(Self { bytes: bytes.to_vec(), psbt, problem }),
        }
    }

    fn from_text(text: &str) -> Result<Self, Unreadable> {
        let inner = text.trim_matches(is_wrapping);
        let mut compact = inner.strip_prefix("0x").unwrap_or(inner).to_owned();
        compact.retain(|character| !is_blank(character));
        let saved = match compact.as_bytes() {
            [] => Err(Unreadable::Empty),
            [b'{' | b'[', ..] => Err(Unreadable::Json),
            [b'p', b's', b'b', b't', ..] if inner.contains('\0') => Err(Unreadable::SavedAsText),
            all if all.iter().all(u8::is_ascii_hexdigit) => {
                Self::from_digits("hex", all, all.len() % 2 == 1, |digits| hex::decode(digits).ok())
            }
            _ => {
                let digits = compact.trim_end_matches('=').as_bytes();
                Self::from_digits("base64", digits, digits.len() % 4 == 1, |digits| BASE64.decode(digits).ok())
            }
        };
        let starts = || inner.split(is_wrapping).filter(|word| starts_as(word).is_some()).count();
        match (saved, starts_as(&compact)) {
            (Ok(saved), _) if saved.is_valid() => Ok(saved),
            (_, Some(_)) if starts() > 1 => Err(Unreadable::Several),
            (Err(Unreadable::Other), Some(encoding)) => Err(stray(text, encoding)),
            (settled, _) => settled,
        }
    }

    /// A digit that is `left_over`, and makes no byte, is explained only by a PSBT that was cut short.
    fn from_digits(
        encoding: &'static str,
        digits: &[u8],
        left_over: bool,
        decode: fn(&[u8]) -> Option<Vec<u8>>,
    ) -> Result<Self, Unreadable> {
        let saved =
            Self::from_binary(&decode(&digits[..digits.len() - usize::from(left_over)]).ok_or(Unreadable::Other)?)?;
        match saved.problem {
            Some(Malformed::Truncated { .. }) => Ok(saved),
            _ if !left_over => Ok(saved),
            _ if digits.last().is_some_and(u8::is_ascii_alphanumeric) => Err(Unreadable::OddLength(encoding)),
            _ => Err(Unreadable::Other),
        }
    }
}

/// With the invisible characters that mail and chat programs break long words at.
fn is_blank(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\u{ad}' | '\u{200b}' | '\u{feff}')
}

fn is_wrapping(character: char) -> bool {
    is_blank(character) || QUOTES.contains(&character)
}

fn starts_as(text: &str) -> Option<&'static str> {
    let is_hex = text.get(..HEX_MAGIC.len()).is_some_and(|start| start.eq_ignore_ascii_case(HEX_MAGIC));
    is_hex.then_some("hex").or(text.starts_with(BASE64_MAGIC).then_some("base64"))
}

/// Where text that starts in `encoding` stops being that.
fn stray(text: &str, encoding: &'static str) -> Unreadable {
    let fits = |character: char| match encoding {
        "hex" => character.is_ascii_hexdigit(),
        _ => character.is_ascii_alphanumeric() || matches!(character, '+' | '/'),
    };
    let rest = text.trim_start_matches(is_wrapping).trim_start_matches("0x");
    let mut rest = rest.trim_start_matches(|character| fits(character) || is_blank(character));
    if rest.trim_matches(is_wrapping).is_empty() {
        return Unreadable::OddLength(encoding);
    }
    if rest.starts_with('=') && !rest.trim_start_matches('=').starts_with(fits) {
        rest = rest.trim_start_matches(|character| character == '=' || is_blank(character));
    }
    let before = &text[..text.len() - rest.len()];
    let column = before.chars().rev().take_while(|&character| character != '\n').count() + 1;
    Unreadable::Stray { encoding, line: before.matches('\n').count() + 1, column }
}
