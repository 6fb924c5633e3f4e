//! What a strategy sees of the pool.

use std::fmt;

use super::hint::Hint;
use super::shortlist::Shortlist;
use crate::ids::{SlotRef, WorkerRef};
use crate::sync::begin_step;
use crate::table::{Cell, Claim, ClassId, Home, Scope, Search, Table};

/// A group of slots that serve the same requests: they have one profile, and are booked to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Class(ClassId);

impl Class {
    /// Every [`index`](Self::index) is below this.
    pub const LIMIT: usize = ClassId::LIMIT;

    /// A small number that no other class with slots has.
    pub fn index(self) -> usize {
        self.0.index()
    }
}

/// The slot that a [`Placement`](super::Placement) hook is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotInfo {
    slot: SlotRef,
    worker: u32,
    class: ClassId,
}

impl SlotInfo {
    #[inline]
    pub(crate) fn of(table: &Table, index: u32, cell: &Cell) -> Self {
        Self { slot: table.slot_ref(index, cell), worker: cell.worker(), class: cell.class() }
    }

    /// For a hook that ignores it, this reads nothing.
    ///
    /// # Safety
    ///
    /// The caller holds the slot, which is this table's.
    #[inline(always)]
    pub(crate) unsafe fn of_claim(table: &Table, claim: Claim) -> Self {
        // SAFETY: the caller's promise.
        let (slot, worker) = unsafe { table.identify(claim) };
        Self { slot, worker, class: claim.class() }
    }

    /// The slot.
    pub fn slot(self) -> SlotRef {
        self.slot
    }

    /// The [index](WorkerRef::index) of its worker.
    pub fn worker(self) -> usize {
        self.worker as usize
    }

    /// Its class.
    pub fn class(self) -> Class {
        Class(self.class)
    }
}

/// The free slots that fit one request.
///
/// It is a live view, not a snapshot: another thread may take a slot just after it is seen here,
/// and each call that another thread is in the middle of may hide one.
/// Every method is lock-free, and none walks the pool.
///
/// For a task that has failed, it leaves out the workers where it did. For a job that shrinks, it
/// shows the job's own slots, so that the job keeps those that the strategy likes best.
#[derive(Clone, Copy)]
pub struct FreeSlots<'a> {
    table: &'a Table,
    scope: Scope<'a>,
    home: Home<'a>,
    filter: Option<Filter<'a>>,
}

#[derive(Clone, Copy)]
enum Filter<'a> {
    Only(&'a Shortlist),
    Except(&'a Hint),
}

impl<'a> FreeSlots<'a> {
    #[inline]
    pub(crate) fn new(table: &'a Table, scope: Scope<'a>, home: Home<'a>) -> Self {
        Self { table, scope, home, filter: None }
    }

    /// Shows the slots of `shortlist` in place of the free ones.
    pub(crate) fn only(self, shortlist: &'a Shortlist) -> Self {
        Self { filter: Some(Filter::Only(shortlist)), ..self }
    }

    /// Hides the workers that `hint` avoids.
    pub(crate) fn except(self, hint: &'a Hint) -> Self {
        Self { filter: Some(Filter::Except(hint)), ..self }
    }

    /// Whichever of them is nearest to hand.
    pub fn first(&self) -> Option<SlotRef> {
        begin_step();
        let index = match self.filter {
            None => self.search().first(),
            Some(Filter::Only(shortlist)) => return shortlist.first(),
            Some(Filter::Except(_)) => self.search().first_except(|worker| self.hides(worker)),
        };
        index.map(|index| self.slot_at(index))
    }

    /// Whether `slot` is one of them.
    #[inline(never)]
    pub fn contains(&self, slot: SlotRef) -> bool {
        begin_step();
        if let Some(shortlist) = self.shortlist() {
            return shortlist.contains(slot);
        }
        self.table.prefetch_cell(slot.index);
        self.search().may_find(slot.index)
            && self.search().is_available(slot.index)
            && self.slot_at(slot.index) == slot
            && (self.filter.is_none() || !self.hides(self.table.cell(slot.index).worker()))
    }

    /// One of them on the worker that has this [index](WorkerRef::index).
    pub fn on_worker(&self, worker: usize) -> Option<SlotRef> {
        begin_step();
        if let Some(shortlist) = self.shortlist() {
            return shortlist.on_worker(worker);
        }
        let worker = worker.try_into().ok().filter(|&worker| !self.hides(worker))?;
        Some(self.slot_at(self.search().on_worker(worker)?))
    }

    /// The index of `worker`, unless it may have passed to another worker.
    pub fn index_of(&self, worker: WorkerRef) -> Option<usize> {
        begin_step();
        let is_current = worker.pool == self.table.id
            && self.table.workers.generation(worker.index) == Some(worker.generation);
        is_current.then(|| worker.index())
    }

    /// Calls `visit` with each class that the request can be served from. It may leave out those
    /// that have no free slot.
    pub fn for_each_class(&self, mut visit: impl FnMut(Class)) {
        begin_step();
        match self.shortlist() {
            Some(shortlist) => shortlist.classes().for_each(visit),
            None => self.search().each_class(|class| visit(Class(class))),
        }
    }

    #[inline]
    pub(super) fn shortlist(&self) -> Option<&'a Shortlist> {
        if let Some(Filter::Only(shortlist)) = self.filter { Some(shortlist) } else { None }
    }

    #[inline]
    fn hides(&self, worker: u32) -> bool {
        let Some(Filter::Except(hint)) = self.filter else { return false };
        hint.avoided().iter().any(|&avoided| self.index_of(avoided) == Some(worker as usize))
    }

    #[inline]
    fn search(&self) -> Search<'a, 'a> {
        Search::new(self.table, self.scope, self.home.shard())
    }

    /// Whether the request names no profile, so that there may be very many such classes.
    #[inline]
    pub(crate) fn is_open_ended(&self) -> bool {
        self.scope.is_open_ended()
    }

    #[inline]
    fn slot_at(&self, index: u32) -> SlotRef {
        self.table.slot_ref(index, self.table.cell(index))
    }
}

impl fmt::Debug for FreeSlots<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FreeSlots").field("first", &self.first()).finish_non_exhaustive()
    }
}
