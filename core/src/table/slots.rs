//! The table, and the steps that take a slot from it and put one back.

use std::ops::Range;

use crossbeam_utils::CachePadded;

use super::cell::{Cell, LISTED, LOST, Released, State, Word};
use super::census::Census;
use super::class::ClassId;
use super::filing::Filing;
use super::free::FreeSet;
use super::gates::Gates;
use super::geometry;
use super::pages::Pages;
use super::profiles::Profiles;
use super::recent::Home;
use super::scope::Scope;
use super::search::Search;
use super::signal::Signal;
use super::stack::Stack;
use super::stock::Stock;
use super::warm::{WarmRow, WarmWords};
use super::workers::Workers;
use crate::ids::{LeaseToken, SlotRef, WorkerRef};
use crate::sync::Ordering::Relaxed;
use crate::sync::{self, AtomicUsize, OnceLock};
use crate::time::Timestamp;

/// With no more classes than this, passing an empty one costs less than keeping track of it.
const FEW_CLASSES: usize = if cfg!(slotwheel_loom) { 1 } else { 2 };

pub(crate) struct Table {
    pub(crate) id: u32,
    /// Unlike `id`, it never comes round, and it is not zero.
    pub(super) serial: u64,
    cells: Pages<Cell>,
    pub(super) warm: WarmWords,
    free_sets: Box<[OnceLock<Box<FreeSet>>]>,
    /// How many classes have a free set. `Relaxed`, since it only decides what is worth tidying.
    classes: AtomicUsize,
    pub(super) stock: CachePadded<Stock>,
    /// The thread that built the table is at home in shard 0, whatever threads came before it.
    first_thread: usize,
    /// For each shard, the cells released while not filed.
    pub(super) unfiled: Box<[CachePadded<Stack>]>,
    pub(super) handed_back: CachePadded<Stack>,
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
    pub(super) fn new(shards: usize) -> Self {
        let id = sync::unique_pool_id();
        Self {
            id,
            serial: sync::unique_serial(),
            cells: Pages::up_to(geometry::last_index(shards)),
            warm: WarmWords::new(shards),
            free_sets: (0..ClassId::LIMIT).map(|_| OnceLock::new()).collect(),
            classes: AtomicUsize::new(0),
            stock: CachePadded::default(),
            first_thread: sync::thread_ordinal(),
            unfiled: (0..shards).map(|_| CachePadded::new(Stack::new())).collect(),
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

    /// Whether the slot in a cell that is not vacant has left the pool, or its worker has.
    pub(crate) fn is_lost(&self, cell: &Cell) -> bool {
        cell.word().has(LOST) || self.workers.is_lost(cell.worker())
    }

    #[inline]
    pub(crate) fn census(&self) -> Census<'_> {
        Census(self)
    }

    pub(super) fn grow(&self, cells: Range<u32>) {
        for index in cells {
            self.cells.get_or_grow(index);
        }
    }

    /// Puts a cell that the owner holds in `class`, and allocates what its releases will need.
    pub(super) fn assign(&self, index: u32, class: ClassId) {
        let set = self.free_sets[class.index()].get_or_init(|| {
            self.classes.fetch_add(1, Relaxed);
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

    /// Claims the first free slot in `scope`: the warm one, or else what a search finds.
    #[inline(always)]
    pub(crate) fn claim_first(&self, scope: Scope<'_>, home: Home<'_>) -> Option<Claim<'_>> {
        // The driver has time to choose a class, and so leaves the "any" slots for last.
        if (scope.obeys_gates() || !scope.is_open_ended())
            && let warm @ Some(_) = self.claim_at(home.warm.guess(scope), scope)
        {
            return warm;
        }
        self.claim_by_search(scope, home.shard)
    }

    #[inline(never)]
    fn claim_by_search(&self, scope: Scope<'_>, home: usize) -> Option<Claim<'_>> {
        Search::new(self, scope, home).claim()
    }

    /// Claims the slot that `slot` names.
    #[inline]
    pub(crate) fn claim_named(&self, slot: SlotRef, scope: Scope<'_>) -> Result<Claim<'_>, Miss> {
        let cell =
            self.get_recent(slot.index).filter(|_| slot.pool == self.id).ok_or(Miss::Gone)?;
        self.claim(slot.index, cell, |word| {
            if cell.generation() != slot.generation || !word.is_in_pool() {
                Err(Miss::Gone)
            } else if !word.is(State::Free) {
                Err(Miss::Held)
            } else {
                let admitted = self.admits(scope, cell.class());
                admitted.map_err(|miss| if self.is_lost(cell) { Miss::Gone } else { miss })
            }
        })
    }

    /// Swaps a lease for a token, and says whether it did. If the slot is lost the lease stands,
    /// and the token is dead from the start.
    pub(crate) fn tokenise(&self, index: u32) -> (LeaseToken, bool) {
        let swapped = self.cell(index).tokenise();
        let (Ok(word) | Err(word)) = swapped;
        (LeaseToken { pool: self.id, index, sequence: word.sequence() }, swapped.is_ok())
    }

    /// Swaps a token for a lease, and says whether it was still good.
    pub(crate) fn redeem(&self, token: LeaseToken) -> bool {
        let cell = self.get(token.index).filter(|_| token.pool == self.id);
        cell.is_some_and(|cell| !self.workers.is_lost(cell.worker()) && cell.redeem(token.sequence))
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
            match cell.claim(word) {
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
    pub(super) fn admits(&self, scope: Scope<'_>, class: ClassId) -> Result<(), Miss> {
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
    pub(super) fn relist(&self, index: u32, cell: &Cell, class: ClassId) {
        if self.free_set(class).expect("a slot's class has a free set").reconcile(index, cell) {
            self.stock.mark(class);
        }
    }

    /// Has searches skip a class that seems to have no free slot, until it gets one.
    ///
    /// A release leaves the stock alone if the warm word names its slot, so those words are cleared
    /// first. Each is evicted as a release would evict it, which hides one slot at a time at most.
    #[cold]
    pub(super) fn unstock(&self, set: &FreeSet) {
        if self.classes.load(Relaxed) <= FEW_CLASSES {
            return;
        }
        let class = set.class;
        for shard in 0..self.shards() {
            if self.list_evicted(class, self.warm.row(shard).clear(class)) {
                return self.report_if_wanted(class);
            }
        }
        self.stock.prune(class, || self.warm.of(class).next().is_none() && set.is_empty());
    }

    /// Ends a lease, and says whether that freed the slot, as opposed to handing it back.
    #[inline(always)]
    pub(crate) fn release(&self, Claim { index, cell }: Claim<'_>, now: Timestamp) -> bool {
        let word = cell.word();
        // Read while the cell is still ours: once it is free, it may be reused at any moment.
        let class = cell.class();
        cell.set_stamp(now);
        if !cell.release_quietly(word) && !self.free_or_hand_back(index, cell) {
            return false;
        }
        // This reads the warm word after freeing the slot, while a thread that evicts the slot
        // writes that word and then looks at the slot. One of the two must see the other.
        let warm = self.home().warm;
        if warm.get(class) != index {
            self.warm_up(warm, class, index);
        }
        self.report_if_wanted(class);
        true
    }

    /// Tells the driver of a free slot of `class`, if a request waits for one.
    #[inline(always)]
    fn report_if_wanted(&self, class: ClassId) {
        if self.gates.is_closed(class) {
            self.report(class);
        }
    }

    #[cold]
    fn report(&self, class: ClassId) {
        self.gates.report_freed(class.own());
        self.signal.raise();
    }

    /// Ends a lease that the driver must hear of, and says whether the slot is free.
    #[cold]
    #[inline(never)]
    fn free_or_hand_back(&self, index: u32, cell: &Cell) -> bool {
        let released = cell.release();
        match released {
            Released::Free => {}
            Released::Unfiled => {
                let unfiled = &self.unfiled[geometry::split(index).0];
                unfiled.push(index, |next| Filing::Unfiled(next).write_to(cell));
            }
            Released::HandedBack => {
                self.handed_back.push(index, |next| cell.set_next_unused(next));
                self.signal.raise();
            }
        }
        released != Released::HandedBack
    }

    /// Names a slot in the warm word.
    #[inline(never)]
    fn warm_up(&self, warm: &WarmRow, class: ClassId, index: u32) {
        let evicted = warm.replace(class, index);
        self.stock.mark(class);
        self.list_evicted(class, evicted);
    }

    /// Lists a slot that has lost its warm word, and says so, if it is still free. Otherwise
    /// whoever frees it next will make it warm again.
    #[inline]
    fn list_evicted(&self, class: ClassId, evicted: Option<u32>) -> bool {
        let Some(evicted) = evicted else { return false };
        let cell = self.cell(evicted);
        let is_free = cell.is_free_in(class);
        if is_free {
            self.relist(evicted, cell, class);
        }
        is_free
    }
}
