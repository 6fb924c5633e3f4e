//! Jobs.

mod restart;

pub use restart::{ExponentialDelay, Restart, RestartError, RestartStrategy, RestartTracker};
