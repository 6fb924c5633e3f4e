//! A first-in, first-out queue of records that grows and shrinks a chunk at a time.

use alloc::collections::LinkedList;
use alloc::vec::Vec;
use core::mem;

use crate::entries::Record;

const CHUNK_LEN: usize = 256;

pub(crate) struct Queue {
    /// The older records. No chunk here is spent.
    sealed: LinkedList<Vec<Record>>,
    /// The newest records. It starts small and keeps its allocation when it empties.
    open: Vec<Record>,
    /// How many records of the oldest chunk have been consumed.
    consumed: usize,
}

impl Queue {
    pub(crate) const fn new() -> Self {
        Self { sealed: LinkedList::new(), open: Vec::new(), consumed: 0 }
    }

    /// The open chunk is sealed only to make room for a record, so it is the last to empty.
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, record: Record) {
        if self.open.len() == self.open.capacity() {
            self.push_with_more_room(record.index, record.stamp, record.tick);
        } else {
            self.open.push(record);
        }
    }

    /// Takes the record in parts, so that the usual path can keep it in registers.
    #[cold]
    #[inline(never)]
    fn push_with_more_room(&mut self, index: u32, stamp: u32, tick: u8) {
        if self.open.len() >= CHUNK_LEN {
            self.sealed.push_back(mem::replace(&mut self.open, Vec::with_capacity(CHUNK_LEN)));
        }
        self.open.push(Record { index, stamp, tick });
    }

    /// Up to `limit` of the oldest records, and at least one if there is any.
    #[inline]
    pub(crate) fn oldest(&self, limit: usize) -> &[Record] {
        let rest = &self.sealed.front().unwrap_or(&self.open)[self.consumed..];
        &rest[..rest.len().min(limit)]
    }

    /// Drops `count` records that [`oldest`](Self::oldest) has given.
    #[inline]
    pub(crate) fn consume(&mut self, count: usize) {
        self.consumed += count;
        if self.consumed == self.sealed.front().unwrap_or(&self.open).len() {
            self.consumed = 0;
            if self.sealed.pop_front().is_none() {
                self.open.clear();
            }
        }
    }
}
