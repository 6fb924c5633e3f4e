//! A list of cells that anyone pushes on, and that the owner takes whole.
//!
//! Nobody pops a single cell, so there is no ABA case.

use super::geometry::NONE;
use crate::sync::AtomicU32;
use crate::sync::Ordering::{Relaxed, SeqCst};

pub(super) struct Stack {
    head: AtomicU32,
}

impl Stack {
    pub(super) fn new() -> Self {
        Self { head: AtomicU32::new(NONE) }
    }

    /// `link` writes the next index into the cell.
    pub(super) fn push(&self, index: u32, link: impl Fn(u32)) {
        // The CAS publishes the link. It is SeqCst because a pusher may go on to read the signal,
        // which the driver lowers before it reads the head. The first read is only a guess.
        let _ = self.head.fetch_update(SeqCst, Relaxed, |next| {
            link(next);
            Some(index)
        });
    }

    /// Empties the list, and gives its first cell.
    #[inline]
    pub(super) fn take(&self) -> Option<u32> {
        match self.head.load(SeqCst) {
            NONE => None,
            _ => Some(self.head.swap(NONE, SeqCst)),
        }
    }
}
