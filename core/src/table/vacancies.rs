//! Which cells and which workers' entries are not in use.

use super::cell::Cell;
use super::extents::Extents;
use super::geometry::{CAPACITY, NONE};
use super::prefetch::prefetch;
use super::slots::Table;

/// A cell or a worker's entry is retired at this generation, so that no handle ever comes round.
const LAST_GENERATION: u32 = u32::MAX;

/// A vacant, empty cell that counts as its worker's until it is filled or given back.
#[derive(Debug)]
#[must_use]
pub(crate) struct Vacancy(pub(super) u32);

impl Vacancy {
    #[inline]
    pub(crate) fn index(&self) -> u32 {
        self.0
    }
}

/// One worker's cells.
#[derive(Clone, Copy)]
struct Cells {
    capacity: u32,
    /// Those that are not on the list of vacant ones.
    occupied: u32,
    first_vacant: u32,
}

const NO_CELLS: Cells = Cells { capacity: 0, occupied: 0, first_vacant: NONE };

pub(super) struct Vacancies {
    by_worker: Vec<Cells>,
    unused_workers: Vec<u32>,
    extents: Extents,
}

impl Vacancies {
    pub(super) fn new(shards: usize) -> Self {
        Self { by_worker: Vec::new(), unused_workers: Vec::new(), extents: Extents::new(shards) }
    }

    /// The index that the next worker will have. `None` if there is no room.
    pub(super) fn next_worker(&self) -> Option<u32> {
        let index = self.unused_workers.last().copied().unwrap_or(self.by_worker.len() as u32);
        (index < CAPACITY).then_some(index)
    }

    pub(super) fn add_worker(&mut self) -> Option<u32> {
        let index = self.next_worker()?;
        if self.unused_workers.pop().is_none() {
            self.by_worker.push(NO_CELLS);
        }
        Some(index)
    }

    /// Frees the worker's entry and its cells, and says so, if they are all vacant.
    pub(super) fn remove_worker(&mut self, table: &Table, worker: u32) -> bool {
        if self.by_worker[worker as usize].occupied > 0 {
            return false;
        }
        self.by_worker[worker as usize] = NO_CELLS;
        for (extent, cells) in table.workers.extents(worker) {
            self.extents.give_back(extent, cells);
        }
        if table.workers.close(worker) != LAST_GENERATION {
            self.unused_workers.push(worker);
        }
        true
    }

    #[inline]
    pub(super) fn prefetch(&self, worker: u32) {
        prefetch(self.by_worker.as_ptr().wrapping_add(worker as usize));
    }

    /// A cell of the worker, which expects to need `expected` in all. `None` if the table is full.
    #[inline]
    pub(super) fn take(&mut self, table: &Table, worker: u32, expected: usize) -> Option<Vacancy> {
        let own = &mut self.by_worker[worker as usize];
        while own.first_vacant == NONE {
            // Growing by half keeps the extents of a worker that offers one by one few.
            let (extent, cells) = self.extents.take(expected.max(own.capacity as usize / 2))?;
            table.grow(cells.clone());
            for index in cells.clone().rev() {
                let cell = table.cell(index);
                cell.set_worker(worker);
                if cell.generation() != LAST_GENERATION {
                    cell.set_next_unused(own.first_vacant);
                    own.first_vacant = index;
                }
            }
            own.capacity += cells.end - cells.start;
            table.workers.attach(worker, extent, cells);
        }
        let taken = own.first_vacant;
        own.first_vacant = table.cell(taken).next_unused();
        own.occupied += 1;
        Some(Vacancy(taken))
    }

    /// Every handle to the slot that the cell has held is stale from here on.
    #[inline]
    pub(super) fn give_back(&mut self, cell: &Cell, Vacancy(index): Vacancy) {
        let own = &mut self.by_worker[cell.worker() as usize];
        own.occupied -= 1;
        let generation = cell.generation() + 1;
        cell.set_generation(generation);
        if generation != LAST_GENERATION {
            cell.set_next_unused(own.first_vacant);
            own.first_vacant = index;
        }
    }
}
