//! When so many tasks have failed on a worker that it should be blocked.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use hashbrown::HashMap;

use crate::WorkerRef;
use crate::graph::TaskId;
use crate::time::Timestamp;

/// How long the pool may take to hear of a suspicion and recall the worker's slots.
const TIME_TO_BLOCK: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
struct Doubts {
    /// The last different tasks that failed, oldest first.
    failures: VecDeque<(TaskId, Timestamp)>,
    /// When the job has last wanted the worker blocked, without a break.
    suspected: Range<Timestamp>,
}

/// See [`JobOptions::block_failing_workers`](super::JobOptions::block_failing_workers).
#[derive(Debug)]
pub(super) struct BlockRule {
    tasks: usize,
    duration: Duration,
    workers: HashMap<WorkerRef, Doubts>,
}

impl BlockRule {
    pub(super) fn new((tasks, duration): (u32, Duration)) -> Self {
        Self { tasks: tasks as usize, duration, workers: HashMap::new() }
    }

    /// Whether a task has failed on `worker` lately.
    pub(super) fn has_doubts(&self, worker: WorkerRef, now: Timestamp) -> bool {
        let last = self.workers.get(&worker).and_then(|doubts| doubts.failures.back());
        last.is_some_and(|&(_, at)| now.duration_since(at) <= self.duration)
    }

    /// Whether `worker` should have been blocked at that time. If it got an attempt all the same, the
    /// pool has lifted the block or refused it.
    pub(super) fn was_suspected(&self, worker: WorkerRef, at: Timestamp) -> bool {
        let suspected = self.workers.get(&worker).map(|doubts| &doubts.suspected);
        suspected.is_some_and(|time| time.start + TIME_TO_BLOCK < at && at < time.end)
    }

    /// Gives the time until which to block the worker, if that is called for.
    pub(super) fn note_failure(
        &mut self,
        task: TaskId,
        worker: WorkerRef,
        now: Timestamp,
    ) -> Option<Timestamp> {
        let is_recent = |&(_, at): &(TaskId, Timestamp)| now.duration_since(at) <= self.duration;
        if self.workers.len() == self.workers.capacity() {
            self.workers.retain(|_, doubts| {
                doubts.failures.back().is_some_and(is_recent) || now < doubts.suspected.end
            });
            self.workers.reserve(self.workers.len());
        }
        let Doubts { failures, suspected } = self.workers.entry(worker).or_default();
        failures.retain(|failure| failure.0 != task && is_recent(failure));
        failures.push_back((task, now));
        if failures.len() < self.tasks {
            return None;
        }
        failures.pop_front();
        let start = if suspected.contains(&now) { suspected.start } else { now };
        *suspected = start..now + self.duration;
        Some(suspected.end)
    }
}
