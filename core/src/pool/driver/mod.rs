//! The control plane. It has one owner, and races only where it touches a cell's word.
//!
//! `ledger`, `accounts`, `roster`, `extents`, `idle`, `waitlist` and `fairness` each keep one kind
//! of record. `state` puts them together, and each of the other files is one of the driver's duties.

mod accounts;
mod demand;
mod departures;
mod extents;
mod fairness;
mod grants;
mod idle;
mod ledger;
mod offers;
mod poll;
mod requests;
mod roster;
mod state;
mod status;
mod waitlist;
mod workers;

pub use state::Driver;
pub use status::{ProfileCounts, SlotState, SlotStatus};
