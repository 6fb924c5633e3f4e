//! Keeps the rankings in step with the slots and the leases.

use std::fmt;

use super::arena::Arena;
use super::class_map::{ClassMap, ClassMaps};
use super::member::Member;
use super::ranking::{Forest, LEVELS, Listing, Place, Ranking, SharedPlace};
use super::tenures::{Pair, Tenures};
use crate::placement::view::{Class, SlotInfo};
use crate::sync::Ordering::SeqCst;
use crate::sync::{AtomicU64, Mutex, lock};
use crate::table::Pages;

/// A worker's number of slots above its number of leases.
#[derive(Clone, Copy)]
pub(super) struct Load(u64);

impl Load {
    const ONE_SLOT: i64 = 1 << 32;
    const ONE_LEASE: i64 = 1;

    /// The share of the slots that is in use, rounded up to a multiple of `1 / scale`.
    #[inline]
    pub(super) fn usage(self, scale: u64) -> u64 {
        (self.leases() * scale).div_ceil(self.slots().max(1)).min(scale)
    }

    #[inline]
    fn level(self) -> u8 {
        self.usage(LEVELS as u64 - 1) as u8
    }

    /// Where a worker with this load and `level` is listed in the ranking of all workers.
    #[inline]
    fn listing(self, level: u8) -> Listing {
        (self.leases() < self.slots()).then_some(level)
    }

    #[inline]
    fn slots(self) -> u64 {
        self.0 >> 32
    }

    #[inline]
    fn leases(self) -> u64 {
        u64::from(self.0 as u32)
    }
}

/// It passes to the next worker with the same index. Late hooks of the last one still add up.
#[derive(Default)]
struct Worker {
    load: AtomicU64,
    /// In the ranking of all workers. It is set before the index's first slot is free, for good.
    place: SharedPlace,
    members: ClassMap,
}

impl Worker {
    #[inline]
    fn load(&self) -> Load {
        // SeqCst, as `member` explains.
        Load(self.load.load(SeqCst))
    }
}

/// How loaded each worker is, and the rankings that follow from it.
pub(super) struct Loads {
    workers: Pages<Worker>,
    members: Arena<Member>,
    maps: ClassMaps,
    forest: Forest,
    overall: Ranking,
    by_class: Box<[Ranking]>,
    /// Only the driver's hooks take this lock.
    tenures: Mutex<Tenures>,
}

impl Default for Loads {
    fn default() -> Self {
        Self {
            workers: Pages::default(),
            members: Arena::default(),
            maps: ClassMaps::default(),
            forest: Forest::default(),
            overall: Ranking::default(),
            by_class: (0..Class::LIMIT).map(|_| Ranking::default()).collect(),
            tenures: Mutex::default(),
        }
    }
}

impl Loads {
    #[inline]
    pub(super) fn of(&self, worker: usize) -> Load {
        self.workers.get(worker as u32).map_or(Load(0), Worker::load)
    }

    #[inline]
    pub(super) fn forest(&self) -> &Forest {
        &self.forest
    }

    /// The workers that have a free slot of any class.
    #[inline]
    pub(super) fn overall(&self) -> &Ranking {
        &self.overall
    }

    /// The workers that have a free slot of `class`.
    #[inline]
    pub(super) fn in_class(&self, class: Class) -> &Ranking {
        &self.by_class[class.index()]
    }

    /// Allocates all that the other hooks will need for this slot.
    pub(super) fn on_offer(&self, slot: SlotInfo) {
        let pair = Pair { worker: slot.worker() as u32, class: slot.class().index() as u32 };
        let worker = self.workers.get_or_grow(pair.worker);
        if worker.place.get() == Place::NOWHERE {
            worker.place.set(self.forest.add(&self.overall, pair.worker));
        }
        let member = self.maps.get(&worker.members, slot.class().index()).unwrap_or_else(|| {
            let (number, member) = self.members.take();
            member.assign(pair.worker, self.forest.add(self.in_class(slot.class()), pair.worker));
            self.maps.insert(&worker.members, slot.class().index(), number);
            number
        });
        self.record(slot, Load::ONE_SLOT, 1);
        let mut tenures = lock(&self.tenures);
        tenures.add_slot(member, pair);
        tenures.retire_some(|member, pair| self.retire(member, pair));
    }

    #[inline]
    pub(super) fn on_acquire(&self, slot: SlotInfo) {
        self.record(slot, Load::ONE_LEASE, -1);
    }

    #[inline]
    pub(super) fn on_release(&self, slot: SlotInfo) {
        self.record(slot, -Load::ONE_LEASE, 1);
    }

    pub(super) fn on_loss(&self, slot: SlotInfo) {
        let Some((_, member)) = self.records_of(slot) else { return };
        self.record(slot, -Load::ONE_SLOT, -1);
        let mut tenures = lock(&self.tenures);
        tenures.remove_slot(member);
        tenures.retire_some(|member, pair| self.retire(member, pair));
    }

    /// The slot's worker, and its member, which stays until it has counted all of the slot's hooks.
    #[inline]
    fn records_of(&self, slot: SlotInfo) -> Option<(&Worker, u32)> {
        let worker = self.workers.get(slot.worker() as u32)?;
        Some((worker, self.maps.get(&worker.members, slot.class().index())?))
    }

    fn record(&self, slot: SlotInfo, load_change: i64, free_change: i32) {
        let Some((worker, own)) = self.records_of(slot) else { return };
        // SeqCst, as `member` explains. It also orders this hook against the offer of a new class:
        // either the walk below finds the new member, or that offer sees this load.
        let before = Load(worker.load.fetch_add(load_change.cast_unsigned(), SeqCst));
        let after = Load(before.0.wrapping_add_signed(load_change));
        let (old_level, new_level) = (before.level(), after.level());
        let (from, to) = (before.listing(old_level), after.listing(new_level));
        if from != to {
            self.forest.relist(worker.place.get(), from, to);
        }

        if let Some(member) = self.members.get(own) {
            member.update(free_change, &self.forest, |index| {
                let is_ours = index as usize == slot.worker();
                if is_ours { worker.load().level() } else { self.level_of(index) }
            });
        }
        if old_level != new_level {
            self.maps.for_each(&worker.members, |member| {
                if member != own {
                    self.follow_level(member);
                }
            });
        }
    }

    #[inline(never)]
    fn follow_level(&self, member: u32) {
        if let Some(member) = self.members.get(member) {
            member.update(0, &self.forest, |worker| self.level_of(worker));
        }
    }

    #[inline(never)]
    fn level_of(&self, worker: u32) -> u8 {
        self.of(worker as usize).level()
    }

    /// Frees all that a member without slots has, unless a hook is not yet done with it.
    fn retire(&self, member: u32, pair: Pair) -> bool {
        let Some(place) = self.members.get(member).and_then(Member::vacated) else { return false };
        self.maps.remove(&self.workers.get_or_grow(pair.worker).members, pair.class as usize);
        self.forest.remove(place);
        self.members.give_back(member);
        true
    }
}

impl fmt::Debug for Loads {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loads").finish_non_exhaustive()
    }
}
