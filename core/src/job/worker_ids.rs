//! The host's ids of the workers that a job has had to do with.

use std::mem;

use hashbrown::{HashMap, HashSet};

use crate::WorkerRef;
use crate::sync::catch_panic;

/// The fewest workers that are met between two sweeps.
const SWEEP_AFTER: usize = 1024;

/// The pool forgets a worker that has gone, but a result may still lie there. So the job keeps its
/// own copy of each id, until two sweeps in a row have found it unused.
pub(super) struct WorkerIds<W> {
    ids: HashMap<WorkerRef, Entry<W>>,
    /// Grants mostly come worker by worker, so this saves most look-ups.
    latest: WorkerRef,
    met_since_sweep: usize,
}

struct Entry<W> {
    id: W,
    /// Whether it has been in use at any time since the last sweep, that sweep included.
    is_recent: bool,
}

// Nothing is pinned in it, and a job should be `Unpin` whatever the host's ids are.
impl<W> Unpin for WorkerIds<W> {}

impl<W> WorkerIds<W> {
    pub(super) fn new() -> Self {
        Self { ids: HashMap::new(), latest: WorkerRef::NOWHERE, met_since_sweep: 0 }
    }

    pub(super) fn get(&self, worker: WorkerRef) -> Option<&W> {
        self.ids.get(&worker).map(|entry| &entry.id)
    }

    /// Calls `id` if the worker is new. That is the host's code, whose panic must not cost a grant.
    #[inline]
    pub(super) fn learn(&mut self, worker: WorkerRef, id: impl FnOnce() -> Option<W>) {
        if self.latest == worker {
            return;
        }
        if let Some(entry) = self.ids.get_mut(&worker) {
            entry.is_recent = true;
        } else {
            let Some(id) = catch_panic(id).flatten() else { return };
            self.ids.insert(worker, Entry { id, is_recent: true });
            self.met_since_sweep += 1;
        }
        self.latest = worker;
    }

    /// Whether enough workers have been met to pay for a look at so many tasks.
    #[inline]
    pub(super) fn is_crowded(&self, tasks: usize) -> bool {
        self.met_since_sweep >= SWEEP_AFTER + tasks
    }

    /// Sweeps, with `used` as the workers that are in use now.
    #[cold]
    pub(super) fn forget_all_but(&mut self, used: impl Iterator<Item = WorkerRef>) {
        let used = HashSet::<_>::from_iter(used);
        (self.latest, self.met_since_sweep) = (WorkerRef::NOWHERE, 0);
        self.ids.retain(|worker, entry| {
            let is_used = used.contains(worker);
            mem::replace(&mut entry.is_recent, is_used) || is_used
        });
    }
}
