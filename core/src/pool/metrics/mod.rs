//! Reporting through the `metrics` crate. Only the driver does so, so the lock-free calls know
//! nothing of it.
//!
//! A recorder is the host's code, and its panic must not stop the driver half-way through a change.

mod counters;
mod gauges;
mod meter;

pub(crate) use gauges::Level;
pub(crate) use meter::Meter;
