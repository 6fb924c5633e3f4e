//! The sharded slot table: all the state that threads share without a lock.
//!
//! Read `cell` first, for the word that is the only truth about a slot. `slots` has the steps that
//! any thread takes, and `owner` those that only the driver does. `warm`, `free` and `stock` keep
//! track of the free slots, for `search` to find them and `census` to count them.

mod bitmap;
mod cell;
mod census;
mod class;
mod extents;
mod filing;
mod free;
mod gates;
pub(crate) mod geometry;
mod index;
mod owner;
mod pages;
mod prefetch;
mod profiles;
mod recent;
mod scope;
mod search;
mod signal;
mod slots;
mod stack;
mod stock;
mod store;
mod summary;
mod vacancies;
mod warm;
mod workers;

pub(crate) use bitmap::Bitmap;
pub(crate) use cell::{Cell, FILED, State, Word};
pub(crate) use census::Census;
pub(crate) use class::ClassId;
pub(crate) use filing::{Filing, Ticket};
pub(crate) use owner::{Evicted, HandedBack, Owner, Remains, Shared};
pub(crate) use pages::Pages;
pub(crate) use prefetch::prefetch;
pub use profiles::{ProfileRef, TooManyProfiles};
pub(crate) use recent::Home;
pub(crate) use scope::Scope;
pub(crate) use search::Search;
pub(crate) use signal::{Listener, Signal};
pub(crate) use slots::{Claim, Miss, Table};
pub(crate) use store::{Absent, Content, Store};
pub(crate) use vacancies::Vacancy;
