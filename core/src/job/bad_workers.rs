//! Where tasks have failed, so that they are tried elsewhere and a bad worker can be blocked.

use std::collections::VecDeque;
use std::time::Duration;

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::WorkerRef;
use crate::graph::TaskId;
use crate::time::Timestamp;

/// A task keeps away from this many workers at most, the latest.
const MAX_AVOIDED: usize = 8;
/// How many slots a task may turn down before they are given back.
const MAX_DECLINED: u32 = 256;

pub(super) type Avoided = SmallVec<[WorkerRef; MAX_AVOIDED]>;

/// See [`JobOptions::block_failing_workers`](super::JobOptions::block_failing_workers).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct BlockRule {
    pub(super) tasks: u32,
    pub(super) duration: Duration,
}

#[derive(Debug, Default)]
struct History {
    /// Each with whether the task has failed there more than once. The latest is last.
    workers: SmallVec<[(WorkerRef, bool); 1]>,
    /// When it first turned a slot down since its last failure.
    declining_since: Option<Timestamp>,
    /// How many it has turned down in this round.
    declined: (u32, u32),
}

#[derive(Debug)]
pub(super) struct BadWorkers {
    /// A streaming task goes back to its state instead.
    moves_tasks: bool,
    by_task: HashMap<TaskId, History>,
    round: u32,
    rule: Option<BlockRule>,
    /// For the rule: the last different tasks that failed on each worker, oldest first.
    by_worker: HashMap<WorkerRef, VecDeque<(TaskId, Timestamp)>>,
}

impl BadWorkers {
    pub(super) fn new(moves_tasks: bool, rule: Option<BlockRule>) -> Self {
        Self { moves_tasks, by_task: HashMap::new(), round: 0, rule, by_worker: HashMap::new() }
    }

    /// If so, no task avoids any worker.
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.by_task.is_empty()
    }

    /// Gives the time until which to block the worker, if the rule calls for that.
    pub(super) fn note_failure(
        &mut self,
        task: TaskId,
        worker: WorkerRef,
        now: Timestamp,
    ) -> Option<Timestamp> {
        if self.moves_tasks {
            let History { workers, declining_since, .. } = self.by_task.entry(task).or_default();
            let earlier = workers.iter().position(|entry| entry.0 == worker);
            let oldest = (workers.len() == MAX_AVOIDED).then_some(0);
            earlier.or(oldest).map(|position| workers.remove(position));
            workers.push((worker, earlier.is_some()));
            *declining_since = None;
        }
        let BlockRule { tasks, duration } = self.rule?;
        let is_recent = |&(_, at): &(TaskId, Timestamp)| now.duration_since(at) <= duration;
        if self.by_worker.len() == self.by_worker.capacity() {
            self.by_worker.retain(|_, failures| failures.back().is_some_and(is_recent));
            self.by_worker.reserve(self.by_worker.len());
        }
        let failures = self.by_worker.entry(worker).or_default();
        failures.retain(|failure| failure.0 != task && is_recent(failure));
        failures.push_back((task, now));
        let is_bad = failures.len() >= tasks as usize;
        failures.pop_front_if(|_| is_bad).map(|_| now + duration)
    }

    /// The workers where `task` has failed.
    pub(super) fn avoided_by(&self, task: TaskId) -> Avoided {
        self.workers(task).map(|(worker, _)| worker).collect()
    }

    /// Those of them where it has failed more than once.
    pub(super) fn shunned_by(&self, task: TaskId) -> Avoided {
        self.workers(task)
            .filter_map(|(worker, is_repeated)| is_repeated.then_some(worker))
            .collect()
    }

    /// Counts a slot that `task` turns down, unless it has been doing so for `patience`.
    pub(super) fn may_decline(&mut self, task: TaskId, now: Timestamp, patience: Duration) -> bool {
        let Some(history) = self.by_task.get_mut(&task) else { return false };
        let (round, earlier) = history.declined;
        history.declined = (self.round, if round == self.round { earlier + 1 } else { 1 });
        let until = *history.declining_since.get_or_insert(now) + patience;
        history.declined.1 <= MAX_DECLINED && now < until && until < Timestamp::MAX
    }

    /// The slots that were turned down have been given back.
    pub(super) fn end_round(&mut self) {
        self.round = self.round.wrapping_add(1);
    }

    #[inline]
    pub(super) fn forget(&mut self, task: TaskId) {
        if !self.by_task.is_empty() {
            self.by_task.remove(&task);
        }
    }

    fn workers(&self, task: TaskId) -> impl Iterator<Item = (WorkerRef, bool)> {
        self.by_task.get(&task).into_iter().flat_map(|history| history.workers.iter().copied())
    }
}
