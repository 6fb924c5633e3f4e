//! `floor`: the least that claiming and releasing a shared word can cost.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use anyhow::{Result, ensure};

use super::sample::{Latencies, Sample, Setting, figures, mean_nanos, timed};

pub(super) fn two_cas(setting: &Setting<'_>) -> Result<Sample> {
    let word = AtomicU64::new(0);
    let word = black_box(&word);
    let pair = || {
        let claimed = word.compare_exchange(0, 1, SeqCst, SeqCst).is_ok();
        let released = word.compare_exchange(1, 0, SeqCst, SeqCst).is_ok();
        ensure!(claimed && released, "an uncontended compare-and-swap failed");
        Ok(())
    };
    let mean = mean_nanos(setting.period, pair)?;

    // These show how much of every other percentile is the stopwatch.
    let mut latencies = Latencies::new();
    mean_nanos(setting.period / 2, || {
        let (outcome, latency) = timed(pair);
        latencies.record(latency);
        outcome
    })?;
    Ok(figures(1, [("ns_per_op", mean)].into_iter().chain(latencies.percentiles())))
}
