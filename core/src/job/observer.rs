//! Watching a job.

use super::attempt::Attempt;
use super::failure::Failure;
use super::restart::Restart;
use super::state::JobState;
use crate::SlotRef;
use crate::graph::VertexId;
use crate::time::Timestamp;

/// Hears of everything that happens in a job, for logs and metrics. `()` hears nothing.
///
/// The job calls it after it has done its own work. A panic passes on to the host and leaves the
/// job sound, so the host may catch it and go on.
///
/// ```
/// use slotwheel::graph::{JobGraph, JobType, Vertex};
/// use slotwheel::job::{Job, JobOptions, JobState, Observer};
/// use slotwheel::{Pool, scheduler::DefaultScheduler, time::Timestamp};
///
/// struct Latest(Option<JobState>);
///
/// impl Observer for Latest {
///     fn on_job_state(&mut self, _: Timestamp, state: JobState) {
///         self.0 = Some(state);
///     }
/// }
///
/// let (pool, _driver) = Pool::builder().build()?;
/// let mut graph = JobGraph::builder("watched", JobType::Batch);
/// graph.vertex(Vertex::new("work").with_parallelism(1));
/// let (graph, scheduler) = (graph.build()?, DefaultScheduler::new());
/// let mut job =
///     Job::with_options(graph, scheduler, pool.client(1), JobOptions::new(), Latest(None))?;
///
/// job.cancel();
/// assert_eq!(job.observer().0, Some(JobState::Canceled));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[allow(unused_variables)]
pub trait Observer {
    /// Asked once, at the start. If false, the job records nothing and calls no hook.
    fn is_enabled(&self) -> bool {
        true
    }

    /// The job has entered `state`.
    fn on_job_state(&mut self, now: Timestamp, state: JobState) {}

    /// An attempt has entered a new state.
    fn on_attempt(&mut self, now: Timestamp, attempt: &Attempt) {}

    /// There was a failure. `restart` is the strategy's answer; with `None` the job fails.
    fn on_failure(&mut self, now: Timestamp, failure: &Failure, restart: Option<Restart>) {}

    /// A vertex was laid out as `parallelism` tasks, for the first time or again.
    fn on_layout(&mut self, now: Timestamp, vertex: VertexId, parallelism: u32) {}

    /// The pool has recalled `slot` for another client. What still runs there at `deadline` is
    /// canceled, unless the recall ends first. A streaming job makes way at its next checkpoint, so
    /// this is a good moment to take one.
    fn on_preemption(&mut self, now: Timestamp, slot: SlotRef, deadline: Timestamp) {}
}

impl Observer for () {
    fn is_enabled(&self) -> bool {
        false
    }
}

/// A call to an observer that has yet to be made.
#[derive(Debug)]
pub(super) enum Note {
    State(JobState),
    Attempt(Attempt),
    Failure(Failure, Option<Restart>),
    Layout(VertexId, u32),
    Preemption(SlotRef, Timestamp),
}

impl Note {
    pub(super) fn deliver(self, now: Timestamp, observer: &mut impl Observer) {
        match self {
            Self::State(state) => observer.on_job_state(now, state),
            Self::Attempt(attempt) => observer.on_attempt(now, &attempt),
            Self::Failure(failure, restart) => observer.on_failure(now, &failure, restart),
            Self::Layout(vertex, parallelism) => observer.on_layout(now, vertex, parallelism),
            Self::Preemption(slot, deadline) => observer.on_preemption(now, slot, deadline),
        }
    }
}
