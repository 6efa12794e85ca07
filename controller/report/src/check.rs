//! What each library made of a user's own PSBT. None of the PSBT is in it, even where a library quotes it.

use std::{fmt, sync::LazyLock};

use farm_judge::{saved::Saved, verdict::Verdict};
use farm_proto::Finding;
use regex_lite::{Captures, Regex};
use serde_json::{Value, json};

use crate::{inspection::headline, text::clean_line};

const REDACTED: &str = "[redacted]";

/// The ways in which programs print bytes: raw, as a Python literal, escaped, as a list of numbers, and in hex.
static BYTES: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        r"(?s:(?:psbt[ÿ\x{fffd}]|[\x00-\x08\x{fffd}]).*)",
        r#"\bb'(?:[^'\\]|\\.)*'?|\bb"(?:[^"\\]|\\.)*"?"#,
        r"(?:\\x[0-9a-fA-F]{2}[^\s\\]*){2,}",
        r"(?:-?\b(?:\d{1,3}|(?:0x)?[0-9a-fA-F]{2})(?:,\s*| )){7,}-?\w+",
        r"\b(?:0x)?[0-9a-fA-F]{16,}\b",
    ];
    Regex::new(&patterns.join("|")).expect("the pattern is valid")
});

/// Base64, an address or an extended key, unless it is only a long name.
static LONG_WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new("[A-Za-z0-9+/]{12,}=*").expect("the pattern is valid"));

pub struct CheckTable<'a> {
    pub name: &'a str,
    pub saved: &'a Saved,
    pub base64: &'a str,
    /// By library, and then by release.
    pub verdicts: &'a [Verdict],
}

impl CheckTable<'_> {
    pub fn json(&self) -> Value {
        let finding = |finding: &Finding| Finding { summary: self.redact(&finding.summary), ..finding.clone() };
        let results = self.verdicts.iter().map(|verdict| {
            json!({
                "library": verdict.library,
                "release": verdict.release,
                "outcome": verdict.outcome.name(),
                "conversion": verdict.is_conversion,
                "detail": self.detail(verdict),
                "findings": verdict.findings.iter().map(finding).collect::<Vec<_>>(),
            })
        });
        json!({
            "file": self.name,
            "valid": self.saved.is_valid(),
            "problem": self.saved.why_invalid(),
            "version": self.saved.version(),
            "results": results.collect::<Value>(),
        })
    }

    fn redact(&self, text: &str) -> String {
        let word = |found: &Captures<'_>| {
            let word = &found[0];
            let is_data = word.len() >= 26 && word.bytes().filter(u8::is_ascii_digit).count() > 3;
            (if is_data || word.len() > 64 || self.base64.contains(word) { REDACTED } else { word }).to_owned()
        };
        let text = BYTES.replace_all(text, REDACTED);
        clean_line(&LONG_WORD.replace_all(&text.split_whitespace().collect::<Vec<_>>().join(" "), word))
    }

    /// What follows the first line is an adapter's or a build's stderr.
    fn detail(&self, verdict: &Verdict) -> Option<String> {
        Some(self.redact(verdict.detail.as_ref()?.lines().next()?))
    }

    fn remarks(&self, verdict: &Verdict) -> Vec<String> {
        let conversion =
            verdict.is_conversion.then_some("takes a PSBTv0 only by converting it: judged as a conversion");
        let findings = verdict.findings.iter().map(|finding| self.redact(&finding.summary));
        conversion.map(str::to_owned).into_iter().chain(findings).chain(self.detail(verdict)).collect()
    }
}

impl fmt::Display for CheckTable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n", headline(self.name, self.saved))?;
        let remarked: Vec<_> = self.verdicts.iter().map(|verdict| (verdict, self.remarks(verdict))).collect();
        let alike = remarked.chunk_by(|(left, left_remarks), (right, right_remarks)| {
            (&left.library, left.outcome, left_remarks) == (&right.library, right.outcome, right_remarks)
        });
        let heading = (["LIBRARY", "RELEASE", "OUTCOME"].map(str::to_owned), &[][..]);
        let mut rows = vec![heading];
        for neighbours in alike {
            let (first, remarks) = &neighbours[0];
            let releases = match neighbours {
                [_, (last, _)] => format!("{}, {}", first.release, last.release),
                [_, .., (last, _)] => format!("{}..{} ({})", first.release, last.release, neighbours.len()),
                _ => first.release.clone(),
            };
            rows.push(([&first.library, &releases, first.outcome.name()].map(clean_line), remarks));
        }
        let [a, b, c] = [0, 1, 2].map(|column| rows.iter().map(|(cells, _)| cells[column].len()).max().unwrap_or(0));
        for ([library, releases, outcome], remarks) in &rows {
            let remarks = remarks.join(&format!("\n{:1$}", "", a + b + c + 6));
            writeln!(f, "{}", format!("{library:a$}  {releases:b$}  {outcome:c$}  {remarks}").trim_end())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use farm_judge::verdict::Outcome;

    use super::*;

    const BASE64: &str = "cHNidP8BAAoCAAAAAAAAAAAAAA==";

    fn with_table<T>(verdicts: &[Verdict], view: impl Fn(CheckTable<'_>) -> T) -> T {
        view(CheckTable { name: "own.psbt", saved: &Saved::read(BASE64.as_bytes()).unwrap(), base64: BASE64, verdicts })
    }

    #[test]
    fn no_spelling_of_bytes_gets_through() {
        let quotes = [
            BASE64,
            &BASE64[5..20],
            "0279be667ef9dcbbac55a06295ce870b",
            r"b'psbt\xff\x01\x00\n it\'s'",
            r"\x02y\xbef~\xf9",
            "2, 121, 190, 102, 126, 249, 220, 187, 172",
            "02 79 be 66 7e f9 dc bb ac",
            "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4",
            "psbt\u{fffd}\u{1}\0\n\u{2}",
        ];
        for quote in quotes {
            assert_eq!(with_table(&[], |table| table.redact(&format!("bad: {quote}"))), "bad: [redacted]", "{quote}");
        }
        let harmless = "InvalidPreimageHashPairInTheInput: dropped PSBT_IN_BIP32_DERIVATION (0x06) from input 10";
        assert_eq!(with_table(&[], |table| table.redact(harmless)), harmless);
    }

    #[test]
    fn only_neighbours_that_behave_alike_share_a_row() {
        let verdict = |(release, why): (&str, Option<&str>)| Verdict {
            library: "lib".into(),
            release: release.into(),
            outcome: if why.is_some() { Outcome::Rejected } else { Outcome::Identical },
            is_conversion: false,
            detail: why.map(Into::into),
            findings: Vec::new(),
        };
        let releases =
            [("1", None), ("2", None), ("3", None), ("4", Some("no")), ("5", Some("nay")), ("6", None), ("7", None)];
        let table = "own.psbt: a valid PSBTv0 of 19 bytes, with 0 inputs and 0 outputs\n\n\
                     LIBRARY  RELEASE   OUTCOME\n\
                     lib      1..3 (3)  identical\n\
                     lib      4         rejected   no\n\
                     lib      5         rejected   nay\n\
                     lib      6, 7      identical\n";
        assert_eq!(with_table(&releases.map(verdict), |table| table.to_string()), table);
    }
}
