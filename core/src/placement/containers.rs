//! State that a strategy keeps for each worker, and reads from any thread.

use std::fmt;

use crate::sync::begin_step;
use crate::table::geometry::CAPACITY;
use crate::table::{Bitmap, Pages};

fn member(worker: usize) -> u32 {
    assert!(worker < CAPACITY as usize, "{worker} is not the index of a worker");
    worker as u32
}

/// A `T` for every worker index, at first the default.
///
/// The first use of an index may allocate, and wait for a thread that is doing so. Make it in
/// [`on_register`](super::Placement::on_register), and every later one is wait-free.
///
/// ```
/// use slotwheel::placement::PerWorker;
/// use slotwheel::sync::{AtomicU32, Ordering};
///
/// let racks = PerWorker::<AtomicU32>::default();
/// racks.get(1000).store(7, Ordering::Relaxed);
/// assert_eq!(racks.get(1000).load(Ordering::Relaxed), 7);
/// ```
pub struct PerWorker<T>(Box<Pages<T>>);

impl<T: Default> PerWorker<T> {
    /// The value for `worker`.
    ///
    /// # Panics
    ///
    /// If `worker` is beyond the most workers that a pool can have.
    #[inline]
    pub fn get(&self, worker: usize) -> &T {
        self.0.get_or_grow(member(worker))
    }
}

impl<T> Default for PerWorker<T> {
    fn default() -> Self {
        Self(Box::default())
    }
}

impl<T> fmt::Debug for PerWorker<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PerWorker").finish_non_exhaustive()
    }
}

/// A lock-free set of worker indexes that finds a member without a scan.
///
/// As with [`PerWorker`], the first [`set`](Self::set) of an index may allocate.
///
/// ```
/// use slotwheel::placement::WorkerSet;
///
/// let set = WorkerSet::default();
/// set.set(3, true);
/// set.set(900_000, true);
/// assert_eq!(set.find_from(4, Some), Some(900_000));
/// assert_eq!(set.find_from(900_001, Some), Some(3));
/// ```
#[derive(Default)]
pub struct WorkerSet(Bitmap);

impl WorkerSet {
    /// Adds or removes `worker`.
    ///
    /// # Panics
    ///
    /// If `worker` is beyond the most workers that a pool can have.
    pub fn set(&self, worker: usize, is_member: bool) {
        begin_step();
        let worker = member(worker);
        if is_member {
            self.0.insert(worker);
        } else if !self.0.remove(worker) {
            self.0.reserve(worker);
        }
    }

    /// Offers `visit` the members from `start` up, and then those below it, until it accepts one.
    #[inline]
    pub fn find_from<R>(
        &self,
        start: usize,
        mut visit: impl FnMut(usize) -> Option<R>,
    ) -> Option<R> {
        begin_step();
        let start = start.min(CAPACITY as usize) as u32;
        let mut visit = |worker| visit(worker as usize);
        self.0.find(start..CAPACITY, &mut visit).or_else(|| self.0.find(0..start, visit))
    }
}

impl fmt::Debug for WorkerSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerSet").finish_non_exhaustive()
    }
}
