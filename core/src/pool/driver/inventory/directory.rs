//! From the host's worker ids to the workers' indexes.
//!
//! It keeps only 32 bits of each id's hash, so an id is stored once, and growing runs none of the
//! host's code.

use std::hash::{BuildHasher, Hash};

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::table::Signal;

#[derive(Default)]
pub(super) struct Directory {
    hasher: DefaultHashBuilder,
    entries: HashTable<Entry>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Entry {
    hash: u32,
    index: u32,
}

/// The table reads both ends of a hash.
fn widened(hash: u32) -> u64 {
    u64::from(hash) << u32::BITS | u64::from(hash)
}

impl Directory {
    pub(super) fn find(
        &self,
        id: &(impl Hash + ?Sized),
        has_id: impl Fn(u32) -> bool,
    ) -> Option<u32> {
        let hash = self.hash(id);
        let found =
            self.entries.find(widened(hash), |entry| entry.hash == hash && has_id(entry.index));
        found.map(|entry| entry.index)
    }

    pub(super) fn insert(&mut self, id: &impl Hash, index: u32) {
        let hash = self.hash(id);
        self.entries
            .insert_unique(widened(hash), Entry { hash, index }, |entry| widened(entry.hash));
    }

    /// Takes `index` out, even if the host's `Hash` panics or has changed.
    pub(super) fn remove(&mut self, id: &impl Hash, index: u32, signal: &Signal) {
        let hash = signal.shield(|| widened(self.hash(id)));
        match hash.map(|hash| self.entries.find_entry(hash, |entry| entry.index == index)) {
            Some(Ok(entry)) => drop(entry.remove()),
            _ => self.entries.retain(|entry| entry.index != index),
        }
    }

    fn hash(&self, id: &(impl Hash + ?Sized)) -> u32 {
        self.hasher.hash_one(id) as u32
    }
}
