//! The primitives of a build with `--cfg slotwheel_loom`.
//!
//! The atomics make up for two gaps in loom 0.7. It treats `SeqCst` accesses as `AcqRel`, so each
//! is followed by a `SeqCst` fence. And it misses a load that races with a load followed by a
//! write, so each access begins with a write to a companion atomic, which loom does reorder.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Wake, Waker};

pub(crate) use loom::cell::UnsafeCell;
pub use loom::sync::atomic::fence;
pub use loom::sync::{Mutex, MutexGuard};
pub(crate) use loom::thread::park;

macro_rules! atomic {
    ($name:ident, $value:ty, [$($update:ident),*]) => {
        /// The standard atomic of this name, as loom models it.
        #[derive(Debug, Default)]
        pub struct $name {
            value: loom::sync::atomic::$name,
            companion: loom::sync::atomic::AtomicU8,
        }

        #[allow(missing_docs, reason = "each method is its namesake in the standard library")]
        impl $name {
            pub fn new(value: $value) -> Self {
                Self { value: loom::sync::atomic::$name::new(value), companion: 0.into() }
            }

            pub fn load(&self, order: Ordering) -> $value {
                self.access(order, || self.value.load(order))
            }

            pub fn store(&self, value: $value, order: Ordering) {
                self.access(order, || self.value.store(value, order));
            }

            pub fn compare_exchange(
                &self,
                current: $value,
                new: $value,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$value, $value> {
                self.access(success, || self.value.compare_exchange(current, new, success, failure))
            }

            pub fn compare_exchange_weak(
                &self,
                current: $value,
                new: $value,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$value, $value> {
                self.compare_exchange(current, new, success, failure)
            }

            pub fn fetch_update(
                &self,
                set_order: Ordering,
                fetch_order: Ordering,
                mut update: impl FnMut($value) -> Option<$value>,
            ) -> Result<$value, $value> {
                let mut current = self.load(fetch_order);
                while let Some(new) = update(current) {
                    match self.compare_exchange(current, new, set_order, fetch_order) {
                        Ok(previous) => return Ok(previous),
                        Err(actual) => current = actual,
                    }
                }
                Err(current)
            }

            $(pub fn $update(&self, value: $value, order: Ordering) -> $value {
                self.access(order, || self.value.$update(value, order))
            })*

            fn access<R>(&self, order: Ordering, access: impl FnOnce() -> R) -> R {
                self.companion.fetch_add(0, Ordering::Relaxed);
                let result = access();
                if order == Ordering::SeqCst {
                    fence(Ordering::SeqCst);
                }
                result
            }
        }
    };
}

macro_rules! atomic_integer {
    ($name:ident, $value:ty) => {
        atomic!(
            $name,
            $value,
            [swap, fetch_and, fetch_or, fetch_xor, fetch_add, fetch_sub, fetch_max, fetch_min]
        );
    };
}

atomic!(AtomicBool, bool, [swap, fetch_and, fetch_or, fetch_xor]);
atomic_integer!(AtomicU32, u32);
atomic_integer!(AtomicU64, u64);
atomic_integer!(AtomicUsize, usize);

/// The standard `OnceLock`, with its publication shown to loom.
#[derive(Debug)]
pub struct OnceLock<T> {
    value: std::sync::OnceLock<T>,
    published: loom::sync::atomic::AtomicBool,
}

#[allow(missing_docs, reason = "each method is its namesake in the standard library")]
impl<T> OnceLock<T> {
    pub fn new() -> Self {
        Self { value: std::sync::OnceLock::new(), published: false.into() }
    }

    pub fn get(&self) -> Option<&T> {
        self.published.load(Ordering::Acquire).then(|| self.value.get()).flatten()
    }

    pub fn get_or_init(&self, init: impl FnOnce() -> T) -> &T {
        self.get().unwrap_or_else(|| {
            // Made outside the real lock, since loom may switch threads in `init`.
            let made = init();
            let value = self.value.get_or_init(|| made);
            self.published.swap(true, Ordering::AcqRel);
            value
        })
    }
}

impl<T> Default for OnceLock<T> {
    fn default() -> Self {
        Self::new()
    }
}

/// Shows loom a lock inside another crate. Otherwise loom could switch threads while that lock
/// is held, and the model's one real thread would wait for itself.
#[derive(Debug, Default)]
pub(crate) struct UnseenLock(Mutex<()>);

impl UnseenLock {
    pub(crate) fn around<R>(&self, locking_call: impl FnOnce() -> R) -> R {
        let _guard = self.0.lock();
        locking_call()
    }
}

/// Lets a panic through: it is how loom, and a strategy's own assertion, fail a model.
pub(crate) fn catch_panic<R>(call: impl FnOnce() -> R) -> Option<R> {
    Some(call())
}

/// Numbers the threads of one execution, in the order in which they first ask.
pub(crate) fn thread_ordinal() -> usize {
    use std::sync::atomic::AtomicUsize;

    loom::lazy_static! {
        static ref NEXT: AtomicUsize = AtomicUsize::new(1);
    }
    loom::thread_local!(static ORDINAL: usize = NEXT.fetch_add(1, Ordering::Relaxed));
    ORDINAL.with(|ordinal| *ordinal)
}

/// A waker that ends a [`park`] of the calling thread.
pub(crate) fn unparker() -> Waker {
    struct Unpark(loom::thread::Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    Arc::new(Unpark(loom::thread::current())).into()
}
