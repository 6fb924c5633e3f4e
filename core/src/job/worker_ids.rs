//! The host's ids of the workers that a job has had to do with.

use hashbrown::HashMap;

use crate::WorkerRef;
use crate::sync::catch_panic;

/// The pool forgets a worker that has gone, but a result may still lie there. So the job keeps its
/// own copy of each id.
pub(super) struct WorkerIds<W> {
    ids: HashMap<WorkerRef, W>,
    /// Grants mostly come worker by worker, so this saves most look-ups.
    latest: WorkerRef,
}

// Nothing is pinned in it, and a job should be `Unpin` whatever the host's ids are.
impl<W> Unpin for WorkerIds<W> {}

impl<W> WorkerIds<W> {
    pub(super) fn new() -> Self {
        Self { ids: HashMap::new(), latest: WorkerRef::NOWHERE }
    }

    pub(super) fn get(&self, worker: WorkerRef) -> Option<&W> {
        self.ids.get(&worker)
    }

    /// Calls `id` if the worker is new. That is the host's code, whose panic must not cost a grant.
    #[inline]
    pub(super) fn learn(&mut self, worker: WorkerRef, id: impl FnOnce() -> Option<W>) {
        if self.latest != worker {
            self.latest = worker;
            if !self.ids.contains_key(&worker) {
                self.ids.extend(catch_panic(id).flatten().map(|id| (worker, id)));
            }
        }
    }
}
