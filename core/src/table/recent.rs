//! What each thread remembers of the table that it used last.
//!
//! Loads after a CAS wait for it, so the way to the home shard's ring would add in full to every
//! acquire and release. Only addresses are remembered, never what they hold.

use std::cell::Cell as Local;
use std::ptr;

use super::class::ClassId;
use super::ring::Ring;
use super::slots::Table;

/// Loom's threads share one real thread, and so would share this too.
const IS_USED: bool = !cfg!(slotwheel_loom);

const CALLERS: usize = usize::MAX;

/// One value, so that no platform resets a part of it while the thread ends.
struct Recent {
    /// The serial of the table in which `shard` is this thread's alone, or zero.
    table: Local<u64>,
    shard: Local<usize>,
    /// The [`key`] of the table and the class whose `ring` that is, or zero.
    key: Local<u64>,
    ring: Local<*const Ring>,
}

thread_local! {
    // Each access has a `with` of its own, since that is only inlined around a tiny closure.
    static RECENT: Recent = const {
        Recent {
            table: Local::new(0),
            shard: Local::new(0),
            key: Local::new(0),
            ring: Local::new(ptr::null()),
        }
    };
}

/// A process would have to make 2^52 tables for this to come round.
#[inline(always)]
fn key(table: &Table, class: ClassId) -> u64 {
    table.serial.wrapping_mul(ClassId::LIMIT as u64) | class.index() as u64
}

/// The shard from which a search starts, and in whose rings a release parks.
#[derive(Clone, Copy)]
pub(crate) struct Home<'table> {
    table: &'table Table,
    /// `CALLERS` for that of the calling thread, which is looked up only if it is needed. With an
    /// `Option` the two would not travel in registers.
    shard: usize,
}

impl<'table> Home<'table> {
    #[inline(always)]
    pub(super) fn new(table: &'table Table, shard: Option<usize>) -> Self {
        Self { table, shard: shard.unwrap_or(CALLERS) }
    }

    #[inline]
    pub(crate) fn shard(self) -> usize {
        match self.shard {
            CALLERS if self.is_remembered() => RECENT.with(|recent| recent.shard.get()),
            CALLERS => self.find_shard(),
            shard => shard,
        }
    }

    /// The shard's ring for `class`, if that has ever had a slot.
    #[inline(always)]
    pub(super) fn ring(self, class: ClassId) -> Option<&'table Ring> {
        self.recent_ring(class).or_else(|| self.find_ring(class))
    }

    /// The same, if it is the one that this thread used last.
    #[inline(always)]
    pub(super) fn recent_ring(self, class: ClassId) -> Option<&'table Ring> {
        let is_recent = || RECENT.with(|recent| recent.key.get()) == key(self.table, class);
        // SAFETY: by the key it points to one of this table's rings, which never move.
        (IS_USED && self.shard == CALLERS && is_recent())
            .then(|| unsafe { &*RECENT.with(|recent| recent.ring.get()) })
    }

    #[inline]
    fn is_remembered(self) -> bool {
        IS_USED && RECENT.with(|recent| recent.table.get()) == self.table.serial
    }

    /// A shard that is shared is not remembered, so the thread moves as soon as one falls vacant.
    #[inline(never)]
    fn find_shard(self) -> usize {
        let (shard, is_own) = self.table.homes.of_this_thread();
        if is_own {
            RECENT.with(|recent| {
                recent.table.set(self.table.serial);
                recent.shard.set(shard);
            });
        }
        shard
    }

    #[inline(never)]
    fn find_ring(self, class: ClassId) -> Option<&'table Ring> {
        let shard = self.shard();
        let ring = self.table.free_set(class)?.rings.of(shard);
        if self.shard == CALLERS {
            self.table.note_latest(shard, class);
            RECENT.with(|recent| {
                recent.key.set(if self.is_remembered() { key(self.table, class) } else { 0 });
                recent.ring.set(ring);
            });
        }
        Some(ring)
    }
}

#[cfg(all(test, not(slotwheel_loom)))]
mod tests {
    use std::ptr;

    use super::{ClassId, Table};

    #[test]
    fn a_table_never_gets_the_ring_of_another_table_or_class() {
        let classes = [4, 8].map(ClassId::from_index);
        let mut tables = [Table::new(2), Table::new(2)];
        for turn in [0, 1, 1, 0, 1, 0] {
            tables[turn] = Table::new(2);
            assert!(tables[turn].home().ring(classes[0]).is_none());
            for table in &tables {
                table.grow(0..1);
                classes.into_iter().for_each(|class| table.assign(0, class));
            }
            for (which, class) in [(0, 0), (0, 0), (1, 0), (1, 1), (0, 1), (0, 0), (1, 0)] {
                let (table, class) = (&tables[which], classes[class]);
                let expected = table.set_of(class).rings.of(0);
                assert!(ptr::eq(table.home().ring(class).unwrap(), expected));
            }
        }
    }
}
