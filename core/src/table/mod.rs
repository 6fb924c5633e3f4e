//! The sharded slot table: all the state that threads share without a lock.
//!
//! Read `cell` first, for the word that settles the races over a slot, and then `parking`, for how a
//! release leaves that word alone. `slots` has the steps that any thread takes, and `owner` those
//! that only the driver does. `free` and `stock` keep track of the free slots, for `search` to find
//! them and `census` to count them.

mod alerts;
mod backlog;
mod bitmap;
mod cell;
mod census;
mod claim;
mod class;
mod expirer;
mod extents;
mod filing;
mod free;
mod gates;
pub(crate) mod geometry;
mod index;
mod neighbours;
mod owner;
mod pages;
mod parking;
mod prefetch;
mod profiles;
mod readers;
mod recent;
mod ring;
mod rings;
mod scan;
mod scope;
mod search;
mod signal;
mod slots;
mod stack;
mod stock;
mod store;
mod summary;
mod vacancies;
mod workers;

pub(crate) use bitmap::Bitmap;
pub(crate) use cell::{Cell, FILED, State, WAS_PARKED, Word};
pub(crate) use census::Census;
pub(crate) use claim::Claim;
pub(crate) use class::ClassId;
pub(crate) use filing::{Filing, Ticket};
pub(crate) use owner::{Evicted, HandedBack, Owner, Remains, Shared};
pub(crate) use pages::Pages;
pub(crate) use prefetch::prefetch;
pub use profiles::{ProfileRef, TooManyProfiles};
pub(crate) use recent::Home;
pub(crate) use scan::Scan;
pub(crate) use scope::Scope;
pub(crate) use search::Search;
pub(crate) use signal::{Listener, Signal};
pub(crate) use slots::{Miss, Table};
pub(crate) use store::{Absent, Content, Store};
pub(crate) use vacancies::Vacancy;
