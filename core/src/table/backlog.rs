//! The owner's changes to cells that their bitmap has yet to hear of.
//!
//! Slots mostly come and go side by side, and then share one update of a leaf and of a count.

use super::class::ClassId;
use super::neighbours::Neighbours;
use super::slots::Table;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Change {
    Freed,
    Vacated,
}

#[derive(Default)]
pub(super) struct Backlog(Option<(Change, ClassId, Neighbours)>);

impl Backlog {
    #[inline]
    pub(super) fn note(&mut self, table: &Table, change: Change, class: ClassId, index: u32) {
        if let Some((so_far, of, cells)) = &mut self.0
            && (*so_far, *of) == (change, class)
            && cells.add(index)
        {
            return;
        }
        self.flush(table);
        self.0 = Some((change, class, Neighbours::one(index)));
    }

    #[inline]
    pub(super) fn flush(&mut self, table: &Table) {
        // Apart, so that this test is inlined into a poll with nothing to do.
        if self.0.is_some() {
            self.apply(table);
        }
    }

    #[inline(never)]
    fn apply(&mut self, table: &Table) {
        match self.0.take() {
            Some((Change::Freed, class, cells)) => table.list(cells, class),
            // If one has been filled again since, the note of that comes after this.
            Some((Change::Vacated, class, cells)) => table.set_of(class).unlist(cells),
            None => {}
        }
    }
}
