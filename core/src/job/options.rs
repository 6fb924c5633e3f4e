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
    pub(super) regions_apart: bool,
    pub(super) request_timeout: Option<Duration>,
    pub(super) packing: Packing,
    pub(super) keep_slots: bool,
    pub(super) resume_from: Option<u64>,
    pub(super) block_rule: Option<(u32, Duration)>,
    pub(super) task_time_limit: Option<Duration>,
    pub(super) record: bool,
    /// Whether the scheduler restarts the job for slots that the pool wants back.
    pub(super) swaps: bool,
}

impl Default for JobOptions {
    fn default() -> Self {
        Self {
            restart_strategy: RestartStrategy::none(),
            failover: Failover::default(),
            regions_apart: false,
            request_timeout: None,
            packing: Packing::default(),
            keep_slots: true,
            resume_from: None,
            block_rule: None,
            task_time_limit: None,
            record: false,
            swaps: false,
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

    /// Whether each region asks for slots and fails by itself, as in Flink. Off by default.
    ///
    /// A lost worker then counts against the restart strategy once for each region that it takes
    /// down, and a streaming job runs those regions for which there are slots.
    pub fn regions_apart(self, regions_apart: bool) -> Self {
        Self { regions_apart, ..self }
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
    /// merely busy, or else until the request timeout. A slot on a worker that is draining or
    /// blocked is never kept.
    pub fn keep_slots(self, keep_slots: bool) -> Self {
        Self { keep_slots, ..self }
    }

    /// The savepoint or checkpoint that tasks resume from, until a later one completes.
    pub fn resume_from(self, checkpoint: u64) -> Self {
        Self { resume_from: Some(checkpoint), ..self }
    }

    /// Has a worker [blocked on suspicion](super::Context::suspect_worker) for `duration`, once so
    /// many different `tasks` have failed on it within that time. Off by default. Zero counts as 1.
    pub fn block_failing_workers(self, tasks: u32, duration: Duration) -> Self {
        Self { block_rule: Some((tasks, duration)), ..self }
    }

    /// How long an attempt may take from its deployment. One that takes longer is canceled, which
    /// counts as its failure. By default there is no limit.
    pub fn task_time_limit(self, limit: Duration) -> Self {
        Self { task_time_limit: Some(limit), ..self }
    }

    /// Whether the job writes a [record](super::Record) that it can be resumed from. Off by default.
    pub fn record(self, record: bool) -> Self {
        Self { record, ..self }
    }
}
