//! A job as its scheduler sees it.

use std::time::Duration;

use super::alarms::Alarm;
use super::attempt::{Attempt, AttemptId};
use super::count::Blame;
use super::failure::{Failure, SchedulerError};
use super::options::Failover;
use super::outbox::Command;
use super::parts::Parts;
use super::state::{JobState, TaskState};
use super::steps::recovery::{self, Incident};
use super::steps::{layout, schedule};
use crate::graph::{EdgeId, ExecutionGraph, JobGraph, Reads, RegionId, TaskId, Vertex, VertexId};
use crate::pool::Ground;
use crate::time::Timestamp;
use crate::{Profile, WorkerRef};

/// A job as its [`Scheduler`](crate::job::Scheduler) sees and steers it.
///
/// | To | Call |
/// |---|---|
/// | Decide all parallelisms, at the start or for a rescale | [`lay_out`](Self::lay_out), [`lay_out_as_configured`](Self::lay_out_as_configured) |
/// | Decide one vertex late, and what its tasks read | [`set_subpartitions`](Self::set_subpartitions), [`lay_out_vertex`](Self::lay_out_vertex) |
/// | Run tasks together in shared slots | [`schedule`](Self::schedule), [`schedule_region`](Self::schedule_region), [`schedule_all`](Self::schedule_all) |
/// | Run a task in its own slot | [`schedule_alone`](Self::schedule_alone) |
/// | Race a task against a further attempt | [`enable_concurrent_attempts`](Self::enable_concurrent_attempts) at the start, then `schedule_alone` again |
/// | Stop everything without counting a failure | [`restart_all`](Self::restart_all) |
/// | Learn how many slots the job may have | [`declare`](Self::declare), [`share`](Self::share) |
/// | Keep attempts off a worker | [`block_worker`](Self::block_worker), [`suspect_worker`](Self::suspect_worker) |
/// | Act later | [`set_timer`](Self::set_timer), [`cancel_timer`](Self::cancel_timer) |
///
/// Calls that change something check their arguments and return an error. Calls that only look
/// panic on a vertex or task that is not there, unless their answer is an `Option` or a list.
///
/// ```
/// use slotwheel::graph::{JobGraph, JobType, Vertex};
/// use slotwheel::job::Job;
/// use slotwheel::scheduler::DefaultScheduler;
///
/// let (pool, _driver) = slotwheel::Pool::builder().build()?;
/// let mut graph = JobGraph::builder("five tasks", JobType::Batch);
/// let work = graph.vertex(Vertex::new("work").with_parallelism(5));
/// let job = Job::new(graph.build()?, DefaultScheduler::new(), pool.client(1))?;
///
/// let cx = job.context();
/// assert_eq!(cx.execution().parallelism(work), Some(5));
/// assert_eq!((cx.finished_tasks(work), cx.held_slots()), (0, 0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Context {
    pub(super) parts: Parts,
}

/// Looking.
impl Context {
    /// The time on the pool's clock when the host last gave the job something to do.
    pub fn now(&self) -> Timestamp {
        self.parts.outbox.now()
    }

    /// The job's state.
    pub fn state(&self) -> JobState {
        self.parts.lifecycle.state()
    }

    /// The job's graph.
    #[inline]
    pub fn graph(&self) -> &JobGraph {
        self.parts.tasks.graph()
    }

    /// The graph as it is laid out now.
    #[inline]
    pub fn execution(&self) -> &ExecutionGraph {
        self.parts.tasks.execution()
    }

    /// Whether no attempt is live and no task is restarting.
    pub fn is_quiet(&self) -> bool {
        self.parts.is_quiet()
    }

    /// The state of a task that is laid out.
    #[inline]
    pub fn task_state(&self, task: TaskId) -> TaskState {
        self.parts.tasks.row(task).state()
    }

    /// The attempts of `task` that have not ended, newest first.
    pub fn attempts(&self, task: TaskId) -> impl Iterator<Item = Attempt> {
        self.parts.tasks.attempts(task)
    }

    /// Every attempt that has not ended. A host can check these against what its workers run.
    pub fn live_attempts(&self) -> impl Iterator<Item = Attempt> {
        self.parts.tasks.live().map(|(_, attempt)| attempt)
    }

    pub(crate) fn has_regions_apart(&self) -> bool {
        self.parts.options.regions_apart
    }

    /// Whether the tasks of `vertex` may have several attempts at once, which none may before
    /// [`enable_concurrent_attempts`](Self::enable_concurrent_attempts).
    pub fn allows_concurrent_attempts(&self, vertex: VertexId) -> bool {
        self.parts.tasks.is_raceable(vertex)
    }

    /// The same as [`Job::result`](crate::job::Job::result).
    pub fn result(&self, task: TaskId) -> Option<(AttemptId, WorkerRef)> {
        self.parts.tasks.result(task)
    }

    /// How many tasks of `vertex` are finished.
    #[inline]
    pub fn finished_tasks(&self, vertex: VertexId) -> u32 {
        self.parts.tasks.counts(vertex).finished
    }

    /// How many slots the job holds, those kept for restarting tasks included.
    pub fn held_slots(&self) -> u32 {
        self.parts.slots.places().held() as u32
    }

    /// How many slots of `profile` the job may have, those that it holds included. Zero until the
    /// pool has answered [`declare`](Self::declare).
    pub fn share(&self, profile: &Profile) -> u32 {
        let slots =
            self.parts.slots.lanes().profile(profile).map(|profile| self.parts.share.of(profile));
        slots.unwrap_or(0).try_into().unwrap_or(u32::MAX)
    }

    /// The checkpoint or savepoint that a task would resume from now.
    pub fn latest_checkpoint(&self) -> Option<u64> {
        self.parts.checkpoints.latest()
    }
}

/// Steering.
impl Context {
    /// Lays every vertex out at the parallelism given for it, with every task `Created`.
    ///
    /// This can be done again whenever the job [is quiet](Self::is_quiet). Slots that were kept
    /// pass to the new layout. Of too many, it gives up first those that other jobs need and that
    /// only they can use, and then those that the pool's placement would choose last.
    ///
    /// # Errors
    ///
    /// If the job is not quiet, a parallelism is zero or above its vertex's maximum, or the job
    /// would be too large.
    pub fn lay_out(
        &mut self,
        mut parallelism: impl FnMut(VertexId, &Vertex) -> u32,
    ) -> Result<(), SchedulerError> {
        layout::replace(&mut self.parts, |id, vertex| Ok(parallelism(id, vertex)))
    }

    /// As [`lay_out`](Self::lay_out), with each vertex at its own parallelism.
    ///
    /// # Errors
    ///
    /// If the job is not quiet, or a parallelism is open.
    pub fn lay_out_as_configured(&mut self) -> Result<(), SchedulerError> {
        layout::replace(&mut self.parts, |_, vertex| vertex.fixed_parallelism())
    }

    /// Lays out one more vertex. Each of its tasks is a region, and runs in a slot of its own.
    ///
    /// `reads` says what the tasks read from some inputs; the others get the standard wiring.
    ///
    /// In a [resumed](super::Job::resume) job, a layout that the record has stands in place of the
    /// one given. So read the parallelism back from the [`execution`](Self::execution).
    ///
    /// # Errors
    ///
    /// If the vertex is laid out already, has a pipelined edge or a producer that is not laid
    /// out, or if `parallelism` or `reads` do not suit it.
    pub fn lay_out_vertex(
        &mut self,
        vertex: VertexId,
        parallelism: u32,
        reads: Vec<(EdgeId, Reads)>,
    ) -> Result<(), SchedulerError> {
        layout::add_vertex(&mut self.parts, vertex, parallelism, reads)
    }

    /// Sets how many subpartitions each producer writes to `edge`, which is needed while the
    /// consumer's parallelism is open. The next [`lay_out`](Self::lay_out) undoes it.
    ///
    /// # Errors
    ///
    /// If `count` is zero, or a task of the producer has been scheduled.
    pub fn set_subpartitions(&mut self, edge: EdgeId, count: u32) -> Result<(), SchedulerError> {
        layout::set_subpartitions(&mut self.parts, edge, count)
    }

    /// Starts an attempt of each task, in shared slots. They are deployed together, once all have
    /// a slot. Tasks from [`lay_out_vertex`](Self::lay_out_vertex) each go by themselves.
    ///
    /// It is for the scheduler to see that their inputs can be read.
    ///
    /// # Errors
    ///
    /// Unless every task is `Created`.
    pub fn schedule(&mut self, tasks: &[TaskId]) -> Result<(), SchedulerError> {
        schedule::together(&mut self.parts, tasks.len(), |_, at| tasks[at])
    }

    /// [Schedules](Self::schedule) the tasks of `region`.
    ///
    /// # Errors
    ///
    /// Unless they are all `Created`.
    pub fn schedule_region(&mut self, region: RegionId) -> Result<(), SchedulerError> {
        if region.index() >= self.execution().regions().len() {
            return Err(SchedulerError::UnknownRegion(region));
        }
        let task_at = |execution: &ExecutionGraph, at: usize| execution.region_tasks(region)[at];
        match *self.execution().region_tasks(region) {
            [task] => schedule::together(&mut self.parts, 1, |_, _| task),
            ref tasks => {
                let count = tasks.len();
                schedule::together(&mut self.parts, count, task_at)
            }
        }
    }

    /// [Schedules](Self::schedule) every task that is laid out.
    ///
    /// # Errors
    ///
    /// Unless they are all `Created`.
    pub fn schedule_all(&mut self) -> Result<(), SchedulerError> {
        let tasks: Vec<_> = self.parts.tasks.all().collect();
        self.schedule(&tasks)
    }

    /// Starts an attempt of `task` in a slot of its own.
    ///
    /// For a `Live` task this is a further attempt. The first to finish wins and the job cancels
    /// the others. One that fails is counted by the restart strategy, but causes no failover
    /// while another may still finish.
    ///
    /// # Errors
    ///
    /// Unless the task is `Created`, or is `Live` and its vertex
    /// [allows concurrent attempts](Self::allows_concurrent_attempts).
    pub fn schedule_alone(&mut self, task: TaskId) -> Result<(), SchedulerError> {
        schedule::alone(&mut self.parts, task)
    }

    /// Lets tasks have concurrent attempts, unless their vertex forbids it, has an input that can
    /// be read only once, or has a pipelined output. Since any attempt of such a task may lose,
    /// the task has no [`result`](Self::result) until it has finished.
    ///
    /// # Errors
    ///
    /// Unless the job [is quiet](Self::is_quiet), as it is at the start.
    pub fn enable_concurrent_attempts(&mut self) -> Result<(), SchedulerError> {
        if !self.is_quiet() {
            return Err(SchedulerError::NotQuiet);
        }
        self.parts.tasks.allow_races();
        Ok(())
    }

    /// Restarts every task, as for a rescale: there is no backoff, and the restart strategy does
    /// not count it. `on_failover` and `on_tasks_reset` follow, even if no task had started.
    ///
    /// Returns false, and does nothing, if the job is stopping or ending.
    pub fn restart_all(&mut self) -> bool {
        let allowed = !self.parts.lifecycle.is_ending() && self.state() != JobState::Stopping;
        if allowed {
            recovery::restart_all(&mut self.parts);
        }
        allowed
    }

    /// Fails `task` over as if all its attempts had failed. It may have finished, as when its
    /// result turns out to be wrong.
    ///
    /// # Errors
    ///
    /// Unless the task is `Live` or `Finished`.
    pub fn fail_task(
        &mut self,
        task: TaskId,
        cause: impl Into<String>,
    ) -> Result<(), SchedulerError> {
        self.parts.lifecycle.check_active()?;
        schedule::check_state(&self.parts.tasks, task, &[TaskState::Live, TaskState::Finished])?;
        let cause = cause.into();
        let hopeful = self.attempts(task).filter(|attempt| attempt.state.may_finish());
        let attempt = (self.result(task).map(|(id, _)| id))
            .or(hopeful.last().map(|attempt| attempt.id))
            .unwrap_or(AttemptId::new(task, 0));
        let incident = Incident::new(Failure::Task { attempt, cause }, Blame::Job);
        recovery::recover(&mut self.parts, Some(&[task]), incident);
        Ok(())
    }

    /// Overrides [`JobOptions::failover`](crate::job::JobOptions::failover).
    pub fn set_failover(&mut self, failover: Failover) {
        self.parts.options.failover = failover;
    }

    /// Overrides [`JobOptions::request_timeout`](crate::job::JobOptions::request_timeout), for
    /// requests that have yet to be made. [`Duration::MAX`] is never.
    pub fn set_request_timeout(&mut self, timeout: Duration) {
        self.parts.options.request_timeout = Some(timeout);
    }

    /// Gives back the slots that were [kept](crate::job::JobOptions::keep_slots) for restarting
    /// tasks. A scheduler should do so if it will not schedule those tasks soon.
    pub fn release_kept_slots(&mut self) {
        self.parts.slots.places_mut().release_kept();
    }

    /// Tells the pool how many slots of `profile` the job can run with and how many it would
    /// like, without asking for any. `on_share_changed` follows.
    ///
    /// A profile that none of the job's sharing groups has is ignored.
    pub fn declare(&mut self, profile: &Profile, sufficient: u32, desired: u32) {
        if let Some(profile) = self.parts.slots.lanes().profile(profile) {
            let demand = sufficient as usize..=desired.max(sufficient) as usize;
            self.parts.outbox.command(Command::Declare(profile.clone(), demand));
        }
    }

    /// Keeps new attempts of every job off `worker` until then. Running ones are left alone.
    pub fn block_worker(&mut self, worker: WorkerRef, until: Timestamp) {
        self.parts.outbox.command(Command::Block(worker, until));
    }

    /// [Blocks](Self::block_worker) `worker` on suspicion, which the pool weighs against the needs
    /// of all jobs. It blocks no more than half of its workers that way, or one if it has just one.
    /// And it lifts the block within 20 s if some request could not be served without that worker.
    ///
    /// A further call replaces the last, so a time that has passed withdraws the suspicion.
    pub fn suspect_worker(&mut self, worker: WorkerRef, until: Timestamp) {
        self.parts.outbox.command(Command::Suspect(worker, until, Ground::Scheduler));
    }

    /// Has `on_timer` called with `tag` once it is `at`. Setting a tag again moves its timer.
    /// [`Timestamp::MAX`] is never.
    pub fn set_timer(&mut self, tag: u64, at: Timestamp) {
        self.parts.alarms.set(Alarm::Scheduler(tag), at);
    }

    /// Cancels the timer of `tag`, if it has one.
    pub fn cancel_timer(&mut self, tag: u64) {
        self.parts.alarms.cancel(Alarm::Scheduler(tag));
    }
}

/// For the built-in schedulers.
impl Context {
    /// Makes room for so many more attempts and bulks, so that the tables grow only once.
    pub(crate) fn make_room(&mut self, attempts: usize, bulks: usize) {
        schedule::make_room(&mut self.parts, attempts, bulks);
    }

    /// Promises the pool to lay the job out anew whenever it [must swap](Self::must_swap). The pool
    /// answers with the job's share after each such layout.
    pub(crate) fn offer_swaps(&mut self) {
        self.parts.options.swaps = true;
        self.parts.outbox.command(Command::OfferSwaps);
    }

    /// Whether the job restarts or waits because it has been preempted.
    pub(crate) fn is_preempted(&self) -> bool {
        self.parts.preempted.is_recent()
    }

    /// Takes note that the job runs again.
    pub(crate) fn end_preemption(&mut self) {
        self.parts.preempted.note_running();
    }

    /// Whether the job holds slots that another job's share needs, where others would do for it.
    /// The next [`lay_out`](Self::lay_out) gives them back.
    pub(crate) fn must_swap(&self) -> bool {
        let Parts { slots, share, outlook, .. } = &self.parts;
        slots.places().wanted_back(&share.wanted_back, slots.lanes(), outlook).next().is_some()
    }
}
