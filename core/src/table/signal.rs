//! How any thread tells the driver that it has work.
//!
//! A thread makes its work visible and then raises the flag; the driver lowers the flag and then
//! looks for work. With `SeqCst` on both sides, the driver sees the work or the thread sees the
//! lowered flag and wakes it.

use std::sync::Arc;
use std::task::{Wake, Waker};

use crate::sync::Ordering::{Relaxed, SeqCst};
use crate::sync::{AtomicBool, AtomicWaker, Gauge, catch_panic};

#[derive(Default)]
pub(crate) struct Signal {
    raised: AtomicBool,
    /// Wait-free. It orders only its own hand-over; `raised` orders the work.
    waker: AtomicWaker,
    /// How often the host's wakers, strategy, ids and payloads have panicked.
    pub(crate) panics: Gauge,
}

/// The host's waker, and whether a wake has used up its arming.
///
/// A wake can come after the poll that did its work. Without this the driver would then report no
/// work, so a host need not poll, and nothing would arm the waker again.
pub(crate) struct Listener {
    relay: Arc<Relay>,
    waker: Waker,
}

struct Relay {
    host: Waker,
    /// `Relaxed`: it is set before the host's wake, which orders it before the host's look.
    is_spent: AtomicBool,
}

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        self.is_spent.store(true, Relaxed);
        self.host.wake_by_ref();
    }
}

impl Listener {
    pub(crate) fn new(host: &Waker) -> Self {
        let relay = Arc::new(Relay { host: host.clone(), is_spent: AtomicBool::new(false) });
        Self { waker: Arc::clone(&relay).into(), relay }
    }

    pub(crate) fn wakes(&self, host: &Waker) -> bool {
        self.relay.host.will_wake(host)
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.relay.is_spent.load(Relaxed)
    }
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

    /// Arms `listener` for the next raise. A wake uses it up, so each poll arms it again, before it
    /// lowers the flag.
    pub(crate) fn arm(&self, listener: &Listener) {
        // First, so that it cannot undo the mark of the wake that uses up this arming.
        listener.relay.is_spent.store(false, Relaxed);
        self.waker.register(&listener.waker);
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
