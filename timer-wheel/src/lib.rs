//! A hierarchical timer wheel with generational keys and budgeted polling.
//!
//! [`Wheel`] is sequential and reads no clock: a tick is a `u64` in whatever unit the caller
//! likes, and the whole range is usable. Timers fire in deadline order, ties in the order in which
//! they were armed, and never early.
//!
//! ```
//! use slotwheel_timer::{Polled, Wheel};
//!
//! let mut wheel = Wheel::new();
//! let heartbeat = wheel.insert(50_000, "heartbeat");
//! wheel.insert(300, "retry");
//! wheel.rearm(heartbeat, 90_000);
//!
//! // A host sleeps until the next deadline. This one jumps there.
//! let mut fired = Vec::new();
//! while let Some(now) = wheel.next_deadline() {
//!     let mut budget = 1024;
//!     while let Polled::Fired { payload, .. } = wheel.poll(now, &mut budget) {
//!         fired.push((now, payload));
//!     }
//! }
//! assert_eq!(fired, [(300, "retry"), (90_000, "heartbeat")]);
//! ```
//!
//! # How it works
//!
//! A timer is an entry in a slab, which holds its deadline and payload, and a 9-byte record in a
//! bucket. There are eight levels of 256 buckets, one level for each byte of a deadline. When a
//! bucket above the lowest level falls due, its records cascade to lower levels.
//!
//! Canceling or re-arming leaves the old record behind, dead. Once dead records outnumber live
//! ones, each further cancel or re-arm sweeps a few, so memory stays in proportion to the greatest
//! number of timers even if the wheel is never polled. Storage grows in pieces, so no call copies
//! all timers.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod buckets;
mod entries;
mod overdue;
mod queue;
mod wheel;

pub use entries::Key;
pub use wheel::{Polled, Wheel};
