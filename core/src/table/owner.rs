//! The one writer of a table.
//!
//! A store is only made together with its `Owner`, which cannot be cloned. So `&mut Owner` proves
//! that nobody else fills or empties a cell, and `&Owner` that nobody does at all.
//!
//! Each method changes a cell's word, the index and the content together. The only host code that
//! runs in between is an id's hash, behind a shield that never unwinds. So whatever panics between
//! two calls, a cell has content exactly if its word says so.
//!
//! The bitmaps and the counts of free slots lag behind until [`Owner::flush`].

use std::sync::Arc;

use hashbrown::HashSet;

use super::backlog::{Backlog, Change};
use super::cell::{Cell, FILED, LOST, State, Word};
use super::class::ClassId;
use super::expirer::Expirer;
use super::geometry::linked;
use super::parking::Parking;
use super::slots::Table;
use super::store::{Absent, Content, Store};
use super::vacancies::{Vacancies, Vacancy};
use crate::ids::Host;
use crate::time::Timestamp;

/// What threads share, of which the store is a part.
pub(crate) trait Shared {
    type Host: Host;

    fn store(&self) -> &Store<Self::Host>;
}

/// What is left of a slot that has been taken out of its cell.
#[must_use]
pub(crate) struct Remains<H: Host> {
    pub(crate) content: Content<H>,
    /// `None` if the cell has yet to come off the list of those handed back.
    pub(crate) vacancy: Option<Vacancy>,
}

/// How a slot was when it was taken out of the pool.
pub(crate) enum Evicted<H: Host> {
    Free(Remains<H>),
    /// Its lease had ended, but the owner had not come to it.
    HandedBack(Remains<H>),
    Token(Remains<H>),
    /// The content stays until the cell is handed back.
    Leased,
}

/// A cell that has come off the list of those handed back.
pub(crate) enum HandedBack<H: Host> {
    /// The slot is in the pool. [`Owner::set_free`] or [`Owner::remove`] it.
    Slot(u32),
    /// The slot was lost while it was leased.
    Lost(Content<H>, Vacancy),
    /// The slot was evicted while it was on the list.
    Emptied(Vacancy),
}

pub(crate) struct Owner<S> {
    shared: Arc<S>,
    vacancies: Vacancies,
    /// What is left of the list of handed-back cells that was taken last.
    handed_back: Option<u32>,
    backlog: Backlog,
    /// The cells for which an alert is raised.
    alerted: HashSet<u32>,
}

impl<S: Shared> Owner<S> {
    /// Makes a store with so many shards, which `share` makes a part of something.
    pub(crate) fn new(shards: usize, share: impl FnOnce(Store<S::Host>) -> S) -> Self {
        let shared = Arc::new(share(Store::new(shards)));
        let (handed_back, backlog, alerted) = Default::default();
        Self { shared, vacancies: Vacancies::new(shards), handed_back, backlog, alerted }
    }

    #[inline]
    pub(crate) fn shared(&self) -> &Arc<S> {
        &self.shared
    }

    #[inline]
    pub(crate) fn table(&self) -> &Table {
        &self.store().table
    }

    /// The id and payload in a cell, if it has any.
    #[inline]
    pub(crate) fn content(&self, index: u32) -> Option<&Content<S::Host>> {
        // SAFETY: the cell is filled, and emptying it takes `&mut self`.
        self.table().get(index)?.word().is_filled().then(|| unsafe { self.store().content(index) })
    }

    /// The cell that holds the slot called `id`.
    #[inline]
    pub(crate) fn find(&self, id: &<S::Host as Host>::SlotId) -> Result<u32, Absent> {
        // SAFETY: a write takes `&mut self`.
        unsafe { self.store().find_as_owner(id) }
    }

    /// Brings the bitmaps up to date with the cells.
    #[inline]
    pub(crate) fn flush(&mut self) {
        self.backlog.flush(&self.shared.store().table);
    }

    /// The id of a worker that has been added and not removed.
    #[inline]
    pub(crate) fn worker_id(&self, worker: u32) -> &<S::Host as Host>::WorkerId {
        // SAFETY: replacing it takes `&mut self`.
        unsafe { self.store().worker_id(worker) }
    }

    /// The index that the next worker will have. `None` if there is no room.
    pub(crate) fn next_worker(&self) -> Option<u32> {
        self.vacancies.next_worker()
    }

    /// Enters the worker that [`next_worker`](Self::next_worker) has found room for.
    pub(crate) fn add_worker(&mut self, id: <S::Host as Host>::WorkerId) {
        let worker = self.vacancies.add_worker().expect("there is room");
        self.table().workers.open(worker);
        // SAFETY: a new worker has no cells, and `&mut self` rules out the owner's references.
        unsafe { self.store().replace_worker_id(worker, Some(id)) };
    }

    /// Has the worker's leases and tokens count as lost, even before their slots are evicted.
    pub(crate) fn lose_worker(&mut self, worker: u32) {
        self.table().workers.lose(worker);
    }

    /// The same for all workers, at the cost of one.
    pub(crate) fn lose_all_workers(&mut self) {
        self.table().workers.lose_all();
    }

    /// Frees the entry and the cells of a worker, and says so, unless a cell is still in use.
    pub(crate) fn remove_worker(&mut self, worker: u32) -> bool {
        let store = self.shared.store();
        let is_removed = self.vacancies.remove_worker(&store.table, worker);
        if is_removed {
            // SAFETY: its cells are vacant, and `&mut self` rules out the owner's references.
            let id = unsafe { store.replace_worker_id(worker, None) };
            store.table.signal.shield(|| drop(id));
        }
        is_removed
    }

    /// A cell in `class` for a slot of `worker`, which expects to need `expected` cells in all.
    /// `None` if the table is full.
    #[inline]
    pub(crate) fn occupy(
        &mut self,
        worker: u32,
        class: ClassId,
        expected: usize,
    ) -> Option<Vacancy> {
        let table = &self.shared.store().table;
        let vacancy = self.vacancies.take(table, worker, expected)?;
        table.workers.note_profile(worker, class.own());
        table.assign(vacancy.index(), class);
        Some(vacancy)
    }

    /// Puts a slot in the cell and makes it free. Says whether the cell was filed already.
    #[inline]
    pub(crate) fn fill(
        &mut self,
        Vacancy(index): Vacancy,
        content: Content<S::Host>,
        absent: Absent,
        now: Timestamp,
    ) -> bool {
        // SAFETY: a `Vacancy` is a vacant, empty cell, and `&mut self` rules out other writes.
        unsafe { self.store().fill(index, content, absent) };
        self.offer(index, now)
    }

    /// Frees a slot that was handed back. Says whether its cell was filed already.
    #[inline]
    pub(crate) fn set_free(&mut self, index: u32, now: Timestamp) -> bool {
        let word = self.table().cell(index).word();
        assert!(word.is(State::HandedBack), "cell {index} was not handed back");
        self.offer(index, now)
    }

    /// Undoes a claim for which no lease was made. The slot has not been used, and keeps its stamp.
    pub(crate) fn unclaim(&mut self, index: u32) {
        let cell = self.table().cell(index);
        cell.unclaim();
        self.table().list_one(index, cell, cell.class());
    }

    /// Moves a slot that the owner has just claimed to another class.
    pub(crate) fn rebook(&mut self, index: u32, class: ClassId) {
        self.table().assign(index, class);
    }

    /// Has the release of a slot that the owner has just claimed come back to it.
    #[inline]
    pub(crate) fn expect_back(&mut self, index: u32) {
        self.table().cell(index).expect_back();
    }

    /// Takes the cell's slot out if it is free, and otherwise has its release come back.
    pub(crate) fn recall(&mut self, index: u32) -> Option<Remains<S::Host>> {
        let was_free = self.withdraw(index, Cell::recall).is(State::Free);
        // SAFETY: the CAS has just made the cell vacant, and a free slot has no lease.
        was_free.then(|| unsafe { self.take_free(index) })
    }

    /// Lets the release of the cell's slot free it directly again.
    pub(crate) fn cancel_recall(&mut self, index: u32) {
        if self.table().cell(index).cancel_recall() {
            self.lower_alert(index);
        }
    }

    #[inline]
    pub(crate) fn expirer(&mut self) -> Expirer<'_, S> {
        Expirer::new(&self.shared, &mut self.vacancies, &mut self.backlog)
    }

    /// Takes the cell's slot out of the pool, whoever has it. `None` if it has no such slot.
    pub(crate) fn evict(&mut self, index: u32) -> Option<Evicted<S::Host>> {
        let before = Some(self.withdraw(index, Cell::evict)).filter(|word| word.is_in_pool())?;
        // SAFETY: the slot was in the pool, so it has content and is in the index. Except from
        // `Leased`, where the content stays, the CAS has left the cell unfilled and with no lease.
        Some(unsafe {
            if before.is(State::Free) {
                Evicted::Free(self.take_free(index))
            } else if before.is(State::Token) {
                self.lower_alert(index);
                Evicted::Token(self.take(index, Some(Vacancy(index))))
            } else if before.is(State::HandedBack) {
                Evicted::HandedBack(self.take(index, None))
            } else {
                self.store().unindex(index);
                Evicted::Leased
            }
        })
    }

    /// Takes out a slot that was handed back.
    pub(crate) fn remove(&mut self, index: u32) -> Remains<S::Host> {
        assert!(self.table().cell(index).vacate().is_in_pool(), "cell {index} has no slot");
        // SAFETY: the slot was in the pool, its lease had ended, and now the cell is vacant.
        unsafe { self.take(index, Some(Vacancy(index))) }
    }

    /// Lets the cell be used again. Every handle to its last slot is stale from here on.
    #[inline]
    pub(crate) fn recycle(&mut self, vacancy: Vacancy) {
        self.vacancies.give_back(self.shared.store().table.cell(vacancy.index()), vacancy);
    }

    /// Notes that a cell that is not free has no timer any more. It fails if the cell no longer has
    /// this `word`, and gives the one that it has.
    #[inline]
    pub(crate) fn unfile(&self, cell: &Cell, word: Word) -> Result<(), Word> {
        cell.unfile(word)
    }

    /// Empties each shard's list of the cells that were released without a timer, and gives the
    /// first cell of each.
    pub(crate) fn take_unfiled(&mut self) -> impl Iterator<Item = u32> {
        self.table().unfiled.iter().filter_map(|list| list.take())
    }

    /// Whether a list of handed-back cells has been taken and not finished.
    #[inline]
    pub(crate) fn has_handed_back(&self) -> bool {
        self.handed_back.is_some()
    }

    /// Takes the cells that have been handed back so far, unless the last list is unfinished.
    #[inline]
    pub(crate) fn take_handed_back(&mut self) {
        self.handed_back = self.handed_back.or_else(|| self.table().handed_back.take());
    }

    /// The next cell of the list that was taken.
    #[inline]
    pub(crate) fn next_handed_back(&mut self) -> Option<HandedBack<S::Host>> {
        let index = self.handed_back?;
        self.lower_alert(index);
        let store = self.shared.store();
        let cell = store.table.cell(index);
        self.handed_back = linked(cell.next_unused());
        self.handed_back.inspect(|&next| store.table.prefetch_cell(next));
        if cell.word().is_in_pool() {
            return Some(HandedBack::Slot(index));
        }
        let before = cell.vacate();
        Some(match before.is_filled() && before.has(LOST) {
            // SAFETY: its lease has ended, and it left the index when it was lost.
            true => HandedBack::Lost(unsafe { store.empty_unindexed(index) }, Vacancy(index)),
            false => HandedBack::Emptied(Vacancy(index)),
        })
    }

    #[inline]
    fn store(&self) -> &Store<S::Host> {
        self.shared.store()
    }

    #[inline]
    fn offer(&mut self, index: u32, now: Timestamp) -> bool {
        let table = &self.shared.store().table;
        let cell = table.cell(index);
        cell.set_stamp(now);
        let before = cell.offer();
        self.backlog.note(table, Change::Freed, cell.class(), index);
        before.has(FILED)
    }

    /// Applies a `change` that takes a free slot and flags a held one, and gives the word before it.
    ///
    /// A parked slot counts as free. One that is parked just as it is flagged is handed back.
    fn withdraw(&mut self, index: u32, change: fn(&Cell, Word) -> Result<(), Word>) -> Word {
        let table = &self.shared.store().table;
        let cell = table.cell(index);
        loop {
            let word = Parking::unpark(table, index, cell, drop);
            let needs_alert = word.is(State::Leased) && !word.goes_to_owner();
            if needs_alert {
                table.alerts.raise(index);
            }
            let is_changed = change(cell, word).is_ok();
            if needs_alert && is_changed {
                self.alerted.insert(index);
                Parking::unpark(table, index, cell, drop);
            } else if needs_alert {
                table.alerts.lower(index);
            }
            if is_changed {
                return word;
            }
        }
    }

    #[inline]
    fn lower_alert(&mut self, index: u32) {
        if !self.alerted.is_empty() && self.alerted.remove(&index) {
            self.table().alerts.lower(index);
        }
    }

    /// # Safety
    ///
    /// As for [`take`](Self::take).
    #[inline]
    unsafe fn take_free(&mut self, index: u32) -> Remains<S::Host> {
        let table = &self.shared.store().table;
        self.backlog.note(table, Change::Vacated, table.cell(index).class(), index);
        // SAFETY: the caller's promise.
        unsafe { self.take(index, Some(Vacancy(index))) }
    }

    /// # Safety
    ///
    /// The cell has content and no lease, and its word has just ceased to say that it is filled.
    #[inline]
    unsafe fn take(&mut self, index: u32, vacancy: Option<Vacancy>) -> Remains<S::Host> {
        // SAFETY: the caller's promise, and `&mut self` rules out the owner's references.
        Remains { content: unsafe { self.store().empty(index) }, vacancy }
    }
}
