//! From the host's slot ids to cells.
//!
//! The map holds no ids, only each slot's cell and 32 bits of its hash, so an id is stored once
//! and growing the map reads no cell. It takes locks, and stays off the lock-free paths.

use std::borrow::Borrow;
use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher};

use dashmap::DashMap;
use hashbrown::DefaultHashBuilder;

use crate::sync::UnseenLock;

/// Many, so that no single rehash is long.
const MAP_SHARDS: usize = if cfg!(slotwheel_loom) { 2 } else { 256 };

pub(super) struct Index {
    entries: DashMap<Entry, (), BuildHasherDefault<Widen>>,
    hasher: DefaultHashBuilder,
    lock: UnseenLock,
}

impl Index {
    pub(super) fn new() -> Self {
        Self {
            entries: DashMap::with_hasher_and_shard_amount(Default::default(), MAP_SHARDS),
            hasher: DefaultHashBuilder::default(),
            lock: UnseenLock::default(),
        }
    }

    pub(super) fn hash(&self, id: &(impl Hash + ?Sized)) -> u32 {
        let hash = self.hasher.hash_one(id);
        (hash ^ hash >> 32) as u32
    }

    /// Finds the cell for which `holds_id` is true, and applies `read` to it. Both are only given
    /// cells that are in the index, and which stay in it until they return.
    pub(super) fn find<R>(
        &self,
        hash: u32,
        holds_id: impl Fn(u32) -> bool,
        read: impl FnOnce(u32) -> R,
    ) -> Option<R> {
        let query: &dyn Key = &Query { hash, holds_id };
        self.lock.around(|| self.entries.get(query).map(|entry| read(entry.key().cell)))
    }

    pub(super) fn insert(&self, hash: u32, cell: u32) {
        self.lock.around(|| self.entries.insert(Entry { hash, cell }, ()));
    }

    pub(super) fn remove(&self, hash: u32, cell: u32) {
        self.lock.around(|| self.entries.remove(&Entry { hash, cell }));
    }
}

#[derive(PartialEq, Eq)]
struct Entry {
    hash: u32,
    cell: u32,
}

struct Query<F> {
    hash: u32,
    holds_id: F,
}

/// What entries and queries have in common. The map looks up by `Borrow` alone, and a trait
/// object is the one type that both can be borrowed as.
trait Key {
    fn hash_bits(&self) -> u32;
    fn cell(&self) -> Option<u32>;
    fn names(&self, cell: u32) -> bool;
}

impl Key for Entry {
    fn hash_bits(&self) -> u32 {
        self.hash
    }

    fn cell(&self) -> Option<u32> {
        Some(self.cell)
    }

    fn names(&self, cell: u32) -> bool {
        self.cell == cell
    }
}

impl<F: Fn(u32) -> bool> Key for Query<F> {
    fn hash_bits(&self) -> u32 {
        self.hash
    }

    fn cell(&self) -> Option<u32> {
        None
    }

    fn names(&self, cell: u32) -> bool {
        (self.holds_id)(cell)
    }
}

impl PartialEq for dyn Key + '_ {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.hash_bits() == other.hash_bits()
            && match other.cell() {
                Some(cell) => self.names(cell),
                None => self.cell().is_some_and(|cell| other.names(cell)),
            }
    }
}

impl Eq for dyn Key + '_ {}

impl Hash for dyn Key + '_ {
    #[inline]
    fn hash<S: Hasher>(&self, state: &mut S) {
        state.write_u32(self.hash_bits());
    }
}

impl Hash for Entry {
    fn hash<S: Hasher>(&self, state: &mut S) {
        state.write_u32(self.hash);
    }
}

impl<'a> Borrow<dyn Key + 'a> for Entry {
    fn borrow(&self) -> &(dyn Key + 'a) {
        self
    }
}

/// Spreads 32 bits that are already a hash over the 64 that the map looks at.
#[derive(Default)]
struct Widen(u64);

impl Hasher for Widen {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u32(byte.into()));
    }

    #[inline]
    fn write_u32(&mut self, hash: u32) {
        self.0 = (self.0 ^ u64::from(hash)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}
