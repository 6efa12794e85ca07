//! One cell: as a line of a list, and its whole story.

use std::{fmt, sync::Arc};

use farm_proto::{
    Answer, CellResult, Checkpoint, Comparison, Evidence, Exchange, Finding, Label, Target, library_name,
};
use serde_json::{Value, json};

use crate::text::{clean_block, clean_line};

/// A cell as `cells --json` lists it.
pub fn cell_json(result: &CellResult) -> Value {
    let clean = |finding: &Finding| Finding { summary: clean_line(&finding.summary), ..finding.clone() };
    let checkpoint = |Checkpoint { stage, digest, comparison }: &Checkpoint| {
        let comparison = if *comparison == Comparison::Bytes { "bytes" } else { "structure" };
        json!({"stage": stage, "digest": digest, "comparison": comparison})
    };
    json!({
        "id": result.id,
        "scenario": result.scenario,
        "libraries": result.libraries,
        "status": result.status,
        "detail": result.detail.as_deref().map(clean_line),
        "cachedFrom": result.cached_from,
        "findings": result.findings.iter().map(clean).collect::<Vec<_>>(),
        "checkpoints": result.checkpoints.iter().map(checkpoint).collect::<Value>(),
    })
}

pub fn cell_line(result: &CellResult) -> String {
    let blame =
        result.violations().next().map(|finding| format!("{}: {}", library_name(&finding.library), finding.rule));
    let remark = blame.or_else(|| result.detail.as_deref()?.lines().next().map(str::to_owned));
    clean_line(&format!(
        "{:11}  {}{}",
        result.status,
        result.id,
        remark.map(|remark| format!("  ({remark})")).unwrap_or_default()
    ))
}

pub struct CellStory<'a> {
    pub result: &'a CellResult,
    pub exchanges: &'a [Arc<Exchange>],
    pub evidence: &'a Evidence,
}

/// Who was asked what, and the answer in a few words.
fn step(exchange: &Exchange) -> (&str, &str, String) {
    let (who, what) = match &exchange.request.target {
        Target::Adapter { library, operation } => (library.as_str(), operation.name()),
        Target::Node { method } => ("node", method.as_str()),
        Target::Vectors { list } => ("vectors", list.as_str()),
    };
    let answer = match &exchange.answer {
        Answer::Ok(output) => match (&output[0]["allowed"], &output["complete"], output["description"].as_str()) {
            (Value::Bool(true), ..) => "accepted".to_owned(),
            (Value::Bool(false), ..) => {
                format!("not accepted: {}", output[0]["reject-reason"].as_str().unwrap_or_default())
            }
            (_, Value::Bool(false), _) => "not complete".to_owned(),
            (.., Some(description)) if who == "vectors" => description.to_owned(),
            _ => "ok".to_owned(),
        },
        Answer::Rejected { class, message } => format!("rejected ({class}): {message}"),
        Answer::Unsupported { message } => format!("unsupported: {message}"),
        Answer::Fault { message, .. } => message.clone(),
    };
    (who, what, clean_line(&answer))
}

impl CellStory<'_> {
    pub fn json(&self) -> Value {
        let steps = self.exchanges.iter().map(|exchange| {
            let (target, operation, answer) = step(exchange);
            json!({"target": target, "operation": operation, "answer": answer, "stderr": clean_block(&exchange.stderr, "")})
        });
        let mut story = cell_json(self.result);
        story["assertions"] = json!(self.result.assertions);
        story["steps"] = steps.collect();
        for (index, checkpoint) in self.result.checkpoints.iter().enumerate() {
            story["checkpoints"][index]["facts"] = json!(self.evidence.psbts[&checkpoint.digest].facts);
        }
        story
    }

    fn write_findings(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut findings: Vec<_> = self.result.findings.iter().collect();
        findings
            .sort_by_key(|finding| (finding.label > Label::Violation && finding.label < Label::Note, finding.label));
        if !findings.is_empty() {
            writeln!(f, "\nFindings")?;
        }
        for Finding { label, library, operation, summary, rule, level, source, .. } in findings {
            writeln!(f, "  {label:11}  {}", clean_line(&format!("{library} {summary}")))?;
            if *label != Label::Note {
                writeln!(f, "  {:11}  {}", "", clean_line(&format!("in {operation}; {rule} ({level}; {source})")))?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for CellStory<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let result = self.result;
        writeln!(f, "{}: {}", clean_line(&result.id), result.status)?;
        if let Some(run) = &result.cached_from {
            writeln!(f, "  from the cache: run {} produced it", clean_line(run))?;
        }
        if let Some(detail) = &result.detail {
            writeln!(f, "{}", clean_block(detail, "  "))?;
        }
        self.write_findings(f)?;
        for (index, exchange) in self.exchanges.iter().enumerate() {
            let (who, what, answer) = step(exchange);
            writeln!(
                f,
                "{}  {} {}: {answer}",
                if index == 0 { "\nSteps\n" } else { "" },
                clean_line(who),
                clean_line(what)
            )?;
            if !exchange.stderr.is_empty() {
                writeln!(f, "{}", clean_block(&exchange.stderr, "      stderr | "))?;
            }
        }
        for (index, assertion) in result.assertions.iter().enumerate() {
            let mark = if assertion.passed { "PASS" } else { "FAIL" };
            writeln!(f, "{}  {mark}  {}", if index == 0 { "\nAssertions\n" } else { "" }, clean_line(&assertion.name))?;
        }
        for (index, checkpoint) in result.checkpoints.iter().enumerate() {
            let facts =
                self.evidence.psbts[&checkpoint.digest].facts.as_ref().map_or("not a valid PSBT".into(), |facts| {
                    format!(
                        "v{}, {} bytes, {} in, {} out",
                        facts.psbt_version, facts.byte_length, facts.input_count, facts.output_count
                    )
                });
            let varies = if checkpoint.comparison == Comparison::Bytes { "" } else { ", compared by structure" };
            let heading = if index == 0 { "\nCheckpoints\n" } else { "" };
            writeln!(
                f,
                "{heading}  {}  {} ({facts}{varies})",
                checkpoint.digest.short(),
                clean_line(&checkpoint.stage)
            )?;
        }
        Ok(())
    }
}
