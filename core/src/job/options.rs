//! The settings of a job.

use std::time::Duration;

use super::restart::RestartStrategy;
use crate::graph::Packing;

/// Which tasks restart after a failure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Failover {
    /// The failed task's region, every region that reads from a restarting one, and every region
    /// whose partition a restarting one needs and cannot read again.
    #[default]
    Region,
    /// All that have started.
    Full,
}

/// The settings of a job, for [`Job::with_options`](super::Job::with_options).
///
/// ```
/// use slotwheel::job::{Failover, JobOptions, RestartStrategy};
/// use std::time::Duration;
///
/// let three_tries = RestartStrategy::fixed_delay(3, Duration::from_secs(10));
/// let options = JobOptions::new().restart_strategy(three_tries).failover(Failover::Full);
/// assert_ne!(options, JobOptions::new());
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct JobOptions {
    pub(super) restart_strategy: RestartStrategy,
    pub(super) failover: Failover,
    pub(super) request_timeout: Option<Duration>,
    pub(super) packing: Packing,
    pub(super) keep_slots: bool,
    pub(super) resume_from: Option<u64>,
}

impl Default for JobOptions {
    fn default() -> Self {
        Self {
            restart_strategy: RestartStrategy::none(),
            failover: Failover::default(),
            request_timeout: None,
            packing: Packing::default(),
            keep_slots: true,
            resume_from: None,
        }
    }
}

impl JobOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether and when to restart after a failure. The default is never.
    pub fn restart_strategy(self, restart_strategy: RestartStrategy) -> Self {
        Self { restart_strategy, ..self }
    }

    /// Which tasks restart after a failure.
    pub fn failover(self, failover: Failover) -> Self {
        Self { failover, ..self }
    }

    /// How long tasks wait while too few slots exist. The default is the pool's.
    ///
    /// Slots that are busy but will come free keep them waiting without limit.
    pub fn request_timeout(self, timeout: Duration) -> Self {
        Self { request_timeout: Some(timeout), ..self }
    }

    /// How tasks are packed into shared slots.
    pub fn packing(self, packing: Packing) -> Self {
        Self { packing, ..self }
    }

    /// Whether restarting tasks hold on to their slots, so that they find their local state and
    /// nobody takes their place. On by default; it applies to streaming jobs whose edges are all
    /// pipelined.
    ///
    /// A job that then waits for a replacement holds the rest: while the slots that it lacks are
    /// merely busy, or else until the request timeout.
    pub fn keep_slots(self, keep_slots: bool) -> Self {
        Self { keep_slots, ..self }
    }

    /// The savepoint or checkpoint that tasks resume from, until a later one completes.
    pub fn resume_from(self, checkpoint: u64) -> Self {
        Self { resume_from: Some(checkpoint), ..self }
    }
}
