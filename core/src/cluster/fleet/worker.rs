//! One worker, and what its capacity is taken up by.

use super::load::Load;
use super::room::{Facts, Room};
use crate::WorkerRef;
use crate::collections::{Id, id};

id! {
    /// The [index](WorkerRef::index) of a worker.
    WorkerId
}

impl WorkerId {
    pub(in crate::cluster) fn of(worker: WorkerRef) -> Self {
        Self::from_number(worker.index() as u32)
    }
}

/// What a part of a worker is taken up by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::cluster) enum Use {
    /// Slots that somebody has, and room that is at hand for a request.
    Taken,
    /// Slots that nobody has.
    Idle,
    /// Slots whose room is waited for.
    Claimed,
    /// Room that is promised, and comes as those end.
    Promised,
    /// All slots that exist, whatever else they count as.
    Cut,
}

/// How much must happen before a room can be had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::cluster) enum Tier {
    /// Nothing.
    Uncut,
    /// Idle slots must be merged.
    Idle,
    /// Claimed slots must end, too.
    Coming,
}

impl Tier {
    pub(super) const ALL: [Self; 3] = [Self::Uncut, Self::Idle, Self::Coming];
}

#[derive(Debug)]
pub(in crate::cluster) struct Worker {
    handle: WorkerRef,
    facts: Facts,
    loads: [Load; 5],
    is_open: bool,
}

impl Worker {
    pub(super) fn new(handle: WorkerRef, facts: Facts) -> Self {
        Self { handle, facts, loads: Default::default(), is_open: true }
    }

    #[inline]
    pub(in crate::cluster) fn handle(&self) -> WorkerRef {
        self.handle
    }

    #[inline]
    pub(in crate::cluster) fn facts(&self) -> &Facts {
        &self.facts
    }

    /// Whether slots can be cut from it.
    #[inline]
    pub(in crate::cluster) fn is_open(&self) -> bool {
        self.is_open
    }

    #[inline]
    pub(in crate::cluster) fn load(&self, of: Use) -> &Load {
        &self.loads[of as usize]
    }

    #[inline]
    pub(in crate::cluster) fn room(&self, tier: Tier) -> Room<'_> {
        let [taken, idle, claimed, promised, _] = &self.loads;
        // Promised room is what the claimed slots have now, so the two overlap.
        let changing = |cell| claimed.at(cell).max(promised.at(cell));
        self.room_beside(|cell| match tier {
            Tier::Uncut => (taken.at(cell) + changing(cell)).saturating_add(idle.at(cell)),
            Tier::Idle => taken.at(cell) + changing(cell),
            Tier::Coming => taken.at(cell) + promised.at(cell),
        })
    }

    #[inline]
    pub(in crate::cluster) fn room_beside(&self, used: impl Fn(usize) -> u64) -> Room<'_> {
        Room::new(WorkerId::of(self.handle), &self.facts, used)
    }

    /// Whether its room of that tier may be more than that of the one before.
    pub(super) fn is_in(&self, tier: Tier) -> bool {
        self.is_open
            && match tier {
                Tier::Uncut => true,
                Tier::Idle => !self.load(Use::Idle).is_zero(),
                Tier::Coming => !self.load(Use::Claimed).is_zero(),
            }
    }

    pub(super) fn set_open(&mut self, is_open: bool) {
        self.is_open = is_open;
    }

    #[inline]
    pub(super) fn count(&mut self, of: Use, load: &Load, is_in: bool) {
        self.loads[of as usize].count(load, is_in);
    }
}
