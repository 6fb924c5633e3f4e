//! The registered workers, and the cells that each of them has.

use hashbrown::HashMap;
use slotwheel_timer::Key;

use super::extents::Extents;
use crate::ids::{Host, WorkerRef};
use crate::pool::event::Cause;
use crate::pool::reoffers::Reoffers;
use crate::table::geometry::{CAPACITY, NONE};
use crate::table::{Table, prefetch};

/// A cell or a worker entry is retired at this generation, so that no handle ever comes round.
const LAST_GENERATION: u32 = u32::MAX;

pub(super) struct Worker<H: Host> {
    pub(super) attempt: u64,
    pub(super) heartbeat: Option<Key>,
    pub(super) reoffers: Reoffers<H>,
    /// Its slots in the pool.
    pub(super) slots: u32,
    /// Its cells that are not vacant: those of its slots, and those of its lost leases.
    occupied: u32,
    capacity: u32,
    first_vacant: u32,
    pub(super) is_registered: bool,
    pub(super) is_blocked: bool,
    pub(super) is_draining: bool,
}

impl<H: Host> Worker<H> {
    /// Why its slots go back as soon as they are free, if they do.
    pub(super) fn recall(&self) -> Option<Cause> {
        self.is_draining.then_some(Cause::Drained).or(self.is_blocked.then_some(Cause::Blocked))
    }
}

pub(super) struct Roster<H: Host> {
    pub(super) workers: Vec<Worker<H>>,
    pub(super) by_id: HashMap<H::WorkerId, u32>,
    unused: Vec<u32>,
    extents: Extents,
}

impl<H: Host> Roster<H> {
    pub(super) fn new(shards: usize) -> Self {
        let extents = Extents::new(shards);
        Self { workers: Vec::new(), by_id: HashMap::new(), unused: Vec::new(), extents }
    }

    pub(super) fn worker(&mut self, index: u32) -> &mut Worker<H> {
        &mut self.workers[index as usize]
    }

    /// Starts to fetch a worker's record, which may lie across two cache lines.
    pub(super) fn prefetch(&self, index: u32) {
        let record = self.workers.as_ptr().wrapping_add(index as usize);
        prefetch(record);
        prefetch(record.wrapping_add(1).wrapping_byte_sub(1));
    }

    /// The index of `worker`, if that registration still stands.
    pub(super) fn resolve(&self, table: &Table, worker: WorkerRef) -> Option<u32> {
        let is_current = worker.pool == table.id
            && table.workers.generation(worker.index) == Some(worker.generation)
            && self.workers.get(worker.index()).is_some_and(|record| record.is_registered);
        is_current.then_some(worker.index)
    }

    pub(super) fn registered(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.workers).filter(|(_, worker)| worker.is_registered).map(|(index, _)| index)
    }

    /// Enters a worker that has no cells yet. `None` if there is no room.
    pub(super) fn enrol(&mut self, table: &Table, id: H::WorkerId, attempt: u64) -> Option<u32> {
        let worker = Worker {
            attempt,
            heartbeat: None,
            reoffers: Reoffers::new(),
            slots: 0,
            occupied: 0,
            capacity: 0,
            first_vacant: NONE,
            is_registered: true,
            is_blocked: false,
            is_draining: false,
        };
        let index = self.unused.last().copied().unwrap_or(self.workers.len() as u32);
        if index >= CAPACITY {
            return None;
        }
        // First, since the id's hash may panic.
        self.by_id.insert(id, index);
        match self.unused.pop() {
            Some(_) => *self.worker(index) = worker,
            None => self.workers.push(worker),
        }
        table.workers.open(index);
        Some(index)
    }

    /// Forgets the id of the worker at `index`, even if that id is of no use in finding it.
    pub(super) fn forget_id(&mut self, table: &Table, id: Option<&H::WorkerId>, index: u32) {
        let mut remove = |id| self.by_id.get(id) == Some(&index) && self.by_id.remove(id).is_some();
        if id.and_then(|id| table.signal.shield(|| remove(id))) != Some(true) {
            table.signal.shield(|| self.by_id.retain(|_, other| *other != index));
        }
    }

    /// A vacant cell of the worker, which expects to need `expected` in all. `None` if the table
    /// is full.
    pub(super) fn occupy(&mut self, table: &Table, index: u32, expected: usize) -> Option<u32> {
        let worker = &mut self.workers[index as usize];
        while worker.first_vacant == NONE {
            // Growing by half keeps the extents of a worker that offers one by one few.
            let (extent, cells) = self.extents.take(expected.max(worker.capacity as usize / 2))?;
            table.grow(cells.clone());
            for cell_index in cells.clone().rev() {
                let cell = table.cell(cell_index);
                cell.set_worker(index);
                if cell.generation() != LAST_GENERATION {
                    cell.set_next_unused(worker.first_vacant);
                    worker.first_vacant = cell_index;
                }
            }
            worker.capacity += cells.end - cells.start;
            table.workers.attach(index, extent, cells);
        }
        let taken = worker.first_vacant;
        worker.first_vacant = table.cell(taken).next_unused();
        worker.occupied += 1;
        worker.slots += 1;
        Some(taken)
    }

    /// Takes back a cell that has fallen vacant. Every handle to its slot is stale from here on.
    pub(super) fn vacate(&mut self, table: &Table, cell_index: u32) {
        let cell = table.cell(cell_index);
        let worker = self.worker(cell.worker());
        worker.occupied -= 1;
        let generation = cell.generation() + 1;
        cell.set_generation(generation);
        if generation != LAST_GENERATION {
            cell.set_next_unused(worker.first_vacant);
            worker.first_vacant = cell_index;
        }
    }

    /// Frees the entry and the cells of a worker that is gone, unless a lease still needs them.
    pub(super) fn try_dissolve(&mut self, table: &Table, index: u32) -> bool {
        let worker = self.worker(index);
        if worker.is_registered || worker.occupied > 0 {
            return false;
        }
        worker.reoffers = Reoffers::new();
        for (extent, cells) in table.workers.extents(index) {
            self.extents.give_back(extent, cells);
        }
        if table.workers.close(index) != LAST_GENERATION {
            self.unused.push(index);
        }
        true
    }
}
