//! `doctor`. It builds and downloads nothing.

use std::sync::Arc;

use farm_bundler::{NodeOrigin, Release, Source};
use farm_fixtures::vectors::PINS;
use farm_runtime::Sandbox;
use serde_json::json;

use crate::{
    args::MachineArgs,
    exit::{Exit, Failure},
    machine::Machine,
    terminal::Output,
};

struct Check {
    name: String,
    /// Whether no run can be made without it.
    required: bool,
    state: Result<String, String>,
}

impl Check {
    fn detail(&self) -> String {
        farm_report::clean_line(self.state.as_ref().unwrap_or_else(|why| why))
    }

    fn line(&self) -> String {
        let label = match (self.required, self.state.is_ok()) {
            (true, true) => "PASS",
            (true, false) => "FAIL",
            (false, true) => "READY",
            (false, false) => "MISS",
        };
        format!("{label}  {}: {}\n", self.name, self.detail())
    }
}

pub struct Checks(Vec<Check>);

impl Checks {
    pub fn text(&self) -> String {
        self.0.iter().map(Check::line).collect()
    }

    pub fn exit(&self) -> Exit {
        if self.0.iter().any(|check| check.required && check.state.is_err()) { Exit::CouldNotTell } else { Exit::Well }
    }
}

pub async fn doctor(out: Output, args: &MachineArgs) -> Result<Exit, Failure> {
    let checks = examine(args).await?;
    let member = |check: &Check| json!({"name": check.name, "ok": check.state.is_ok(), "required": check.required, "detail": check.detail()});
    out.print(|| checks.0.iter().map(member).collect(), || checks.text())?;
    Ok(checks.exit())
}

pub async fn examine(args: &MachineArgs) -> Result<Checks, Failure> {
    let machine = Machine::new(args)?;
    let check = |name: &str, required, state| Check { name: name.to_owned(), required, state };
    let sandbox = Sandbox::enforced().map(|_| "Landlock and seccomp".to_owned()).map_err(|error| error.to_string());
    let mut checks = vec![
        check("sandbox", !args.no_sandbox, sandbox),
        check("cache", true, machine.cache.check_writable()),
        check("bitcoin-core", true, node(&machine, args).await),
        check("vectors", false, vectors(&machine, args)),
    ];
    checks.extend(machine.sources.iter().map(|source| check(&source.id, false, adapter(&machine, source))));
    Ok(Checks(checks))
}

async fn node(machine: &Machine, args: &MachineArgs) -> Result<String, String> {
    let Some(node) = machine.cache.local_node(args.bitcoind.as_deref()).await.map_err(|error| error.to_string())?
    else {
        return match (args.offline, farm_bundler::build_tools_missing()) {
            (false, _) => Ok("not here yet; `psbt-farm quickstart` downloads the official release".into()),
            (true, None) => Ok("not here yet; `psbt-farm quickstart` builds it, in about 18 CPU-minutes".into()),
            (true, Some(missing)) => Err(missing),
        };
    };
    let origin = match node.origin {
        NodeOrigin::Given => "from --bitcoind",
        NodeOrigin::Cache => "in the cache",
        NodeOrigin::Path => "on PATH",
    };
    let snapshot = if node.identity.is_development_snapshot() { ", a development snapshot" } else { "" };
    Ok(format!("{}{snapshot}, {origin} ({})", node.identity.release, node.binary.display()))
}

fn vectors(machine: &Machine, args: &MachineArgs) -> Result<String, String> {
    let present =
        machine.cache.local_vectors(args.vectors.as_deref()).map_err(|error| error.to_string())?.digests().len();
    match (PINS.len() - present, args.offline) {
        (0, _) => Ok(format!("all {present} pinned files")),
        (missing, false) => Ok(format!("{missing} files are not here yet; `psbt-farm quickstart` downloads them")),
        (missing, true) => Err(format!(
            "{missing} files are missing; pass --vectors DIR, or run `psbt-farm quickstart` once without --offline"
        )),
    }
}

fn adapter(machine: &Machine, source: &Arc<Source>) -> Result<String, String> {
    let release = &source.manifest.release;
    match (machine.cache.cached_bundle(&Release::pinned(source)), source.manifest.language.tools_missing()) {
        (Some(built), _) => Ok(format!("{release}, built with {}", built.bundle.runtime)),
        (None, None) => Ok(format!("{release}, not built yet; the first run builds it")),
        (None, Some(missing)) => Err(missing),
    }
}
