//! Which cells a look-up may be reading the id of.
//!
//! A look-up pins a cell and then reads its word, while the owner vacates the cell and then asks
//! whether it is pinned. With `SeqCst` on both sides, one of them sees the other.

use crossbeam_utils::CachePadded;

use crate::sync::AtomicU32;
use crate::sync::Ordering::{Release, SeqCst};

/// Cells share counters, so a pin may be on another cell. That only costs the owner a lock.
const COUNTERS: usize = if cfg!(slotwheel_loom) { 2 } else { 32 };

#[derive(Default)]
pub(super) struct Readers(Box<[CachePadded<AtomicU32>; COUNTERS]>);

pub(super) struct Pin<'a>(&'a AtomicU32);

impl Readers {
    #[inline]
    pub(super) fn pin(&self, index: u32) -> Pin<'_> {
        let counter = &self.0[index as usize % COUNTERS];
        counter.fetch_add(1, SeqCst);
        Pin(counter)
    }

    #[inline]
    pub(super) fn is_pinned(&self, index: u32) -> bool {
        self.0[index as usize % COUNTERS].load(SeqCst) != 0
    }
}

impl Drop for Pin<'_> {
    #[inline]
    fn drop(&mut self) {
        // Release: the reads of the id come before its move, if the owner sees this.
        self.0.fetch_sub(1, Release);
    }
}
