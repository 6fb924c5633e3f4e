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
    /// It is time to give back the slots that tasks have turned down.
    Declined,
    /// The oldest attempt may have run out of time.
    TimeLimit,
    /// The grace period of a preempted slot may be over.
    Preemption,
}

/// Each setting of an alarm gets a new tag, so that a firing that crossed a change is ignored.
#[derive(Debug, Default)]
pub(super) struct Alarms {
    tags: HashMap<Alarm, u64>,
    armed: HashMap<u64, Alarm>,
    next_tag: u64,
    /// For the pool: tags to set to a time, or to cancel.
    changes: Vec<(u64, Option<Timestamp>)>,
}

impl Alarms {
    pub(super) fn set(&mut self, alarm: Alarm, at: Timestamp) {
        self.cancel(alarm);
        // At the end of time, one that is set again whenever it fires would never stop firing.
        if at == Timestamp::MAX && !matches!(alarm, Alarm::Backoff(_)) {
            return;
        }
        self.next_tag += 1;
        self.tags.insert(alarm, self.next_tag);
        self.armed.insert(self.next_tag, alarm);
        self.changes.push((self.next_tag, Some(at)));
    }

    /// Sets the alarm, unless it is set.
    pub(super) fn ensure(&mut self, alarm: Alarm, at: Timestamp) {
        if !self.tags.contains_key(&alarm) {
            self.set(alarm, at);
        }
    }

    #[inline]
    pub(super) fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    pub(super) fn take_changes(&mut self) -> impl Iterator<Item = (u64, Option<Timestamp>)> {
        self.changes.drain(..)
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
