//! When so many tasks have failed on a worker that it should be blocked.

use std::collections::VecDeque;
use std::time::Duration;

use hashbrown::HashMap;

use crate::WorkerRef;
use crate::graph::TaskId;
use crate::time::Timestamp;

/// See [`JobOptions::block_failing_workers`](super::JobOptions::block_failing_workers).
#[derive(Debug)]
pub(super) struct BlockRule {
    tasks: usize,
    duration: Duration,
    /// The last different tasks that failed on each worker, oldest first.
    failures: HashMap<WorkerRef, VecDeque<(TaskId, Timestamp)>>,
}

impl BlockRule {
    pub(super) fn new((tasks, duration): (u32, Duration)) -> Self {
        Self { tasks: tasks as usize, duration, failures: HashMap::new() }
    }

    /// Whether a task has failed on `worker` lately.
    pub(super) fn has_doubts(&self, worker: WorkerRef, now: Timestamp) -> bool {
        let last = self.failures.get(&worker).and_then(VecDeque::back);
        last.is_some_and(|&(_, at)| now.duration_since(at) <= self.duration)
    }

    /// Gives the time until which to block the worker, if that is called for.
    pub(super) fn note_failure(
        &mut self,
        task: TaskId,
        worker: WorkerRef,
        now: Timestamp,
    ) -> Option<Timestamp> {
        let is_recent = |&(_, at): &(TaskId, Timestamp)| now.duration_since(at) <= self.duration;
        if self.failures.len() == self.failures.capacity() {
            self.failures.retain(|_, failures| failures.back().is_some_and(is_recent));
            self.failures.reserve(self.failures.len());
        }
        let failures = self.failures.entry(worker).or_default();
        failures.retain(|failure| failure.0 != task && is_recent(failure));
        failures.push_back((task, now));
        let is_bad = failures.len() >= self.tasks;
        failures.pop_front_if(|_| is_bad).map(|_| now + self.duration)
    }
}
