//! From the host's slot ids to cells.
//!
//! The set holds no ids, only each slot's cell and 32 bits of its hash, so an id is stored once
//! and growing the set reads no cell. It takes locks, and stays off the lock-free paths.

use std::array;
use std::borrow::Borrow;
use std::cell::Cell;
use std::hash::{BuildHasher, Hash, Hasher};
use std::num::NonZero;

use dashmap::DashMap;
use hashbrown::DefaultHashBuilder;

use crate::sync::UnseenLock;

/// More would make a rehash shorter, but a small pool larger.
const MAP_SHARDS: usize = if cfg!(slotwheel_loom) { 2 } else { 16 };
/// A map doubles when it is full, and is then half empty. So there are four, whose shares of the
/// ids lie a fourth root of two apart, and they double in turn. These are the ends of the first
/// three shares, out of 256.
const SHARE_ENDS: [u8; 3] = [48, 106, 175];

/// The hash of a slot's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct IdHash(NonZero<u32>);

#[derive(PartialEq, Eq)]
struct Entry {
    hash: IdHash,
    cell: u32,
}

impl Hash for Entry {
    #[inline]
    fn hash<S: Hasher>(&self, state: &mut S) {
        self.hash.hash(state);
    }
}

/// A search for the entry whose cell passes a test.
struct Query<F> {
    hash: IdHash,
    holds_id: F,
}

/// An entry or a query. A map can only be searched by a type that its keys can be borrowed as, and
/// this is the one that the two have in common.
trait Key {
    fn id_hash(&self) -> IdHash;
    fn cell(&self) -> Option<u32>;
    fn accepts(&self, cell: u32) -> bool;
}

impl Key for Entry {
    #[inline]
    fn id_hash(&self) -> IdHash {
        self.hash
    }

    #[inline]
    fn cell(&self) -> Option<u32> {
        Some(self.cell)
    }

    #[inline]
    fn accepts(&self, cell: u32) -> bool {
        self.cell == cell
    }
}

impl<F: Fn(u32) -> bool> Key for Query<F> {
    fn id_hash(&self) -> IdHash {
        self.hash
    }

    fn cell(&self) -> Option<u32> {
        None
    }

    fn accepts(&self, cell: u32) -> bool {
        (self.holds_id)(cell)
    }
}

impl<'a> Borrow<dyn Key + 'a> for Entry {
    #[inline]
    fn borrow(&self) -> &(dyn Key + 'a) {
        self
    }
}

impl Hash for dyn Key + '_ {
    #[inline]
    fn hash<S: Hasher>(&self, state: &mut S) {
        self.id_hash().hash(state);
    }
}

impl PartialEq for dyn Key + '_ {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.id_hash() == other.id_hash()
            && match other.cell() {
                Some(cell) => self.accepts(cell),
                None => self.cell().is_some_and(|cell| other.accepts(cell)),
            }
    }
}

impl Eq for dyn Key + '_ {}

type Map = DashMap<Entry, (), DefaultHashBuilder>;

pub(super) struct Index {
    hasher: DefaultHashBuilder,
    maps: [Map; SHARE_ENDS.len() + 1],
    lock: UnseenLock,
}

impl Index {
    pub(super) fn new() -> Self {
        let hasher = DefaultHashBuilder::default();
        let maps =
            array::from_fn(|_| Map::with_hasher_and_shard_amount(hasher.clone(), MAP_SHARDS));
        Self { hasher, maps, lock: UnseenLock::default() }
    }

    #[inline]
    pub(super) fn hash(&self, id: &(impl Hash + ?Sized)) -> IdHash {
        let hash = self.hasher.hash_one(id);
        IdHash(NonZero::new((hash ^ hash >> 32) as u32).unwrap_or(NonZero::<u32>::MIN))
    }

    /// Offers `visit` each cell that is entered under `hash`, until it accepts one. The cell stays in
    /// the index until `visit` returns.
    #[inline]
    pub(super) fn find<R: Copy>(
        &self,
        hash: IdHash,
        visit: impl Fn(u32) -> Option<R>,
    ) -> Option<R> {
        let found = Cell::new(None);
        let holds_id = |cell| visit(cell).inspect(|&result| found.set(Some(result))).is_some();
        let query: &dyn Key = &Query { hash, holds_id };
        self.lock.around(|| self.map(hash).contains_key(query));
        found.get()
    }

    pub(super) fn insert(&self, hash: IdHash, cell: u32) {
        self.lock.around(|| self.map(hash).insert(Entry { hash, cell }, ()));
    }

    /// Takes `cell` out, whatever `hash` is. Only the one that it came in with makes that quick.
    pub(super) fn remove(&self, hash: Option<IdHash>, cell: u32) {
        self.lock.around(|| {
            if hash.and_then(|hash| self.map(hash).remove(&Entry { hash, cell })).is_none() {
                self.maps.iter().for_each(|map| map.retain(|entry, ()| entry.cell != cell));
            }
        });
    }

    #[inline]
    fn map(&self, IdHash(hash): IdHash) -> &Map {
        &self.maps[SHARE_ENDS.iter().filter(|&&end| end <= hash.get() as u8).count()]
    }
}
