//! What each thread remembers of the table that it used last.
//!
//! Loads after a CAS wait for it, so the ways to the home shard's warm words and from an index to
//! its cell would add in full to every acquire and release. Only addresses are remembered, never
//! what they hold, so no call has another result for it.

use std::cell::Cell as Local;
use std::ptr;

use super::cell::Cell;
use super::geometry::NONE;
use super::slots::Table;
use super::warm::WarmRow;

/// Loom's threads share one real thread, and so would share this too.
const IS_USED: bool = !cfg!(slotwheel_loom);

/// One value, so that no platform resets a part of it while the thread ends.
struct Recent {
    /// The serial of the table that the rest is about, or zero.
    table: Local<u64>,
    shard: Local<usize>,
    warm: Local<*const WarmRow>,
    index: Local<u32>,
    /// The cell at `index`, or null if none has been asked for yet. Then `index` is `NONE`.
    cell: Local<*const Cell>,
}

thread_local! {
    // Each access has a `with` of its own, since that is only inlined around a tiny closure.
    static RECENT: Recent = const {
        Recent {
            table: Local::new(0),
            shard: Local::new(0),
            warm: Local::new(ptr::null()),
            index: Local::new(NONE),
            cell: Local::new(ptr::null()),
        }
    };
}

/// The shard from which a search starts, and its warm words.
#[derive(Clone, Copy)]
pub(crate) struct Home<'table> {
    pub(crate) shard: usize,
    pub(super) warm: &'table WarmRow,
}

impl Table {
    /// The calling thread's home.
    #[inline(always)]
    pub(crate) fn home(&self) -> Home<'_> {
        if !IS_USED {
            return self.home_in(self.home_shard());
        }
        if RECENT.with(|recent| recent.table.get()) != self.serial {
            self.become_recent();
        }
        let (shard, warm) =
            (RECENT.with(|recent| recent.shard.get()), RECENT.with(|recent| recent.warm.get()));
        // SAFETY: by the serial it points into this table's rows, which never move.
        Home { shard, warm: unsafe { &*warm } }
    }

    #[inline]
    pub(crate) fn home_in(&self, shard: usize) -> Home<'_> {
        Home { shard, warm: self.warm.row(shard) }
    }

    /// As [`get`](Self::get), for a cell that this thread has probably just used, or soon will.
    #[inline(always)]
    pub(crate) fn get_recent(&self, index: u32) -> Option<&Cell> {
        if !IS_USED || RECENT.with(|recent| recent.table.get()) != self.serial {
            return self.get(index);
        }
        if RECENT.with(|recent| recent.index.get()) == index {
            // SAFETY: by the serial it points into this table's pages, which never move.
            return unsafe { RECENT.with(|recent| recent.cell.get()).as_ref() };
        }
        let cell = self.get(index)?;
        RECENT.with(|recent| recent.index.set(index));
        RECENT.with(|recent| recent.cell.set(cell));
        Some(cell)
    }

    #[cold]
    fn become_recent(&self) {
        let home = self.home_in(self.home_shard());
        RECENT.with(|recent| {
            recent.table.set(self.serial);
            recent.shard.set(home.shard);
            recent.warm.set(home.warm);
            recent.index.set(NONE);
            recent.cell.set(ptr::null());
        });
    }
}

#[cfg(all(test, not(slotwheel_loom)))]
mod tests {
    use std::ptr;

    use super::Table;

    #[test]
    fn a_table_never_gets_the_addresses_of_another() {
        let mut tables = [Table::new(2), Table::new(2)];
        for turn in [0, 1, 1, 0, 1, 0] {
            tables[turn] = Table::new(2);
            tables[turn].home();
            assert!(tables[turn].get_recent(0).is_none());
            tables.iter().for_each(|table| table.grow(0..2));
            for (which, index) in [(0, 0), (0, 0), (1, 0), (1, 1), (0, 1), (0, 0), (1, 0)] {
                let table = &tables[which];
                assert!(ptr::eq(table.get_recent(index).unwrap(), table.cell(index)));
                assert!(ptr::eq(table.home().warm, table.warm.row(0)));
                assert!(ptr::eq(table.get_recent(index).unwrap(), table.cell(index)));
            }
        }
    }
}
