//! The native half of slotwheel's slot pool for Apache Flink.
//!
//! Each job has a `slot_pool`, and `sharing` divides the cluster between jobs.
//!
//! The kernel holds the slots, their bookings, demand and the idle timers. Java keeps the objects
//! that cannot cross the boundary, and names each slot's by a number, its *handle*. Nothing here
//! calls back into Java, so Flink's listeners are free to re-enter the pool.

#[cfg(panic = "abort")]
compile_error!("a panic must unwind, or it would take the JobManager down");

mod boundary;
mod error;
mod registry;
mod sharing;
mod slot_pool;
