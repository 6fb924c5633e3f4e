//! What a request would like.

use smallvec::SmallVec;

use crate::ids::{SlotRef, WorkerRef};

/// Wishes about where a slot should be. They never exclude a slot, and stale handles are ignored.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Hint {
    previous: Option<SlotRef>,
    /// Most hints name one or two, which then cost no allocation and no further cache miss.
    workers: SmallVec<[WorkerRef; 2]>,
    tag: u64,
}

impl Hint {
    /// No wishes.
    #[inline]
    pub const fn new() -> Self {
        Self { previous: None, workers: SmallVec::new_const(), tag: 0 }
    }

    /// Asks for the slot that this work had before.
    pub fn previous(mut self, slot: SlotRef) -> Self {
        self.previous = Some(slot);
        self
    }

    /// Asks to be on `worker`, or near it. A worker that is named twice weighs twice as much.
    pub fn prefer(mut self, worker: WorkerRef) -> Self {
        self.workers.push(worker);
        self
    }

    /// Passes a number to a strategy of your own. The built-in ones ignore it.
    pub fn tagged(mut self, tag: u64) -> Self {
        self.tag = tag;
        self
    }

    /// The slot given to [`previous`](Self::previous).
    #[inline]
    pub fn previous_slot(&self) -> Option<SlotRef> {
        self.previous
    }

    /// The workers given to [`prefer`](Self::prefer).
    #[inline]
    pub fn preferred_workers(&self) -> &[WorkerRef] {
        &self.workers
    }

    /// The number given to [`tagged`](Self::tagged), or zero.
    #[inline]
    pub fn tag(&self) -> u64 {
        self.tag
    }
}
