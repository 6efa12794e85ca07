//! A shard's results and their evidence: three lines of JSON in one zstd stream.
//!
//! The results come before the evidence, so that listing a run decompresses little.

use std::{
    collections::{BTreeMap, HashMap},
    io::{BufRead, BufReader, Read},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use crate::{CellResult, Digest, Exchange, FORMAT, Facts, FormatError};

/// The most that a pack may decompress to.
const MAX_PACK_BYTES: u64 = 1 << 30;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pack {
    pub results: Vec<CellResult>,
    pub evidence: Evidence,
}

/// Everything that the pack's cells asked and saw, each distinct thing once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub exchanges: Vec<Arc<Exchange>>,
    /// For each result, its exchanges in order, as indexes.
    pub traces: Vec<Vec<usize>>,
    pub psbts: BTreeMap<Digest, StoredPsbt>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredPsbt {
    pub base64: String,
    pub facts: Option<Facts>,
}

impl Pack {
    pub fn encode(&self) -> Vec<u8> {
        let header = serde_json::json!({ "format": FORMAT });
        let lines = [crate::to_json(&header), crate::to_json(&self.results), crate::to_json(&self.evidence)];
        zstd::bulk::compress(&lines.join(&b'\n'), 3).expect("compressing in memory cannot fail")
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let mut lines = Lines::open(bytes)?;
        let results: Vec<CellResult> = serde_json::from_slice(&lines.next()?)?;
        let evidence: Evidence = serde_json::from_slice(&lines.next()?)?;
        let traced = evidence.traces.len() == results.len()
            && evidence.traces.iter().flatten().all(|&index| index < evidence.exchanges.len());
        let mut checkpoints = results.iter().flat_map(|result| &result.checkpoints);
        if !traced || !checkpoints.all(|checkpoint| evidence.psbts.contains_key(&checkpoint.digest)) {
            return Err(FormatError::Inconsistent("a result refers to evidence that the pack does not hold"));
        }
        Ok(Self { results, evidence })
    }

    pub fn decode_results(bytes: &[u8]) -> Result<Vec<CellResult>, FormatError> {
        Ok(serde_json::from_slice(&Lines::open(bytes)?.next()?)?)
    }

    /// The exchanges of the result at `index`.
    pub fn exchanges(&self, index: usize) -> Vec<Arc<Exchange>> {
        self.evidence.traces[index].iter().map(|&exchange| self.evidence.exchanges[exchange].clone()).collect()
    }
}

/// Gathers cells into a pack, keeping each shared exchange and each distinct PSBT once.
#[derive(Default)]
pub struct PackBuilder {
    pack: Pack,
    /// By the address of an exchange, which the pack keeps alive.
    indexes: HashMap<usize, usize>,
}

impl PackBuilder {
    /// `psbt` gives a checkpoint that the pack lacks, from its place in the result and its digest.
    pub fn add(
        &mut self,
        result: CellResult,
        exchanges: Vec<Arc<Exchange>>,
        psbt: impl Fn(usize, &Digest) -> StoredPsbt,
    ) {
        let evidence = &mut self.pack.evidence;
        let index = |exchange: Arc<Exchange>| {
            *self.indexes.entry(Arc::as_ptr(&exchange).addr()).or_insert_with(|| {
                evidence.exchanges.push(exchange);
                evidence.exchanges.len() - 1
            })
        };
        let trace = exchanges.into_iter().map(index).collect();
        evidence.traces.push(trace);
        for (place, checkpoint) in result.checkpoints.iter().enumerate() {
            evidence.psbts.entry(checkpoint.digest).or_insert_with(|| psbt(place, &checkpoint.digest));
        }
        self.pack.results.push(result);
    }

    pub fn finish(self) -> Pack {
        self.pack
    }
}

struct Lines<'a>(Box<dyn BufRead + 'a>);

impl<'a> Lines<'a> {
    fn open(bytes: &'a [u8]) -> Result<Self, FormatError> {
        let mut lines = Self(Box::new(BufReader::new(zstd::Decoder::with_buffer(bytes)?.take(MAX_PACK_BYTES))));
        crate::check_format(&lines.next()?)?;
        Ok(lines)
    }

    fn next(&mut self) -> Result<Vec<u8>, FormatError> {
        let mut line = Vec::new();
        self.0.read_until(b'\n', &mut line)?;
        Ok(line)
    }
}
