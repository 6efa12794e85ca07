//! Every metric. docs/operations.md lists them.

use std::sync::LazyLock;

use opentelemetry::{
    KeyValue, global,
    metrics::{Counter, Gauge},
};

struct Instruments {
    queue_depth: Gauge<u64>,
    workers: Gauge<u64>,
    cells: Counter<u64>,
    cache_hits: Counter<u64>,
    retries: Counter<u64>,
}

static INSTRUMENTS: LazyLock<Instruments> = LazyLock::new(|| {
    let meter = global::meter("psbt-farm");
    let gauge = |name, unit, about| meter.u64_gauge(name).with_unit(unit).with_description(about).build();
    let counter = |name, unit, about| meter.u64_counter(name).with_unit(unit).with_description(about).build();
    Instruments {
        queue_depth: gauge("psbt_farm.queue.depth", "{shard}", "Shards that wait for a worker"),
        workers: gauge("psbt_farm.workers", "{worker}", "Connected workers"),
        cells: counter("psbt_farm.cells", "{cell}", "Cells committed"),
        cache_hits: counter("psbt_farm.cache.hits", "{cell}", "Committed cells that came from the result cache"),
        retries: counter("psbt_farm.retries", "{retry}", "Shards, cells and store calls that were tried again"),
    }
});

pub fn queue(depth: usize, workers: usize) {
    INSTRUMENTS.queue_depth.record(depth as u64, &[]);
    INSTRUMENTS.workers.record(workers as u64, &[]);
}

pub fn committed(cells: usize, cached: usize) {
    INSTRUMENTS.cells.add(cells as u64, &[]);
    INSTRUMENTS.cache_hits.add(cached as u64, &[]);
}

/// `of` is `shard`, `cell` or `store`.
pub fn retried(of: &'static str) {
    INSTRUMENTS.retries.add(1, &[KeyValue::new("of", of)]);
}
