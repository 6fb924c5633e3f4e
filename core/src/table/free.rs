//! The list of one class's free slots: a bitmap in each shard.
//!
//! It is a hint: only a cell's word says that its slot is free. The invariant runs the other way.
//! **Once the calls on it have returned, a free slot is named by a warm word or has its bit set,
//! and a cell whose bit is set is free and `LISTED`.** Whoever changes a bit looks at the word
//! afterwards, and whoever claims a `LISTED` word looks at the bit, so the last of them leaves the
//! two in agreement.

use crossbeam_utils::CachePadded;

use super::bitmap::Bitmap;
use super::cell::{Cell, LISTED, State};
use super::class::ClassId;
use super::geometry;
use crate::sync::AtomicU64;
use crate::sync::Ordering::SeqCst;

pub(super) struct FreeSet {
    pub(super) class: ClassId,
    pub(super) shards: Box<[CachePadded<FreeShard>]>,
}

pub(super) struct FreeShard {
    /// The bits set, wrapping: a removal may be counted before the insertion that it undoes.
    /// The driver decides by it, so it is `SeqCst` like the bits, for the gate's sake.
    listed: AtomicU64,
    /// Positions within this shard.
    pub(super) bitmap: Bitmap,
}

impl FreeSet {
    pub(super) fn new(class: ClassId, shards: usize) -> Self {
        let shard = |_| FreeShard { listed: AtomicU64::new(0), bitmap: Bitmap::default() }.into();
        Self { class, shards: (0..shards).map(shard).collect() }
    }

    pub(super) fn is_listed(&self, index: u32) -> bool {
        let (shard, position) = geometry::split(index);
        self.shards.get(shard).is_some_and(|shard| shard.bitmap.contains(position))
    }

    #[inline]
    pub(super) fn prefetch(&self, index: u32) {
        let (shard, position) = geometry::split(index);
        self.shards[shard].bitmap.prefetch(position);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.shards.iter().all(|shard| shard.bitmap.is_empty())
    }

    /// Makes the cell's bit agree with its word, and says whether it is set.
    ///
    /// It goes round again only when another thread has changed the word.
    pub(super) fn reconcile(&self, index: u32, cell: &Cell) -> bool {
        let (shard, position) = geometry::split(index);
        let FreeShard { listed, bitmap } = &*self.shards[shard];
        let mut is_free = self.flag_if_free(cell);
        loop {
            // Even a bit that is set is inserted again: whoever set it may have stalled before
            // the summaries, and must not hide this release too.
            if is_free && bitmap.insert(position) {
                listed.fetch_add(1, SeqCst);
            } else if !is_free && bitmap.remove(position) {
                listed.fetch_sub(1, SeqCst);
            }
            if is_free == self.flag_if_free(cell) {
                return is_free;
            }
            is_free = !is_free;
        }
    }

    /// The bits set, which may for a moment be below zero.
    pub(super) fn listed(&self) -> i64 {
        let counts = self.shards.iter().map(|shard| shard.listed.load(SeqCst));
        counts.fold(0, u64::wrapping_add).cast_signed()
    }

    /// Whether the cell holds a free slot of this class, which is then `LISTED`.
    #[inline]
    fn flag_if_free(&self, cell: &Cell) -> bool {
        let mut word = cell.word();
        while word.is(State::Free) && cell.class() == self.class {
            if word.has(LISTED) {
                return true;
            }
            match cell.list(word) {
                Ok(()) => return true,
                Err(found) => word = found,
            }
        }
        false
    }
}
