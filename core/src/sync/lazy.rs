//! A box that is made when it is first needed.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

/// Half the size of a `OnceLock<Box<T>>`, and nobody ever waits for it.
pub(crate) struct LazyBox<T> {
    /// Null, or from `Box::into_raw`. It is written once, and that write publishes the value.
    pointer: AtomicPtr<T>,
    /// For the same auto traits.
    owns: PhantomData<std::sync::OnceLock<Box<T>>>,
}

impl<T> LazyBox<T> {
    #[inline]
    pub(crate) fn get(&self) -> Option<&T> {
        // SAFETY: a box that has been published lives as long as `self`.
        unsafe { self.pointer.load(Acquire).as_ref() }
    }

    /// As [`get`](Self::get), but the compiler can leave it out if the result is not used.
    ///
    /// # Safety
    ///
    /// The making of the box happens before this call.
    #[inline(always)]
    pub(crate) unsafe fn get_unchecked(&self) -> &T {
        // SAFETY: by the caller's promise the only write is over, so a plain read is no race.
        unsafe { &**self.pointer.as_ptr() }
    }

    /// Threads that race each `make` a box, and all but one drop theirs.
    #[inline]
    pub(crate) fn get_or_init(&self, make: impl FnOnce() -> Box<T>) -> &T {
        self.get().unwrap_or_else(|| self.init(make))
    }

    #[cold]
    fn init(&self, make: impl FnOnce() -> Box<T>) -> &T {
        let made = Box::into_raw(make());
        if self.pointer.compare_exchange(ptr::null_mut(), made, AcqRel, Acquire).is_err() {
            // SAFETY: it is from `into_raw`, and no other thread has seen it.
            drop(unsafe { Box::from_raw(made) });
        }
        self.get().expect("one of the boxes has been published")
    }
}

impl<T> Default for LazyBox<T> {
    fn default() -> Self {
        Self { pointer: AtomicPtr::default(), owns: PhantomData }
    }
}

impl<T> Drop for LazyBox<T> {
    fn drop(&mut self) {
        let pointer = *self.pointer.get_mut();
        if !pointer.is_null() {
            // SAFETY: it is from `into_raw`, and `&mut self` rules out every reference to it.
            drop(unsafe { Box::from_raw(pointer) });
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::LazyBox;

    #[test]
    fn the_first_box_stays_and_each_is_dropped_once() {
        let (lazy, [first, second]) = (LazyBox::default(), [1, 2].map(Arc::new));
        let overtaken = || {
            lazy.get_or_init(|| Box::new(Arc::clone(&first)));
            Box::new(Arc::clone(&second))
        };
        assert_eq!(**lazy.get_or_init(overtaken), 1);
        assert_eq!([&first, &second].map(Arc::strong_count), [2, 1]);
        drop(lazy);
        assert_eq!(Arc::strong_count(&first), 1);
    }
}
