//! How large a run is.

/// The number in the environment variable `name`, or else `quick`.
pub(crate) fn size(name: &str, quick: u64) -> u64 {
    let Ok(text) = std::env::var(name) else { return quick };
    text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not {text:?}"))
}
