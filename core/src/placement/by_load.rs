//! Choosing a worker by the share of its slots that is in use.
//!
//! For each class, the workers that have a free slot of it are kept in one set for each level of
//! load. A hook changes a count and then moves the worker until its set agrees with the counts.
//! Every access is `SeqCst`, so that of two racing hooks the later sees both changes and leaves
//! the worker in the right set.

use std::array;

use super::containers::{PerWorker, WorkerSet};
use super::hint::Hint;
use super::locality::Locality;
use super::strategy::{Attributes, Placement};
use super::view::{Class, FreeSlots, SlotInfo};
use crate::ids::SlotRef;
use crate::sync::Ordering::{Relaxed, SeqCst};
use crate::sync::{AtomicU32, AtomicU64, AtomicUsize, OnceLock};

/// Level 0 is for idle workers alone.
const LEVELS: usize = if cfg!(slotwheel_loom) { 3 } else { 64 };
/// The most workers that one proposal tries. One fails only when a race has emptied it.
const ATTEMPTS: usize = 8;
/// A worker's load is its number of slots above its number of leases.
const ONE_SLOT: i64 = 1 << 32;

#[derive(Debug)]
struct Loads {
    locality: Locality,
    loads: PerWorker<AtomicU64>,
    lanes: Box<[OnceLock<Box<Lane>>]>,
    /// No class from this index on has a lane.
    lane_bound: AtomicUsize,
}

/// The workers that have free slots of one class.
#[derive(Debug)]
struct Lane {
    members: PerWorker<Member>,
    levels: [WorkerSet; LEVELS],
    /// The lane has room for the workers below this. Only the driver raises it.
    reserved: AtomicUsize,
    /// Where [`Spread`] goes on from. Any value will do.
    cursor: AtomicUsize,
}

#[derive(Debug, Default)]
struct Member {
    /// Signed: hooks that overtake each other can take it below zero for a moment.
    free: AtomicU32,
    /// One more than the level that it is listed under, or zero.
    listed: AtomicU32,
}

impl Lane {
    fn new() -> Self {
        Self {
            members: PerWorker::default(),
            levels: array::from_fn(|_| WorkerSet::default()),
            reserved: AtomicUsize::new(0),
            cursor: AtomicUsize::new(0),
        }
    }

    /// Lists `worker` under `level()` if it has a free slot here, and nowhere else.
    fn relist(&self, worker: usize, level: impl Fn() -> usize) {
        let member = self.members.get(worker);
        loop {
            let listed = member.listed.load(SeqCst);
            let has_free = member.free.load(SeqCst).cast_signed() > 0;
            let wanted = if has_free { level() as u32 + 1 } else { 0 };
            if listed == wanted {
                return;
            }
            if member.listed.compare_exchange(listed, wanted, SeqCst, SeqCst).is_ok() {
                self.reconcile(worker, wanted);
                self.reconcile(worker, listed);
            }
        }
    }

    /// Makes one set agree with where the worker is listed.
    fn reconcile(&self, worker: usize, listing: u32) {
        let Some(level) = listing.checked_sub(1) else { return };
        let belongs = || self.members.get(worker).listed.load(SeqCst) == listing;
        let mut is_member = belongs();
        loop {
            self.levels[level as usize].set(worker, is_member);
            if is_member == belongs() {
                return;
            }
            is_member = !is_member;
        }
    }
}

impl Default for Loads {
    fn default() -> Self {
        Self {
            locality: Locality::new(),
            loads: PerWorker::default(),
            lanes: (0..Class::LIMIT).map(|_| OnceLock::new()).collect(),
            lane_bound: AtomicUsize::new(0),
        }
    }
}

impl Loads {
    /// The share of the worker's slots in use, rounded up to a multiple of `1 / scale`.
    fn usage(&self, worker: usize, scale: u64) -> u64 {
        let load = self.loads.get(worker).load(SeqCst);
        let (slots, leases) = (load >> 32, u64::from(load as u32));
        (leases * scale).div_ceil(slots.max(1)).min(scale)
    }

    fn level(&self, worker: usize) -> usize {
        self.usage(worker, LEVELS as u64 - 1) as usize
    }

    fn lanes(&self) -> impl Iterator<Item = &Lane> {
        let used = &self.lanes[..self.lane_bound.load(SeqCst)];
        used.iter().filter_map(|lane| lane.get().map(Box::as_ref))
    }

    /// Allocates all that the other hooks will need for this slot.
    fn prepare(&self, slot: SlotInfo) {
        let lane = self.lanes[slot.class().index()].get_or_init(|| {
            self.lane_bound.fetch_max(slot.class().index() + 1, SeqCst);
            Box::new(Lane::new())
        });
        for worker in lane.reserved.load(Relaxed)..=slot.worker() {
            lane.members.get(worker);
            // A set's storage only ever grows at a multiple of its word's width.
            if worker % 64 == 0 {
                lane.levels.iter().for_each(|set| set.set(worker, false));
            }
            lane.reserved.store(worker + 1, SeqCst);
        }
    }

    fn record(&self, slot: SlotInfo, load_change: i64, free_change: i32) {
        let worker = slot.worker();
        self.loads.get(worker).fetch_add(load_change.cast_unsigned(), SeqCst);
        if let Some(lane) = self.lanes[slot.class().index()].get() {
            lane.members.get(worker).free.fetch_add(free_change.cast_unsigned(), SeqCst);
        }
        for lane in self.lanes().filter(|lane| worker < lane.reserved.load(SeqCst)) {
            lane.relist(worker, || self.level(worker));
        }
    }

    /// A slot on a preferred worker, or else on the least or the most used one.
    fn propose(&self, free: &FreeSlots<'_>, hint: &Hint, spread: bool) -> Option<SlotRef> {
        let rank = |worker| {
            let usage = self.usage(worker, 1 << 30).cast_signed();
            if spread { -usage } else { usage }
        };
        if !hint.preferred_workers().is_empty()
            && let Some(slot) = self.locality.nearest(free, hint, rank)
        {
            return Some(slot);
        }
        let (mut best, mut steps) = (None, LEVELS);
        free.for_each_class(|class| {
            let Some(lane) = self.lanes[class.index()].get() else { return };
            let start = if spread { lane.cursor.load(Relaxed) } else { 0 };
            let mut attempts = 0;
            let mut attempt = |worker| {
                attempts += 1;
                let slot = free.on_worker(worker);
                (slot.is_some() || attempts >= ATTEMPTS).then_some((worker, slot))
            };
            let found = (0..steps).find_map(|step| {
                let level = if spread { step } else { LEVELS - 1 - step };
                Some((step, lane.levels[level].find_from(start, &mut attempt)?))
            });
            if let Some((step, (worker, Some(slot)))) = found {
                (best, steps) = (Some((lane, worker, slot)), step);
            }
        });
        let (lane, worker, slot) = best?;
        if spread {
            // Taking turns within a level keeps large workers even, whose levels are coarse.
            lane.cursor.store(worker + 1, Relaxed);
        }
        Some(slot)
    }
}

/// Uses the worker with the lowest share of its slots leased, after the preferences that
/// [`Locality`] follows.
///
/// It fills an empty pool of equal workers to within one slot a worker. Loads are compared in 64
/// steps, and workers of one step take turns. Concurrent calls may all see the same worker as the
/// least used, so it is exact only without them.
#[derive(Debug, Default)]
pub struct Spread(Loads);

/// Uses the worker with the highest share of its slots leased, after the preferences that
/// [`Locality`] follows, so that whole workers fall idle.
///
/// Loads are compared in 64 steps. It is exact only without concurrent calls.
#[derive(Debug, Default)]
pub struct Packed(Loads);

macro_rules! by_load {
    ($strategy:ident, spread: $spread:literal) => {
        impl $strategy {
            /// A strategy that knows no workers yet.
            pub fn new() -> Self {
                Self::default()
            }
        }

        impl Placement for $strategy {
            fn propose(&self, free: &FreeSlots<'_>, hint: &Hint) -> Option<SlotRef> {
                self.0.propose(free, hint, $spread)
            }

            fn on_register(&self, worker: usize, attributes: &Attributes) {
                self.0.loads.get(worker);
                self.0.locality.on_register(worker, attributes);
            }

            fn on_unregister(&self, worker: usize) {
                self.0.locality.on_unregister(worker);
            }

            fn on_offer(&self, slot: SlotInfo) {
                self.0.prepare(slot);
                self.0.record(slot, ONE_SLOT, 1);
            }

            fn on_acquire(&self, slot: SlotInfo) {
                self.0.record(slot, 1, -1);
            }

            fn on_release(&self, slot: SlotInfo) {
                self.0.record(slot, -1, 1);
            }

            fn on_loss(&self, slot: SlotInfo) {
                self.0.record(slot, -ONE_SLOT, -1);
            }
        }
    };
}

by_load!(Spread, spread: true);
by_load!(Packed, spread: false);
