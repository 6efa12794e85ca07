//! Makes untrusted text safe to show.

use std::sync::LazyLock;

use regex_lite::Regex;

/// The magic bytes in base64 or hex, and what follows them.
static PSBT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("cHNidP8[A-Za-z0-9+/=]*|(?i:70736274ff[0-9a-f]*)").expect("the pattern is valid"));

/// One line, with PSBTs redacted and anything that could steer a terminal spelled out.
pub fn clean_line(text: &str) -> String {
    let steers = |character: char| {
        character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let mut line = String::new();
    for character in PSBT.replace_all(text, "[redacted:psbt]").chars() {
        if steers(character) { line.extend(character.escape_default()) } else { line.push(character) }
    }
    line
}

/// The same for each line, after `indent`.
pub fn clean_block(text: &str, indent: &str) -> String {
    text.lines()
        .map(|line| format!("{indent}{}", clean_line(&line.replace('\t', "    "))))
        .collect::<Vec<_>>()
        .join("\n")
}

/// `1 cell`, `1,204 cells`.
pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

pub(crate) fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_codes_and_psbts_do_not_get_through() {
        assert_eq!(clean_line("a\u{1b}[2J\rb\u{202e}"), r"a\u{1b}[2J\rb\u{202e}");
        assert_eq!(clean_line("bad cHNidP8BAAo= and 70736274FF0100."), "bad [redacted:psbt] and [redacted:psbt].");
        assert_eq!(clean_block("one\r\n\ttwo\u{7}", "> "), "> one\n>     two\\u{7}");
    }
}
