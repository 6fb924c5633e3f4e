//! Where to look for the free slots of one class.
//!
//! All of this is a hint: only a cell's word says that its slot is free. The invariant runs the
//! other way. **Once the calls on it have returned, a free slot is named by a warm word or has its
//! bit set, and no other cell has its bit set.** Whoever changes a cell's word or its bit looks at
//! both afterwards, so the last of them leaves the two in agreement.

use crossbeam_utils::CachePadded;

use super::bitmap::Bitmap;
use super::cell::Cell;
use super::class::ClassId;
use super::geometry::{self, NONE};
use crate::sync::Ordering::SeqCst;
use crate::sync::{AtomicU32, AtomicU64};

pub(super) struct FreeSet {
    pub(super) class: ClassId,
    pub(super) shards: Box<[FreeShard]>,
}

pub(super) struct FreeShard {
    /// The slot released last by a thread at home here. It may lie in any shard. Taking it leaves
    /// the word alone, so a thread that reuses one slot writes nothing but that slot's cell.
    warm: CachePadded<AtomicU32>,
    /// The bits set, wrapping: a removal may be counted before the insertion that it undoes.
    /// The driver decides by it, so it is `SeqCst` like the bits, for the gate's sake.
    listed: AtomicU64,
    /// Positions within this shard.
    pub(super) bitmap: Bitmap,
}

impl FreeShard {
    #[inline]
    pub(super) fn warm(&self) -> u32 {
        self.warm.load(SeqCst)
    }

    /// Names `index` as warm, and gives the slot that has lost that place.
    #[inline]
    pub(super) fn make_warm(&self, index: u32) -> Option<u32> {
        if self.warm() == index {
            return None;
        }
        Some(self.warm.swap(index, SeqCst)).filter(|&evicted| evicted != NONE && evicted != index)
    }
}

impl FreeSet {
    pub(super) fn new(class: ClassId, shards: usize) -> Self {
        let shard = |_| FreeShard {
            warm: CachePadded::new(AtomicU32::new(NONE)),
            listed: AtomicU64::new(0),
            bitmap: Bitmap::new(),
        };
        Self { class, shards: (0..shards).map(shard).collect() }
    }

    #[inline]
    pub(super) fn is_listed(&self, index: u32) -> bool {
        let (shard, position) = geometry::split(index);
        self.shards[shard].bitmap.contains(position)
    }

    /// Makes the cell's bit agree with its word.
    ///
    /// It goes round again only when another thread has changed one of the two.
    pub(super) fn reconcile(&self, index: u32, cell: &Cell) {
        let (shard, position) = geometry::split(index);
        let FreeShard { listed, bitmap, .. } = &self.shards[shard];
        let mut is_free = cell.is_free_in(self.class);
        loop {
            // Even a bit that is set is inserted again: whoever set it may have stalled before
            // the summaries, and must not hide this release too.
            if is_free && bitmap.insert(position) {
                listed.fetch_add(1, SeqCst);
            } else if !is_free && bitmap.contains(position) && bitmap.remove(position) {
                listed.fetch_sub(1, SeqCst);
            }
            if is_free == cell.is_free_in(self.class) {
                return;
            }
            is_free = !is_free;
        }
    }

    /// How many slots are free: exact unless a call on one of them is under way.
    pub(super) fn count(&self, is_free: impl Fn(u32) -> bool) -> usize {
        let mut count = 0u64;
        let mut warm = [NONE; geometry::MAX_SHARDS];
        for (number, shard) in self.shards.iter().enumerate() {
            let index = shard.warm();
            let is_new = index != NONE && !warm[..number].contains(&index);
            warm[number] = index;
            let only_warm = is_new && is_free(index) && !self.is_listed(index);
            count = count.wrapping_add(shard.listed.load(SeqCst)).wrapping_add(only_warm.into());
        }
        usize::try_from(count.cast_signed()).unwrap_or(0)
    }
}
