//! The built-in [`Scheduler`](crate::job::Scheduler)s.
//!
//! | Scheduler | Runs | Parallelism |
//! |---|---|---|
//! | [`DefaultScheduler`] | any job, region by region | fixed |
//! | [`Adaptive`] | streaming jobs | follows the job's share of the pool |
//! | [`AdaptiveBatch`] | batch jobs, task by task | follows the bytes produced |
//! | [`Speculative`] | the same, racing slow tasks | follows the bytes produced |
//!
//! [`AnyScheduler`] holds whichever of them is chosen at run time.

mod adaptive;
mod any;
mod batch;
mod default;
mod speculative;

pub use adaptive::{Adaptive, BoundsError};
pub use any::AnyScheduler;
pub use batch::{AdaptiveBatch, AutoParallelism, HybridStart};
pub use default::DefaultScheduler;
pub use speculative::{Baseline, SlowTaskDetector, Speculative, TaskTime};
