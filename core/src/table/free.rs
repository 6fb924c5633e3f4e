//! Where one class's free slots are found: a ring and a bitmap for each shard.
//!
//! A bitmap is a hint: only a cell's word says that its slot is free. The invariant runs the other
//! way. **Once the calls on it have returned, a cell's bit is set exactly if its word says `Free`.**
//! Whoever changes the word then writes the bit. Whoever writes the bit without holding the cell then
//! reads the word, so the last of them leaves the two in agreement.

use crossbeam_utils::CachePadded;

use super::bitmap::Bitmap;
use super::cell::Cell;
use super::class::ClassId;
use super::geometry;
use super::neighbours::Neighbours;
use super::rings::Rings;
use crate::sync::AtomicU64;
use crate::sync::Ordering::SeqCst;

pub(super) struct FreeSet {
    pub(super) class: ClassId,
    pub(super) rings: Rings,
    pub(super) shards: Box<[CachePadded<FreeShard>]>,
}

/// The count comes last, away from the top of the tree, which every search reads.
#[repr(C)]
pub(super) struct FreeShard {
    /// Positions within this shard.
    pub(super) bitmap: Bitmap,
    /// The bits set, wrapping: a removal may be counted before the insertion that it undoes.
    /// The driver decides by it, so it is `SeqCst` like the bits, for the gate's sake.
    listed: AtomicU64,
}

/// Mostly there is one, and not every processor has an instruction for this.
#[inline(always)]
fn count(bits: u64) -> u64 {
    if bits & (bits - 1) == 0 { 1 } else { bits.count_ones().into() }
}

impl FreeSet {
    pub(super) fn new(class: ClassId, shards: usize) -> Self {
        let shard = |_| FreeShard { listed: AtomicU64::new(0), bitmap: Bitmap::default() }.into();
        Self { class, rings: Rings::new(shards), shards: (0..shards).map(shard).collect() }
    }

    pub(super) fn is_listed(&self, index: u32) -> bool {
        let (shard, position) = geometry::split(index);
        self.shards.get(shard).is_some_and(|shard| shard.bitmap.contains(position))
    }

    /// The listed cells that share a leaf with this one.
    pub(super) fn listed_beside(&self, index: u32) -> Neighbours {
        let (shard, position) = geometry::split(index);
        Neighbours::beside(index, self.shards[shard].bitmap.leaf_of(position))
    }

    #[inline]
    pub(super) fn prefetch(&self, index: u32) {
        let (shard, position) = geometry::split(index);
        self.shards[shard].bitmap.prefetch(position);
    }

    /// The shards and their bitmaps, in the order in which a search from `home` tries them.
    #[inline]
    pub(super) fn bitmaps(&self, home: usize) -> impl Iterator<Item = (usize, &Bitmap)> {
        // An odd stride reaches every shard. Each home has its own, or threads that run dry would
        // all steal from one shard, and share the cache lines of the cells that they took in turn.
        let (shards, stride) = (self.shards.len(), 2 * home + 1);
        let numbers = (0..shards).map(move |step| (home + step * stride) & (shards - 1));
        numbers.map(|number| (number, &self.shards[number].bitmap))
    }

    /// The listed cells that a search from `home` would most likely come to first.
    #[inline]
    pub(super) fn first_listed(&self, home: usize) -> Option<Neighbours> {
        self.bitmaps(home).find_map(|(shard, bitmap)| {
            let (position, bits) = bitmap.first_leaf()?;
            Some(Neighbours::new(geometry::join(shard, position), bits))
        })
    }

    pub(super) fn lists_none(&self) -> bool {
        self.shards.iter().all(|shard| shard.bitmap.is_empty())
    }

    /// Sets the cells' bits. The caller must then [`correct`](Self::correct) each.
    ///
    /// Even a bit that is set is inserted again: whoever set it may have stalled before the
    /// summaries, and must not hide this release too.
    #[inline(always)]
    pub(super) fn list(&self, cells: Neighbours) {
        let (shard, position) = geometry::split(cells.base());
        let FreeShard { listed, bitmap } = &*self.shards[shard];
        match bitmap.insert_all(position, cells.bits()) {
            0 => {}
            new => _ = listed.fetch_add(count(new), SeqCst),
        }
    }

    /// Clears the bits of cells that nobody else can make free meanwhile.
    #[inline(always)]
    pub(super) fn unlist(&self, cells: Neighbours) {
        let (shard, position) = geometry::split(cells.base());
        let FreeShard { listed, bitmap } = &*self.shards[shard];
        match bitmap.remove_all(position, cells.bits()) {
            0 => {}
            old => _ = listed.fetch_sub(count(old), SeqCst),
        }
    }

    /// Makes a bit that the caller has just set agree with its cell's word.
    ///
    /// It goes round again only when another thread has changed the word.
    #[inline]
    pub(super) fn correct(&self, index: u32, cell: &Cell) {
        let mut is_listed = true;
        while is_listed != cell.is_free_in(self.class) {
            self.flip(index, is_listed);
            is_listed = !is_listed;
        }
    }

    #[cold]
    fn flip(&self, index: u32, is_listed: bool) {
        let cell = Neighbours::one(index);
        if is_listed { self.unlist(cell) } else { self.list(cell) }
    }

    /// The bits set, which may for a moment be below zero.
    pub(super) fn listed(&self) -> i64 {
        let counts = self.shards.iter().map(|shard| shard.listed.load(SeqCst));
        counts.fold(0, u64::wrapping_add).cast_signed()
    }
}
