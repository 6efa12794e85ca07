//! Works through a run's packs on every core, a few at a time.

use std::{num::NonZeroUsize, panic, thread};

use futures::{Stream, StreamExt, stream};

/// What `work` makes of each shard, in the order of `shards`.
pub(crate) fn each<Work>(
    shards: impl IntoIterator<Item = usize>,
    work: impl Fn(usize) -> Work,
) -> impl Stream<Item = Work::Output>
where
    Work: Future<Output: Send + 'static> + Send + 'static,
{
    // More than the cores, since a task also waits for the store.
    let at_once = 4 * thread::available_parallelism().map_or(1, NonZeroUsize::get);
    stream::iter(shards)
        .map(move |shard| tokio::spawn(work(shard)))
        .buffered(at_once)
        .map(|joined| joined.unwrap_or_else(|error| panic::resume_unwind(error.into_panic())))
}
