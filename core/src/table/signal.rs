//! How any thread tells the driver that it has work.
//!
//! A thread makes its work visible and then raises the flag; the driver lowers the flag and then
//! looks for work. With `SeqCst` on both sides, the driver sees the work or the thread sees the
//! lowered flag and wakes it.

use std::task::Waker;

use atomic_waker::AtomicWaker;

use crate::sync::Ordering::SeqCst;
use crate::sync::{AtomicBool, Gauge, catch_panic};

#[derive(Default)]
pub(crate) struct Signal {
    raised: AtomicBool,
    /// Wait-free. Loom does not see inside it; `raised` carries all the ordering.
    waker: AtomicWaker,
    /// How often the host's wakers and strategy have panicked.
    pub(crate) panics: Gauge,
}

impl Signal {
    #[inline(never)]
    pub(crate) fn raise(&self) {
        if !self.raised.load(SeqCst) && !self.raised.swap(true, SeqCst) {
            self.shield(|| self.waker.wake());
        }
    }

    pub(crate) fn is_raised(&self) -> bool {
        self.raised.load(SeqCst)
    }

    /// Arms `waker` for the next raise. A wake uses it up, so each poll arms it again, before it
    /// lowers the flag.
    pub(crate) fn arm(&self, waker: &Waker) {
        self.waker.register(waker);
    }

    /// Whether the flag was raised.
    #[inline]
    pub(crate) fn lower(&self) -> bool {
        self.is_raised() && self.raised.swap(false, SeqCst)
    }

    /// Runs the host's code where unwinding would leave the kernel half-way through a change.
    #[inline(always)]
    pub(crate) fn shield<R>(&self, call: impl FnOnce() -> R) -> Option<R> {
        let result = catch_panic(call);
        if result.is_none() {
            self.panics.increment();
        }
        result
    }
}
