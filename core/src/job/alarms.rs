//! A job's timers, which the pool's wheel carries.

use hashbrown::HashMap;

use crate::time::Timestamp;

/// What a timer is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Alarm {
    /// The backoff of this failover is over.
    Backoff(u32),
    /// The scheduler's timer of this tag.
    Scheduler(u64),
    /// The pool's queue was full, and may have room now.
    Retry,
}

/// Each setting of an alarm gets a new tag, so that a firing that crossed a change is ignored.
#[derive(Debug, Default)]
pub(super) struct Alarms {
    tags: HashMap<Alarm, u64>,
    armed: HashMap<u64, Alarm>,
    next_tag: u64,
    /// For the pool: tags to set to a time, or to cancel.
    pub(super) changes: Vec<(u64, Option<Timestamp>)>,
}

impl Alarms {
    pub(super) fn set(&mut self, alarm: Alarm, at: Timestamp) {
        self.cancel(alarm);
        self.next_tag += 1;
        self.tags.insert(alarm, self.next_tag);
        self.armed.insert(self.next_tag, alarm);
        self.changes.push((self.next_tag, Some(at)));
    }

    pub(super) fn cancel(&mut self, alarm: Alarm) {
        if let Some(tag) = self.tags.remove(&alarm) {
            self.armed.remove(&tag);
            self.changes.push((tag, None));
        }
    }

    pub(super) fn fire(&mut self, tag: u64) -> Option<Alarm> {
        let alarm = self.armed.remove(&tag)?;
        self.tags.remove(&alarm);
        Some(alarm)
    }
}
