//! The tasks that await one queue.

use std::collections::BTreeMap;
use std::iter;
use std::task::Waker;

/// Holds those that have not been woken. Each new item wakes one of them, so a task that is slow to
/// poll its future holds up no other.
#[derive(Default)]
pub(super) struct Waiters {
    wakers: BTreeMap<Turn, Waker>,
    turns: u64,
}

/// A task's place among the waiters.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Turn(u64);

impl Waiters {
    /// Enters a task, in its old place if it has a `turn`. Gives its old waker, so that it can be
    /// dropped outside the queue's lock.
    pub(super) fn join(&mut self, turn: &mut Option<Turn>, waker: Waker) -> Option<Waker> {
        self.turns += 1;
        self.wakers.insert(*turn.get_or_insert(Turn(self.turns)), waker)
    }

    /// Gives the task's waker, likewise.
    pub(super) fn leave(&mut self, turn: Turn) -> Option<Waker> {
        self.wakers.remove(&turn)
    }

    /// Takes out the first `count`, which are to be woken.
    #[inline]
    pub(super) fn take(&mut self, count: usize) -> Vec<Waker> {
        if self.wakers.is_empty() {
            return Vec::new();
        }
        iter::from_fn(|| Some(self.wakers.pop_first()?.1)).take(count).collect()
    }
}
