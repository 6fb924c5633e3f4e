//! How large a run is.

#![allow(dead_code, reason = "a test binary may need only one of these")]

use std::env;

/// A plain `cargo test` is quick. `.ci/run` sets `SLOTWHEEL_THOROUGH`.
pub(crate) fn quick_or_thorough<T>(quick: T, thorough: T) -> T {
    if env::var_os("SLOTWHEEL_THOROUGH").is_some() { thorough } else { quick }
}

/// The number in the environment variable `name`, or else `usual`.
pub(crate) fn size(name: &str, usual: u64) -> u64 {
    let Ok(text) = env::var(name) else { return usual };
    text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not {text:?}"))
}
