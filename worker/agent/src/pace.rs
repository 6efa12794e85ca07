//! How many shards a worker holds: enough to keep its cores busy, and no more, since other workers could have them.

use std::time::Duration;

/// How often it is looked at.
pub(crate) const INTERVAL: Duration = Duration::from_millis(100);

const MOST_SHARDS: usize = 512;

/// Libraries that spin keep every core busy and finish nothing. After this many looks the others get a turn anyway.
const LOOKS_AT_SPINNING: u32 = 20;

pub(crate) struct Pace {
    jobs: usize,
    /// Leases that were asked for and have not come.
    asked: usize,
    wants_another: bool,
    /// The looks in a row that found no cell finished, and the CPU time at the last of them.
    stall: Option<(u32, f64)>,
}

impl Pace {
    pub fn new(jobs: usize) -> Self {
        Self { jobs, asked: 0, wants_another: false, stall: None }
    }

    /// How many more leases to ask for now.
    pub fn ask(&mut self, held: usize) -> usize {
        // More shards than cores, since most of a cell's time is spent waiting for someone else.
        let extra = std::mem::take(&mut self.wants_another) && self.asked == 0;
        let wanted = if extra { held + 1 } else { 2 * self.jobs };
        let more = wanted.min(MOST_SHARDS).saturating_sub(held + self.asked);
        self.asked += more;
        more
    }

    pub fn leased(&mut self) {
        self.asked = self.asked.saturating_sub(1);
    }

    /// If no cell finishes and cores are free, the shards at hand wait for a slow library, and another is taken.
    pub fn look(&mut self, is_moving: bool, cpu_seconds: impl FnOnce() -> f64) {
        let before = self.stall.take();
        if !is_moving {
            let (looks, cpu) = (before.map_or(1, |(looks, _)| looks + 1), cpu_seconds());
            let is_idle =
                before.is_some_and(|(_, before)| cpu - before < 0.75 * self.jobs as f64 * INTERVAL.as_secs_f64());
            (self.wants_another, self.stall) = (is_idle || looks % LOOKS_AT_SPINNING == 0, Some((looks, cpu)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stalled_worker_takes_more_at_once_only_if_its_cores_are_free() {
        for (cpu_per_look, taken) in [(0.0, 19), (0.2, 1)] {
            let (mut pace, mut held) = (Pace::new(2), 0);
            for look in 0..=LOOKS_AT_SPINNING {
                for _ in 0..pace.ask(held) {
                    pace.leased();
                    held += 1;
                }
                pace.look(false, || f64::from(look) * cpu_per_look);
            }
            assert_eq!(held, 4 + taken);
        }
    }
}
