//! The host: it plays the workers, and moves the clock.
//!
//! Which task runs when and where is for the kernel to say. The host only carries out its actions,
//! and reports back when the time has come.

mod agenda;
mod engine;
mod job_pool;
mod job_pools;
mod notes;
mod retries;
mod spark_tasks;
mod submission;
mod succession;
mod tasks;
mod timing;
mod woken;
mod workers;
mod world;

pub(super) use self::engine::run;
