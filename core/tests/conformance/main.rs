//! Replays the vectors recorded from Apache Flink through the public API.
//!
//! They are read from `tests/vectors`, or from the folder that `SLOTWHEEL_VECTORS` names.

#[cfg(feature = "flink")]
mod jobs;
mod pool;
#[cfg(feature = "flink")]
mod rules;
mod vectors;
