//! Finding free slots without walking the table.

use std::ops::Range;

use super::cell::State;
use super::class::ClassId;
use super::free::FreeSet;
use super::geometry::{self, CAPACITY};
use super::scope::Scope;
use super::slots::{Claim, Table};
use crate::fit::ProfileId;

/// An extent this short is cheaper to look through than one class's bitmap and warm words.
const SHORT_EXTENT: usize = if cfg!(slotwheel_loom) { 2 } else { 32 };

/// A look at the slots of one scope, which begins at one shard.
#[derive(Clone, Copy)]
pub(crate) struct Search<'a, 'table> {
    table: &'table Table,
    scope: Scope<'a>,
    home: usize,
}

impl<'a, 'table> Search<'a, 'table> {
    #[inline]
    pub(crate) fn new(table: &'table Table, scope: Scope<'a>, home: usize) -> Self {
        Self { table, scope, home }
    }

    /// Claims the first free slot: from the home shard, or else stolen from another.
    #[inline]
    pub(super) fn claim(self) -> Option<Claim<'table>> {
        self.each_open_set(true, |set| {
            self.each_named_cell(set, |index| self.table.claim_at(index, self.scope))
        })
    }

    /// A free slot, from the home shard if it has one.
    pub(crate) fn first(self) -> Option<u32> {
        self.each_open_set(true, |set| self.each_named_cell(set, |index| self.if_free(set, index)))
    }

    /// A free slot among the cells of `worker`.
    pub(crate) fn on_worker(self, worker: u32) -> Option<u32> {
        self.table.workers.cells(worker).find_map(|mut cells| {
            if cells.len() > SHORT_EXTENT {
                return self.within_long_extent(worker, cells);
            }
            cells.find(|&index| self.is_available(index))
        })
    }

    /// Whether a search could come to the cell. In a large pool, a no from here is much cheaper
    /// than one from the cell, which is seldom in the cache.
    #[inline]
    pub(crate) fn may_find(self, index: u32) -> bool {
        // The bit again, since the slot may have lost its warm word meanwhile.
        let names_it = |set: &FreeSet| {
            set.is_listed(index)
                || self.table.warm.of(set.class).any(|warm| warm == index)
                || set.is_listed(index)
        };
        let route = self.scope.route();
        !route.shapes.is_empty()
            || route.named.iter().filter_map(|&class| self.table.free_set(class)).any(names_it)
    }

    #[inline]
    pub(crate) fn is_available(self, index: u32) -> bool {
        self.table.get(index).is_some_and(|cell| {
            cell.word().is(State::Free) && self.table.admits(self.scope, cell.class()).is_ok()
        })
    }

    /// Calls `visit` with each class that may have a slot to take.
    pub(crate) fn each_class(self, mut visit: impl FnMut(ClassId)) {
        self.each_open_set(false, |set| {
            visit(set.class);
            None::<()>
        });
    }

    /// Offers `visit` the free set of each class that it may take from, until it accepts one.
    /// With `tidies`, a class that it turns down is taken to be empty, and skipped from now on.
    #[inline]
    fn each_open_set<R>(
        self,
        tidies: bool,
        mut visit: impl FnMut(&FreeSet) -> Option<R>,
    ) -> Option<R> {
        let (table, route) = (self.table, self.scope.route());
        for class in route.named {
            if let Some(set) = table.free_set(class)
                && table.passes_gate(self.scope, class).is_ok()
                && let Some(found) = visit(set)
            {
                return Some(found);
            }
        }
        for &shape in route.shapes {
            for class in table.stock.classes(shape) {
                if class != self.scope.favourite()
                    && table.admits(self.scope, class).is_ok()
                    && let Some(set) = table.free_set(class)
                {
                    match visit(set) {
                        None if tidies => table.unstock(set),
                        None => {}
                        found => return found,
                    }
                }
            }
        }
        None
    }

    /// Offers `visit` every cell that the set names, shard by shard from home.
    #[inline]
    fn each_named_cell<R>(
        self,
        set: &FreeSet,
        mut visit: impl FnMut(u32) -> Option<R>,
    ) -> Option<R> {
        // An odd stride reaches every shard. Each home has its own, or threads that run dry would
        // all steal from one shard, and share the cache lines of the cells that they took in turn.
        let (shards, stride) = (set.shards.len(), 2 * self.home + 1);
        (0..shards).find_map(|step| {
            let number = (self.home + step * stride) & (shards - 1);
            let shard = &set.shards[number];
            visit(self.table.warm.row(number).get(set.class)).or_else(|| {
                shard.bitmap.find(0..CAPACITY, |position| visit(geometry::join(number, position)))
            })
        })
    }

    /// Looks in as few classes as it can, so that other workers' profiles cost nothing.
    fn within_long_extent(self, worker: u32, mut cells: Range<u32>) -> Option<u32> {
        let look = |set: &FreeSet| self.within(set, &cells);
        if self.scope.route().shapes.is_empty() {
            return self.each_open_set(false, look);
        }
        if let Some(own) = self.table.workers.only_profile(worker).filter(|own| own.is_concrete()) {
            let classes = [ProfileId::UNKNOWN, ProfileId::ANY, own].map(|to| ClassId::new(own, to));
            let open = classes.into_iter().filter(|&c| self.table.admits(self.scope, c).is_ok());
            return open.filter_map(|class| self.table.free_set(class)).find_map(look);
        }
        // With more classes than this, it is cheaper to read the cells.
        let mut classes_left = cells.len() / SHORT_EXTENT + 1;
        let found = self.each_open_set(false, |set| match classes_left.checked_sub(1) {
            Some(left) => {
                classes_left = left;
                look(set).map(Some)
            }
            None => Some(None),
        });
        found?.or_else(|| cells.find(|&index| self.is_available(index)))
    }

    fn within(self, set: &FreeSet, cells: &Range<u32>) -> Option<u32> {
        let (number, start) = geometry::split(cells.start);
        let positions = start..start + cells.len() as u32;
        let mut warm = self.table.warm.of(set.class).filter(|index| cells.contains(index));
        warm.find_map(|index| self.if_free(set, index)).or_else(|| {
            let visit = |position| self.if_free(set, geometry::join(number, position));
            set.shards.get(number)?.bitmap.find(positions, visit)
        })
    }

    fn if_free(self, set: &FreeSet, index: u32) -> Option<u32> {
        self.table.get(index)?.is_free_in(set.class).then_some(index)
    }
}
