//! The slots that were released last, which an acquire tries first.
//!
//! Each shard has one *warm word* a class, for the threads that are at home there. The slot that
//! it names may lie in any shard. Taking that slot leaves the word alone, so a thread that reuses
//! one slot writes nothing but that slot's cell, and the other slots can fall idle.

use super::class::ClassId;
use super::geometry::{self, NONE};
use super::scope::Scope;
use crate::sync::AtomicU32;
use crate::sync::Ordering::{Relaxed, SeqCst};

/// This class's word is spare. It repeats whichever word of its shard was written last, for
/// acquires that fit many classes. Being only a guess, it is `Relaxed`.
const LATEST: ClassId = ClassId::EMPTY;

/// One shard's words. They are so many that shards share no cache line that is in use.
pub(super) struct WarmRow {
    words: [AtomicU32; ClassId::LIMIT],
    /// Or one class's words would all compete for one set of the cache.
    _stagger: [u64; 8],
}

impl WarmRow {
    #[inline]
    pub(super) fn get(&self, class: ClassId) -> u32 {
        self.words[class.index()].load(SeqCst)
    }

    /// The cell that most likely holds a free slot in `scope`.
    #[inline]
    pub(super) fn guess(&self, scope: Scope<'_>) -> u32 {
        self.words[scope.favourite().index()].load(Relaxed)
    }

    /// Names a slot that has just been freed, and gives the one that has lost that place.
    /// `SeqCst`, like [`get`](Self::get): see [`Table::release`](super::Table::release).
    #[inline]
    pub(super) fn replace(&self, class: ClassId, index: u32) -> Option<u32> {
        self.words[LATEST.index()].store(index, Relaxed);
        let evicted = self.words[class.index()].swap(index, SeqCst);
        geometry::linked(evicted).filter(|&evicted| evicted != index)
    }

    /// As [`replace`](Self::replace), but names no slot.
    pub(super) fn clear(&self, class: ClassId) -> Option<u32> {
        geometry::linked(self.get(class))?;
        geometry::linked(self.words[class.index()].swap(NONE, SeqCst))
    }
}

pub(super) struct WarmWords(Box<[WarmRow]>);

impl WarmWords {
    pub(super) fn new(shards: usize) -> Self {
        let row =
            |_| WarmRow { words: std::array::from_fn(|_| AtomicU32::new(NONE)), _stagger: [0; 8] };
        Self((0..shards).map(row).collect())
    }

    #[inline]
    pub(super) fn shards(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub(super) fn row(&self, shard: usize) -> &WarmRow {
        &self.0[shard]
    }

    /// Every shard's word for `class`.
    pub(super) fn of(&self, class: ClassId) -> impl Iterator<Item = u32> {
        self.0.iter().filter_map(move |row| geometry::linked(row.get(class)))
    }
}
