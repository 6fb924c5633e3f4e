//! Which slots serve which requirements, and what each [`Mode`] makes of that.
//!
//! `rule` states it for one slot. `needs` and `tally` apply it to counts of slots, for one request
//! and for a whole pool.

mod mode;
mod needs;
mod rule;
mod set;
mod tally;

pub use mode::Mode;
pub(crate) use needs::Needs;
pub(crate) use rule::{MAX_PROFILES, ProfileId};
pub(crate) use set::{PerProfile, ProfileSet};
pub(crate) use tally::Tally;
