//! Judges a pack's cells again from their recorded exchanges.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, PoisonError},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use farm_proto::{CellResult, Digest, Exchange, Pack, Request};
use futures::{FutureExt, future::BoxFuture};

use crate::{Catalog, Flow, Libraries, Stop, Transport, record};

#[derive(Debug, PartialEq, Eq)]
pub enum Replayed {
    Same,
    /// The same exchanges now give this result.
    Differs(Box<CellResult>),
    /// Why the cell could not be judged again.
    NotJudged(&'static str),
}

const CHANGED: &str = "its scenario has changed since the run";

struct Recording(Mutex<VecDeque<Arc<Exchange>>>);

impl Transport for Recording {
    fn ask(&self, request: Request) -> BoxFuture<'_, Flow<Arc<Exchange>>> {
        let next = self.0.lock().unwrap_or_else(PoisonError::into_inner).pop_front();
        let exchange = next.filter(|exchange| exchange.request == request);
        std::future::ready(exchange.ok_or_else(|| Stop::Error(CHANGED.into()))).boxed()
    }
}

/// What became of each of the pack's results, in order.
///
/// # Errors
///
/// Returns the digest of a checkpoint whose bytes or facts are not what the pack says.
pub fn replay(catalog: &Catalog, libraries: &Libraries, pack: &Pack) -> Result<Vec<Replayed>, Digest> {
    for (&digest, psbt) in &pack.evidence.psbts {
        let bytes = BASE64_STANDARD.decode(&psbt.base64).map_err(|_| digest)?;
        if Digest::of(&bytes) != digest || record::stored(&bytes) != *psbt {
            return Err(digest);
        }
    }
    let judge = |(index, stored): (usize, &CellResult)| {
        let cell = stored.cell();
        if stored.status.is_undecided() {
            return Replayed::NotJudged("the run reached no verdict for it");
        }
        if catalog.case(&cell).is_none() {
            return Replayed::NotJudged(CHANGED);
        }
        let recording = Recording(Mutex::new(pack.exchanges(index).into()));
        let result = futures::executor::block_on(catalog.run(&cell, libraries, Box::new(recording))).result;
        match (CellResult { cached_from: stored.cached_from.clone(), ..result }) {
            result if result == *stored => Replayed::Same,
            result if result.detail.as_deref() == Some(CHANGED) => Replayed::NotJudged(CHANGED),
            result => Replayed::Differs(Box::new(result)),
        }
    };
    Ok(pack.results.iter().enumerate().map(judge).collect())
}
