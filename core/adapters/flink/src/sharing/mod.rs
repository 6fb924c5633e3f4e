//! Dividing a Flink cluster between its jobs.
//!
//! Flink's resource manager still hands out the slots. Here a kernel pool has one *permit* for each of them,
//! and each job is a client of it. A job asks Flink for as many slots as it has permits, and keeps a permit
//! for as long as it uses a slot. So the pool's order of grants is the order in which jobs get slots.
//!
//! The slots that a job holds beyond its permits are *spare*. It keeps them until another job needs them.
//!
//! Flink can get ahead of the permits: a TaskManager dies, or offers its old slots to a new leader. Then the
//! pool is built anew from what the jobs hold.

mod arbiter;
mod exports;
mod permits;
mod supply;
mod tenant;
#[cfg(test)]
mod tests;
