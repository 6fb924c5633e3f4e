//! The driver's claims, one after another, without a search for each.
//!
//! A search that takes a listed slot has passed over everything that comes before it. While the
//! driver frees nothing, the next search would therefore end at the next cell of the same leaf.

use super::claim::Claim;
use super::class::ClassId;
use super::free::FreeSet;
use super::neighbours::Neighbours;
use super::scope::Scope;
use super::search::Search;
use super::slots::Table;

/// Only a hint: each claim checks its cell, and only a search can find that no slot is left.
#[derive(Default)]
pub(crate) struct Scan {
    /// The favourite of the last search's scope, and the cells that were listed beside its find.
    ahead: Option<(ClassId, Neighbours)>,
}

impl Scan {
    /// Claims the first free slot of a [promised](Scope::promised) scope.
    #[inline]
    pub(crate) fn claim(&mut self, table: &Table, scope: Scope<'_>, home: usize) -> Option<Claim> {
        debug_assert!(!scope.obeys_gates());
        if let Some((favourite, cells)) = &mut self.ahead
            && *favourite == scope.favourite()
            && let Some(index) = cells.pop()
            && let claim @ Some(_) = table.claim_at(index, scope)
        {
            return claim;
        }
        self.search(table, scope, home)
    }

    #[inline(never)]
    fn search(&mut self, table: &Table, scope: Scope<'_>, home: usize) -> Option<Claim> {
        self.ahead = None;
        Search::new(table, scope, home).claim(|set: &FreeSet, index| {
            self.ahead = Some((scope.favourite(), set.listed_beside(index)));
        })
    }
}
