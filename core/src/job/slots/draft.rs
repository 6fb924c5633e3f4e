//! The series of requests that is being put together.

use std::iter;

use super::lanes::{Lanes, WINDOW};
use crate::Request;
use crate::placement::Hint;
use crate::pool::Series;

#[derive(Debug)]
pub(super) struct Draft {
    bulks: Vec<u32>,
    /// By slot, up to the last one that has a hint.
    hints: Vec<Option<Hint>>,
    /// The most bulks that it may have. This starts over when the pool's queue is full, so that
    /// little is prepared in vain.
    longest: usize,
}

impl Draft {
    pub(super) fn new() -> Self {
        Self { bulks: Vec::new(), hints: Vec::new(), longest: WINDOW as usize }
    }

    #[inline]
    pub(super) fn bulks(&self) -> &[u32] {
        &self.bulks
    }

    #[inline]
    pub(super) fn has_room(&self) -> bool {
        self.bulks.len() < self.longest
    }

    #[inline]
    pub(super) fn push(&mut self, bulk: u32) {
        self.bulks.push(bulk);
    }

    /// Lets `wish` add to the hint for slot number `ordinal`.
    #[inline(always)]
    pub(super) fn wish(&mut self, ordinal: usize, wish: impl FnOnce(&mut Option<Hint>)) {
        let mut first = None;
        wish(self.hints.get_mut(ordinal).unwrap_or(&mut first));
        if first.is_some() {
            self.hints.resize(ordinal, None);
            self.hints.push(first);
        }
    }

    /// The requests on these `terms`. The first bulk wants one slot of each lane in `wanted`, and if
    /// others follow, so does each of them.
    pub(super) fn series(
        &mut self,
        terms: Request,
        wanted: impl Iterator<Item = u32>,
        lanes: &Lanes,
    ) -> Series {
        if self.bulks.len() == 1 {
            let wants = wanted.zip(self.hints.drain(..).chain(iter::repeat(None)));
            return Series::of_one(lanes.request(terms, wants));
        }
        let request = lanes.request(terms, wanted.zip(iter::repeat(None)));
        let hints = self.hints.drain(..).map(Option::unwrap_or_default).collect();
        Series::new(request, self.bulks.len(), hints)
    }

    /// The pool has taken so many requests. Takes out the other bulks, except for a first one.
    pub(super) fn cut_to(&mut self, taken: usize) -> Vec<u32> {
        self.longest = if taken == self.bulks.len() { self.longest.max(2 * taken) } else { 1 };
        self.bulks.split_off(taken.max(1))
    }

    pub(super) fn clear(&mut self) {
        self.bulks.clear();
    }
}
