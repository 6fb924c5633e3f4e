//! The pool workloads, and the pools that they run on.

pub(super) mod bursts;
pub(super) mod cycle;
pub(super) mod expiry;
pub(super) mod fill;
pub(super) mod full_scan;
pub(super) mod handoff;
pub(super) mod handover;
mod holders;
#[cfg(feature = "peers")]
pub(super) mod peers;
pub(super) mod placement;
pub(super) mod slotwheel;
mod stock;
mod subject;
pub(super) mod tail;
