//! Finding free slots without walking the table.

use std::mem;
use std::ops::Range;

use super::cell::{Cell, State};
use super::claim::Claim;
use super::class::ClassId;
use super::free::FreeSet;
use super::geometry::{self, CAPACITY};
use super::ring::{Ring, Spot};
use super::scope::Scope;
use super::slots::Table;
use crate::fit::ProfileId;

/// An extent this short is cheaper to look through than one class's bitmap.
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

    /// Claims the first free slot: from the home shard, or else stolen from another. `on_listed`
    /// hears of it if it came from a bitmap.
    #[inline]
    pub(super) fn claim(self, mut on_listed: impl FnMut(&FreeSet, u32)) -> Option<Claim> {
        let in_cell = |index| self.table.claim_at(index, self.scope);
        self.each_open_set(true, |set| {
            let parking = self.table.parking(set.class);
            let in_ring = |spot: Spot<'_>| {
                // The driver may put a slot back unused, and so needs its stamp in the cell.
                if !self.scope.obeys_gates() {
                    parking.evict_surely(spot);
                } else if let claim @ Some(_) = parking.take_or_settle(spot) {
                    return claim;
                }
                in_cell(spot.entry.index())
            };
            self.each_slot(set, in_ring, |index| in_cell(index).inspect(|_| on_listed(set, index)))
        })
    }

    /// A free slot, from the home shard if it has one.
    pub(crate) fn first(self) -> Option<u32> {
        self.each_open_set(true, |set| {
            let in_ring = |spot: Spot<'_>| self.if_in_ring(set, spot);
            self.each_slot(set, in_ring, |index| self.if_free(set, index))
        })
    }

    /// A free slot on a worker that is not avoided. It costs one look for each extent of the others.
    pub(crate) fn first_except(self, is_avoided: impl Fn(u32) -> bool) -> Option<u32> {
        let worker_of = |index| self.table.cell(index).worker();
        self.each_open_set(false, |set| {
            let listed = set.bitmaps(self.home).find_map(|(shard, bitmap)| {
                let (mut from, in_shard) = (0, |at| self.if_free(set, geometry::join(shard, at)));
                loop {
                    let index = bitmap.find(from..CAPACITY, in_shard)?;
                    if !is_avoided(worker_of(index)) {
                        return Some(index);
                    }
                    let mut extents = self.table.workers.cells(worker_of(index));
                    let extent = extents.find(|cells| cells.contains(&index));
                    from = geometry::split(index).1 + extent.map_or(1, |cells| cells.end - index);
                }
            });
            let in_ring = |spot: Spot<'_>| {
                self.if_in_ring(set, spot).filter(|&index| !is_avoided(worker_of(index)))
            };
            listed.or_else(|| set.rings.find(set.rings.in_use(), self.home, in_ring))
        })
    }

    /// A free slot among the cells of `worker`.
    pub(crate) fn on_worker(self, worker: u32) -> Option<u32> {
        self.table.workers.cells(worker).find_map(|cells| match cells.len() > SHORT_EXTENT {
            true => self.within_long_extent(worker, cells),
            false => self.among(cells),
        })
    }

    /// Whether a search could come to the cell. In a large pool, a no from here is much cheaper
    /// than one from the cell, which is seldom in the cache.
    #[inline]
    pub(crate) fn may_find(self, index: u32) -> bool {
        // The bit again, since the slot may have been evicted meanwhile.
        let names_it = |set: &FreeSet| {
            set.is_listed(index)
                || self.table.parking(set.class).find(index).is_some()
                || set.is_listed(index)
        };
        let route = self.scope.route();
        !route.shapes.is_empty()
            || route.named.iter().filter_map(|&class| self.table.free_set(class)).any(names_it)
    }

    #[inline]
    pub(crate) fn is_available(self, index: u32) -> bool {
        self.table.get(index).is_some_and(|cell| {
            self.table.free_since(index, cell).is_some() && self.admits(cell.class())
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
                    && self.admits(class)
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

    /// Offers the two visitors every slot of the set, the one parked last at home first.
    ///
    /// The other rings come after the bitmaps, since they take long to read and their threads are
    /// writing them. An eviction may move a slot meanwhile, so then the bitmaps come again.
    #[inline]
    fn each_slot<R>(
        self,
        set: &FreeSet,
        mut in_ring: impl FnMut(Spot<'_>) -> Option<R>,
        mut in_cell: impl FnMut(u32) -> Option<R>,
    ) -> Option<R> {
        let (mut rings, top) = (set.rings.in_use(), set.rings.of(self.home).top());
        if top.entry.is_parked()
            && let found @ Some(_) = in_ring(top)
        {
            return found;
        }
        loop {
            let found = self.each_listed(set, &mut in_cell);
            if found.is_some() || rings == 0 {
                return found;
            }
            if let found @ Some(_) = set.rings.find(mem::take(&mut rings), self.home, &mut in_ring)
            {
                return found;
            }
        }
    }

    /// Offers `visit` every cell that the set lists, shard by shard from home.
    #[inline]
    fn each_listed<R>(self, set: &FreeSet, mut visit: impl FnMut(u32) -> Option<R>) -> Option<R> {
        set.bitmaps(self.home).find_map(|(shard, bitmap)| {
            bitmap.find(0..CAPACITY, |position| visit(geometry::join(shard, position)))
        })
    }

    /// The lowest of `cells` that is free or parked at home, or else one that is parked elsewhere.
    fn among(self, cells: Range<u32>) -> Option<u32> {
        let (free, first_held) = self.scan(cells.clone());
        let Some(first_held) = first_held else { return free };
        let (before, mut last_class) = (first_held..free.unwrap_or(cells.end), ClassId::EMPTY);
        let classes = before.clone().filter_map(|index| self.table.get(index)).map(Cell::class);
        classes
            .filter(|&class| mem::replace(&mut last_class, class) != class && self.admits(class))
            .filter_map(|class| self.table.free_set(class))
            .find_map(|set| self.parked_within(set, &before, free.is_some()))
            .or(free)
            // Again, since a slot may have been evicted meanwhile.
            .or_else(|| self.scan(before).0)
    }

    /// The lowest of `cells` that is free in its cell, and the lowest below it that may be parked.
    #[inline]
    fn scan(self, cells: Range<u32>) -> (Option<u32>, Option<u32>) {
        let mut first_held = None;
        for (index, cell) in cells.filter_map(|index| Some((index, self.table.get(index)?))) {
            let word = cell.word();
            if word.is(State::Free) && self.admits(cell.class()) {
                return (Some(index), first_held);
            } else if word.may_be_parked() && !word.goes_to_owner() {
                first_held.get_or_insert(index);
            }
        }
        (None, first_held)
    }

    /// The lowest of `cells` that is parked at home. Failing that, and unless `only_at_home`, one
    /// that is parked elsewhere.
    fn parked_within(self, set: &FreeSet, cells: &Range<u32>, only_at_home: bool) -> Option<u32> {
        let (rings, home) = (set.rings.in_use(), 1 << self.home);
        let lowest =
            |ring: &Ring| ring.within(cells).filter_map(|spot| self.if_in_ring(set, spot)).min();
        let shards = if only_at_home { rings & home } else { rings };
        set.rings.each(shards, self.home).find_map(lowest)
    }

    /// Looks in as few classes as it can, so that other workers' profiles cost nothing.
    fn within_long_extent(self, worker: u32, cells: Range<u32>) -> Option<u32> {
        let look = |set: &FreeSet| self.within(set, &cells);
        if self.scope.route().shapes.is_empty() {
            return self.each_open_set(false, look);
        }
        if let Some(own) = self.table.workers.only_profile(worker).filter(|own| own.is_concrete()) {
            let classes = [ProfileId::UNKNOWN, ProfileId::ANY, own].map(|to| ClassId::new(own, to));
            let open = classes.into_iter().filter(|&class| self.admits(class));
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
        found?.or_else(|| self.among(cells))
    }

    fn within(self, set: &FreeSet, cells: &Range<u32>) -> Option<u32> {
        let (number, start) = geometry::split(cells.start);
        let positions = start..start + cells.len() as u32;
        let listed = || {
            let visit = |position| self.if_free(set, geometry::join(number, position));
            set.shards.get(number)?.bitmap.find(positions.clone(), visit)
        };
        let parked = |only_at_home| self.parked_within(set, cells, only_at_home);
        parked(true).or_else(listed).or_else(|| parked(false)).or_else(listed)
    }

    #[inline]
    fn admits(self, class: ClassId) -> bool {
        self.table.admits(self.scope, class).is_ok()
    }

    /// A mark may be spent, so only the cell can speak for a slot that is leaving.
    fn if_in_ring(self, set: &FreeSet, spot: Spot<'_>) -> Option<u32> {
        let index = spot.entry.index();
        let is_leaving = || self.table.cell(index).word().may_be_parked();
        (spot.entry.is_parked() || is_leaving())
            .then_some(index)
            .or_else(|| self.if_free(set, index))
    }

    fn if_free(self, set: &FreeSet, index: u32) -> Option<u32> {
        self.table.get(index)?.is_free_in(set.class).then_some(index)
    }
}
