//! The sizes of things. Under loom they are tiny, so that a model reaches every edge.

const MODELLED: bool = cfg!(slotwheel_loom);

/// A bitmap leaf covers `1 << LEAF_BITS` cells.
pub(super) const LEAF_BITS: u32 = if MODELLED { 1 } else { 6 };
/// A summary word covers `1 << FAN_BITS` words of the level below.
pub(super) const FAN_BITS: u32 = if MODELLED { 2 } else { 5 };
/// The levels of summaries in a bitmap.
const LEVELS: usize = if MODELLED { 2 } else { 4 };
/// A page holds `1 << PAGE_BITS` items.
pub(super) const PAGE_BITS: u32 = if MODELLED { 1 } else { 9 };
/// A chapter holds `1 << CHAPTER_BITS` pages.
pub(super) const CHAPTER_BITS: u32 = if MODELLED { 2 } else { 10 };

/// The words of a ring. A longer one takes longer bursts, but costs more to search.
pub(super) const RING_LEN: u32 = if MODELLED { 2 } else { 64 };

/// A cell's index is its shard, above this many bits of position within the shard.
const POSITION_BITS: u32 = LEAF_BITS + FAN_BITS * LEVELS as u32;
/// How many numbers a bitmap holds, which bounds both a shard's cells and a pool's workers.
pub(crate) const CAPACITY: u32 = 1 << POSITION_BITS;
pub(crate) const MAX_SHARDS: usize = 64;

/// Ends a list of indexes. The last position of a shard is never used, so no cell has it.
pub(crate) const NONE: u32 = u32::MAX;

const _: () = assert!(LEAF_BITS <= 6 && FAN_BITS <= 5, "the bits must fit their word");
const _: () = assert!(POSITION_BITS + MAX_SHARDS.ilog2() <= u32::BITS);

/// `index`, unless it ends a list.
#[inline]
pub(crate) fn linked(index: u32) -> Option<u32> {
    (index != NONE).then_some(index)
}

/// The highest index in a table of so many shards.
pub(super) fn last_index(shards: usize) -> u32 {
    join(shards - 1, CAPACITY - 1)
}

#[inline]
pub(crate) fn join(shard: usize, position: u32) -> u32 {
    (shard as u32) << POSITION_BITS | position
}

#[inline]
pub(crate) fn split(index: u32) -> (usize, u32) {
    ((index >> POSITION_BITS) as usize, index & (CAPACITY - 1))
}
