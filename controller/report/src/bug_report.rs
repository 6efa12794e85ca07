//! One cell as a report for a library's tracker. Whatever is not our own text is in a code span or block.

use std::fmt;

use farm_judge::rules;
use farm_proto::{Finding, Label, Library, Order, library_name};

use crate::{
    CellStory,
    text::{clean_block, clean_line},
};

pub struct BugReport<'a> {
    pub story: &'a CellStory<'a>,
    pub order: &'a Order,
    /// The command that runs the cell again.
    pub command: &'a str,
    /// The file of each checkpoint.
    pub files: &'a [String],
}

/// More backticks in a row than `text` has.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

fn span(text: &str) -> String {
    let text = clean_line(text);
    let (fence, pad) = (fence(&text, 1), if text.is_empty() || text.contains('`') { " " } else { "" });
    format!("{fence}{pad}{text}{pad}{fence}")
}

fn spans(texts: &[String]) -> String {
    if texts.is_empty() {
        "none".to_owned()
    } else {
        texts.iter().map(|text| span(text)).collect::<Vec<_>>().join(", ")
    }
}

fn block(language: &str, text: &str) -> String {
    let text = clean_block(text, "");
    format!("{0}{language}\n{text}\n{0}", fence(&text, 3))
}

fn write_finding(f: &mut fmt::Formatter<'_>, finding: &Finding) -> fmt::Result {
    let Finding { rule, level, source, label, library, operation, summary, .. } = finding;
    let expected = rules::find(rule).map(|rule| rule.about).unwrap_or_default();
    writeln!(f, "- **Expected:** {expected} ({}; {}; {})", span(source), span(level), span(rule))?;
    writeln!(f, "\n  **Happened** in {} ({label}): {}\n", span(operation), span(&format!("{library} {summary}")))
}

fn write_library(f: &mut fmt::Formatter<'_>, library: &Library) -> fmt::Result {
    write!(f, "- {}", span(&library.key()))?;
    let bundle = match &library.bundle {
        Ok(bundle) => bundle,
        Err(missing) => return writeln!(f, " could not be had: {}", span(&missing.reason)),
    };
    writeln!(f, ", package {}, on {}", span(&bundle.package), span(&bundle.runtime))?;
    writeln!(f, "  - Options that are not the defaults: {}", spans(&bundle.options))?;
    writeln!(f, "  - Companions: {}", spans(&bundle.companions))?;
    writeln!(f, "  - Resolved dependencies: {}", spans(&bundle.dependencies))
}

impl BugReport<'_> {
    fn steps(&self) -> String {
        let story = self.story.json();
        let steps = story["steps"].as_array().into_iter().flatten().zip(1..).map(|(step, number)| {
            let [who, what, answer] =
                ["target", "operation", "answer"].map(|key| step[key].as_str().unwrap_or_default());
            clean_line(&format!("{number}. {who} {what}: {answer}")) + "\n"
        });
        steps.collect()
    }
}

impl fmt::Display for BugReport<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (result, order) = (self.story.result, self.order);
        match result.violations().next() {
            Some(first) => {
                let (library, rule) = (span(&first.library), span(&first.rule));
                writeln!(f, "# {library} breaks {rule} in {}\n", span(&first.operation))?;
            }
            None => writeln!(f, "# {}: {}\n", span(&result.id), result.status)?,
        }
        writeln!(
            f,
            "From the cell {} of psbt-farm {}, on regtest with public test keys.\n",
            span(&result.id),
            span(&order.farm.version)
        )?;
        if let Some(detail) = &result.detail {
            writeln!(f, "{}\n", block("text", detail))?;
        }
        // What the BIPs allow would only distract from a violation.
        let worst = if result.violations().next().is_some() { Label::Violation } else { Label::Allowed };
        result.findings.iter().filter(|finding| finding.label <= worst).try_for_each(|seen| write_finding(f, seen))?;

        writeln!(f, "## Reproduce\n\n{}\n", block("sh", self.command))?;
        if !self.story.exchanges.is_empty() {
            writeln!(f, "## Steps\n\n{}\n", block("text", &self.steps()))?;
        }
        writeln!(f, "`exchanges.json` has each request to a library, and its answer.")?;
        if !self.files.is_empty() {
            writeln!(f, "The PSBT at each handoff, in base64: {}.", spans(self.files))?;
        }
        writeln!(f, "\n## Libraries\n")?;
        let mut cast = order.libraries.iter().filter(|library| result.libraries.contains(&library.key()));
        cast.try_for_each(|library| write_library(f, library))?;
        let is_in_cast = result.libraries.iter().any(|key| library_name(key) == farm_proto::BITCOIN_CORE);
        match &order.node {
            Some(node) if !is_in_cast => writeln!(f, "- The node: {}", span(&node.subversion)),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_close_its_own_quotes() {
        assert_eq!(span("<b>\n# [a](b)"), r"`<b>\n# [a](b)`");
        assert_eq!(span("`a`` @b"), "``` `a`` @b ```");
        assert_eq!(block("text", "a\n````\n<b>"), "`````text\na\n````\n<b>\n`````");
    }
}
