//! The workers: who is registered, and what has been asked back from whom.
//!
//! A worker is *present* from its registration until the host has been told of its loss. It is
//! *registered* until that loss begins, which for a large worker may be some polls earlier.

use std::borrow::Borrow;
use std::collections::VecDeque;
use std::hash::Hash;
use std::{iter, mem};

use slotwheel_timer::Key;

use super::directory::Directory;
use super::recall::{Deadline, Recall};
use crate::ids::{Host, WorkerRef};
use crate::pool::event::Cause;
use crate::pool::reoffers::Reoffers;
use crate::table::geometry::CAPACITY;
use crate::table::{Bitmap, Owner, Shared, Signal, Table, prefetch};

pub(super) struct Worker<H: Host> {
    pub(super) attempt: u64,
    pub(super) heartbeat: Option<Key>,
    pub(super) reoffers: Reoffers<H>,
    /// Its slots in the pool.
    pub(super) slots: u32,
    /// The roster's term when it registered.
    term: u32,
    generation: u32,
    recall: Option<Recall>,
    is_present: bool,
}

pub(super) struct Roster<H: Host> {
    workers: Vec<Worker<H>>,
    /// Those that are present.
    by_id: Directory,
    registered: Bitmap,
    registered_count: usize,
    present_count: usize,
    /// Changes when a new leader deposes all workers at once.
    term: u32,
    /// Those that were registered then, and how many of them are still present.
    deposed: VecDeque<Bitmap>,
    deposed_count: usize,
}

impl<H: Host> Roster<H> {
    pub(super) fn new() -> Self {
        let (workers, by_id, registered, deposed) = Default::default();
        let (registered_count, present_count, term, deposed_count) = Default::default();
        Self {
            workers,
            by_id,
            registered,
            registered_count,
            present_count,
            term,
            deposed,
            deposed_count,
        }
    }

    #[inline]
    pub(super) fn worker(&mut self, index: u32) -> &mut Worker<H> {
        &mut self.workers[index as usize]
    }

    /// Starts to fetch a worker's record, which may lie across two cache lines.
    #[inline]
    pub(super) fn prefetch(&self, index: u32) {
        let record = self.workers.as_ptr().wrapping_add(index as usize);
        prefetch(record);
        prefetch(record.wrapping_add(1).wrapping_byte_sub(1));
    }

    /// The worker called `id`, if it is present.
    pub(super) fn find<Q>(&self, id: &Q, owner: &Owner<impl Shared<Host = H>>) -> Option<u32>
    where
        H::WorkerId: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.by_id.find(id, |index| owner.worker_id(index).borrow() == id)
    }

    #[inline]
    pub(super) fn is_present(&self, index: u32) -> bool {
        self.workers.get(index as usize).is_some_and(|worker| worker.is_present)
    }

    #[inline]
    pub(super) fn is_registered(&self, index: u32) -> bool {
        self.is_present(index) && !self.recall(index).is_some_and(Recall::is_loss)
    }

    /// The index of `worker`, if that registration still stands.
    #[inline]
    pub(super) fn resolve(&self, table: &Table, worker: WorkerRef) -> Option<u32> {
        let is_current = worker.pool == table.id
            && table.workers.generation(worker.index) == Some(worker.generation)
            && self.is_registered(worker.index);
        is_current.then_some(worker.index)
    }

    /// The handle of a worker that is present. Unlike the table's, it reads nothing but the record.
    #[inline]
    pub(super) fn handle(&self, table: &Table, index: u32) -> WorkerRef {
        WorkerRef { pool: table.id, index, generation: self.workers[index as usize].generation }
    }

    /// Lowest first.
    pub(super) fn registered(&self) -> impl Iterator<Item = u32> {
        let from = |start| self.registered.find(start..CAPACITY, Some);
        iter::successors(from(0), move |index| from(index + 1))
    }

    pub(super) fn registered_count(&self) -> usize {
        self.registered_count
    }

    /// Why the slots of a worker that is present are asked back, if they are.
    #[inline]
    pub(super) fn recall(&self, index: u32) -> Option<Recall> {
        let worker = &self.workers[index as usize];
        if worker.term == self.term || worker.recall.is_some_and(Recall::is_loss) {
            return worker.recall;
        }
        Some(Recall { reason: Cause::LeaderChanged, deadline: Deadline::Passed })
    }

    /// Replaces the recall of a registered worker.
    pub(super) fn set_recall(&mut self, index: u32, recall: Option<Recall>) {
        if recall.is_some_and(Recall::is_loss) {
            self.registered.remove(index);
            self.registered_count -= 1;
        }
        self.worker(index).recall = recall;
    }

    /// Enters a worker that has no slots yet.
    pub(super) fn enrol(
        &mut self,
        (index, generation): (u32, u32),
        id: &H::WorkerId,
        attempt: u64,
        recall: Option<Recall>,
    ) {
        // First, since the id's hash may panic.
        self.by_id.insert(id, index);
        let (heartbeat, reoffers, term) = (None, Reoffers::new(), self.term);
        let worker = Worker {
            attempt,
            heartbeat,
            reoffers,
            slots: 0,
            term,
            generation,
            recall,
            is_present: true,
        };
        match self.workers.get_mut(index as usize) {
            Some(unused) => *unused = worker,
            None => self.workers.push(worker),
        }
        self.registered.insert(index);
        self.registered_count += 1;
        self.present_count += 1;
    }

    /// Strikes off a worker whose loss is complete, and gives its heartbeat timer.
    pub(super) fn strike_off(
        &mut self,
        index: u32,
        id: &H::WorkerId,
        signal: &Signal,
    ) -> Option<Key> {
        self.by_id.remove(id, index, signal);
        self.present_count -= 1;
        self.deposed_count -= usize::from(self.workers[index as usize].term != self.term);
        if self.deposed_count == 0 {
            self.deposed.clear();
        }
        let worker = self.worker(index);
        (worker.is_present, worker.recall, worker.reoffers) = (false, None, Reoffers::new());
        worker.heartbeat.take()
    }

    /// Begins the loss of every worker, at the cost of one.
    pub(super) fn depose_all(&mut self) {
        self.term = self.term.wrapping_add(1);
        (self.deposed_count, self.registered_count) = (self.present_count, 0);
        let registered = mem::take(&mut self.registered);
        self.deposed.extend((self.deposed_count > 0).then_some(registered));
    }

    #[inline]
    pub(super) fn has_deposed(&self) -> bool {
        self.deposed_count > 0
    }

    /// A worker that was deposed. It may have been struck off since, and its index reused.
    pub(super) fn next_deposed(&mut self) -> Option<u32> {
        loop {
            let workers = self.deposed.front()?;
            match workers.find(0..CAPACITY, Some) {
                Some(index) => return workers.remove(index).then_some(index),
                None => drop(self.deposed.pop_front()),
            }
        }
    }

    /// Compares the counts with the records, and each worker's slots with `slots_of` it. Gives
    /// the bound on the workers' indexes.
    pub(super) fn check(&self, slots_of: impl Fn(u32) -> u32) -> u32 {
        let all = || 0..self.workers.len() as u32;
        assert!(self.registered().eq(all().filter(|&index| self.is_registered(index))));
        let present = || self.workers.iter().filter(|worker| worker.is_present);
        let deposed = present().filter(|worker| worker.term != self.term).count();
        let counts = [self.registered().count(), present().count(), deposed];
        assert_eq!([self.registered_count, self.present_count, self.deposed_count], counts);
        all().for_each(|index| assert_eq!(self.workers[index as usize].slots, slots_of(index)));
        all().end
    }
}
