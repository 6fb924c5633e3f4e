//! Going back to the slot that still has a task's local state.

use super::hint::Hint;
use super::strategy::{Attributes, Placement};
use super::view::{FreeSlots, SlotInfo};
use crate::ids::SlotRef;

/// Takes the hint's [previous slot](Hint::with_previous_slot) if it is free and fits, and otherwise asks
/// the strategy inside.
///
/// It can miss a slot that has just been released, while another release is under way.
#[derive(Clone, Copy, Debug, Default)]
pub struct Previous<P>(P);

impl<P> Previous<P> {
    /// Wraps `inner`.
    pub const fn new(inner: P) -> Self {
        Self(inner)
    }

    /// The strategy inside.
    pub fn inner(&self) -> &P {
        &self.0
    }
}

impl<P: Placement> Placement for Previous<P> {
    #[inline]
    fn propose(&self, free: &FreeSlots<'_>, hint: &Hint) -> Option<SlotRef> {
        match hint.previous_slot() {
            Some(slot) if free.contains(slot) => Some(slot),
            _ => self.0.propose(free, hint),
        }
    }

    fn reads_origin(&self) -> bool {
        self.0.reads_origin()
    }

    fn on_register(&self, worker: usize, attributes: &Attributes) {
        self.0.on_register(worker, attributes);
    }

    fn on_unregister(&self, worker: usize) {
        self.0.on_unregister(worker);
    }

    #[inline]
    fn on_offer(&self, slot: SlotInfo) {
        self.0.on_offer(slot);
    }

    #[inline]
    fn on_acquire(&self, slot: SlotInfo) {
        self.0.on_acquire(slot);
    }

    #[inline]
    fn on_release(&self, slot: SlotInfo) {
        self.0.on_release(slot);
    }

    #[inline]
    fn on_loss(&self, slot: SlotInfo) {
        self.0.on_loss(slot);
    }
}
