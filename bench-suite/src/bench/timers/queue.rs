//! What the timer workloads ask of a subject, and slotwheel's answer.

use slotwheel_timer::{Key, Polled, Wheel};

use crate::bench::sample::POLL_BUDGET;

/// Timers numbered from zero in the order of insertion. The number is the payload, and the
/// subject keeps whatever keys it needs.
pub(crate) trait TimerQueue {
    fn new(timers: usize) -> Self;
    fn insert(&mut self, timer: u32, deadline: u64);
    fn rearm(&mut self, timer: u32, deadline: u64);
    fn cancel(&mut self, timer: u32);

    /// Moves a clock that the subject reads for itself.
    fn set_clock(&mut self, _now: u64) {}

    /// Appends due timers to `fired`, within the poll budget as far as the subject can bound its
    /// work, and says whether that was all.
    fn poll(&mut self, now: u64, fired: &mut Vec<u32>) -> bool;
}

pub(crate) struct Slotwheel {
    wheel: Wheel<u32>,
    keys: Vec<Key>,
}

impl TimerQueue for Slotwheel {
    fn new(timers: usize) -> Self {
        Self { wheel: Wheel::new(), keys: Vec::with_capacity(timers) }
    }

    fn insert(&mut self, timer: u32, deadline: u64) {
        self.keys.push(self.wheel.insert(deadline, timer));
    }

    fn rearm(&mut self, timer: u32, deadline: u64) {
        self.wheel.rearm(self.keys[timer as usize], deadline);
    }

    fn cancel(&mut self, timer: u32) {
        self.wheel.cancel(self.keys[timer as usize]);
    }

    fn poll(&mut self, now: u64, fired: &mut Vec<u32>) -> bool {
        let mut budget = POLL_BUDGET;
        loop {
            match self.wheel.poll(now, &mut budget) {
                Polled::Fired { payload, .. } => fired.push(payload),
                Polled::Idle => return true,
                Polled::OutOfBudget => return false,
            }
        }
    }
}
