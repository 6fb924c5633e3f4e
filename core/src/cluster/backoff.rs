//! How soon a search is worth repeating.

use std::time::Duration;

use crate::time::Timestamp;

/// Each change to the cluster pays for this many steps of a search.
const STEPS_PER_CHANGE: u64 = 64;
/// However few the changes, a search is repeated after this long.
pub(super) const LONGEST: Duration = Duration::from_secs(1);

/// Keeps a long search from being repeated after each small change. A short one always is.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Backoff {
    /// The count of changes at the last search, and the one that will have paid for it.
    searched: u64,
    paid: u64,
    at: Timestamp,
}

impl Backoff {
    /// When to search again, unless nothing has changed. That may be in the past.
    pub(super) fn due(&self, changes: u64) -> Option<Timestamp> {
        let wait = if changes < self.paid { LONGEST } else { Duration::ZERO };
        (changes > self.searched).then(|| self.at + wait)
    }

    pub(super) fn is_due(&self, changes: u64, now: Timestamp) -> bool {
        self.due(changes).is_some_and(|due| due <= now)
    }

    pub(super) fn note_search(&mut self, steps: usize, changes: u64, at: Timestamp) {
        *self = Self { searched: changes, paid: changes + steps as u64 / STEPS_PER_CHANGE, at };
    }
}
