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
#[path = "modelled/steps.rs"]
mod steps;
#[path = "modelled/word.rs"]
mod word;

use std::task::Waker;

use super::Ordering::{AcqRel, Relaxed};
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

/// A place for one waker. Each call is one step, and orders memory as the real one does.
#[derive(Default)]
pub(crate) struct AtomicWaker {
    is_armed: AtomicBool,
    /// Changes together with the flag, since threads switch only before a step.
    waker: std::sync::Mutex<Option<Waker>>,
}

impl AtomicWaker {
    #[track_caller]
    pub(crate) fn register(&self, waker: &Waker) {
        self.replace(Some(waker.clone()));
    }

    #[track_caller]
    pub(crate) fn wake(&self) {
        self.replace(None).into_iter().for_each(Waker::wake);
    }

    #[track_caller]
    fn replace(&self, new: Option<Waker>) -> Option<Waker> {
        self.is_armed.swap(new.is_some(), AcqRel);
        std::mem::replace(&mut self.waker.lock().expect("a panic ends the model"), new)
    }
}

pub(crate) fn begin_step() {
    execution::change_place(|place| place.is_in_step = false);
}

/// Lets a panic through: it is how loom, and a strategy's own assertion, fail a model.
pub(crate) fn catch_panic<R>(call: impl FnOnce() -> R) -> Option<R> {
    Some(call())
}

/// A `Relaxed` load, so that a model which breaks the promise reads a stale value.
///
/// # Safety
///
/// As in an ordinary build.
#[track_caller]
pub(crate) unsafe fn read_still(word: &AtomicU32) -> u32 {
    word.load(Relaxed)
}

/// Gives the threads of a race the shards in turn. The first shares with the model's own thread.
pub(crate) struct Homes(usize);

impl Homes {
    pub(crate) fn new(shards: usize) -> Self {
        Self(shards)
    }

    pub(crate) fn of_this_thread(&self) -> (usize, bool) {
        let outside = || execution::with(|now| now.has_frozen.into());
        (execution::racer().unwrap_or_else(outside) % self.0, false)
    }
}

/// A box that is made when it is first needed.
pub(crate) struct LazyBox<T>(OnceLock<Box<T>>);

impl<T> LazyBox<T> {
    #[track_caller]
    pub(crate) fn get(&self) -> Option<&T> {
        self.0.get().map(Box::as_ref)
    }

    /// # Safety
    ///
    /// As in an ordinary build. Here a broken promise fails the model.
    #[track_caller]
    pub(crate) unsafe fn get_unchecked(&self) -> &T {
        self.get().expect("the box has been published")
    }

    #[track_caller]
    pub(crate) fn get_or_init(&self, make: impl FnOnce() -> Box<T>) -> &T {
        self.0.get_or_init(make)
    }
}

impl<T> Default for LazyBox<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}
