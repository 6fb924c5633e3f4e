//! The host's data: each slot's id and payload, and each worker's id.
//!
//! A slot's content is written before its cell's word says that it is filled, and moved out once
//! the word no longer does. In between it is never written, so it can be read by
//!
//! - the holder of a lease, whose claim follows the offer and whose release precedes the removal;
//! - a look-up that has pinned the cell and then found its slot in the pool;
//! - the [`Owner`](super::Owner), the only writer.
//!
//! A slot that leaves mostly leaves its entry in the index, since taking that out would wait for a
//! lock and a cache miss. The entry goes when the cell or the id is used again, so a cell has one
//! at most.
//!
//! A worker's id is written before its first cell is filled, and replaced after its last has
//! fallen vacant. Whoever is neither the owner nor holds one of its slots reads it under a lock,
//! which the owner takes to replace it.

use std::borrow::Borrow;
use std::hash::Hash;
use std::mem::{self, ManuallyDrop};

use super::class::ClassId;
use super::geometry::{self, CAPACITY};
use super::index::{IdHash, Index};
use super::pages::{Pages, ShortPages};
use super::prefetch::prefetch;
use super::readers::Readers;
use super::signal::Signal;
use super::slots::Table;
use crate::ids::{Host, SlotRef, WorkerRef};
use crate::sync::{Mutex, UnsafeCell, lock};

pub(crate) struct Content<H: Host> {
    pub(crate) id: H::SlotId,
    pub(crate) payload: H::Payload,
}

impl<H: Host> Content<H> {
    /// One at a time, since a second panic during the first would abort.
    pub(crate) fn drop_shielded(self, signal: &Signal) {
        let Self { id, payload } = self;
        signal.shield(|| drop(id));
        signal.shield(|| drop(payload));
    }
}

/// A place that is written by one thread and read by many, never at once.
struct Shelf<T>(UnsafeCell<T>);

// SAFETY: by the protocol above a write never overlaps another access. Readers share a `&T`, and
// the writer may move the value to its own thread.
unsafe impl<T: Send + Sync> Sync for Shelf<T> {}

/// The cell's word says which of the two it is.
union Place<H: Host> {
    content: ManuallyDrop<Content<H>>,
    /// The hash under which the empty cell is still in the index, if it is.
    stale: Option<IdHash>,
}

impl<H: Host> Default for Shelf<Place<H>> {
    fn default() -> Self {
        Self(UnsafeCell::new(Place { stale: None }))
    }
}

impl<T> Default for Shelf<Option<T>> {
    fn default() -> Self {
        Self(UnsafeCell::new(None))
    }
}

pub(crate) struct Store<H: Host> {
    pub(crate) table: Table,
    contents: Pages<Shelf<Place<H>>>,
    worker_ids: ShortPages<Shelf<Option<H::WorkerId>>>,
    worker_ids_lock: Mutex<()>,
    index: Index,
    readers: Readers,
}

/// An id that no slot in the pool has.
pub(crate) struct Absent {
    hash: IdHash,
    /// A cell that has a stale entry with the same hash.
    namesake: Option<u32>,
}

impl<H: Host> Store<H> {
    pub(super) fn new(shards: usize) -> Self {
        Self {
            table: Table::new(shards),
            contents: Pages::default(),
            worker_ids: Pages::default(),
            worker_ids_lock: Mutex::new(()),
            index: Index::new(),
            readers: Readers::default(),
        }
    }

    pub(crate) fn find<Q>(&self, id: &Q) -> Option<SlotRef>
    where
        H::SlotId: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.index.find(self.index.hash(id), |index| {
            let (cell, _pin) = (self.table.cell(index), self.readers.pin(index));
            // SAFETY: it was filled while pinned, so `empty` waits for the index's lock.
            let has_id = || unsafe { self.content(index) }.id.borrow() == id;
            (cell.word().is_in_pool() && has_id()).then(|| self.table.slot_ref(index, cell))
        })
    }

    /// As [`find`](Self::find), without a pin.
    ///
    /// # Safety
    ///
    /// No write is under way.
    #[inline]
    pub(super) unsafe fn find_as_owner(&self, id: &H::SlotId) -> Result<u32, Absent> {
        let (hash, namesake) = (self.index.hash(id), std::cell::Cell::new(None));
        let found = self.index.find(hash, |index| {
            if !self.table.cell(index).word().is_filled() {
                namesake.set(Some(index));
                return None;
            }
            // SAFETY: the cell is filled, and by the caller's promise stays so.
            (unsafe { self.content(index) }.id == *id).then_some(index)
        });
        found.ok_or(Absent { hash, namesake: namesake.get() })
    }

    /// # Safety
    ///
    /// The cell was filled before this call, and is not emptied while the reference lives.
    #[inline(always)]
    pub(crate) unsafe fn content(&self, index: u32) -> &Content<H> {
        // SAFETY: the caller's promise. Filling a cell makes its page.
        unsafe { self.contents.get_unchecked(index).0.with(|place| &*(*place).content) }
    }

    /// Starts to fetch the id and the payload, which the slot's next holder is likely to read.
    ///
    /// # Safety
    ///
    /// The cell was filled before this call.
    #[inline(always)]
    pub(crate) unsafe fn prefetch_content(&self, index: u32) {
        // SAFETY: filling a cell makes its page.
        prefetch(unsafe { self.contents.get_unchecked(index) });
    }

    #[inline]
    pub(super) fn prefetch_departure(&self, index: u32, worker: u32, class: ClassId) {
        self.table.free_set(class).inspect(|set| set.prefetch(index));
        self.contents.prefetch(index);
        self.worker_ids.prefetch(worker);
    }

    /// Fills a cell and enters it in the index.
    ///
    /// # Safety
    ///
    /// No other write is under way, and the cell is vacant and empty.
    pub(super) unsafe fn fill(&self, index: u32, content: Content<H>, absent: Absent) {
        // SAFETY: nobody reads an empty cell, and nobody else writes.
        unsafe {
            self.drop_stale_entry(index);
            if let Some(namesake) = absent.namesake
                && !self.table.cell(namesake).word().is_filled()
            {
                self.drop_stale_entry(namesake);
            }
            let place = Place { content: ManuallyDrop::new(content) };
            self.shelf(index).0.with_mut(|empty| empty.write(place));
        }
        self.index.insert(absent.hash, index);
    }

    /// Takes a cell out of the index, and waits for the look-ups that are reading its id. That must
    /// not depend on the host's `Hash`, which may panic or change.
    ///
    /// # Safety
    ///
    /// The cell has content, and is not emptied meanwhile.
    pub(super) unsafe fn unindex(&self, index: u32) {
        // SAFETY: the caller's promise.
        self.index.remove(unsafe { self.hash_at(index) }, index);
    }

    /// Moves the content out of a cell that is in the index.
    ///
    /// # Safety
    ///
    /// The cell has content, which no lease or reference can reach any more, and its word has
    /// ceased to say that it is filled.
    #[inline]
    pub(super) unsafe fn empty(&self, index: u32) -> Content<H> {
        // SAFETY: the caller's promise. A look-up that has no pin yet will see the word and leave
        // the content alone, and `unindex` waits for any other.
        unsafe {
            let stale = self.hash_at(index).filter(|_| !self.readers.is_pinned(index));
            if stale.is_none() {
                self.unindex(index);
            }
            self.replace_content(index, stale)
        }
    }

    /// # Safety
    ///
    /// The cell has content, which no lease, look-up or reference can reach any more.
    pub(super) unsafe fn empty_unindexed(&self, index: u32) -> Content<H> {
        // SAFETY: the caller's promise.
        unsafe { self.replace_content(index, None) }
    }

    /// # Safety
    ///
    /// The id is not replaced while the reference lives.
    #[inline]
    pub(crate) unsafe fn worker_id(&self, worker: u32) -> &H::WorkerId {
        // SAFETY: the caller's promise.
        let id =
            self.worker_ids.get(worker).and_then(|id| id.0.with(|id| unsafe { (*id).as_ref() }));
        id.expect("a worker in use has an id")
    }

    /// The id of `worker`, unless its last cell has fallen vacant since it left.
    pub(crate) fn copy_worker_id(&self, worker: WorkerRef) -> Option<H::WorkerId> {
        let _lock = lock(&self.worker_ids_lock);
        // The generation rises before the id is replaced, so the lock shows it to whoever could
        // otherwise get a later worker's id.
        let is_current = worker.pool == self.table.id
            && self.table.workers.generation(worker.index) == Some(worker.generation);
        let shelf = self.worker_ids.get(worker.index).filter(|_| is_current)?;
        // SAFETY: the id is only replaced under the lock.
        shelf.0.with(|id| unsafe { (*id).clone() })
    }

    /// # Safety
    ///
    /// All cells of the worker are vacant, and no reference to its id lives.
    pub(super) unsafe fn replace_worker_id(
        &self,
        worker: u32,
        id: Option<H::WorkerId>,
    ) -> Option<H::WorkerId> {
        let _lock = lock(&self.worker_ids_lock);
        // SAFETY: without the lock, only the owner or a lease on one of the worker's cells reads the id.
        self.worker_ids.get_or_grow(worker).0.with_mut(|place| unsafe { place.replace(id) })
    }

    /// `None` if the host's `Hash` panics.
    ///
    /// # Safety
    ///
    /// As for [`content`](Self::content).
    #[inline]
    unsafe fn hash_at(&self, index: u32) -> Option<IdHash> {
        // SAFETY: the caller's promise.
        let id = unsafe { &self.content(index).id };
        self.table.signal.shield(|| self.index.hash(id))
    }

    /// # Safety
    ///
    /// As for [`empty_unindexed`](Self::empty_unindexed).
    #[inline]
    unsafe fn replace_content(&self, index: u32, stale: Option<IdHash>) -> Content<H> {
        // SAFETY: the caller's promise.
        unsafe {
            let shelf = self.contents.get_unchecked(index);
            ManuallyDrop::into_inner(
                shelf.0.with_mut(|place| place.replace(Place { stale })).content,
            )
        }
    }

    /// # Safety
    ///
    /// The cell is empty, and no other write is under way.
    #[inline]
    unsafe fn drop_stale_entry(&self, index: u32) {
        // SAFETY: the caller's promise.
        let hash = self.shelf(index).0.with_mut(|place| unsafe { (*place).stale.take() });
        if hash.is_some() {
            self.index.remove(hash, index);
        }
    }

    #[inline]
    fn shelf(&self, index: u32) -> &Shelf<Place<H>> {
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
                    let content = unsafe { self.empty_unindexed(index) };
                    content.drop_shielded(&self.table.signal);
                }
            }
        }
    }
}
