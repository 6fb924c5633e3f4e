//! The slots that the pool has recalled for other clients, and by when.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::alarms::{Alarm, Alarms};
use crate::SlotRef;
use crate::time::Timestamp;

#[derive(Debug, Default)]
pub(super) struct Preempted {
    /// By the index of a slot that the job holds.
    slots: HashMap<u32, (Timestamp, SlotRef)>,
    by_deadline: BTreeSet<(Timestamp, u32)>,
    /// Whether it has had to give up a slot, ever.
    is_displaced: bool,
    /// Whether it has had to since its scheduler last got it running.
    is_recent: bool,
}

impl Preempted {
    /// Whether some slot has yet to be given up.
    #[inline]
    pub(super) fn is_pending(&self) -> bool {
        !self.by_deadline.is_empty()
    }

    #[inline]
    pub(super) fn is_displaced(&self) -> bool {
        self.is_displaced
    }

    /// Whether a preemption is what the job restarts or waits for.
    pub(super) fn is_recent(&self) -> bool {
        self.is_recent || self.is_pending()
    }

    pub(super) fn note_running(&mut self) {
        self.is_recent = false;
    }

    pub(super) fn add(&mut self, slot: SlotRef, deadline: Timestamp, alarms: &mut Alarms) {
        self.withdraw(slot);
        self.slots.insert(slot.index, (deadline, slot));
        self.by_deadline.insert((deadline, slot.index));
        if self.by_deadline.first() == Some(&(deadline, slot.index)) {
            alarms.set(Alarm::Preemption, deadline);
        }
    }

    /// The slot is no longer wanted for another client. Says whether it was.
    pub(super) fn withdraw(&mut self, slot: SlotRef) -> bool {
        let old = self.slots.remove(&slot.index);
        old.is_some_and(|(deadline, _)| self.by_deadline.remove(&(deadline, slot.index)))
    }

    /// The job is releasing the slot.
    pub(super) fn note_released(&mut self, slot: SlotRef) {
        if self.withdraw(slot) {
            self.note_displaced();
        }
    }

    /// Takes out the slots that are due by `time`, and sets the alarm for the rest.
    pub(super) fn take_due(&mut self, time: Timestamp, alarms: &mut Alarms) -> Vec<SlotRef> {
        let due = self.by_deadline.extract_if(..=(time, u32::MAX), |_| true);
        let due = Vec::from_iter(due.filter_map(|(_, index)| Some(self.slots.remove(&index)?.1)));
        if !due.is_empty() {
            self.note_displaced();
        }
        alarms
            .set(Alarm::Preemption, self.by_deadline.first().map_or(Timestamp::MAX, |next| next.0));
        due
    }

    fn note_displaced(&mut self) {
        (self.is_displaced, self.is_recent) = (true, true);
    }
}
