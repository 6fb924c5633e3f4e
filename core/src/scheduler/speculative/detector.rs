//! Telling slow attempts from the others, by what the finished tasks of their vertex took.

use std::time::Duration;

use crate::job::AttemptState;

/// What an attempt has taken so far, for how much data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaskTime {
    time: Duration,
    input_bytes: Option<u64>,
}

impl TaskTime {
    /// `time` runs from deployment. `input_bytes` is known for all tasks of a vertex, or for none.
    pub fn new(time: Duration, input_bytes: Option<u64>) -> Self {
        Self { time, input_bytes }
    }

    /// Milliseconds, or milliseconds a byte. Any time is infinitely long for no bytes.
    fn cost(self) -> f64 {
        let millis = self.time.as_millis() as f64;
        self.input_bytes.filter(|_| millis > 0.0).map_or(millis, |bytes| millis / bytes as f64)
    }
}

/// The rule by which [`Speculative`](crate::scheduler::Speculative) finds slow attempts. The
/// defaults are Flink's.
///
/// Once enough tasks of a vertex have finished, the median of the quickest of them, times a
/// multiplier, is the baseline. Where input sizes are known, times are compared per byte.
///
/// ```
/// use slotwheel::job::AttemptState::Running;
/// use slotwheel::scheduler::{SlowTaskDetector, TaskTime};
/// use std::time::Duration;
///
/// let minutes = |minutes| TaskTime::new(Duration::from_mins(minutes), None);
/// let detector = SlowTaskDetector::new();
/// assert!(detector.baseline(4, &[minutes(2), minutes(4)]).is_none());
///
/// let baseline = detector.baseline(4, &[minutes(2), minutes(4), minutes(5)]).unwrap();
/// assert!(!baseline.is_slow(Running, minutes(5)) && baseline.is_slow(Running, minutes(6)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct SlowTaskDetector {
    pub(super) lower_bound: Duration,
    ratio: f64,
    multiplier: f64,
}

impl Default for SlowTaskDetector {
    fn default() -> Self {
        Self { lower_bound: Duration::from_mins(1), ratio: 0.75, multiplier: 1.5 }
    }
}

impl SlowTaskDetector {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the time below which no attempt is slow. The default is 1 min.
    pub fn lower_bound(self, lower_bound: Duration) -> Self {
        Self { lower_bound, ..self }
    }

    /// Sets the part of a vertex's tasks that must finish first, from 0 to below 1. The default
    /// is 0.75.
    pub fn ratio(self, ratio: f64) -> Self {
        Self { ratio, ..self }
    }

    /// Sets the factor from the median to the baseline, above 0. The default is 1.5.
    pub fn multiplier(self, multiplier: f64) -> Self {
        Self { multiplier, ..self }
    }

    /// The baseline of a vertex with `parallelism` tasks, or `None` while too few have `finished`.
    pub fn baseline(&self, parallelism: u32, finished: &[TaskTime]) -> Option<Baseline> {
        if (finished.len() as f64 / f64::from(parallelism)) < self.ratio {
            return None;
        }
        let counted = ((f64::from(parallelism) * self.ratio).round() as usize).min(finished.len());
        let mut cost = 0.0;
        if counted > 0 {
            let mut ranked: Vec<_> = finished.iter().map(|task| task.cost()).zip(0..).collect();
            let by_cost =
                |a: &(f64, usize), b: &(f64, usize)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
            let median = finished[ranked.select_nth_unstable_by(counted / 2, by_cost).1.1];
            let millis = (median.time.as_millis() as f64 * self.multiplier) as u64;
            cost = TaskTime { time: Duration::from_millis(millis), ..median }.cost();
        }
        Some(Baseline { cost, lower_bound: self.lower_bound })
    }

    /// What is wrong with the settings, if anything.
    pub(super) fn flaw(&self) -> Option<&'static str> {
        let rules = [
            ((0.0..1.0).contains(&self.ratio), "the slow-task ratio must be from 0 to below 1"),
            (self.multiplier > 0.0, "the slow-task multiplier must be above 0"),
        ];
        rules.into_iter().find_map(|(holds, flaw)| (!holds).then_some(flaw))
    }
}

/// The pace that the attempts of one vertex are held to. See [`SlowTaskDetector`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Baseline {
    cost: f64,
    lower_bound: Duration,
}

impl Baseline {
    /// Whether an attempt is still under way, and at or past both this and the lower bound.
    pub fn is_slow(&self, state: AttemptState, taken: TaskTime) -> bool {
        use AttemptState::{Deploying, Initializing, Running, Scheduled};
        matches!(state, Scheduled | Deploying | Initializing | Running)
            && taken.time >= self.lower_bound
            && taken.cost() >= self.cost
    }
}
