//! What one repetition of a workload is given and gives back, and the stopwatches it uses.

use std::any::Any;
use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::Result;
use hdrhistogram::Histogram;

/// Operations between two looks at the stopwatch.
pub(super) const BATCH: u32 = 2048;
/// The records that one poll may touch.
pub(super) const POLL_BUDGET: usize = 4096;

pub(super) struct Setting<'a> {
    pub(super) size: usize,
    pub(super) threads: &'a [usize],
    /// How long to time a repeated operation.
    pub(super) period: Duration,
    /// Figures that cannot vary, and counts of all slots, are taken in the first round only.
    pub(super) first_round: bool,
    /// What the trial before has set up and this one may reuse.
    pub(super) leftover: &'a Cell<Option<Box<dyn Any>>>,
}

pub(super) struct Figure {
    pub(super) threads: usize,
    pub(super) metric: &'static str,
    pub(super) value: f64,
}

pub(super) type Sample = Vec<Figure>;
/// One repetition of one workload on one subject. It fails if the subject's results are wrong.
pub(super) type Measure = fn(&Setting<'_>) -> Result<Sample>;

pub(super) fn figures(
    threads: usize,
    values: impl IntoIterator<Item = (&'static str, f64)>,
) -> Sample {
    values.into_iter().map(|(metric, value)| Figure { threads, metric, value }).collect()
}

pub(super) fn nanos(duration: Duration) -> f64 {
    duration.as_nanos() as f64
}

pub(super) fn timed<R>(work: impl FnOnce() -> R) -> (R, Duration) {
    let start = Instant::now();
    let result = work();
    (result, start.elapsed())
}

/// Repeats `operation` for at least `period`, and gives its mean time in nanoseconds.
pub(super) fn mean_nanos(
    period: Duration,
    mut operation: impl FnMut() -> Result<()>,
) -> Result<f64> {
    let start = Instant::now();
    let mut done = 0u64;
    loop {
        // Batches start small, since one operation may take longer than the period.
        let batch = done.clamp(1, BATCH.into());
        for _ in 0..batch {
            operation()?;
        }
        done += batch;
        let elapsed = start.elapsed();
        if elapsed >= period {
            return Ok(nanos(elapsed) / done as f64);
        }
    }
}

pub(super) struct Latencies(Histogram<u64>);

impl Latencies {
    pub(super) fn new() -> Self {
        const MINUTE: u64 = 60_000_000_000;
        Self(Histogram::new_with_max(MINUTE, 3).expect("the bounds are valid"))
    }

    #[inline]
    pub(super) fn record(&mut self, latency: Duration) {
        self.0.saturating_record(latency.as_nanos() as u64);
    }

    pub(super) fn merged(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Self::new();
        parts.into_iter().for_each(|part| all.0 += part.0);
        all
    }

    pub(super) fn percentiles(&self) -> [(&'static str, f64); 4] {
        [("p50_ns", 0.5), ("p99_ns", 0.99), ("p999_ns", 0.999), ("p9999_ns", 0.9999)]
            .map(|(metric, quantile)| (metric, self.0.value_at_quantile(quantile) as f64))
    }
}
