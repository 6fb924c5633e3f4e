//! The standard atomics' interface, on modelled words.

#![allow(missing_docs, reason = "each method is its namesake in the standard library")]

use std::fmt;
use std::sync::atomic::Ordering;

use super::execution;
use super::word::Word;

/// The standard fence, as loom models it.
pub fn fence(order: Ordering) {
    if execution::is_modelled() {
        loom::sync::atomic::fence(order);
    }
}

macro_rules! atomic {
    ($name:ident, $value:ty, $decode:expr, {$($update:ident: $apply:expr),*}) => {
        /// The standard atomic of this name, as loom models it.
        pub struct $name(Word);

        impl $name {
            const DECODE: fn(u64) -> $value = $decode;

            pub fn new(value: $value) -> Self {
                Self(Word::new(value as u64))
            }

            pub fn into_inner(self) -> $value {
                Self::DECODE(self.0.latest())
            }

            #[track_caller]
            pub fn load(&self, order: Ordering) -> $value {
                Self::DECODE(self.0.load(order))
            }

            #[track_caller]
            pub fn store(&self, value: $value, order: Ordering) {
                self.swap(value, order);
            }

            #[track_caller]
            pub fn swap(&self, value: $value, order: Ordering) -> $value {
                Self::DECODE(self.0.modify(order, |_| value as u64))
            }

            #[track_caller]
            pub fn compare_exchange(
                &self,
                current: $value,
                new: $value,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$value, $value> {
                let result = self.0.compare_exchange(current as u64, new as u64, success, failure);
                result.map(Self::DECODE).map_err(Self::DECODE)
            }

            #[track_caller]
            pub fn compare_exchange_weak(
                &self,
                current: $value,
                new: $value,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$value, $value> {
                self.compare_exchange(current, new, success, failure)
            }

            #[track_caller]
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

            $(#[track_caller]
            pub fn $update(&self, value: $value, order: Ordering) -> $value {
                let apply: fn($value, $value) -> $value = $apply;
                Self::DECODE(self.0.modify(order, |old| apply(Self::DECODE(old), value) as u64))
            })*
        }

        impl Default for $name {
            fn default() -> Self {
                Self(Word::new(0))
            }
        }

        impl From<$value> for $name {
            fn from(value: $value) -> Self {
                Self::new(value)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                Self::DECODE(self.0.latest()).fmt(f)
            }
        }
    };
}

macro_rules! atomic_integer {
    ($name:ident, $value:ty) => {
        atomic!($name, $value, |bits| bits as $value, {
            fetch_and: |a, b| a & b,
            fetch_or: |a, b| a | b,
            fetch_xor: |a, b| a ^ b,
            fetch_add: <$value>::wrapping_add,
            fetch_sub: <$value>::wrapping_sub,
            fetch_max: Ord::max,
            fetch_min: Ord::min
        });
    };
}

atomic!(AtomicBool, bool, |bits| bits != 0, {
    fetch_and: |a, b| a & b,
    fetch_or: |a, b| a | b,
    fetch_xor: |a, b| a ^ b
});
atomic_integer!(AtomicU32, u32);
atomic_integer!(AtomicU64, u64);
atomic_integer!(AtomicUsize, usize);
