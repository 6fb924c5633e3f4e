//! The table, and the steps that take a slot from it and put one back.

use std::ops::Range;

use crossbeam_utils::CachePadded;

use super::alerts::Alerts;
use super::cell::{Cell, LOST, Released, State, Word};
use super::census::Census;
use super::claim::Claim;
use super::class::ClassId;
use super::filing::Filing;
use super::free::FreeSet;
use super::gates::Gates;
use super::geometry;
use super::neighbours::Neighbours;
use super::pages::Pages;
use super::parking::Parking;
use super::profiles::Profiles;
use super::recent::Home;
use super::scope::Scope;
use super::search::Search;
use super::signal::Signal;
use super::stack::Stack;
use super::stock::Stock;

use super::workers::Workers;
use crate::ids::{LeaseToken, SlotRef, WorkerRef};
use crate::sync::Ordering::Relaxed;
use crate::sync::{self, AtomicU32, AtomicUsize, Homes, LazyBox};
use crate::time::Timestamp;

/// With no more classes than this, passing an empty one costs less than keeping track of it.
const FEW_CLASSES: usize = if cfg!(slotwheel_loom) { 1 } else { 2 };

/// The free sets are allocated in groups of so many classes, to keep a small pool small.
const GROUP: usize = if cfg!(slotwheel_loom) { 4 } else { 64 };

pub(crate) struct Table {
    pub(crate) id: u32,
    /// Unlike `id`, it never comes round, and it is not zero.
    pub(super) serial: u64,
    cells: Pages<Cell>,
    free_sets: Box<[LazyBox<[LazyBox<FreeSet>; GROUP]>; ClassId::LIMIT / GROUP]>,
    /// How many classes have a free set. `Relaxed`, since it only decides what is worth tidying.
    classes: AtomicUsize,
    pub(super) stock: CachePadded<Stock>,
    pub(super) homes: Homes,
    /// For each shard, the class that it used last. That is where an acquire that fits many classes
    /// looks first. Being only a guess, it is `Relaxed`.
    latest: Box<[CachePadded<AtomicU32>]>,
    /// For each shard, the cells released while not filed.
    pub(super) unfiled: Box<[CachePadded<Stack>]>,
    pub(super) handed_back: CachePadded<Stack>,
    pub(crate) gates: CachePadded<Gates>,
    pub(super) alerts: Alerts,
    pub(crate) signal: CachePadded<Signal>,
    pub(crate) workers: Workers,
    pub(crate) profiles: Profiles,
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
            cells: Pages::default(),
            free_sets: Box::new(std::array::from_fn(|_| LazyBox::default())),
            classes: AtomicUsize::new(0),
            stock: CachePadded::default(),
            homes: Homes::new(shards),
            latest: (0..shards).map(|_| CachePadded::default()).collect(),
            unfiled: (0..shards).map(|_| CachePadded::new(Stack::new())).collect(),
            handed_back: CachePadded::new(Stack::new()),
            gates: CachePadded::new(Gates::new()),
            alerts: Alerts::new(),
            signal: CachePadded::default(),
            workers: Workers::new(),
            profiles: Profiles::new(id),
        }
    }

    #[inline]
    pub(crate) fn shards(&self) -> usize {
        self.latest.len()
    }

    /// The calling thread's home.
    #[inline(always)]
    pub(crate) fn home(&self) -> Home<'_> {
        Home::new(self, None)
    }

    #[inline]
    pub(crate) fn home_in(&self, shard: usize) -> Home<'_> {
        Home::new(self, Some(shard))
    }

    pub(super) fn note_latest(&self, shard: usize, class: ClassId) {
        self.latest[shard].store(class.index() as u32, Relaxed);
    }

    /// Whether no request waits and no held slot is recalled, as is mostly so.
    #[inline(always)]
    pub(super) fn is_calm(&self) -> bool {
        !self.gates.is_any_closed() && !self.alerts.is_any_raised()
    }

    #[inline(always)]
    pub(crate) fn parking(&self, class: ClassId) -> Parking<'_> {
        Parking::new(self, class)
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

    /// The handle of a slot and the index of its worker, which cost nothing unless they are used.
    ///
    /// # Safety
    ///
    /// The caller holds the slot, which is this table's.
    #[inline(always)]
    pub(crate) unsafe fn identify(&self, claim: Claim) -> (SlotRef, u32) {
        let index = claim.index();
        // SAFETY: the cell was made before its slot was offered, and the caller holds that.
        let (generation, worker) = unsafe { self.cells.get_unchecked(index).identity() };
        (SlotRef { pool: self.id, index, generation }, worker)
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
        self.get(slot.index).is_some_and(|cell| {
            self.free_since(slot.index, cell).is_some() && self.slot_ref(slot.index, cell) == slot
        })
    }

    /// Since when the cell's slot has been free, if it is.
    pub(crate) fn free_since(&self, index: u32, cell: &Cell) -> Option<Timestamp> {
        Parking::free_since(self, index, cell)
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
        let new_group = || Box::new(std::array::from_fn(|_| LazyBox::default()));
        let group = self.free_sets[class.index() / GROUP].get_or_init(new_group);
        let set = group[class.index() % GROUP].get_or_init(|| {
            self.classes.fetch_add(1, Relaxed);
            Box::new(FreeSet::new(class, self.shards()))
        });
        let (shard, position) = geometry::split(index);
        set.shards[shard].bitmap.reserve(position);
        self.cell(index).set_class(class);
    }

    #[inline]
    pub(super) fn free_set(&self, class: ClassId) -> Option<&FreeSet> {
        self.free_sets[class.index() / GROUP].get()?[class.index() % GROUP].get()
    }

    /// The free set of a class that has had a slot.
    #[inline]
    pub(super) fn set_of(&self, class: ClassId) -> &FreeSet {
        self.free_set(class).expect("a slot's class has a free set")
    }

    /// Claims the first free slot in `scope`: the one parked last, or else what a search finds.
    ///
    /// The usual case comes first, and makes no call that returns to it. So it saves no registers.
    #[inline(always)]
    pub(crate) fn claim_first(&self, scope: Scope<'_>, home: Home<'_>) -> Option<Claim> {
        let class = scope.favourite();
        if scope.obeys_gates()
            && let Some(ring) = home.recent_ring(class)
            && let claim @ Some(_) = self.parking(class).take_top_if_calm(ring)
        {
            return claim;
        }
        self.claim_by_search(scope, home)
    }

    #[inline(never)]
    fn claim_by_search(&self, scope: Scope<'_>, home: Home<'_>) -> Option<Claim> {
        let (class, shard) = (scope.favourite(), home.shard());
        let parked = || self.parking(class).take_top(home.ring(class)?);
        // The driver has time to choose a class, and so leaves the "any" slots for last.
        if scope.obeys_gates()
            && let claim @ Some(_) = parked().or_else(|| self.claim_likeliest(scope, shard))
        {
            return claim;
        }
        Search::new(self, scope, shard).claim(|_, _| {})
    }

    /// Tries the one slot that is most likely to be free, which is much quicker than a search.
    #[inline(always)]
    fn claim_likeliest(&self, scope: Scope<'_>, home: usize) -> Option<Claim> {
        if scope.is_open_ended() {
            let class = ClassId::from_index(self.latest[home].load(Relaxed) as usize);
            let set = self.free_set(class).filter(|_| scope.contains(class))?;
            return self.parking(class).take_top(set.rings.of(home));
        }
        let mut listed = self.free_set(scope.favourite())?.first_listed(home)?.indexes();
        let first = listed.next()?;
        // One who has emptied its ring is likely to come again.
        listed.next().inspect(|&next| self.prefetch_cell(next));
        self.claim_at(first, scope)
    }

    /// Claims the slot that `slot` names.
    #[inline]
    pub(crate) fn claim_named(&self, slot: SlotRef, scope: Scope<'_>) -> Result<Claim, Miss> {
        let cell = self.get(slot.index).filter(|_| slot.pool == self.id).ok_or(Miss::Gone)?;
        let check = |word: Word| {
            if cell.generation() != slot.generation || !word.is_in_pool() {
                Err(Miss::Gone)
            } else if !word.is(State::Free) {
                Err(Miss::Held)
            } else {
                self.admits(scope, cell.class())
            }
        };
        let claimed = match self.claim(slot.index, cell, cell.word(), check) {
            Err(Miss::Held) => self.claim_if_parked(slot.index, cell, scope, check),
            decided => decided,
        };
        claimed.map_err(|miss| if self.is_past_use(slot, cell) { Miss::Gone } else { miss })
    }

    /// Whether nobody will get the slot again. Until the sweep comes to it, that of a lost worker
    /// can still be used, unless it is behind a gate or held through a token.
    #[cold]
    fn is_past_use(&self, slot: SlotRef, cell: &Cell) -> bool {
        loop {
            let (word, worker) = (cell.word(), cell.worker());
            let is_gone = cell.generation() != slot.generation || !word.is_in_pool();
            if is_gone || self.workers.is_deposed(worker) {
                return true;
            } else if !(word.is(State::Token) && self.workers.is_lost(worker)) {
                return false;
            } else if cell.void_token(word.sequence()) {
                return true;
            }
        }
    }

    /// As [`claim_named`](Self::claim_named), but quicker for a parked slot. If that leaves the pool
    /// meanwhile, it may give the next one of the same cell and class.
    #[inline]
    pub(crate) fn claim_proposed(&self, slot: SlotRef, scope: Scope<'_>) -> Option<Claim> {
        let cell = self.get(slot.index)?;
        if scope.obeys_gates() && cell.word().may_be_parked() {
            let class = cell.class();
            let is_named = self.slot_ref(slot.index, cell) == slot && scope.contains(class);
            if is_named && let claim @ Some(_) = self.parking(class).take_named(slot.index) {
                return claim;
            }
        }
        self.claim_named(slot, scope).ok()
    }

    /// A claim of one certain slot goes through its cell, since only that has the generation.
    #[inline(never)]
    fn claim_if_parked(
        &self,
        index: u32,
        cell: &Cell,
        scope: Scope<'_>,
        check: impl Fn(Word) -> Result<(), Miss>,
    ) -> Result<Claim, Miss> {
        let report = |class| _ = scope.obeys_gates().then(|| self.report_if_wanted(class));
        self.claim(index, cell, Parking::unpark(self, index, cell, report), check)
    }

    /// The claim of a slot that the caller has got by other means.
    #[inline]
    pub(crate) fn claim_of(&self, index: u32) -> Claim {
        let cell = self.cell(index);
        Claim::new(index, cell.class(), cell.word().allows_parking())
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
        let Some(cell) = self.get(token.index).filter(|_| token.pool == self.id) else {
            return false;
        };
        if self.workers.is_lost(cell.worker()) {
            // A redeem that began before the loss must not succeed after this one has failed.
            cell.void_token(token.sequence);
            return false;
        }
        cell.redeem(token.sequence)
    }

    /// Claims whatever slot is at `index`, which may be any number, if it is free and in `scope`.
    #[inline(always)]
    pub(super) fn claim_at(&self, index: u32, scope: Scope<'_>) -> Option<Claim> {
        let cell = self.get(index)?;
        let check = |word: Word| match word.is(State::Free) {
            true => self.admits(scope, cell.class()),
            false => Err(Miss::Held),
        };
        self.claim(index, cell, cell.word(), check).ok()
    }

    /// `check` runs between the read of the `word` and the CAS. So a slot is only ever taken if it
    /// was free at a moment when its gate was open.
    #[inline(always)]
    fn claim(
        &self,
        index: u32,
        cell: &Cell,
        mut word: Word,
        check: impl Fn(Word) -> Result<(), Miss>,
    ) -> Result<Claim, Miss> {
        loop {
            check(word)?;
            match cell.claim(word) {
                Ok(()) => break,
                Err(found) => word = found,
            }
        }
        // The slot is ours and cannot be free meanwhile, so there is nobody to wake.
        let class = cell.class();
        self.set_of(class).unlist(Neighbours::one(index));
        Ok(Claim::new(index, class, word.allows_parking()))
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

    /// Lists cells that have been made free in `class`, unless they have been claimed since.
    pub(super) fn list(&self, cells: Neighbours, class: ClassId) {
        let set = self.set_of(class);
        set.list(cells);
        cells.indexes().for_each(|index| set.correct(index, self.cell(index)));
        self.stock.mark(class);
    }

    /// The same for one cell.
    #[inline(always)]
    pub(super) fn list_one(&self, index: u32, cell: &Cell, class: ClassId) {
        let set = self.set_of(class);
        set.list(Neighbours::one(index));
        set.correct(index, cell);
        self.stock.mark(class);
    }

    /// Has searches skip a class that seems to have no free slot, until it gets one.
    #[cold]
    pub(super) fn unstock(&self, set: &FreeSet) {
        if self.classes.load(Relaxed) > FEW_CLASSES {
            self.stock.prune(set.class, || set.rings.prune() && set.lists_none());
        }
    }

    /// Ends a lease, and says whether that freed the slot, as opposed to handing it back.
    ///
    /// The usual case comes first, as in [`claim_first`](Self::claim_first).
    #[inline(always)]
    pub(crate) fn release(&self, claim: Claim, now: Timestamp) -> bool {
        let parking = self.parking(claim.class());
        if claim.may_park()
            && let Some(ring) = self.home().recent_ring(claim.class())
            && parking.is_plain(ring, now)
        {
            return parking.park(ring, claim, now);
        }
        self.release_anyhow(claim, now)
    }

    #[inline(never)]
    fn release_anyhow(&self, claim: Claim, now: Timestamp) -> bool {
        let parking = self.parking(claim.class());
        if claim.may_park()
            && let Some(ring) = self.home().ring(claim.class())
            && parking.admits(ring, claim.index(), now)
        {
            return parking.park(ring, claim, now);
        }
        self.release_to_cell(claim, now)
    }

    #[inline(never)]
    pub(super) fn release_to_cell(&self, claim: Claim, now: Timestamp) -> bool {
        let (index, class) = (claim.index(), claim.class());
        let cell = self.cell(index);
        cell.set_stamp(now);
        let released = cell.release();
        self.pass_on(index, cell, released);
        if released != Released::HandedBack {
            self.list_one(index, cell, class);
            self.report_if_wanted(class);
        }
        released != Released::HandedBack
    }

    /// Puts a cell that has just been released on the list that the driver expects it on, if any.
    #[inline]
    pub(super) fn pass_on(&self, index: u32, cell: &Cell, released: Released) {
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
    }

    /// Tells the driver of a free slot of `class`, if a request waits for one.
    #[inline]
    pub(super) fn report_if_wanted(&self, class: ClassId) {
        if self.gates.is_closed(class) {
            self.gates.report_freed(class.own());
            self.signal.raise();
        }
    }
}
