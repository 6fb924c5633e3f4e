//! From a failure to the reset of the tasks that it affects.

use std::time::Duration;

use super::queues::Hook;
use super::tables::{Context, PendingFailover};
use crate::graph::{EdgeId, Exchange, TaskId};
use crate::job::action::Outcome;
use crate::job::alarms::Alarm;
use crate::job::attempt::{AttemptId, AttemptState};
use crate::job::failure::Failure;
use crate::job::observer::Note;
use crate::job::options::Failover;
use crate::job::state::{JobState, TaskState};

impl Context {
    /// Ends attempts for one cause, which counts as one failure. Those that were being canceled
    /// end as canceled, and do not count.
    pub(in crate::job) fn fail_attempts(&mut self, attempts: &[AttemptId], failure: Failure) {
        let mut failed = Vec::new();
        for &id in attempts {
            let Some(key) = self.tasks.find(id) else { continue };
            match self.tasks.live[key].attempt.state {
                AttemptState::Canceling => self.confirm_canceled(key),
                AttemptState::Failed => {}
                _ => failed.push((key, self.set_attempt_state(key, AttemptState::Failed))),
            }
        }
        if failed.is_empty() {
            return;
        }
        let is_hopeless =
            |&task: &TaskId| !self.has_successor(task) || self.tasks.lost_input(task).is_some();
        let hopeless: Vec<_> = failed.iter().map(|(_, a)| a.task()).filter(is_hopeless).collect();
        self.hooks.extend(failed.iter().map(|&(_, attempt)| Hook::Failed(attempt)));
        // They retire only once their tasks are restarting, so that their slots can be kept.
        self.recover(Some(&hopeless), failure);
        failed.into_iter().for_each(|(key, _)| self.retire(key));
    }

    /// Whether another attempt can stand in for one that has failed. Consumers that started before
    /// the task finished count on its having a slot, and might keep it from getting another.
    fn has_successor(&self, task: TaskId) -> bool {
        let graph = self.graph();
        let mut outputs = graph.outputs(task.vertex).iter().map(|&edge| graph.edge(edge));
        let may_wait = outputs.all(|edge| edge.exchange() == Exchange::Blocking);
        let mut states = self.attempts(task).map(|attempt| attempt.state);
        states.any(|state| if may_wait { state.may_finish() } else { state.is_deployed() })
    }

    /// As [`fail_attempts`](Self::fail_attempts), but every task restarts and no slot is kept.
    pub(super) fn fail_and_start_afresh(&mut self, attempts: &[AttemptId], failure: Failure) {
        let usual = std::mem::replace(&mut self.options.failover, Failover::Full);
        self.fail_attempts(attempts, failure);
        self.options.failover = usual;
        if let Some(failover) = self.failovers.get_mut(&self.last_failover) {
            failover.keeps_slots = false;
        }
    }

    /// Asks the restart strategy, then restarts what `failed` affects, or with `None` everything.
    pub(super) fn recover(&mut self, failed: Option<&[TaskId]>, failure: Failure) {
        if self.outcome.is_some() {
            return;
        }
        let Some(restart) = self.restarts.on_failure(self.now) else {
            return self.begin_ending(Outcome::Failed(failure));
        };
        self.note(|| Note::Failure(failure, Some(restart)));
        let tasks = match (failed, self.options.failover) {
            (Some([]), _) => return,
            (Some(failed), Failover::Region) => self.affected_tasks(failed),
            _ => self.started_tasks(),
        };
        self.begin_failover(tasks, restart.delay);
    }

    pub(super) fn started_tasks(&self) -> Vec<TaskId> {
        self.tasks.all().filter(|&task| self.task_state(task) != TaskState::Created).collect()
    }

    fn affected_tasks(&self, failed: &[TaskId]) -> Vec<TaskId> {
        let tasks = &self.tasks;
        // A vertex that has not started matters only if it needs a partition to be made again.
        // Skipping it keeps a failure in the first stage of a large job from walking the rest.
        let skip_unstarted = !self.has_selective_edge && !self.is_loss_ahead();
        tasks.execution.failover(
            failed,
            &tasks.lost,
            |task| tasks.row(task).state != TaskState::Created,
            |vertex| !skip_unstarted || tasks.counts(vertex).started > 0,
        )
    }

    /// Whether a vertex that has tasks yet to start reads an edge with a lost partition.
    fn is_loss_ahead(&self) -> bool {
        let lost = &self.tasks.lost;
        let next_edge = |edge: &EdgeId| Some(lost.range((*edge, u32::MAX)..).next()?.0);
        std::iter::successors(lost.first().map(|first| first.0), next_edge).any(|edge| {
            let consumer = self.graph().edge(edge).consumer();
            (self.tasks.counts(consumer).started as usize) < self.execution().tasks(consumer).len()
        })
    }

    /// Cancels `tasks`, to be reset after `delay` and after their attempts have ended.
    pub(super) fn begin_failover(&mut self, tasks: Vec<TaskId>, delay: Duration) {
        // One that found no task started has none to lose to this one, and must not outlast it.
        if self.failovers.get(&self.last_failover).is_some_and(|last| last.owned == 0) {
            self.abandon(self.last_failover);
        }
        self.last_failover = self.last_failover.wrapping_add(1);
        let id = self.last_failover;
        let mut awaited = 1;
        for &task in &tasks {
            let attempts = self.tasks.keys(task).count();
            let row = self.tasks.row(task);
            if row.state == TaskState::Restarting {
                self.take_over_from(row.failover, attempts);
            }
            self.tasks.mark_restarting(task, id);
            awaited += attempts;
        }
        let keeps_slots = self.options.keep_slots;
        let pending =
            PendingFailover { tasks: tasks.clone(), owned: tasks.len(), awaited, keeps_slots };
        self.failovers.insert(id, pending);
        self.abort_savepoint();
        self.set_state(JobState::Restarting);
        tasks.iter().for_each(|&task| self.cancel_attempts_of(task));
        self.hooks.push_front(Hook::Failover(tasks));
        if delay.is_zero() {
            self.stop_awaiting(id, 1);
        } else {
            self.alarms.set(Alarm::Backoff(id), self.now + delay);
        }
    }

    /// Takes one task, which has this many live attempts, away from an earlier failover.
    fn take_over_from(&mut self, id: u32, attempts: usize) {
        let Some(earlier) = self.failovers.get_mut(&id) else { return };
        earlier.owned -= 1;
        if earlier.owned == 0 {
            self.abandon(id);
        } else if attempts > 0 {
            self.stop_awaiting(id, attempts);
        }
    }

    fn abandon(&mut self, id: u32) {
        self.failovers.remove(&id);
        self.alarms.cancel(Alarm::Backoff(id));
    }

    pub(super) fn stop_awaiting(&mut self, id: u32, count: usize) {
        if let Some(failover) = self.failovers.get_mut(&id) {
            failover.awaited -= count;
            if failover.awaited == 0 {
                self.hooks.push_back(Hook::Reset(id));
            }
        }
    }

    /// Makes the tasks of a failover `Created`, unless later ones have claimed them all.
    pub(in crate::job) fn reset(&mut self, id: u32) -> Option<Vec<TaskId>> {
        let mut tasks = self.failovers.remove(&id)?.tasks;
        tasks.retain(|&task| self.tasks.row(task).failover == id);
        tasks.iter().for_each(|&task| self.tasks.set_state(task, TaskState::Created));
        if self.failovers.is_empty() {
            self.set_state(JobState::Running);
        }
        Some(tasks)
    }
}
