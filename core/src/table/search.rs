//! Finding free slots without walking the table.

use std::ops::Range;

use super::cell::State;
use super::class::{ClassId, Scope};
use super::free::FreeSet;
use super::geometry::{self, CAPACITY, MAX_SHARDS};
use super::recent::Home;
use super::slots::{Claim, Table};

/// An extent this short is cheaper to look through than every class's bitmap and warm words.
const SHORT_EXTENT: usize = if cfg!(slotwheel_loom) { 2 } else { 32 };

impl Table {
    /// Claims the first free slot in `scope`: from the home shard, or else stolen from another.
    #[inline(always)]
    pub(crate) fn claim_first(&self, scope: Scope<'_>, home: Home<'_>) -> Option<Claim<'_>> {
        match self.claim_at(home.warm.guess(scope), scope) {
            None => self.claim_by_search(scope, home.shard),
            warm => warm,
        }
    }

    #[inline(never)]
    fn claim_by_search(&self, scope: Scope<'_>, home: usize) -> Option<Claim<'_>> {
        self.each_open_set(scope, |set| self.search(set, home, |index| self.claim_at(index, scope)))
    }

    /// A free slot in `scope`, from the home shard if it has one.
    pub(crate) fn peek_first(&self, scope: Scope<'_>, home: usize) -> Option<u32> {
        self.each_open_set(scope, |set| self.search(set, home, |index| self.if_free(set, index)))
    }

    /// A free slot in `scope` among the cells of `worker`.
    pub(crate) fn peek_on_worker(&self, scope: Scope<'_>, worker: u32) -> Option<u32> {
        self.workers.cells(worker).find_map(|mut cells| {
            if cells.len() > SHORT_EXTENT {
                return self.each_open_set(scope, |set| self.peek_within(set, &cells));
            }
            cells.find(|&index| self.is_available(scope, index))
        })
    }

    /// Whether a search of `scope` could come to the cell. In a large pool, a no from here is
    /// much cheaper than one from the cell, which is seldom in the cache.
    #[inline]
    pub(crate) fn may_be_found(&self, scope: Scope<'_>, index: u32) -> bool {
        // The bit again, since the slot may have lost its warm word meanwhile.
        let names_it = |set: &FreeSet| {
            set.is_listed(index)
                || self.warm.of(set.class).any(|warm| warm == index)
                || set.is_listed(index)
        };
        scope.listed(&mut [ClassId::EMPTY; 2]).is_none_or(|classes| {
            classes.iter().filter_map(|&class| self.free_set(class)).any(names_it)
        })
    }

    #[inline]
    pub(crate) fn is_available(&self, scope: Scope<'_>, index: u32) -> bool {
        self.get(index).is_some_and(|cell| {
            cell.word().is(State::Free) && self.admits(scope, cell.class()).is_ok()
        })
    }

    /// Offers `visit` each class in `scope` that it may take from, until it accepts one.
    pub(crate) fn each_open_class<R>(
        &self,
        scope: Scope<'_>,
        mut visit: impl FnMut(ClassId) -> Option<R>,
    ) -> Option<R> {
        self.each_open_set(scope, |set| visit(set.class))
    }

    /// The free slots of `class`: exact unless a call on one of them is under way.
    pub(crate) fn free_in(&self, class: ClassId) -> usize {
        let Some(set) = self.free_set(class) else { return 0 };
        let (mut only_warm, mut count) = ([0; MAX_SHARDS], 0);
        for index in self.warm.of(class) {
            if self.cell(index).is_free_in(class)
                && !set.is_listed(index)
                && !only_warm[..count].contains(&index)
            {
                only_warm[count] = index;
                count += 1;
            }
        }
        usize::try_from(set.listed() + count as i64).unwrap_or(0)
    }

    pub(crate) fn free(&self) -> usize {
        self.free_sets().map(|set| self.free_in(set.class)).sum()
    }

    #[inline]
    fn each_open_set<R>(
        &self,
        scope: Scope<'_>,
        mut visit: impl FnMut(&FreeSet) -> Option<R>,
    ) -> Option<R> {
        let mut pair = [ClassId::EMPTY; 2];
        let Some(listed) = scope.listed(&mut pair) else {
            let mut open = self.free_sets().filter(|set| self.admits(scope, set.class).is_ok());
            return open.find_map(visit);
        };
        for &class in listed {
            if let Some(set) = self.free_set(class)
                && self.passes_gate(scope, class).is_ok()
                && let Some(found) = visit(set)
            {
                return Some(found);
            }
        }
        None
    }

    /// Offers `visit` every cell that the set names, shard by shard from `home`.
    #[inline]
    fn search<R>(
        &self,
        set: &FreeSet,
        home: usize,
        mut visit: impl FnMut(u32) -> Option<R>,
    ) -> Option<R> {
        // An odd stride reaches every shard. Each home has its own, or threads that run dry would
        // all steal from one shard, and share the cache lines of the cells that they took in turn.
        let (shards, stride) = (set.shards.len(), 2 * home + 1);
        (0..shards).find_map(|step| {
            let number = (home + step * stride) & (shards - 1);
            let shard = &set.shards[number];
            visit(self.warm.row(number).get(set.class)).or_else(|| {
                shard.bitmap.find(0..CAPACITY, |position| visit(geometry::join(number, position)))
            })
        })
    }

    fn peek_within(&self, set: &FreeSet, cells: &Range<u32>) -> Option<u32> {
        let (number, start) = geometry::split(cells.start);
        let positions = start..start + cells.len() as u32;
        let mut warm = self.warm.of(set.class).filter(|index| cells.contains(index));
        warm.find_map(|index| self.if_free(set, index)).or_else(|| {
            let visit = |position| self.if_free(set, geometry::join(number, position));
            set.shards.get(number)?.bitmap.find(positions, visit)
        })
    }

    fn if_free(&self, set: &FreeSet, index: u32) -> Option<u32> {
        self.get(index)?.is_free_in(set.class).then_some(index)
    }
}
