//! The one door to atomics and locks.
//!
//! These are the standard library's types. Under `--cfg slotwheel_loom` they are loom's instead,
//! so a [`Placement`](crate::placement::Placement) that takes its atomics from here is checked
//! along with the kernel.

#[cfg(not(slotwheel_loom))]
mod homes;
#[cfg(not(slotwheel_loom))]
mod lazy;
#[cfg(slotwheel_loom)]
#[path = "modelled.rs"]
mod primitives;
#[cfg(not(slotwheel_loom))]
#[path = "real.rs"]
mod primitives;

#[cfg(slotwheel_loom)]
#[doc(hidden)]
pub use primitives::control;
pub use primitives::{
    AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Mutex, MutexGuard, OnceLock, fence,
};
pub(crate) use primitives::{
    AtomicWaker, Homes, LazyBox, UnsafeCell, UnseenLock, begin_step, catch_panic, park, read_still,
    unparker,
};
pub use std::sync::atomic::Ordering;

/// Locks `mutex`. Of the host's code, only an id's or a waker's runs under the kernel's locks, and
/// never in the middle of a change. So a poisoned one still guards consistent data.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// A figure that is only ever reported. No decision rests on it, so it is `Relaxed`, and loom
/// does not see it.
#[derive(Debug, Default)]
pub(crate) struct Gauge(std::sync::atomic::AtomicU64);

impl Gauge {
    #[inline]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn set(&self, value: u64) {
        self.0.store(value, Ordering::Relaxed);
    }

    /// For a gauge with several writers.
    pub(crate) fn increment(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

/// `LEN` gauges with one writer, which are allocated when the first is set. Reading is wait-free.
#[derive(Debug, Default)]
pub(crate) struct LazyGauges<const LEN: usize>(std::sync::OnceLock<Box<[Gauge; LEN]>>);

impl<const LEN: usize> LazyGauges<LEN> {
    pub(crate) fn get(&self, position: usize) -> u64 {
        self.0.get().map_or(0, |gauges| gauges[position].get())
    }

    #[inline]
    pub(crate) fn set(&self, position: usize, value: u64) {
        let make = || Box::new(std::array::from_fn(|_| Gauge::default()));
        self.0.get_or_init(make)[position].set(value);
    }
}

/// A number above zero that is never given twice.
pub(crate) fn unique_serial() -> u64 {
    static NEXT: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(1);
    // Relaxed: only the uniqueness of the value matters.
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// A number that no other pool of this process has. The numbers start at random, so that a token
/// from an earlier run of the program is foreign too.
pub(crate) fn unique_pool_id() -> u32 {
    use std::hash::{BuildHasher, RandomState};
    use std::sync::LazyLock;
    use std::sync::atomic::AtomicU32;

    static NEXT: LazyLock<AtomicU32> =
        LazyLock::new(|| AtomicU32::new(RandomState::new().hash_one(()) as u32));
    // Relaxed: only the uniqueness of the value matters.
    NEXT.fetch_add(1, Ordering::Relaxed)
}
