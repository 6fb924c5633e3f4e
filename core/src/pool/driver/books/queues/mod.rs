//! The queues that clients are in.
//!
//! The `tree` has their options. A `usage` adds up one figure along it, and a `ladder` keeps the
//! members of each queue in one order. `holdings` is what the queues hold, against their limits, and
//! `caps` what they want beyond those.

mod caps;
mod holdings;
mod ladder;
mod tree;
mod usage;

pub(super) use caps::{Caps, Wants, Withheld};
pub(super) use holdings::{Counted, Holdings};
pub(in crate::pool::driver) use ladder::{Entry, Ladder, Member};
pub(in crate::pool::driver) use tree::{QueueId, Tree};
pub(in crate::pool::driver) use usage::Usage;
