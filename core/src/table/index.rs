//! From the host's slot ids to cells.
//!
//! The map holds no ids, only each slot's cell and 32 bits of its hash, so an id is stored once
//! and growing the map reads no cell. That needs the map's raw interface. It takes locks, and
//! stays off the lock-free paths.

use std::hash::{BuildHasher, Hash};

use dashmap::{DashMap, SharedValue};
use hashbrown::DefaultHashBuilder;

use super::prefetch::prefetch;
use crate::sync::UnseenLock;

/// Many, so that no single rehash is long.
const MAP_SHARDS: usize = if cfg!(slotwheel_loom) { 2 } else { 256 };

/// The hash of a slot's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct IdHash(u32);

impl IdHash {
    /// Spread over the 64 bits that the map looks at.
    #[inline]
    fn wide(self) -> u64 {
        u64::from(self.0).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }
}

/// Each entry is an id's hash and its cell.
type Bucket = (IdHash, SharedValue<u32>);

pub(super) struct Index {
    map: DashMap<IdHash, u32, DefaultHashBuilder>,
    lock: UnseenLock,
}

impl Index {
    pub(super) fn new() -> Self {
        let map = DashMap::with_hasher_and_shard_amount(DefaultHashBuilder::default(), MAP_SHARDS);
        Self { map, lock: UnseenLock::default() }
    }

    #[inline]
    pub(super) fn hash(&self, id: &(impl Hash + ?Sized)) -> IdHash {
        let hash = self.map.hasher().hash_one(id);
        IdHash((hash ^ hash >> 32) as u32)
    }

    /// Finds the cell for which `holds_id` is true, and applies `read` to it. Both are only given
    /// cells that are in the index, and which stay in it until they return.
    #[inline]
    pub(super) fn find<R>(
        &self,
        hash: IdHash,
        holds_id: impl Fn(u32) -> bool,
        read: impl FnOnce(u32) -> R,
    ) -> Option<R> {
        self.lock.around(|| {
            let shard = self.map.shards()[self.shard_of(hash)].read();
            prefetch_bucket(shard.data_end().as_ptr(), shard.buckets(), hash);
            let found = shard.get(hash.wide(), |entry| entry.0 == hash && holds_id(*entry.1.get()));
            found.map(|entry| read(*entry.1.get()))
        })
    }

    pub(super) fn insert(&self, hash: IdHash, cell: u32) {
        self.lock.around(|| {
            let mut shard = self.map.shards()[self.shard_of(hash)].write();
            shard.insert(hash.wide(), (hash, SharedValue::new(cell)), |entry| entry.0.wide());
        });
    }

    /// Takes `cell` out, whatever `hash` is. Only the one that it came in with makes that quick.
    pub(super) fn remove(&self, hash: Option<IdHash>, cell: u32) {
        self.lock.around(|| {
            let removed = hash.and_then(|hash| {
                let mut shard = self.map.shards()[self.shard_of(hash)].write();
                shard.remove_entry(hash.wide(), |entry| *entry.1.get() == cell)
            });
            if removed.is_none() {
                self.map.retain(|_, other| *other != cell);
            }
        });
    }

    /// Starts to fetch what a call for `hash` will read. In a large pool those are cache misses,
    /// and taking the lock would make each wait for the one before.
    ///
    /// # Safety
    ///
    /// No `insert` or `remove` is under way.
    #[inline]
    pub(super) unsafe fn prefetch(&self, hash: IdHash) {
        // SAFETY: there is no writer, so this is one more reader.
        let shard = unsafe { &*self.map.shards()[self.shard_of(hash)].data_ptr() };
        prefetch_bucket(shard.data_end().as_ptr(), shard.buckets(), hash);
    }

    #[inline]
    fn shard_of(&self, hash: IdHash) -> usize {
        // Bits that neither the position within the shard nor the tag of an entry comes from.
        (hash.wide() >> 48) as usize % MAP_SHARDS
    }
}

/// A table keeps its control bytes above `middle` and its buckets, in reverse, below. If that
/// ever changes, this only stops helping.
#[inline]
fn prefetch_bucket(middle: *const Bucket, buckets: usize, hash: IdHash) {
    let position = hash.wide() as usize & (buckets - 1);
    // A removal reads 16 control bytes on either side.
    prefetch(middle.cast::<u8>().wrapping_add(position).wrapping_sub(16));
    prefetch(middle.cast::<u8>().wrapping_add(position + 15));
    prefetch(middle.wrapping_sub(position + 1));
}
