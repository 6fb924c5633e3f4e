//! Any placement as one type, so that the pool is compiled once for all of them.

use std::fmt;
use std::sync::Arc;

use slotwheel::SlotRef;
use slotwheel::placement::{Attributes, FreeSlots, Hint, Placement, SlotInfo};

/// Passes every call on.
pub struct Erased(pub(super) Arc<dyn Placement>);

#[warn(clippy::missing_trait_methods, reason = "a new hook must be passed on too")]
impl Placement for Erased {
    fn propose(&self, free: &FreeSlots<'_>, hint: &Hint) -> Option<SlotRef> {
        self.0.propose(free, hint)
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

    fn on_offer(&self, slot: SlotInfo) {
        self.0.on_offer(slot);
    }

    fn on_acquire(&self, slot: SlotInfo) {
        self.0.on_acquire(slot);
    }

    fn on_release(&self, slot: SlotInfo) {
        self.0.on_release(slot);
    }

    fn on_loss(&self, slot: SlotInfo) {
        self.0.on_loss(slot);
    }
}

impl fmt::Debug for Erased {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Erased").finish_non_exhaustive()
    }
}
