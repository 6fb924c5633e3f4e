//! What Spark makes of a lost worker.
//!
//! The kernel restarts every task that has read from a producer that must run again. Spark leaves
//! those alone, so here such a task keeps the progress that it had made. Spark also misses the lost
//! output only when a slot comes free for a task that reads it.

use hashbrown::HashMap;
use slotwheel::graph::{JobGraph, TaskId};

use crate::simulate::input::workload::Millis;

pub(super) struct SparkTasks {
    max_failures: u32,
    failures: HashMap<TaskId, u32>,
    /// Where each task last ran without failing, and when that attempt ends or would have.
    progress: HashMap<TaskId, (usize, Millis)>,
}

impl SparkTasks {
    pub(super) fn new(max_failures: u32) -> Self {
        Self { max_failures, failures: HashMap::new(), progress: HashMap::new() }
    }

    /// Says whether that was one failure too many.
    pub(super) fn note_failure(&mut self, task: TaskId) -> bool {
        self.progress.remove(&task);
        let failures = self.failures.entry(task).or_default();
        *failures += 1;
        *failures >= self.max_failures
    }

    /// The first word on an attempt stands.
    pub(super) fn note_progress(&mut self, task: TaskId, worker: usize, end: Millis) {
        self.progress.entry(task).or_insert((worker, end));
    }

    /// What is left of `task` at `now`, unless it must start over.
    pub(super) fn time_left(
        &mut self,
        task: TaskId,
        now: Millis,
        graph: &JobGraph,
        lost_workers: &HashMap<usize, Millis>,
    ) -> Option<Millis> {
        let (worker, end) = self.progress.remove(&task)?;
        // The result of a last stage goes to the driver.
        let is_safe = |&lost: &Millis| end <= lost && graph.outputs(task.vertex()).is_empty();
        lost_workers.get(&worker).is_none_or(is_safe).then(|| end.saturating_sub(now))
    }
}
