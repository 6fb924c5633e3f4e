//! What a scheduler can ask for.

use std::time::Duration;

use super::queues::{Command, Hook};
use super::tables::Context;
use crate::graph::{
    EdgeId, Exchange, ExecutionGraph, GraphError, Reads, RegionId, SharedSlots, TaskId, Vertex,
    VertexId,
};
use crate::job::alarms::Alarm;
use crate::job::attempt::AttemptId;
use crate::job::failure::{Failure, SchedulerError};
use crate::job::observer::Note;
use crate::job::options::Failover;
use crate::job::state::{JobState, TaskState};
use crate::time::Timestamp;
use crate::{Profile, WorkerRef};

impl Context {
    /// Lays every vertex out at the parallelism given for it, with every task `Created`.
    ///
    /// This can be done again whenever the job [is quiet](Self::is_quiet). Slots that were kept
    /// pass to the new layout, and those that it has no use for are released.
    ///
    /// # Errors
    ///
    /// If the job is not quiet, a parallelism is zero or above its vertex's maximum, or the job
    /// would be too large.
    pub fn lay_out(
        &mut self,
        mut parallelism: impl FnMut(VertexId, &Vertex) -> u32,
    ) -> Result<(), SchedulerError> {
        self.replace_layout(|id, vertex| Ok(parallelism(id, vertex)))
    }

    /// As [`lay_out`](Self::lay_out), with each vertex at its own parallelism.
    ///
    /// # Errors
    ///
    /// If the job is not quiet, or a parallelism is open.
    pub fn lay_out_as_configured(&mut self) -> Result<(), SchedulerError> {
        self.replace_layout(|_, vertex| vertex.fixed_parallelism())
    }

    fn replace_layout(
        &mut self,
        parallelism: impl FnMut(VertexId, &Vertex) -> Result<u32, GraphError>,
    ) -> Result<(), SchedulerError> {
        self.check_active()?;
        if !self.is_quiet() {
            return Err(SchedulerError::NotQuiet);
        }
        let graph = self.graph().clone();
        let execution = ExecutionGraph::lay_out(&graph, parallelism)?;
        self.slots.repack(SharedSlots::new(&execution, self.options.packing));
        self.tasks.replace(execution);
        self.hooks.retain(|hook| !matches!(hook, Hook::Failed(_)));
        for &vertex in graph.topological_order() {
            let parallelism = self.execution().tasks(vertex).len() as u32;
            self.note(|| Note::Layout(vertex, parallelism));
        }
        Ok(())
    }

    /// Lays out one more vertex. Each of its tasks is a region, and runs in a slot of its own.
    ///
    /// `reads` says what the tasks read from some inputs; the others get the standard wiring.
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
        self.check_active()?;
        self.tasks.execution.lay_out_vertex(vertex, parallelism, reads)?;
        self.tasks.add_rows(vertex);
        self.note(|| Note::Layout(vertex, parallelism));
        Ok(())
    }

    /// Sets how many subpartitions each producer writes to `edge`, which is needed while the
    /// consumer's parallelism is open. The next [`lay_out`](Self::lay_out) undoes it.
    ///
    /// # Errors
    ///
    /// If `count` is zero, or a task of the producer has been scheduled.
    pub fn set_subpartitions(&mut self, edge: EdgeId, count: u32) -> Result<(), SchedulerError> {
        let graph = self.graph();
        if count == 0
            || edge.index() >= graph.edges().len()
            || self.tasks.counts(graph.edge(edge).producer()).started > 0
        {
            return Err(SchedulerError::Subpartitions(edge));
        }
        self.tasks.execution.set_subpartitions(edge, count);
        Ok(())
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
        self.schedule_each(tasks.len(), |_, at| tasks[at])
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
        match *self.execution().region_tasks(region) {
            [task] => self.schedule_each(1, |_, _| task),
            ref tasks => {
                self.schedule_each(tasks.len(), |execution, at| execution.region_tasks(region)[at])
            }
        }
    }

    /// [Schedules](Self::schedule) every task that is laid out.
    ///
    /// # Errors
    ///
    /// Unless they are all `Created`.
    pub fn schedule_all(&mut self) -> Result<(), SchedulerError> {
        let tasks: Vec<_> = self.tasks.all().collect();
        self.schedule(&tasks)
    }

    /// Makes room for so many more attempts and bulks, so that the tables grow only once.
    pub(crate) fn make_room(&mut self, attempts: usize, bulks: usize) {
        self.slots.make_room(self.tasks.live.reserve(attempts), bulks);
    }

    #[inline]
    fn schedule_each(
        &mut self,
        count: usize,
        task_at: impl Fn(&ExecutionGraph, usize) -> TaskId,
    ) -> Result<(), SchedulerError> {
        self.check_active()?;
        // Marking as it checks is what finds a task that is named twice.
        for at in 0..count {
            let task = task_at(self.execution(), at);
            if let Err(error) = self.check_state(task, &[TaskState::Created]) {
                for marked in 0..at {
                    self.tasks.set_state(task_at(self.execution(), marked), TaskState::Created);
                }
                return Err(error);
            }
            self.tasks.set_state(task, TaskState::Live);
        }
        if count > 1 {
            self.make_room(count, 1);
        }
        let mut together = None;
        for at in 0..count {
            let task = task_at(self.execution(), at);
            let shared = self.slots.shared_slot(task);
            let bulk = self.enqueue(task, shared, shared.and(together));
            together = shared.map(|_| bulk).or(together);
        }
        Ok(())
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
        self.check_active()?;
        let state = self.check_state(task, &[TaskState::Created, TaskState::Live])?;
        if state == TaskState::Live && !self.allows_concurrent_attempts(task.vertex) {
            return Err(SchedulerError::WrongState { task, state });
        }
        self.tasks.set_state(task, TaskState::Live);
        self.enqueue(task, None, None);
        Ok(())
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
        let graph = self.graph();
        let exchange = |&edge: &EdgeId| graph.edge(edge).exchange();
        let raceable = graph.vertices().map(|(id, vertex)| {
            vertex.allows_concurrent_attempts()
                && graph.inputs(id).iter().map(exchange).all(Exchange::can_be_read_again)
                && graph.outputs(id).iter().all(|edge| exchange(edge) != Exchange::Pipelined)
        });
        self.tasks.raceable = raceable.collect();
        Ok(())
    }

    /// Begins an attempt in `bulk`, or else in a new one, and gives its bulk.
    #[inline(always)]
    fn enqueue(&mut self, task: TaskId, shared: Option<u32>, bulk: Option<u32>) -> u32 {
        let group = self.graph().sharing_group_of(task.vertex);
        let key = self.tasks.begin_attempt(task);
        let bulk = bulk.unwrap_or_else(|| self.slots.open_bulk(group));
        self.slots.join(bulk, key, group, shared);
        if self.notes.is_some() {
            let attempt = self.tasks.live[key].attempt;
            self.note(|| Note::Attempt(attempt));
        }
        bulk
    }

    /// Restarts every task, as for a rescale: there is no backoff, and the restart strategy does
    /// not count it. `on_failover` and `on_tasks_reset` follow, even if no task had started.
    ///
    /// Returns false, and does nothing, if the job is stopping or ending.
    pub fn restart_all(&mut self) -> bool {
        let allowed = self.outcome.is_none() && self.state != JobState::Stopping;
        if allowed {
            self.begin_failover(self.started_tasks(), Duration::ZERO);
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
        self.check_active()?;
        self.check_state(task, &[TaskState::Live, TaskState::Finished])?;
        let cause = cause.into();
        let hopeful = self.attempts(task).filter(|attempt| attempt.state.may_finish());
        let attempt = (self.result(task).map(|(id, _)| id))
            .or(hopeful.last().map(|attempt| attempt.id))
            .unwrap_or(AttemptId::new(task, 0));
        self.recover(Some(&[task]), Failure::Task { attempt, cause });
        Ok(())
    }

    /// Overrides [`JobOptions::failover`](crate::job::JobOptions::failover).
    pub fn set_failover(&mut self, failover: Failover) {
        self.options.failover = failover;
    }

    /// Overrides [`JobOptions::request_timeout`](crate::job::JobOptions::request_timeout), for
    /// requests that have yet to be made. [`Duration::MAX`] is never.
    pub fn set_request_timeout(&mut self, timeout: Duration) {
        self.options.request_timeout = Some(timeout);
    }

    /// Gives back the slots that were [kept](crate::job::JobOptions::keep_slots) for restarting
    /// tasks. A scheduler should do so if it will not schedule those tasks soon.
    pub fn release_kept_slots(&mut self) {
        self.slots.release_kept();
    }

    /// Tells the pool how many slots of `profile` the job can run with and how many it would
    /// like, without asking for any. `on_share_changed` follows.
    ///
    /// A profile that none of the job's sharing groups has is ignored.
    pub fn declare(&mut self, profile: &Profile, sufficient: u32, desired: u32) {
        if let Some(profile) = self.slots.profile(profile) {
            let demand = sufficient as usize..=desired.max(sufficient) as usize;
            self.commands.push(Command::Declare(profile.clone(), demand));
        }
    }

    /// Keeps new attempts of every job off `worker` until then. Running ones are left alone.
    pub fn block_worker(&mut self, worker: WorkerRef, until: Timestamp) {
        self.commands.push(Command::Block(worker, until));
    }

    /// Has `on_timer` called with `tag` once it is `at`. Setting a tag again moves its timer.
    pub fn set_timer(&mut self, tag: u64, at: Timestamp) {
        self.alarms.set(Alarm::Scheduler(tag), at);
    }

    /// Cancels the timer of `tag`, if it has one.
    pub fn cancel_timer(&mut self, tag: u64) {
        self.alarms.cancel(Alarm::Scheduler(tag));
    }

    fn check_active(&self) -> Result<(), SchedulerError> {
        if self.outcome.is_some() { Err(SchedulerError::Ending) } else { Ok(()) }
    }

    #[inline]
    fn check_state(
        &self,
        task: TaskId,
        allowed: &[TaskState],
    ) -> Result<TaskState, SchedulerError> {
        let Some(row) = self.tasks.get(task) else { return Err(SchedulerError::UnknownTask(task)) };
        if !allowed.contains(&row.state) {
            return Err(SchedulerError::WrongState { task, state: row.state });
        }
        Ok(row.state)
    }
}
