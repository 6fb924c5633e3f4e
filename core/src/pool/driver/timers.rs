//! The time, and all timers but those of idle slots.

use std::collections::BTreeMap;
use std::time::Duration;

use slotwheel_timer::{Key, Polled, Wheel};

use super::budget::Budget;
use crate::collections::FrontSet;
use crate::ids::Host;
use crate::pool::mailbox::ClientId;
use crate::time::{Clock, Timestamp};

pub(super) enum Timer<H: Host> {
    /// The worker of this index has been silent for too long.
    Heartbeat(u32),
    /// The recall of this worker's slots has reached its deadline.
    Recall(u32),
    Unblock(Box<H::WorkerId>),
    /// It is time to see whether the blocks of suspect workers starve the pool.
    Review,
    /// Preempted slots that are still held are no longer counted on.
    Overdue,
    /// A client's or the host's own timer, with its tag. Boxed, since every worker has a timer.
    Alarm(Box<(ClientId, u64)>),
    #[cfg(feature = "tracing")]
    Status,
}

pub(super) struct Timers<H: Host> {
    /// The clock as it was last read, which every call does at its start.
    now: Timestamp,
    clock_lag: Duration,
    wheel: Wheel<Timer<H>>,
    alarms: BTreeMap<(ClientId, u64), Key>,
    /// The deadline and the last arrival of each run of waiting requests. They are not on the
    /// wheel, which would keep the memory of a million of them.
    timeouts: FrontSet<(Timestamp, u64)>,
}

impl<H: Host> Timers<H> {
    pub(super) fn new(clock: &dyn Clock) -> Self {
        let (wheel, alarms, timeouts) = Default::default();
        Self { now: clock.now(), clock_lag: clock.lag(), wheel, alarms, timeouts }
    }

    #[inline]
    pub(super) fn now(&self) -> Timestamp {
        self.now
    }

    #[inline]
    pub(super) fn read(&mut self, clock: &dyn Clock) {
        self.now = self.now.max(clock.now());
    }

    /// When `timeout` has surely passed since the clock read `start`.
    #[inline]
    pub(super) fn after(&self, start: Timestamp, timeout: Duration) -> Timestamp {
        start + timeout + self.clock_lag
    }

    pub(super) fn next_deadline(&self) -> Option<Timestamp> {
        let timer = self.wheel.next_deadline().map(Timestamp::from_millis);
        timer.into_iter().chain(self.timeouts.first().map(|first| first.0)).min()
    }

    pub(super) fn set(&mut self, at: Timestamp, timer: Timer<H>) -> Key {
        self.wheel.insert(at.as_millis(), timer)
    }

    /// Sets `timer` for `timeout` from now, unless that is never.
    pub(super) fn arm(&mut self, timeout: Duration, timer: Timer<H>) -> Option<Key> {
        let deadline = self.after(self.now, timeout);
        (deadline < Timestamp::MAX).then(|| self.set(deadline, timer))
    }

    pub(super) fn deadline(&self, key: Key) -> Option<Timestamp> {
        self.wheel.deadline(key).map(Timestamp::from_millis)
    }

    /// Says whether the timer had yet to fire.
    pub(super) fn move_to(&mut self, key: Key, at: Timestamp) -> bool {
        self.wheel.rearm(key, at.as_millis())
    }

    pub(super) fn cancel(&mut self, key: Option<Key>) {
        key.map(|key| self.wheel.cancel(key));
    }

    /// Sets or moves an alarm, or with `None` cancels it.
    pub(super) fn set_alarm(&mut self, client: ClientId, tag: u64, at: Option<Timestamp>) {
        let replaced = match at.map(|at| self.set(at, Timer::Alarm((client, tag).into()))) {
            Some(key) => self.alarms.insert((client, tag), key),
            None => self.alarms.remove(&(client, tag)),
        };
        self.cancel(replaced);
    }

    /// The tag of one of the client's alarms.
    pub(super) fn some_alarm(&self, client: ClientId) -> Option<u64> {
        self.alarms.range((client, 0)..=(client, u64::MAX)).next().map(|(&(_, tag), _)| tag)
    }

    /// The next timer that is due.
    #[inline]
    pub(super) fn fire(&mut self, budget: &mut Budget) -> Option<Timer<H>> {
        let Polled::Fired { payload, .. } = self.wheel.poll(self.now.as_millis(), budget.left())
        else {
            return None;
        };
        if let Timer::Alarm(alarm) = &payload {
            self.alarms.remove(alarm);
        }
        Some(payload)
    }

    #[inline]
    pub(super) fn add_timeout(&mut self, deadline: Timestamp, arrival: u64) {
        if deadline < Timestamp::MAX {
            self.timeouts.insert((deadline, arrival));
        }
    }

    #[inline]
    pub(super) fn remove_timeout(&mut self, deadline: Timestamp, arrival: u64) {
        if deadline < Timestamp::MAX {
            self.timeouts.remove(&(deadline, arrival));
        }
    }

    #[inline]
    pub(super) fn has_timeout_by(&self, time: Timestamp) -> bool {
        self.timeouts.first().is_some_and(|first| first.0 <= time)
    }

    /// The arrival whose deadline comes first.
    pub(super) fn next_timeout(&self) -> Option<u64> {
        self.timeouts.first().map(|&(_, arrival)| arrival)
    }

    pub(super) fn pop_timeout(&mut self) {
        self.timeouts.pop_first();
    }
}
