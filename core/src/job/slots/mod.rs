//! From scheduled attempts to slots.
//!
//! Attempts that are scheduled together form a *bulk*, and each needs a *place*: a shared slot,
//! or one of its own. A bulk asks the pool, in one request, for the places that the job does not
//! hold. It reserves nothing while it waits, so bulks that share slots cannot deadlock:
//!
//! - If another bulk is asking for one of its places, it waits for that answer and looks again.
//! - If a place that it counted on was vacated by the time of its grant, it gives the grant back
//!   and asks again. That takes an attempt to end each time, so it cannot go on for ever.
//!
//! Bulks that follow each other in a lane, and each lack one place, ask as a series.

mod bulks;
mod draft;
mod lanes;
mod lists;
mod places;
mod sent;

pub(super) use bulks::{Slots, Turn};
pub(super) use lanes::Lanes;
