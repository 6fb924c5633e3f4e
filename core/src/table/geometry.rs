//! The sizes of things. Under loom they are tiny, so that a model reaches every edge.

const MODELLED: bool = cfg!(slotwheel_loom);

/// A bitmap leaf covers `1 << LEAF_BITS` cells.
pub(super) const LEAF_BITS: u32 = if MODELLED { 1 } else { 6 };
/// A summary word covers `1 << FAN_BITS` words of the level below.
pub(super) const FAN_BITS: u32 = if MODELLED { 2 } else { 5 };
/// The levels of summaries in a bitmap.
const LEVELS: usize = if MODELLED { 2 } else { 4 };
/// The items of a page, and of a short one.
pub(crate) const PAGE_LEN: usize = if MODELLED { 2 } else { 512 };
pub(super) const SHORT_PAGE_LEN: usize = if MODELLED { 2 } else { 128 };
/// The pages of a chapter, and the chapters of a volume.
pub(super) const CHAPTER_LEN: usize = if MODELLED { 8 } else { 256 };
/// Enough for every index of a cell.
pub(super) const VOLUMES: usize = CAPACITY as usize / PAGE_LEN * MAX_SHARDS / CHAPTER_LEN.pow(2);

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

#[inline]
pub(crate) fn join(shard: usize, position: u32) -> u32 {
    (shard as u32) << POSITION_BITS | position
}

#[inline]
pub(crate) fn split(index: u32) -> (usize, u32) {
    ((index >> POSITION_BITS) as usize, index & (CAPACITY - 1))
}
