//! `status`.

use farm_proto::grpc::{RunDescription, WorkerDescription};
use farm_report::clean_line;
use serde_json::{Value, json};

use crate::{
    exit::{Exit, Failure},
    remote::LinkArgs,
    terminal::Output,
};

pub async fn status(out: Output, link: &LinkArgs) -> Result<Exit, Failure> {
    link.required()?;
    let farm = link.connect().await?.map(|(_, description)| description).unwrap_or_default();
    let runs = || {
        farm.runs.iter().cloned().map(|RunDescription { started, progress }| {
            let started = started.unwrap_or_default();
            (started.place.unwrap_or_default().run, started.cells, progress.unwrap_or_default())
        })
    };
    let json = || {
        let runs = runs().map(|(run, cells, at)| {
            json!({"run": run, "cells": cells, "done": at.done, "failed": at.failed, "waiting": Some(at.waiting).filter(|what| !what.is_empty())})
        });
        let workers = farm.workers.iter().map(|WorkerDescription { name, offers, leases, draining }| {
            json!({"name": name, "offers": offers, "leases": leases, "draining": draining})
        });
        json!({"build": farm.build, "runs": runs.collect::<Value>(), "workers": workers.collect::<Value>()})
    };
    let text = || {
        let mut lines = vec![format!("Runs in progress: {}", farm.runs.len())];
        lines.extend(runs().map(|(run, cells, at)| {
            let waiting = if at.waiting.is_empty() { "" } else { "; waiting for " };
            format!("  {run}  {} of {cells} cells, {} failed{waiting}{}", at.done, at.failed, at.waiting)
        }));
        lines.push(format!("Workers: {}", farm.workers.len()));
        lines.extend(farm.workers.iter().map(|WorkerDescription { name, offers, leases, draining }| {
            format!("  {name}  {leases} shards{}  ({})", if *draining { ", draining" } else { "" }, offers.join(", "))
        }));
        lines.iter().map(|line| clean_line(line) + "\n").collect::<String>()
    };
    out.print(json, text)?;
    Ok(Exit::Well)
}
