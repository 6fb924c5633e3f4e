//! A first-in, first-out queue of records that grows and shrinks a chunk at a time.

use alloc::collections::{LinkedList, VecDeque};
use core::mem;

use crate::entries::Record;

const CHUNK_LEN: usize = 256;

pub(crate) struct Queue {
    /// The older records. No chunk here is empty.
    sealed: LinkedList<VecDeque<Record>>,
    /// The newest records. It starts small and keeps its allocation when it empties.
    open: VecDeque<Record>,
}

impl Queue {
    pub(crate) const fn new() -> Self {
        Self { sealed: LinkedList::new(), open: VecDeque::new() }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.open.is_empty() && self.sealed.is_empty()
    }

    #[inline]
    pub(crate) fn push(&mut self, record: Record) {
        if self.open.len() == CHUNK_LEN {
            self.seal();
        }
        self.open.push_back(record);
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<Record> {
        let record = self.oldest_chunk().pop_front();
        self.drop_spent_chunk();
        record
    }

    /// Moves the oldest records to the start of `batch`, at least one if there is any, and says
    /// how many.
    #[inline]
    pub(crate) fn pop_into(&mut self, batch: &mut [Record]) -> usize {
        let chunk = self.oldest_chunk();
        let (oldest, _) = chunk.as_slices();
        let count = oldest.len().min(batch.len());
        batch[..count].copy_from_slice(&oldest[..count]);
        chunk.drain(..count);
        self.drop_spent_chunk();
        count
    }

    /// Some of the oldest records, at least one if there is any.
    #[inline]
    pub(crate) fn peek(&self) -> &[Record] {
        self.sealed.front().unwrap_or(&self.open).as_slices().0
    }

    #[inline]
    fn oldest_chunk(&mut self) -> &mut VecDeque<Record> {
        self.sealed.front_mut().unwrap_or(&mut self.open)
    }

    #[inline]
    fn drop_spent_chunk(&mut self) {
        if self.sealed.front().is_some_and(VecDeque::is_empty) {
            self.sealed.pop_front();
        }
    }

    #[cold]
    fn seal(&mut self) {
        self.sealed.push_back(mem::replace(&mut self.open, VecDeque::with_capacity(CHUNK_LEN)));
    }
}
