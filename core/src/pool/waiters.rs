//! The tasks that await one queue.

use std::collections::BTreeMap;
use std::task::Waker;

/// Only the first is woken for new items. Each that leaves while there are more wakes the next, so
/// a task that is canceled after its wake takes no item's wake with it.
#[derive(Default)]
pub(super) struct Waiters {
    wakers: BTreeMap<Turn, Waker>,
}

/// A task's place among the waiters.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Turn(u64);

impl Waiters {
    /// Enters a task, or renews its waker if it has a `turn`. Gives the old waker, so that it can be
    /// dropped outside the queue's lock.
    pub(super) fn join(&mut self, turn: &mut Option<Turn>, waker: Waker) -> Option<Waker> {
        let after_last = || Turn(self.wakers.last_key_value().map_or(0, |(last, _)| last.0 + 1));
        let turn = *turn.get_or_insert_with(after_last);
        self.wakers.insert(turn, waker)
    }

    /// Gives the task's waker, likewise.
    pub(super) fn leave(&mut self, turn: Turn) -> Option<Waker> {
        self.wakers.remove(&turn)
    }

    #[inline]
    pub(super) fn first(&self) -> Option<Waker> {
        self.wakers.first_key_value().map(|(_, waker)| waker.clone())
    }
}
