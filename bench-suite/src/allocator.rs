//! mimalloc, with a tally of the bytes that each thread has asked for.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;

use mimalloc::MiMalloc;

#[global_allocator]
static ALLOCATOR: Tallying = Tallying;

thread_local! {
    static LIVE: Cell<isize> = const { Cell::new(0) };
    static PEAK: Cell<isize> = const { Cell::new(0) };
}

struct Tallying;

fn tally(change: isize) {
    let live = LIVE.get().wrapping_add(change);
    LIVE.set(live);
    PEAK.set(PEAK.get().max(live));
}

// SAFETY: every call goes to mimalloc unchanged, and the tally neither allocates nor panics.
unsafe impl GlobalAlloc for Tallying {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        tally(layout.size() as isize);
        // SAFETY: the caller's contract is mimalloc's.
        unsafe { MiMalloc.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        tally(layout.size() as isize);
        // SAFETY: the caller's contract is mimalloc's.
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        tally(-(layout.size() as isize));
        // SAFETY: the block came from mimalloc, with this layout.
        unsafe { MiMalloc.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        tally(size as isize - layout.size() as isize);
        // SAFETY: the block came from mimalloc, with this layout.
        unsafe { MiMalloc.realloc(block, layout, size) }
    }
}

/// Measures what this thread allocates from now on. Starting a meter resets the peak of others.
pub(crate) struct Meter {
    baseline: isize,
}

impl Meter {
    pub(crate) fn start() -> Self {
        PEAK.set(LIVE.get());
        Self { baseline: LIVE.get() }
    }

    pub(crate) fn live_bytes(&self) -> f64 {
        (LIVE.get() - self.baseline) as f64
    }

    pub(crate) fn peak_bytes(&self) -> f64 {
        (PEAK.get() - self.baseline) as f64
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[test]
    fn a_meter_follows_growth_and_keeps_the_peak() {
        let meter = Meter::start();
        let mut bytes = black_box(vec![0u8; 1000]);
        bytes.reserve_exact(2000);
        drop(black_box(bytes));
        let _kept = black_box(Box::new([0u8; 50]));
        assert_eq!((meter.live_bytes(), meter.peak_bytes()), (50.0, 3000.0));
    }
}
