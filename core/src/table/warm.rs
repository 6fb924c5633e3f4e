//! The slots that were released last, which an acquire tries first.
//!
//! Each shard has one *warm word* a class, for the threads that are at home there. The slot that
//! it names may lie in any shard. Taking that slot leaves the word alone, so a thread that reuses
//! one slot writes nothing but that slot's cell, and the other slots can fall idle.

use super::class::{ClassId, Scope};
use super::geometry::{self, NONE};
use crate::sync::AtomicU32;
use crate::sync::Ordering::{Relaxed, SeqCst};

/// This class's word is spare. It repeats whichever word of its shard was written last, for
/// acquires that fit many classes. Being only a guess, it is `Relaxed`.
const LATEST: ClassId = ClassId::EMPTY;

/// A row for each shard, so long that shards share no cache line that is in use.
pub(super) struct WarmWords(Box<[[AtomicU32; ClassId::LIMIT]]>);

impl WarmWords {
    pub(super) fn new(shards: usize) -> Self {
        Self((0..shards).map(|_| std::array::from_fn(|_| AtomicU32::new(NONE))).collect())
    }

    #[inline]
    pub(super) fn get(&self, shard: usize, class: ClassId) -> u32 {
        self.0[shard][class.index()].load(SeqCst)
    }

    /// Every shard's word for `class`.
    pub(super) fn of(&self, class: ClassId) -> impl Iterator<Item = u32> {
        (0..self.0.len()).filter_map(move |shard| geometry::linked(self.get(shard, class)))
    }

    /// The cell that most likely holds a free slot in `scope`.
    #[inline]
    pub(super) fn guess(&self, home: usize, scope: Scope<'_>) -> u32 {
        self.0[home][scope.favourite().index()].load(Relaxed)
    }

    /// Names a slot that has just been freed, and gives the one that has lost that place.
    ///
    /// `SeqCst`: this reads the word after freeing its slot, while a thread that evicts that slot
    /// writes the word and then looks at the slot. One of the two must see the other.
    #[inline]
    pub(super) fn replace(&self, home: usize, class: ClassId, index: u32) -> Option<u32> {
        if self.get(home, class) == index {
            return None;
        }
        self.0[home][LATEST.index()].store(index, Relaxed);
        let evicted = self.0[home][class.index()].swap(index, SeqCst);
        geometry::linked(evicted).filter(|&evicted| evicted != index)
    }
}
