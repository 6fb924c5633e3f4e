//! The submissions that have news.

use std::collections::BTreeSet;
use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Wake, Waker};

#[derive(Clone, Default)]
pub(super) struct Woken(Arc<Mutex<BTreeSet<usize>>>);

impl Woken {
    pub(super) fn add(&self, job: usize) {
        self.lock().insert(job);
    }

    pub(super) fn take(&self) -> BTreeSet<usize> {
        mem::take(&mut self.lock())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.lock().is_empty()
    }

    pub(super) fn waker(&self, job: usize) -> Waker {
        Arc::new(Alarm(self.clone(), job)).into()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeSet<usize>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Alarm(Woken, usize);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.0.add(self.1);
    }
}
