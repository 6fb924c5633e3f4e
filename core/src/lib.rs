//! A lock-free scheduling kernel.

#[cfg(feature = "flink")]
pub mod flink;
pub mod graph;
pub mod job;
mod profile;
pub mod scheduler;
pub mod time;

pub use profile::{Profile, Resources};
