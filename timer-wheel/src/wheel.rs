//! Arming, canceling and firing.

use alloc::vec::Vec;
use core::fmt;

use crate::buckets::{BucketId, Buckets, level_for};
use crate::entries::{Entries, Key, Record};
use crate::overdue::Overdue;

/// So few dead records are not worth a sweep.
const TOLERATED_DEAD: usize = 256;

/// The outcome of one [`Wheel::poll`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "a fired timer is delivered only once"]
pub enum Polled<T> {
    /// A timer was due and has left the wheel. More may be due.
    Fired {
        /// The tick for which it was last armed.
        deadline: u64,
        /// What was inserted with it.
        payload: T,
    },
    /// No timer is due.
    Idle,
    /// Work remains. Poll again with a fresh budget.
    OutOfBudget,
}

/// Timers that each carry a `T`.
///
/// Inserting, canceling and re-arming take constant time, or logarithmic time for a deadline
/// that polling has already passed. A new wheel allocates nothing.
///
/// ```
/// use slotwheel_timer::{Polled, Wheel};
///
/// let mut wheel = Wheel::new();
/// let key = wheel.insert(20, "lease");
/// let mut budget = 100;
/// assert_eq!(wheel.poll(19, &mut budget), Polled::Idle);
/// assert_eq!(wheel.poll(25, &mut budget), Polled::Fired { deadline: 20, payload: "lease" });
/// assert_eq!(wheel.cancel(key), None);
/// ```
pub struct Wheel<T> {
    entries: Entries<T>,
    buckets: Buckets,
    overdue: Overdue,
    /// The tick from which levels are reckoned. It never falls. A timer is in `overdue` if its
    /// deadline is earlier, and otherwise in `ready` or `buckets`.
    cursor: u64,
    /// No deadline is earlier than this.
    bound: u64,
    /// The level of the bucket at the cursor that is partly cascaded, or zero. New records for
    /// its ticks join its queue, lest they overtake older ones with the same deadline.
    cascading: u32,
    /// Records that have left the bucket of the cursor's own tick, the next to fire last.
    ready: Vec<Record>,
}

impl<T> Wheel<T> {
    /// An empty wheel.
    pub const fn new() -> Self {
        Self {
            entries: Entries::new(),
            buckets: Buckets::new(),
            overdue: Overdue::new(),
            cursor: 0,
            bound: u64::MAX,
            cascading: 0,
            ready: Vec::new(),
        }
    }

    /// The number of timers that have neither fired nor been canceled.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there is no timer.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Arms a timer. A deadline in the past is due at the next poll.
    ///
    /// # Panics
    ///
    /// If the wheel already holds 2^32 - 1024 timers.
    #[inline]
    pub fn insert(&mut self, deadline: u64, payload: T) -> Key {
        let (key, record) = self.entries.insert(deadline, payload);
        self.file(deadline, record);
        key
    }

    /// Removes a timer, even one that is due, and returns its payload. A stale key gives `None`.
    #[inline]
    pub fn cancel(&mut self, key: Key) -> Option<T> {
        let deadline = self.entries.deadline(key)?;
        let payload = self.entries.remove(key.index());
        self.unfile(deadline, key.index());
        Some(payload)
    }

    /// Moves a timer to an earlier or later deadline, behind the timers that already have it.
    /// The key stays valid. A stale key changes nothing and gives `false`.
    #[inline]
    pub fn rearm(&mut self, key: Key, deadline: u64) -> bool {
        let Some(previous) = self.entries.deadline(key) else { return false };
        let record = self.entries.rearm(key.index(), deadline);
        self.unfile(previous, key.index());
        self.file(deadline, record);
        true
    }

    /// The tick for which a timer is armed. A stale key gives `None`.
    pub fn deadline(&self, key: Key) -> Option<u64> {
        self.entries.deadline(key)
    }

    /// When to poll next, or `None` if there is no timer. Ask again after arming one.
    ///
    /// No timer is due before this tick. It may be earlier than the first deadline if timers
    /// were canceled or re-armed, or if the last poll did not report [`Polled::Idle`]. Polling
    /// early is harmless, and after a poll at `now` reports `Idle` the answer is later than `now`.
    #[inline]
    pub fn next_deadline(&self) -> Option<u64> {
        (!self.is_empty()).then_some(self.bound)
    }

    /// Fires the first timer whose deadline is at most `now`.
    ///
    /// Each record that is fired, cascaded or found dead takes one from `budget`, so a caller
    /// bounds its pause by sharing one budget among the polls of a turn. Any other call may come
    /// between two polls, and `now` may step back.
    ///
    /// ```
    /// use slotwheel_timer::{Polled, Wheel};
    ///
    /// let mut wheel = Wheel::new();
    /// wheel.insert(5, 'a');
    /// wheel.insert(5, 'b');
    /// let mut budget = 1;
    /// assert_eq!(wheel.poll(5, &mut budget), Polled::Fired { deadline: 5, payload: 'a' });
    /// assert_eq!(wheel.poll(5, &mut budget), Polled::OutOfBudget);
    /// ```
    #[inline]
    pub fn poll(&mut self, now: u64, budget: &mut usize) -> Polled<T> {
        if now < self.bound { Polled::Idle } else { self.fire(now, budget) }
    }

    #[inline]
    fn fire(&mut self, now: u64, budget: &mut usize) -> Polled<T> {
        if !self.overdue.is_empty() {
            return self.fire_overdue(now, budget);
        }
        loop {
            while let Some(&record) = self.ready.last() {
                if let Some(pause) = self.pause_before(self.cursor, now, *budget) {
                    return pause;
                }
                *budget -= 1;
                self.ready.pop();
                if let (true, deadline) = self.entries.inspect(record) {
                    return Polled::Fired { deadline, payload: self.entries.remove(record.index) };
                }
            }
            if let Some(pause) = self.advance(now, budget) {
                return pause;
            }
        }
    }

    #[cold]
    fn fire_overdue(&mut self, now: u64, budget: &mut usize) -> Polled<T> {
        let Some((deadline, index)) = self.overdue.first() else { return Polled::Idle };
        self.pause_before(deadline, now, *budget).unwrap_or_else(|| {
            *budget -= 1;
            self.overdue.remove(deadline, index);
            Polled::Fired { deadline, payload: self.entries.remove(index) }
        })
    }

    /// Works through due buckets until `ready` has a record, or says why it cannot.
    #[inline(never)]
    fn advance(&mut self, now: u64, budget: &mut usize) -> Option<Polled<T>> {
        while self.ready.is_empty() {
            let Some((bucket, earliest)) = self.next_bucket() else {
                self.bound = u64::MAX;
                return Some(Polled::Idle);
            };
            if let Some(pause) = self.pause_before(earliest, now, *budget) {
                return Some(pause);
            }
            (self.cursor, self.cascading) = (earliest, bucket.level());
            self.buckets.take(bucket, *budget, &mut self.ready);
            let taken = self.ready.len();
            if bucket.level() != 1 {
                let live = self.entries.keep_live(&mut self.ready);
                self.ready.truncate(live);
            }
            match bucket.level() {
                0 => self.ready.reverse(),
                1 => self.cascade_to_lowest(),
                _ => self.cascade(),
            }
            // What is ready is paid for when it fires.
            *budget -= taken - self.ready.len();
        }
        None
    }

    /// Notes that the next work is at `tick`, and says why it cannot be done yet, if so.
    #[inline]
    fn pause_before(&mut self, tick: u64, now: u64, budget: usize) -> Option<Polled<T>> {
        self.bound = tick;
        if now < tick { Some(Polled::Idle) } else { (budget == 0).then_some(Polled::OutOfBudget) }
    }

    /// The bucket to work on next, and the tick from which that work is due.
    #[inline]
    fn next_bucket(&mut self) -> Option<(BucketId, u64)> {
        if self.cascading > 0 {
            let bucket = BucketId::new(self.cascading, self.cursor);
            if self.buckets.is_occupied(bucket) {
                return Some((bucket, self.cursor));
            }
            self.cascading = 0;
        }
        self.buckets.first()
    }

    /// Refiles a batch from level 1 without a look at its entries. Their cache misses then fall
    /// on the ticks at which they fire, not all on this one.
    fn cascade_to_lowest(&mut self) {
        let first_tick = self.cursor & !u64::from(u8::MAX);
        for record in self.ready.drain(..) {
            let deadline = first_tick | u64::from(record.tick);
            self.buckets.push(BucketId::new(0, deadline), deadline, record);
        }
    }

    /// Refiles a batch of live records from a higher level.
    fn cascade(&mut self) {
        for record in self.ready.drain(..) {
            let (_, deadline) = self.entries.inspect(record);
            let lower = BucketId::new(level_for(self.cursor, deadline), deadline);
            self.buckets.push(lower, deadline, record);
        }
    }

    #[inline(always)]
    fn file(&mut self, deadline: u64, record: Record) {
        self.bound = if self.len() == 1 { deadline } else { self.bound.min(deadline) };
        if deadline < self.cursor {
            self.overdue.insert(deadline, record.index);
        } else {
            let level = level_for(self.cursor, deadline).max(self.cascading);
            self.buckets.push(BucketId::new(level, deadline), deadline, record);
        }
    }

    /// Accounts for an arming that has just ended without firing.
    #[inline]
    fn unfile(&mut self, deadline: u64, index: u32) {
        if deadline < self.cursor {
            self.overdue.remove(deadline, index);
            return;
        }
        if self.buckets.is_sweeping() || self.buckets.records() > 2 * self.len() + TOLERATED_DEAD {
            self.buckets.sweep(&self.entries);
        }
    }
}

impl<T> Default for Wheel<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for Wheel<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wheel")
            .field("len", &self.len())
            .field("next_deadline", &self.next_deadline())
            .finish_non_exhaustive()
    }
}
