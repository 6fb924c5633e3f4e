//! The failovers whose tasks wait to be reset.

use std::time::Duration;

use hashbrown::HashMap;

use super::alarms::{Alarm, Alarms};
use super::outbox::{Hook, Outbox};
use super::tasks::Tasks;
use crate::graph::TaskId;

#[derive(Debug)]
struct Pending {
    /// A later failover may have claimed some of these.
    tasks: Vec<TaskId>,
    /// How many of them are still its own.
    owned: usize,
    /// The live attempts of those, plus one until the backoff is over.
    awaited: usize,
    keeps_slots: bool,
}

/// What a failover is to do.
#[derive(Clone, Copy, Debug)]
pub(super) struct Terms {
    pub(super) delay: Duration,
    pub(super) keeps_slots: bool,
}

#[derive(Debug, Default)]
pub(super) struct Failovers {
    pending: HashMap<u32, Pending>,
    last: u32,
}

impl Failovers {
    pub(super) fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    pub(super) fn clear(&mut self) {
        self.pending.clear();
    }

    pub(super) fn keeps_slots(&self, id: u32) -> bool {
        self.pending.get(&id).is_some_and(|pending| pending.keeps_slots)
    }

    /// Marks the `restarting` tasks, to be reset after the delay and once their attempts have ended.
    pub(super) fn begin(
        &mut self,
        (restarting, terms): (&[TaskId], Terms),
        tasks: &mut Tasks,
        alarms: &mut Alarms,
        outbox: &mut Outbox,
    ) {
        // One that found no task started has none to lose to this one, and must not outlast it.
        if self.pending.get(&self.last).is_some_and(|last| last.owned == 0) {
            self.abandon(self.last, alarms);
        }
        self.last = self.last.wrapping_add(1);
        let (id, mut awaited) = (self.last, 1);
        for &task in restarting {
            let attempts = tasks.keys(task).count();
            if let Some(earlier) = tasks.row(task).failover() {
                self.take_over_from(earlier, attempts, alarms, outbox);
            }
            tasks.mark_restarting(task, id);
            awaited += attempts;
        }
        let (owned, keeps_slots) = (restarting.len(), terms.keeps_slots);
        self.pending
            .insert(id, Pending { tasks: restarting.to_vec(), owned, awaited, keeps_slots });
        outbox.hook(Hook::Failover(restarting.to_vec()));
        if terms.delay.is_zero() {
            self.stop_awaiting(id, 1, outbox);
        } else {
            alarms.set(Alarm::Backoff(id), outbox.now() + terms.delay);
        }
    }

    /// Takes note that so many attempts have ended, or with 1 that the backoff has.
    pub(super) fn stop_awaiting(&mut self, id: u32, count: usize, outbox: &mut Outbox) {
        if let Some(pending) = self.pending.get_mut(&id) {
            pending.awaited -= count;
            if pending.awaited == 0 {
                outbox.hook(Hook::Reset(id));
            }
        }
    }

    /// Makes the tasks of a failover `Created`, unless later ones have claimed them all.
    pub(super) fn reset(&mut self, id: u32, tasks: &mut Tasks) -> Option<Vec<TaskId>> {
        let mut own = self.pending.remove(&id)?.tasks;
        own.retain(|&task| tasks.row(task).failover() == Some(id));
        own.iter().for_each(|&task| tasks.reset(task));
        Some(own)
    }

    /// Takes one task, which has this many live attempts, away from an earlier failover.
    fn take_over_from(
        &mut self,
        id: u32,
        attempts: usize,
        alarms: &mut Alarms,
        outbox: &mut Outbox,
    ) {
        let Some(earlier) = self.pending.get_mut(&id) else { return };
        earlier.owned -= 1;
        if earlier.owned == 0 {
            self.abandon(id, alarms);
        } else if attempts > 0 {
            self.stop_awaiting(id, attempts, outbox);
        }
    }

    fn abandon(&mut self, id: u32, alarms: &mut Alarms) {
        self.pending.remove(&id);
        alarms.cancel(Alarm::Backoff(id));
    }
}
