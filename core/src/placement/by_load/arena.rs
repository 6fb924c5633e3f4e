//! Records that the driver reuses while other threads may still be reading them.

use crate::sync::{Mutex, lock};
use crate::table::Pages;
use crate::table::geometry::CAPACITY;

/// Every record's number is below this.
pub(super) const LIMIT: u32 = if cfg!(slotwheel_loom) { 128 } else { CAPACITY };
/// The number of no record. It is zero, so that a default atomic names none.
pub(super) const NO_RECORD: u32 = 0;

/// Numbered records that are never freed, so a stale number is always safe to read. It keeps as
/// many as were ever in use at once.
pub(super) struct Arena<T> {
    records: Pages<T>,
    /// Only the driver takes this lock.
    numbers: Mutex<Numbers>,
}

#[derive(Default)]
struct Numbers {
    highest: u32,
    spare: Vec<u32>,
}

impl<T> Default for Arena<T> {
    fn default() -> Self {
        Self { records: Pages::default(), numbers: Mutex::default() }
    }
}

impl<T: Default> Arena<T> {
    /// Wait-free.
    #[inline]
    pub(super) fn get(&self, number: u32) -> Option<&T> {
        if number == NO_RECORD { None } else { self.records.get(number) }
    }

    /// A record that is new, or else as it was given back. For the driver only.
    pub(super) fn take(&self) -> (u32, &T) {
        let numbers = &mut *lock(&self.numbers);
        let number = numbers.spare.pop().unwrap_or_else(|| {
            assert!(numbers.highest + 1 < LIMIT, "too many pairs of a worker and a class");
            numbers.highest += 1;
            numbers.highest
        });
        (number, self.records.get_or_grow(number))
    }

    /// For the driver only.
    pub(super) fn give_back(&self, number: u32) {
        lock(&self.numbers).spare.push(number);
    }
}
