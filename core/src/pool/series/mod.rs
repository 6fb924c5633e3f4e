//! Requests that are made together, and travel as one for as long as they fare alike.

use std::ops::Range;

use super::request::Request;
use crate::placement::Hint;
use crate::time::Timestamp;

/// Requests that differ only in their hints. It means the same as making them one after another.
#[derive(Debug)]
pub(crate) struct Series {
    /// It is for one slot, unless `len` is one.
    pub(super) request: Request,
    pub(super) len: usize,
    /// Up to the last request that has one.
    pub(super) hints: Vec<Hint>,
    pub(super) refused_at: Option<Timestamp>,
}

impl Series {
    #[inline]
    pub(crate) fn of_one(request: Request) -> Self {
        Self { request, len: 1, hints: Vec::new(), refused_at: None }
    }

    /// `len` times a `request` for one slot. The first of them have the `hints`.
    #[inline]
    pub(crate) fn new(request: Request, len: usize, hints: Vec<Hint>) -> Self {
        debug_assert!(request.len() == 1 && len > 0 && hints.len() <= len);
        Self { request, len, hints, refused_at: None }
    }

    /// Has its first request taken even if the queue is full, which it was already at `refused_at`.
    /// The timeout runs from then.
    #[inline]
    pub(crate) fn insisting(self, refused_at: Option<Timestamp>) -> Self {
        Self { refused_at, ..self }
    }
}

/// The hints of a series that has been queued.
pub(super) struct Hints {
    first: u64,
    hints: Vec<Hint>,
}

impl Hints {
    pub(super) fn new(first: u64, hints: Vec<Hint>) -> Self {
        Self { first, hints }
    }

    #[inline]
    pub(super) fn of(&self, arrival: u64) -> Option<&Hint> {
        self.hints.get((arrival - self.first) as usize)
    }
}

/// Requests with consecutive numbers of arrival.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Run {
    first: u64,
    end: u64,
}

impl Run {
    #[inline]
    pub(super) fn new(first: u64, len: usize) -> Self {
        Self { first, end: first + len as u64 }
    }

    #[inline]
    pub(super) fn first(self) -> u64 {
        self.first
    }

    #[inline]
    pub(super) fn last(self) -> u64 {
        self.end - 1
    }

    #[inline]
    pub(super) fn len(self) -> usize {
        (self.end - self.first) as usize
    }

    #[inline]
    pub(super) fn is_empty(self) -> bool {
        self.first == self.end
    }

    #[inline]
    pub(super) fn iter(self) -> Range<u64> {
        self.first..self.end
    }

    /// Takes off the first `len` requests, or all if there are fewer.
    #[inline]
    pub(super) fn take(&mut self, len: usize) -> Self {
        let front = Self::new(self.first, len.min(self.len()));
        self.first = front.end;
        front
    }

    /// Takes off the requests that came before `arrival`, which is not before the first.
    #[inline]
    pub(super) fn take_before(&mut self, arrival: u64) -> Self {
        self.take((arrival - self.first) as usize)
    }

    /// Adds `next` if it follows without a gap, and says whether it does.
    #[inline]
    pub(super) fn join(&mut self, next: Self) -> bool {
        let follows = self.end == next.first;
        if follows {
            self.end = next.end;
        }
        follows
    }
}

#[cfg(all(test, not(slotwheel_loom)))]
mod tests;
