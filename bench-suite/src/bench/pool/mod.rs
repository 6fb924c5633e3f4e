//! The pool workloads, and the pools that they run on.

pub(super) mod cycle;
pub(super) mod expiry;
pub(super) mod fill;
pub(super) mod full_scan;
#[cfg(feature = "peers")]
pub(super) mod peers;
mod subject;
pub(super) mod tail;
