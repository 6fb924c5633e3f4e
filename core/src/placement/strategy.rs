//! The trait, and the strategy that has no opinion.

use std::collections::BTreeMap;

use super::hint::Hint;
use super::view::{FreeSlots, SlotInfo};
use crate::ids::SlotRef;

/// Chooses among the free slots that fit a request.
///
/// [`propose`](Self::propose), [`on_acquire`](Self::on_acquire) and
/// [`on_release`](Self::on_release) run on any thread, inside the lock-free calls, which stay
/// lock-free only if these are. The other hooks run on the driver, one at a time.
///
/// Each slot gets one `on_offer`, any number of `on_acquire` and `on_release` pairs, and one
/// `on_loss`. An `on_release` runs just after the slot is free again, so it can be overtaken by
/// that slot's next hook: keep counts that add up in any order. A slot that moves to another
/// class is lost from the old one and offered to the new. When a job shrinks, its slots are
/// released and acquired again around the proposals that say which of them it keeps.
///
/// A panic in any method is caught and [counted](crate::Counts::panics), and the call goes on as
/// if nothing had been proposed.
///
/// ```
/// use slotwheel::SlotRef;
/// use slotwheel::placement::{Attributes, FreeSlots, Hint, Placement, WorkerSet};
///
/// /// Uses up the reserved machines before it touches the spot ones.
/// #[derive(Default)]
/// struct ReservedFirst(WorkerSet);
///
/// impl Placement for ReservedFirst {
///     fn propose(&self, free: &FreeSlots<'_>, _: &Hint) -> Option<SlotRef> {
///         self.0.find_from(0, |worker| free.on_worker(worker))
///     }
///
///     fn on_register(&self, worker: usize, attributes: &Attributes) {
///         self.0.set(worker, attributes.label("pricing") == Some("reserved"));
///     }
/// }
/// ```
#[allow(unused_variables, reason = "the names document the hooks")]
pub trait Placement: Send + Sync + 'static {
    /// The slot to try. If another thread gets it first, the kernel asks again, a few times.
    fn propose(&self, free: &FreeSlots<'_>, hint: &Hint) -> Option<SlotRef>;

    /// Whether jobs should put their [origin](Hint::origin) in each hint. Each job asks once, when it
    /// starts. A placement that has no use for it saves them a few allocations a slot by saying no.
    fn reads_origin(&self) -> bool {
        true
    }

    /// A worker has registered and been given this [index](crate::WorkerRef::index).
    fn on_register(&self, worker: usize, attributes: &Attributes) {}

    /// The worker is gone. Its leased slots get their last hooks when their leases end, and only
    /// then is the index reused. But the `on_release` of a slot that was free again before its
    /// worker left can come after that: do not reset here, or in `on_register`, a count that it lowers.
    fn on_unregister(&self, worker: usize) {}

    /// A slot is about to become free for the first time.
    fn on_offer(&self, slot: SlotInfo) {}

    /// A slot has been leased.
    fn on_acquire(&self, slot: SlotInfo) {}

    /// A lease has ended.
    fn on_release(&self, slot: SlotInfo) {}

    /// A slot has left the pool, for whatever cause.
    fn on_loss(&self, slot: SlotInfo) {}
}

/// What a worker said of itself when it [registered](crate::Registration).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    pub(crate) machine: Option<String>,
    pub(crate) labels: BTreeMap<String, String>,
}

impl Attributes {
    /// The machine that the worker runs on.
    pub fn machine(&self) -> Option<&str> {
        self.machine.as_deref()
    }

    /// The value of one of its labels.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }
}

/// Takes the slot that this thread released last, or else the first from its home shard on.
///
/// Reusing the same slots lets the others fall idle and expire.
#[derive(Clone, Copy, Debug, Default)]
pub struct FirstFree;

impl Placement for FirstFree {
    #[inline]
    fn propose(&self, _: &FreeSlots<'_>, _: &Hint) -> Option<SlotRef> {
        None
    }

    fn reads_origin(&self) -> bool {
        false
    }
}
