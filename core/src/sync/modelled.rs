//! The primitives of a build with `--cfg slotwheel_loom`.
//!
//! They work only inside a model of the `slotwheel-loom` crate. A model sets a pool up, runs one
//! race on it, and inspects what is left. Only the race goes through loom: before and after it
//! there is one thread, and the primitives are plain values. `word` says how an atomic is shown
//! to loom.

#[path = "modelled/atomic.rs"]
mod atomic;
#[path = "modelled/control.rs"]
pub mod control;
#[path = "modelled/execution.rs"]
mod execution;
#[path = "modelled/locks.rs"]
mod locks;
#[path = "modelled/word.rs"]
mod word;

pub use atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, fence};
pub use locks::{Mutex, MutexGuard, OnceLock};
pub(crate) use locks::{UnseenLock, park, unparker};

/// The standard cell, in which loom looks for data races.
#[derive(Debug)]
pub(crate) struct UnsafeCell<T> {
    value: std::cell::UnsafeCell<T>,
    accesses: control::Unshared,
}

impl<T> UnsafeCell<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { value: value.into(), accesses: control::Unshared::default() }
    }

    pub(crate) fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        self.accesses.read();
        read(self.value.get())
    }

    pub(crate) fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        self.accesses.write();
        write(self.value.get())
    }
}

/// Lets a panic through: it is how loom, and a strategy's own assertion, fail a model.
pub(crate) fn catch_panic<R>(call: impl FnOnce() -> R) -> Option<R> {
    Some(call())
}

/// Numbers the threads of a race from 1. The first shares its number with the model's own thread.
pub(crate) fn thread_ordinal() -> usize {
    1 + execution::racer().unwrap_or_else(|| execution::with(|now| now.has_frozen.into()))
}
