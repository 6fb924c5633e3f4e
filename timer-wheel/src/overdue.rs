//! Timers armed for a tick that the buckets have already passed.

use alloc::collections::BTreeMap;

/// Entry indices in firing order. Such timers are rare, so they are simply kept sorted, and
/// removed at once when canceled.
pub(crate) struct Overdue {
    /// By deadline, then arrival.
    order: BTreeMap<(u64, u64), u32>,
    arrival_of: BTreeMap<u32, u64>,
    arrivals: u64,
}

impl Overdue {
    pub(crate) const fn new() -> Self {
        Self { order: BTreeMap::new(), arrival_of: BTreeMap::new(), arrivals: 0 }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.order.is_empty()
    }

    /// The deadline and index of the timer that fires first.
    pub(crate) fn first(&self) -> Option<(u64, u32)> {
        self.order.first_key_value().map(|(&(deadline, _), &index)| (deadline, index))
    }

    #[cold]
    pub(crate) fn insert(&mut self, deadline: u64, index: u32) {
        self.arrivals += 1;
        self.order.insert((deadline, self.arrivals), index);
        self.arrival_of.insert(index, self.arrivals);
    }

    #[cold]
    pub(crate) fn remove(&mut self, deadline: u64, index: u32) {
        if let Some(arrival) = self.arrival_of.remove(&index) {
            self.order.remove(&(deadline, arrival));
        }
    }
}
