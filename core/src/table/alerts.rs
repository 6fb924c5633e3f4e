//! Tells a thread that parks or takes a slot whether it has to read the slot's cell.
//!
//! The owner raises an alert before it flags a leased cell, and afterwards looks for the slot in
//! the rings. A release parks its slot and then reads the alert. With `SeqCst` on both sides, one
//! of them sees the other, so no flagged slot stays parked.

use crate::sync::AtomicU32;
use crate::sync::Ordering::SeqCst;

/// Cells share counters, so an alert may be about another cell. That only costs a read.
const COUNTERS: usize = if cfg!(slotwheel_loom) { 1 } else { 1021 };
/// Neighbours are mostly recalled together, and so have one counter.
const NEIGHBOURS: usize = 8;

pub(super) struct Alerts {
    /// The sum of `by_cells`, so that while nothing is recalled one load says so.
    total: AtomicU32,
    by_cells: Box<[AtomicU32; COUNTERS]>,
}

impl Alerts {
    pub(super) fn new() -> Self {
        let by_cells = Box::new(std::array::from_fn(|_| AtomicU32::new(0)));
        Self { total: AtomicU32::new(0), by_cells }
    }

    pub(super) fn raise(&self, index: u32) {
        self.counter(index).fetch_add(1, SeqCst);
        self.total.fetch_add(1, SeqCst);
    }

    /// Undoes one [`raise`](Self::raise).
    pub(super) fn lower(&self, index: u32) {
        self.total.fetch_sub(1, SeqCst);
        self.counter(index).fetch_sub(1, SeqCst);
    }

    #[inline]
    pub(super) fn is_any_raised(&self) -> bool {
        self.total.load(SeqCst) != 0
    }

    #[inline]
    pub(super) fn is_raised(&self, index: u32) -> bool {
        self.is_any_raised() && self.counter(index).load(SeqCst) != 0
    }

    #[allow(clippy::modulo_one, reason = "there is one counter under loom")]
    fn counter(&self, index: u32) -> &AtomicU32 {
        &self.by_cells[index as usize / NEIGHBOURS % COUNTERS]
    }
}
