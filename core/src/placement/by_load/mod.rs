//! Choosing a worker by the share of its slots that is in use.
//!
//! That share is rounded to a *level*. A *ranking* lists workers by level: each class has one of
//! the workers with a free slot of it, and one more covers all classes. A worker's entry in a
//! class's ranking is a *member*, which exists only while the worker has slots of that class.
//!
//! A hook changes the worker's load, and updates the overall ranking and the member of the slot's
//! class. Only if the level has changed does it visit the worker's other members.
//!
//! Read `chooser` for a proposal and `loads` for the hooks. `member` and `ranking` settle the
//! races.

mod arena;
mod chooser;
mod class_map;
mod loads;
mod member;
mod ranking;
mod tenures;

use super::hint::Hint;
use super::strategy::{Attributes, Placement};
use super::view::{FreeSlots, SlotInfo};
use crate::ids::SlotRef;
use chooser::Chooser;

/// Uses the worker with the lowest share of its slots leased, after the preferences that
/// [`Locality`](super::Locality) follows.
///
/// It fills an empty pool of equal workers to within one slot a worker. Loads are compared in 64
/// steps, and workers of one step take turns. Concurrent calls may all see the same worker as the
/// least used, and one that stalls may hide some workers, so it is exact only without them.
#[derive(Debug, Default)]
pub struct Spread(Chooser<true>);

/// Uses the worker with the highest share of its slots leased, after the preferences that
/// [`Locality`](super::Locality) follows, so that whole workers fall idle.
///
/// Loads are compared in 64 steps. It is exact only without concurrent calls.
#[derive(Debug, Default)]
pub struct Packed(Chooser<false>);

macro_rules! by_load {
    ($strategy:ident) => {
        impl $strategy {
            /// A strategy that knows no workers yet.
            pub fn new() -> Self {
                Self::default()
            }
        }

        impl Placement for $strategy {
            fn propose(&self, free: &FreeSlots<'_>, hint: &Hint) -> Option<SlotRef> {
                self.0.propose(free, hint)
            }

            fn reads_origin(&self) -> bool {
                false
            }

            fn on_register(&self, worker: usize, attributes: &Attributes) {
                self.0.on_register(worker, attributes);
            }

            fn on_unregister(&self, worker: usize) {
                self.0.on_unregister(worker);
            }

            fn on_offer(&self, slot: SlotInfo) {
                self.0.loads().on_offer(slot);
            }

            fn on_acquire(&self, slot: SlotInfo) {
                self.0.loads().on_acquire(slot);
            }

            fn on_release(&self, slot: SlotInfo) {
                self.0.loads().on_release(slot);
            }

            fn on_loss(&self, slot: SlotInfo) {
                self.0.loads().on_loss(slot);
            }
        }
    };
}

by_load!(Spread);
by_load!(Packed);
