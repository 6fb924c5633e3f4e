//! Ids that wait to be looked at, each once.

use std::collections::VecDeque;
use std::mem;

use super::slab::Id;

/// First in, first out. Adding an id that is in it already changes nothing.
pub(crate) struct Worklist<I> {
    order: VecDeque<I>,
    is_listed: Vec<bool>,
}

impl<I: Id> Worklist<I> {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.order.is_empty()
    }

    #[inline]
    pub(crate) fn push(&mut self, id: I) {
        let number = id.number() as usize;
        if self.is_listed.len() <= number {
            self.is_listed.resize(number + 1, false);
        }
        if !mem::replace(&mut self.is_listed[number], true) {
            self.order.push_back(id);
        }
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<I> {
        self.order.pop_front().inspect(|id| self.is_listed[id.number() as usize] = false)
    }

    /// Moves all of its ids to `other`.
    pub(crate) fn move_to(&mut self, other: &mut Self) {
        other.extend(std::iter::from_fn(|| self.pop()));
    }
}

impl<I: Id> Extend<I> for Worklist<I> {
    fn extend<T: IntoIterator<Item = I>>(&mut self, ids: T) {
        ids.into_iter().for_each(|id| self.push(id));
    }
}

impl<I> Default for Worklist<I> {
    fn default() -> Self {
        Self { order: VecDeque::new(), is_listed: Vec::new() }
    }
}
