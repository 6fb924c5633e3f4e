//! Whether a slow attempt is its worker's fault.

use std::collections::{BTreeMap, BTreeSet};

use crate::WorkerRef;
use crate::graph::TaskId;
use crate::job::{Attempt, Context};
use crate::time::Timestamp;

/// For each unfinished task that has been slow: the worker, or `None` once there has been a second.
#[derive(Clone, Debug, Default)]
pub(super) struct Blame(BTreeMap<TaskId, Option<WorkerRef>>);

impl Blame {
    /// Suspects the workers of the `slow` attempts until then, and clears those that were wronged.
    pub(super) fn assign(&mut self, cx: &mut Context, slow: &[Attempt], until: Timestamp) {
        let mut cleared = BTreeSet::new();
        for attempt in slow {
            let first = self.0.entry(attempt.task()).or_insert(attempt.worker());
            cleared.extend(first.take_if(|first| Some(*first) != attempt.worker()));
        }
        let blamed: BTreeSet<_> = slow.iter().filter_map(|slow| self.0[&slow.task()]).collect();
        cleared.difference(&blamed).for_each(|&worker| cx.suspect_worker(worker, Timestamp::ZERO));
        blamed.into_iter().for_each(|worker| cx.suspect_worker(worker, until));
    }

    pub(super) fn forget(&mut self, task: TaskId) {
        self.0.remove(&task);
    }
}
