//! The primitives of an ordinary build.

use std::any::Any;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

pub use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, fence};
pub use std::sync::{Mutex, MutexGuard, OnceLock};
use std::task::{Wake, Waker};
use std::thread::Thread;
pub(crate) use std::thread::park;

pub(crate) use atomic_waker::AtomicWaker;

pub(crate) use super::homes::Homes;
pub(crate) use super::lazy::LazyBox;

/// The standard cell with loom's closure interface.
#[derive(Debug)]
pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    #[inline]
    pub(crate) fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        read(self.0.get())
    }

    #[inline]
    pub(crate) fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        write(self.0.get())
    }
}

/// Stands in, under loom, for a lock inside another crate. Here it is nothing.
#[derive(Debug, Default)]
pub(crate) struct UnseenLock {}

impl UnseenLock {
    #[inline]
    pub(crate) fn around<R>(&self, locking_call: impl FnOnce() -> R) -> R {
        locking_call()
    }
}

/// Begins a call that a strategy makes. When a strategy is checked, the kernel runs in long steps, and
/// this lets another thread in between two such calls. Here it is nothing.
#[inline(always)]
pub(crate) fn begin_step() {}

/// Runs the host's code, and gives `None` if it panics. It never unwinds.
#[inline(always)]
pub(crate) fn catch_panic<R>(call: impl FnOnce() -> R) -> Option<R> {
    catch_unwind(AssertUnwindSafe(call)).map_err(discard_panic).ok()
}

/// A panic's value is the host's too, so dropping it can panic again. That second value is leaked,
/// since there might be no end to them.
#[cold]
fn discard_panic(value: Box<dyn Any + Send>) {
    mem::forget(catch_unwind(AssertUnwindSafe(|| drop(value))));
}

/// Reads a word that is only written at other times. Unlike a load, the compiler can leave this out
/// if the result is not used.
///
/// # Safety
///
/// Each write to `word` happens before this call or after it.
#[inline(always)]
pub(crate) unsafe fn read_still(word: &AtomicU32) -> u32 {
    // SAFETY: by the caller's promise only reads can overlap with this one.
    unsafe { *word.as_ptr() }
}

/// A waker that ends a [`park`] of the calling thread.
pub(crate) fn unparker() -> Waker {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    Arc::new(Unpark(std::thread::current())).into()
}
