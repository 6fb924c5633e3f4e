//! The figures that any thread can read.

use crate::fit::{MAX_PROFILES, ProfileId};
use crate::sync::{Gauge, LazyGauges};
use crate::table::Table;

/// A pool in numbers. They are read one by one, so they add up exactly only while no other call
/// is under way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Registered workers.
    pub workers: usize,
    /// Slots in the pool: `free + earmarked + leased`.
    pub slots: usize,
    /// Slots that nobody holds.
    pub free: usize,
    /// Slots that nobody holds, but which a waiting request for several is collecting. That includes
    /// those that stay past their idle timeout until enough others have come.
    pub earmarked: usize,
    /// Slots that are held. A client's slot counts until the driver has seen its release.
    pub leased: usize,
    /// Requests that the driver has queued.
    pub waiting: usize,
    /// Slots ever accepted or restored: `slots + gone`.
    pub accepted: u64,
    /// Slots that have left the pool, for whatever cause.
    pub gone: u64,
    /// Panics caught in the placement, in wakers, in ids and in the drop of a payload.
    pub panics: u64,
}

/// Written by the driver alone.
#[derive(Default)]
pub(super) struct Gauges {
    pub(super) workers: Gauge,
    pub(super) earmarked: Gauge,
    pub(super) waiting: Gauge,
    pub(super) accepted: Gauge,
    pub(super) gone: Gauge,
    pub(super) existing: SupplyGauges,
    /// The slots that are not held indefinitely, or whose holder is to give them up.
    pub(super) attainable: SupplyGauges,
}

/// Slots by their own profile. No slot's is "unknown", so that place holds the total.
#[derive(Default)]
pub(super) struct SupplyGauges([LazyGauges<GROUP>; MAX_PROFILES.div_ceil(GROUP)]);

/// The gauges of so many profiles are allocated together, to keep a small pool small.
const GROUP: usize = 32;

impl SupplyGauges {
    pub(super) fn get(&self, own: ProfileId) -> usize {
        self.0[own.index() / GROUP].get(own.index() % GROUP) as usize
    }

    pub(super) fn set(&self, own: ProfileId, slots: usize) {
        self.0[own.index() / GROUP].set(own.index() % GROUP, slots as u64);
    }
}

impl Gauges {
    pub(super) fn snapshot(&self, table: &Table) -> Counts {
        let (gone, accepted) = (self.gone.get(), self.accepted.get());
        let slots = accepted.saturating_sub(gone) as usize;
        let unheld = table.census().total().min(slots);
        let earmarked = unheld.min(self.earmarked.get() as usize);
        Counts {
            workers: self.workers.get() as usize,
            slots,
            free: unheld - earmarked,
            earmarked,
            leased: slots - unheld,
            waiting: self.waiting.get() as usize,
            accepted,
            gone,
            panics: table.signal.panics.get(),
        }
    }
}
