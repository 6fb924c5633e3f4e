//! The host's data: each slot's id and payload, and each worker's id.
//!
//! A slot's content is written before its cell's word says that it is filled, and moved out once
//! the word no longer does and the cell has left the index. In between it is never written, so it
//! can be read by
//!
//! - the holder of a lease, whose claim follows the offer and whose release precedes the removal;
//! - a look-up, which holds a lock that the owner takes to add and to remove the entry;
//! - the [`Owner`](super::Owner), the only writer.
//!
//! A worker's id is written before its first cell is filled, and replaced after its last has
//! fallen vacant.

use std::borrow::Borrow;
use std::hash::Hash;
use std::mem::{self, MaybeUninit};

use super::cell::Cell;
use super::geometry::{self, CAPACITY};
use super::index::{IdHash, Index};
use super::pages::Pages;
use super::slots::Table;
use crate::ids::{Host, SlotRef};
use crate::sync::UnsafeCell;

pub(crate) struct Content<H: Host> {
    pub(crate) id: H::SlotId,
    pub(crate) payload: H::Payload,
}

/// A place that is written by one thread and read by many, never at once.
struct Shelf<T>(UnsafeCell<T>);

// SAFETY: by the protocol above a write never overlaps another access. Readers share a `&T`, and
// the writer may move the value to its own thread.
unsafe impl<T: Send + Sync> Sync for Shelf<T> {}

impl<T> Default for Shelf<MaybeUninit<T>> {
    fn default() -> Self {
        Self(UnsafeCell::new(MaybeUninit::uninit()))
    }
}

impl<T> Default for Shelf<Option<T>> {
    fn default() -> Self {
        Self(UnsafeCell::new(None))
    }
}

/// `MaybeUninit`, since the cell's state already says which are filled.
type Contents<H> = Pages<Shelf<MaybeUninit<Content<H>>>>;

pub(crate) struct Store<H: Host> {
    pub(crate) table: Table,
    contents: Contents<H>,
    worker_ids: Pages<Shelf<Option<H::WorkerId>>>,
    index: Index,
}

/// The hash of an id that is not in the index.
pub(crate) struct Absent(IdHash);

impl<H: Host> Store<H> {
    pub(super) fn new(shards: usize) -> Self {
        Self {
            table: Table::new(shards),
            contents: Pages::up_to(geometry::last_index(shards)),
            worker_ids: Pages::up_to(CAPACITY - 1),
            index: Index::new(),
        }
    }

    pub(crate) fn find<Q>(&self, id: &Q) -> Result<SlotRef, Absent>
    where
        H::SlotId: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let hash = self.index.hash(id);
        // SAFETY: the index only offers cells that stay in it during the call.
        let holds_id = |index| unsafe { self.content(index) }.id.borrow() == id;
        let slot_ref = |index| self.table.slot_ref(index, self.table.cell(index));
        self.index.find(hash, holds_id, slot_ref).ok_or(Absent(hash))
    }

    /// # Safety
    ///
    /// The cell is filled, and is not emptied while the reference lives.
    #[inline]
    pub(crate) unsafe fn content(&self, index: u32) -> &Content<H> {
        // SAFETY: the caller's promise.
        self.shelf(index).0.with(|content| unsafe { (*content).assume_init_ref() })
    }

    /// Starts to fetch what is read when the cell's slot leaves, all but its entry in the index.
    #[inline]
    pub(super) fn prefetch_departure(&self, index: u32, cell: &Cell) {
        self.contents.prefetch(index);
        self.worker_ids.prefetch(cell.worker());
        self.table.workers.prefetch(cell.worker());
        self.table.free_set(cell.class()).inspect(|set| set.prefetch(index));
    }

    /// Fills a cell and enters it in the index.
    ///
    /// # Safety
    ///
    /// No other write is under way, and the cell is vacant and empty.
    pub(super) unsafe fn fill(&self, index: u32, content: Content<H>, absent: Absent) {
        // SAFETY: nobody reads an empty cell, and nobody else writes.
        self.shelf(index).0.with_mut(|place| unsafe { place.write(MaybeUninit::new(content)) });
        self.index.insert(absent.0, index);
    }

    /// Takes a cell out of the index. That must not depend on the host's `Hash`, which may panic or
    /// change: a look-up would then read an id that has been moved out.
    ///
    /// # Safety
    ///
    /// The cell has content, and is not emptied meanwhile.
    pub(super) unsafe fn unindex(&self, index: u32) {
        // SAFETY: the caller's promise.
        let id = unsafe { &self.content(index).id };
        self.index.remove(self.table.signal.shield(|| self.index.hash(id)), index);
    }

    /// # Safety
    ///
    /// The cell has content, which no lease, look-up or reference can reach any more.
    pub(super) unsafe fn empty(&self, index: u32) -> Content<H> {
        // SAFETY: the caller's promise.
        self.shelf(index).0.with_mut(|content| unsafe { (*content).assume_init_read() })
    }

    /// # Safety
    ///
    /// The id is not replaced while the reference lives.
    pub(crate) unsafe fn worker_id(&self, worker: u32) -> &H::WorkerId {
        // SAFETY: the caller's promise.
        let id = self.worker_ids.get_or_grow(worker).0.with(|id| unsafe { (*id).as_ref() });
        id.expect("a worker in use has an id")
    }

    /// # Safety
    ///
    /// All cells of the worker are vacant, and no reference to its id lives.
    pub(super) unsafe fn replace_worker_id(
        &self,
        worker: u32,
        id: Option<H::WorkerId>,
    ) -> Option<H::WorkerId> {
        // SAFETY: apart from the owner, only a lease on one of the worker's cells reads the id.
        self.worker_ids.get_or_grow(worker).0.with_mut(|place| unsafe { place.replace(id) })
    }

    #[inline]
    fn shelf(&self, index: u32) -> &Shelf<MaybeUninit<Content<H>>> {
        self.contents.get_or_grow(index)
    }
}

impl<H: Host> Drop for Store<H> {
    fn drop(&mut self) {
        if !mem::needs_drop::<Content<H>>() {
            return;
        }
        for shard in 0..self.table.shards() {
            let indexes = (0..CAPACITY).map(|position| geometry::join(shard, position));
            for (index, cell) in indexes.map_while(|index| Some((index, self.table.get(index)?))) {
                if cell.word().is_filled() {
                    // SAFETY: such a cell is filled, and `&mut self` rules out every other access.
                    let content = unsafe { self.empty(index) };
                    self.table.signal.shield(|| drop(content));
                }
            }
        }
    }
}
