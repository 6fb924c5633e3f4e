//! The table, and the steps that take a slot from it and put one back.

use std::ops::Range;

use crossbeam_utils::CachePadded;

use super::cell::{Cell, FILED, HAND_BACK, LISTED, LOST, State, Word};
use super::class::{ClassId, Scope};
use super::filing::Filing;
use super::free::FreeSet;
use super::gates::Gates;
use super::geometry;
use super::pages::Pages;
use super::profiles::Profiles;
use super::signal::Signal;
use super::stack::Stack;
use super::warm::{WarmRow, WarmWords};
use super::workers::Workers;
use crate::ids::{SlotRef, WorkerRef};
use crate::sync::Ordering::SeqCst;
use crate::sync::{self, AtomicUsize, OnceLock};
use crate::time::Timestamp;

pub(crate) struct Table {
    pub(crate) id: u32,
    /// Unlike `id`, it never comes round, and it is not zero.
    pub(super) serial: u64,
    cells: Pages<Cell>,
    pub(super) warm: WarmWords,
    free_sets: Box<[OnceLock<Box<FreeSet>>]>,
    /// No class from this index on has a free set.
    class_bound: AtomicUsize,
    /// The thread that built the table is at home in shard 0, whatever threads came before it.
    first_thread: usize,
    /// For each shard, the cells released while not filed.
    pub(crate) inboxes: Box<[CachePadded<Stack>]>,
    pub(crate) handed_back: CachePadded<Stack>,
    pub(crate) gates: CachePadded<Gates>,
    pub(crate) signal: CachePadded<Signal>,
    pub(crate) workers: Workers,
    pub(crate) profiles: Profiles,
}

/// A cell that the caller has just taken.
#[derive(Clone, Copy)]
pub(crate) struct Claim<'table> {
    pub(crate) index: u32,
    pub(crate) cell: &'table Cell,
}

/// Why a claim failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Miss {
    Gone,
    Held,
    OutOfScope,
    Promised,
}

impl Table {
    /// `shards` is a power of two.
    pub(crate) fn new(shards: usize) -> Self {
        let id = sync::unique_pool_id();
        Self {
            id,
            serial: sync::unique_serial(),
            cells: Pages::up_to(geometry::last_index(shards)),
            warm: WarmWords::new(shards),
            free_sets: (0..ClassId::LIMIT).map(|_| OnceLock::new()).collect(),
            class_bound: AtomicUsize::new(0),
            first_thread: sync::thread_ordinal(),
            inboxes: (0..shards).map(|_| CachePadded::new(Stack::new())).collect(),
            handed_back: CachePadded::new(Stack::new()),
            gates: CachePadded::new(Gates::new()),
            signal: CachePadded::default(),
            workers: Workers::new(),
            profiles: Profiles::new(id),
        }
    }

    #[inline]
    pub(crate) fn shards(&self) -> usize {
        self.warm.shards()
    }

    /// The calling thread's home shard.
    pub(super) fn home_shard(&self) -> usize {
        sync::thread_ordinal().wrapping_sub(self.first_thread) & (self.shards() - 1)
    }

    /// The cell at `index`, which may be any number.
    #[inline]
    pub(crate) fn get(&self, index: u32) -> Option<&Cell> {
        self.cells.get(index)
    }

    #[inline]
    pub(crate) fn prefetch_cell(&self, index: u32) {
        self.cells.prefetch(index);
    }

    /// The cell at `index`, which the table gave out.
    #[inline]
    pub(crate) fn cell(&self, index: u32) -> &Cell {
        self.get(index).expect("cells are never removed")
    }

    #[inline]
    pub(crate) fn slot_ref(&self, index: u32, cell: &Cell) -> SlotRef {
        SlotRef { pool: self.id, index, generation: cell.generation() }
    }

    /// The worker of a cell that is not vacant.
    pub(crate) fn worker_ref(&self, cell: &Cell) -> WorkerRef {
        self.worker_at(cell.worker())
    }

    pub(crate) fn worker_at(&self, index: u32) -> WorkerRef {
        let generation = self.workers.generation(index).expect("workers are never removed");
        WorkerRef { pool: self.id, index, generation }
    }

    /// Whether the slot that `slot` names is free, whatever its class and gate.
    pub(crate) fn is_free(&self, slot: SlotRef) -> bool {
        let is_free = |cell: &Cell| cell.word().is(State::Free);
        self.get(slot.index)
            .is_some_and(|cell| is_free(cell) && self.slot_ref(slot.index, cell) == slot)
    }

    pub(crate) fn grow(&self, cells: Range<u32>) {
        for index in cells {
            self.cells.get_or_grow(index);
        }
    }

    /// Puts a cell that the driver holds in `class`, and allocates what its releases will need.
    pub(crate) fn assign(&self, index: u32, class: ClassId) {
        let set = self.free_sets[class.index()].get_or_init(|| {
            // SeqCst, like the bits: a search that begins after an offer must reach its class.
            self.class_bound.fetch_max(class.index() + 1, SeqCst);
            Box::new(FreeSet::new(class, self.shards()))
        });
        let (shard, position) = geometry::split(index);
        set.shards[shard].bitmap.reserve(position);
        self.cell(index).set_class(class);
    }

    #[inline]
    pub(super) fn free_set(&self, class: ClassId) -> Option<&FreeSet> {
        self.free_sets.get(class.index())?.get().map(Box::as_ref)
    }

    /// Every class that has ever had a slot.
    pub(super) fn free_sets(&self) -> impl Iterator<Item = &FreeSet> {
        let used = &self.free_sets[..self.class_bound.load(SeqCst)];
        used.iter().filter_map(|set| set.get().map(Box::as_ref))
    }

    /// Claims the slot that `slot` names.
    #[inline]
    pub(crate) fn claim_named(&self, slot: SlotRef, scope: Scope<'_>) -> Result<Claim<'_>, Miss> {
        let cell =
            self.get_recent(slot.index).filter(|_| slot.pool == self.id).ok_or(Miss::Gone)?;
        self.claim(slot.index, cell, |word| {
            if cell.generation() != slot.generation || word.is(State::Vacant) || word.has(LOST) {
                Err(Miss::Gone)
            } else if !word.is(State::Free) {
                Err(Miss::Held)
            } else {
                self.admits(scope, cell.class())
            }
        })
    }

    /// Claims whatever slot is at `index`, which may be any number, if it is free and in `scope`.
    #[inline(always)]
    pub(super) fn claim_at(&self, index: u32, scope: Scope<'_>) -> Option<Claim<'_>> {
        let cell = self.get_recent(index)?;
        let check = |word: Word| match word.is(State::Free) {
            true => self.admits(scope, cell.class()),
            false => Err(Miss::Held),
        };
        self.claim(index, cell, check).ok()
    }

    /// `check` runs between the read of the word and the CAS. So a slot is only ever taken if it
    /// was free at a moment when its gate was open.
    #[inline(always)]
    fn claim<'a>(
        &self,
        index: u32,
        cell: &'a Cell,
        check: impl Fn(Word) -> Result<(), Miss>,
    ) -> Result<Claim<'a>, Miss> {
        let mut word = cell.word();
        loop {
            check(word)?;
            match cell.replace(word, word.claimed()) {
                Ok(()) => break,
                Err(found) => word = found,
            }
        }
        if word.has(LISTED) {
            // The slot is ours and cannot be free meanwhile, so there is nobody to wake.
            self.relist(index, cell, cell.class());
        }
        Ok(Claim { index, cell })
    }

    #[inline]
    pub(crate) fn admits(&self, scope: Scope<'_>, class: ClassId) -> Result<(), Miss> {
        if scope.contains(class) { self.passes_gate(scope, class) } else { Err(Miss::OutOfScope) }
    }

    #[inline]
    pub(super) fn passes_gate(&self, scope: Scope<'_>, class: ClassId) -> Result<(), Miss> {
        if scope.obeys_gates() && self.gates.is_closed(class) {
            Err(Miss::Promised)
        } else {
            Ok(())
        }
    }

    /// Brings the cell's bit in `class` up to date with its word.
    #[inline(never)]
    pub(crate) fn relist(&self, index: u32, cell: &Cell, class: ClassId) {
        self.free_set(class).expect("a slot's class has a free set").reconcile(index, cell);
    }

    /// Ends a lease, and says whether that freed the slot, as opposed to handing it back.
    #[inline(always)]
    pub(crate) fn release(&self, Claim { index, cell }: Claim<'_>, now: Timestamp) -> bool {
        let word = cell.word();
        // Read while the cell is still ours: once it is free, it may be reused at any moment.
        let class = cell.class();
        cell.set_stamp(now);
        let is_freed = word.has(FILED)
            && !word.has(HAND_BACK)
            && cell.replace(word, word.to(State::Free)).is_ok();
        if !is_freed && !self.free_or_hand_back(index, cell) {
            return false;
        }
        // This reads the warm word after freeing the slot, while a thread that evicts the slot
        // writes that word and then looks at the slot. One of the two must see the other.
        let warm = self.home().warm;
        if warm.get(class) != index {
            self.warm_up(warm, class, index);
        }
        if self.gates.is_closed(class) {
            self.signal.raise();
        }
        true
    }

    /// Ends a lease that the driver must hear of, and says whether the slot is free.
    #[cold]
    #[inline(never)]
    fn free_or_hand_back(&self, index: u32, cell: &Cell) -> bool {
        let before = cell.modify(|word| match word.has(HAND_BACK) {
            true => word.to(State::HandedBack),
            false => word.to(State::Free).with(FILED),
        });
        if before.has(HAND_BACK) {
            self.handed_back.push(index, |next| cell.set_next_unused(next));
            self.signal.raise();
        } else if !before.has(FILED) {
            let inbox = &self.inboxes[geometry::split(index).0];
            inbox.push(index, |next| Filing::Inbox(next).write_to(cell));
        }
        !before.has(HAND_BACK)
    }

    /// Names a slot in the warm word, and lists the one that loses that place if it is still
    /// free. Otherwise whoever frees it next will make it warm again.
    #[inline(never)]
    fn warm_up(&self, warm: &WarmRow, class: ClassId, index: u32) {
        let Some(evicted) = warm.replace(class, index) else { return };
        let cell = self.cell(evicted);
        if cell.is_free_in(class) {
            self.relist(evicted, cell, class);
        }
    }
}
