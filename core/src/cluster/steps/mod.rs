//! What a poll does. Each step takes several of the [`Parts`] along, and calls only the steps above it:
//!
//! | | |
//! |---|---|
//! | `verdict`, `plan`, `victims` | why a wish cannot be met; where it fits now; whose room it could have |
//! | `claimant` | who is first in line and cannot be served |
//! | `news`, `clients` | the pool's events and notices; what follows for a client |
//! | `cutting`, `collect` | from room to slots in the pool; from victims to room |
//! | `serve`, `supply` | who is next; or default slots for the pool to divide |
//! | `upkeep`, `elastic` | warm slots and old ones; workers to start and to stop |

mod claimant;
pub(super) mod clients;
pub(super) mod collect;
mod cutting;
pub(super) mod elastic;
pub(super) mod news;
mod plan;
pub(super) mod serve;
pub(super) mod supply;
pub(super) mod upkeep;
pub(super) mod verdict;
mod victims;

use std::time::Duration;

use super::agenda::Agenda;
use super::books::Books;
use super::link::{Link, Setup};
use super::scaling::Scaling;
use crate::time::Timestamp;

pub(super) struct Parts<S: Setup> {
    pub(super) books: Books,
    pub(super) scaling: Scaling,
    pub(super) agenda: Agenda,
    pub(super) link: Link<S>,
    pub(super) choice: S::Choice,
    /// When the call at hand began.
    pub(super) now: Timestamp,
    pub(super) grace: Option<Duration>,
    /// Where the pool divides the slots, how many it has said are missing.
    pub(super) missing: Option<usize>,
}
