//! One execution of a standard race, and what the user's invariants see of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use slotwheel::placement::Placement;
use slotwheel::{Counts, Mode, SlotState};

use crate::rig::{self, Operator, Users};

/// The truth about a pool in which no call is under way, to hold a placement's own records against.
#[derive(Clone, Debug)]
pub struct Snapshot {
    counts: Counts,
    workers: BTreeMap<usize, Load>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Load {
    slots: usize,
    leased: usize,
}

impl Snapshot {
    /// The whole pool in numbers.
    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// The [index](slotwheel::WorkerRef::index) of each registered worker.
    pub fn workers(&self) -> impl Iterator<Item = usize> {
        self.workers.keys().copied()
    }

    /// How many slots `worker` has.
    pub fn slots(&self, worker: usize) -> usize {
        self.workers.get(&worker).map_or(0, |load| load.slots)
    }

    /// How many of them are leased.
    pub fn leased(&self, worker: usize) -> usize {
        self.workers.get(&worker).map_or(0, |load| load.leased)
    }
}

pub(super) struct Trial<'a> {
    pub(super) users: Users,
    pub(super) host: Operator,
    invariants: &'a dyn Fn(&Snapshot),
}

impl<'a> Trial<'a> {
    pub(super) fn new(
        placement: Arc<dyn Placement>,
        mode: Mode,
        invariants: &'a dyn Fn(&Snapshot),
    ) -> Self {
        let (users, host) = rig::build(placement, mode, 2);
        Self { users, host, invariants }
    }

    pub(super) fn start_with(&mut self, slots: &[u64]) {
        self.host.offer(slots);
        self.rest();
    }

    /// Lets the driver finish its work, and checks the invariants. No lost lease may be held,
    /// since the placement still counts it and the pool does not.
    pub(super) fn rest(&mut self) {
        self.host.rest();
        let driver = &self.host.driver;
        let load = |worker| {
            let leased = driver.slots_of(worker).filter(|slot| slot.state == SlotState::Leased);
            (
                worker.index(),
                Load { slots: driver.slots_of(worker).count(), leased: leased.count() },
            )
        };
        let workers = driver.workers().map(load).collect();
        (self.invariants)(&Snapshot { counts: self.users.pool.counts(), workers });
    }

    pub(super) fn finish(mut self) {
        self.rest();
        self.host.finish(&self.users);
        self.rest();
    }
}
