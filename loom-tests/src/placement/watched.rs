//! A placement whose hooks are shown to the checker.

use std::collections::BTreeMap;
use std::fmt::Arguments;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use slotwheel::SlotRef;
use slotwheel::placement::{Attributes, FreeSlots, Hint, Placement, SlotInfo};

use crate::engine::{control, note};
use crate::survey::Calls;

pub(super) const HOOKS: &[&str] =
    &["propose", "on_register", "on_unregister", "on_offer", "on_acquire", "on_release", "on_loss"];

/// What the hooks have used that the other thread used too, in any execution of one race.
#[derive(Default)]
pub(super) struct Sharing {
    pub(super) anything: AtomicBool,
    /// Unlike the view of the free slots, which any `propose` may look at.
    pub(super) own_state: AtomicBool,
}

pub(super) struct Watched {
    placement: Arc<dyn Placement>,
    calls: Calls,
    sharing: Arc<Sharing>,
    /// By worker. Hidden from loom, so that it orders nothing.
    attributes: Mutex<BTreeMap<usize, Attributes>>,
}

impl Watched {
    pub(super) fn new(placement: Arc<dyn Placement>, calls: Calls, sharing: Arc<Sharing>) -> Self {
        Self { placement, calls, sharing, attributes: Mutex::default() }
    }

    /// What the worker that last had each index said of itself.
    pub(super) fn attributes(&self) -> MutexGuard<'_, BTreeMap<usize, Attributes>> {
        self.attributes.lock().expect("a panic ends the model")
    }

    fn call<R>(&self, hook: &'static str, about: Arguments<'_>, call: impl FnOnce() -> R) -> R {
        if control::is_racing() {
            self.calls.add(hook);
            note(format_args!("{hook}{about}"));
        }
        let (result, (uses, own_uses)) = control::hook(call);
        self.sharing.anything.fetch_or(uses > 0, Relaxed);
        self.sharing.own_state.fetch_or(own_uses > 0 || uses > 0 && hook != "propose", Relaxed);
        result
    }

    fn call_for(&self, worker: usize, hook: &'static str, call: impl FnOnce()) {
        self.call(hook, format_args!(" for worker {worker}"), call);
    }
}

#[warn(clippy::missing_trait_methods, reason = "a new hook must be watched too")]
impl Placement for Watched {
    fn propose(&self, free: &FreeSlots<'_>, hint: &Hint) -> Option<SlotRef> {
        let propose = || self.placement.propose(free, hint);
        self.call("propose", format_args!(" with tag {}", hint.tag()), propose)
    }

    fn reads_origin(&self) -> bool {
        self.placement.reads_origin()
    }

    fn on_register(&self, worker: usize, attributes: &Attributes) {
        self.attributes().insert(worker, attributes.clone());
        self.call_for(worker, "on_register", || self.placement.on_register(worker, attributes));
    }

    fn on_unregister(&self, worker: usize) {
        self.call_for(worker, "on_unregister", || self.placement.on_unregister(worker));
    }

    fn on_offer(&self, slot: SlotInfo) {
        self.call_for(slot.worker(), "on_offer", || self.placement.on_offer(slot));
    }

    fn on_acquire(&self, slot: SlotInfo) {
        self.call_for(slot.worker(), "on_acquire", || self.placement.on_acquire(slot));
    }

    fn on_release(&self, slot: SlotInfo) {
        self.call_for(slot.worker(), "on_release", || self.placement.on_release(slot));
    }

    fn on_loss(&self, slot: SlotInfo) {
        self.call_for(slot.worker(), "on_loss", || self.placement.on_loss(slot));
    }
}
