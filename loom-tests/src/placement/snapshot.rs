//! What the user's invariants see of the pool.

use std::collections::BTreeMap;
use std::fmt;

use slotwheel::placement::Attributes;
use slotwheel::{Counts, SlotRef, SlotState};

use crate::rig::{Operator, Users};

/// The truth about a pool in which no call is under way, to hold a placement's own records against.
#[derive(Clone, Debug)]
pub struct Snapshot {
    counts: Counts,
    workers: BTreeMap<usize, Worker>,
}

#[derive(Clone, Debug)]
struct Worker {
    attributes: Attributes,
    free: Vec<SlotRef>,
    leased: Vec<SlotRef>,
}

impl Snapshot {
    pub(super) fn of(users: &Users, host: &Operator, known: &BTreeMap<usize, Attributes>) -> Self {
        let workers = host.driver.workers().map(|worker| {
            let slots = |is_leased| {
                let all = host.driver.slots_of(worker);
                let wanted = all.filter(|it| (it.state == SlotState::Leased) == is_leased);
                wanted.map(|it| it.slot).collect()
            };
            let attributes = known[&worker.index()].clone();
            (worker.index(), Worker { attributes, free: slots(false), leased: slots(true) })
        });
        Self { counts: users.pool.counts(), workers: workers.collect() }
    }

    /// The whole pool in numbers.
    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// The [index](slotwheel::WorkerRef::index) of each registered worker.
    pub fn workers(&self) -> impl Iterator<Item = usize> {
        self.workers.keys().copied()
    }

    /// The machine and the labels of `worker`, if it is registered.
    pub fn attributes(&self, worker: usize) -> Option<&Attributes> {
        self.workers.get(&worker).map(|it| &it.attributes)
    }

    /// How many slots `worker` has.
    pub fn slots(&self, worker: usize) -> usize {
        self.free_slots(worker).len() + self.leased(worker)
    }

    /// How many of them are leased.
    pub fn leased(&self, worker: usize) -> usize {
        self.leased_slots(worker).len()
    }

    /// The slots of `worker` that are leased.
    pub fn leased_slots(&self, worker: usize) -> &[SlotRef] {
        self.workers.get(&worker).map_or(&[], |it| &it.leased)
    }

    /// Those that are not.
    pub fn free_slots(&self, worker: usize) -> &[SlotRef] {
        self.workers.get(&worker).map_or(&[], |it| &it.free)
    }
}

/// A line for each worker.
impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.workers.is_empty() {
            writeln!(f, "  the pool has no worker")?;
        }
        self.workers.iter().try_for_each(|(index, Worker { attributes, free, leased })| {
            let (free, leased) = (free.len(), leased.len());
            writeln!(f, "  worker {index} has {leased} leased and {free} free; {attributes:?}")
        })
    }
}
