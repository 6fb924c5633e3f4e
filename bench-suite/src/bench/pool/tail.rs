//! The `tail-*` workloads: latency under an open loop.
//!
//! Operations fall due on a fixed schedule, and each is timed from when it was due. A stall
//! therefore counts against every operation that it held up, not only the one that met it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Barrier, OnceLock};
use std::time::{Duration, Instant};
use std::{hint, thread};

use anyhow::{Result, ensure};
use slotwheel::time::{Clock, CoarseClock, ManualClock};

use super::cycle::{Holder, alongside};
use super::subject::{SlotPool, idle_timeout};
use crate::bench::sample::{Latencies, Sample, Setting, figures};

pub(crate) const CROWD: usize = 16;
/// Between operations, over all threads.
const INTERVAL: Duration = Duration::from_micros(1);
/// A run lasts this many sample periods, so that its 99.99th percentile rests on many operations.
const PERIODS: u32 = 10;

pub(crate) fn steady<P: SlotPool>(setting: &Setting<'_>) -> Result<Sample> {
    Load { threads: 2, held_each: 1 }.apply::<P>(setting, CoarseClock::new(), || {}).map(first)
}

pub(crate) fn crowded<P: SlotPool>(setting: &Setting<'_>) -> Result<Sample> {
    Load { threads: CROWD, held_each: 1 }.apply::<P>(setting, CoarseClock::new(), || {}).map(first)
}

pub(crate) fn exhausted<P: SlotPool>(setting: &Setting<'_>) -> Result<Sample> {
    let load = Load { threads: 2, held_each: setting.size / 2 - 2 };
    load.apply::<P>(setting, CoarseClock::new(), || {}).map(first)
}

/// One client, so that on two cores the driver has the other.
pub(crate) fn expiry<P: SlotPool>(setting: &Setting<'_>) -> Result<Sample> {
    let timeout = idle_timeout(setting.size);
    let (load, clock) = (Load { threads: 1, held_each: 1 }, ManualClock::new());
    let (sample, expired) =
        load.apply::<P>(setting, clock.clone(), || clock.advance(2 * timeout))?;
    ensure!(expired > setting.size / 2, "only {expired} slots expired");
    Ok(sample)
}

fn first((sample, _expired): (Sample, usize)) -> Sample {
    sample
}

struct Load {
    threads: usize,
    held_each: usize,
}

impl Load {
    /// Runs the clients while this thread polls the driver every millisecond. `at_start` runs
    /// once they hold their slots. Also says how many slots expired.
    fn apply<P: SlotPool>(
        &self,
        setting: &Setting<'_>,
        clock: impl Clock,
        at_start: impl Fn() + Sync,
    ) -> Result<(Sample, usize)> {
        let (pool, mut driver) = P::filled(setting.size, clock)?;
        let mut expired = Vec::with_capacity(setting.size);
        let (ready, start) = (Barrier::new(self.threads), OnceLock::new());
        // Only tells the driver when to stop; the results come through joining.
        let running = AtomicUsize::new(self.threads);

        let length = setting.period * PERIODS;
        let client = |number: usize| {
            let (holder, mut latencies) =
                (Holder::new(&pool, self.held_each, number), Latencies::new());
            ready.wait();
            let start = *start.get_or_init(|| {
                at_start();
                Instant::now()
            });
            let outcome = holder.and_then(|mut holder| {
                let mut due = start + INTERVAL * number as u32;
                while due < start + length {
                    self.wait_until(due);
                    holder.step(|_, _| Ok(()))?;
                    latencies.record(due.elapsed());
                    due += INTERVAL * self.threads as u32;
                }
                Ok(holder)
            });
            running.fetch_sub(1, Ordering::Relaxed);
            // Giving many slots back would disturb the threads that are still being timed.
            ready.wait();
            outcome.map(|_| latencies)
        };
        let drive = || {
            while running.load(Ordering::Relaxed) > 0 {
                pool.poll_fully(&mut driver, &mut expired);
                thread::sleep(Duration::from_millis(1));
            }
        };
        let ((), latencies) = alongside(0..self.threads, client, drive)?;
        pool.poll_fully(&mut driver, &mut expired);
        pool.audit(setting.size, &expired)?;
        Ok((figures(self.threads, Latencies::merged(latencies).percentiles()), expired.len()))
    }

    fn wait_until(&self, due: Instant) {
        while Instant::now() < due {
            if self.threads == CROWD { thread::yield_now() } else { hint::spin_loop() }
        }
    }
}
