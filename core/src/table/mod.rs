//! The sharded slot table: all the state that threads share without a lock.
//!
//! Read `cell` first, for the word that is the only truth about a slot. `slots` has the steps
//! that change it, and `warm`, `free`, `bitmap` and `search` find the free ones.

mod bitmap;
mod cell;
mod class;
mod filing;
mod free;
mod gates;
pub(crate) mod geometry;
mod index;
mod pages;
mod prefetch;
mod profiles;
mod recent;
mod search;
mod signal;
mod slots;
mod stack;
mod store;
mod warm;
mod workers;

pub(crate) use bitmap::Bitmap;
pub(crate) use cell::{Cell, FILED, HAND_BACK, LOST, State, Word};
pub(crate) use class::{ClassId, ProfileId, Scope};
pub(crate) use filing::{Filing, Ticket};
pub(crate) use pages::Pages;
pub(crate) use prefetch::prefetch;
pub use profiles::{ProfileRef, TooManyProfiles};
pub(crate) use recent::Home;
pub(crate) use signal::Listener;
pub(crate) use slots::{Claim, Miss, Table};
pub(crate) use store::{Absent, Content, Store};
