//! A slot's payload, which notices a second holder.

use std::ops::Deref;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use slotwheel::time::{Clock, ManualClock, Timestamp};
use slotwheel::{LeaseToken, OwnedLease};

use super::erased::Erased;
use crate::engine::{control, note};

/// Numbers for workers and slots, and a seat in each slot.
pub type Ids = (u64, u64, Seat);

/// What a slot's holders have done with it.
#[derive(Debug)]
pub struct Seat {
    id: u64,
    clock: ManualClock,
    /// Each holder writes this, so loom checks that one's release comes before the next's claim.
    work: control::Unshared,
    /// Hidden from loom, so that it orders nothing. `None` while the slot is held.
    idle_since: Mutex<Option<Timestamp>>,
}

impl Seat {
    pub(super) fn new(id: u64, clock: ManualClock) -> Self {
        Self { id, work: Default::default(), idle_since: Mutex::new(Some(clock.now())), clock }
    }

    /// Makes the caller the slot's one holder, and says how long the slot had been idle.
    pub(crate) fn occupy(&self) -> Duration {
        let Some(since) = self.idle_since().take() else {
            panic!("promise 1 (a slot has one holder) is broken: slot {} is still held", self.id)
        };
        self.work.write();
        self.clock.now().duration_since(since)
    }

    pub(crate) fn leave(&self) {
        self.work.write();
        *self.idle_since() = Some(self.clock.now());
    }

    fn idle_since(&self) -> MutexGuard<'_, Option<Timestamp>> {
        self.idle_since.lock().expect("a panic ends the model")
    }
}

/// A lease whose holder uses the slot.
#[derive(Debug)]
pub struct Held(Option<OwnedLease<Ids, Erased>>);

impl Held {
    /// Begins to use the slot.
    pub fn new(lease: OwnedLease<Ids, Erased>) -> Self {
        note(format_args!("holds slot {}", lease.id()));
        lease.payload().occupy();
        Self(Some(lease))
    }

    /// The slot's id.
    pub fn number(&self) -> u64 {
        *self.id()
    }

    /// Releases the slot, and gives its id.
    pub fn release(self) -> u64 {
        self.number()
    }

    /// Stops using the slot, but keeps it leased.
    pub fn into_token(mut self) -> LeaseToken {
        self.payload().leave();
        self.0.take().expect("only this and `drop` take the lease").into_token()
    }
}

impl Deref for Held {
    type Target = OwnedLease<Ids, Erased>;

    fn deref(&self) -> &Self::Target {
        self.0.as_ref().expect("only `into_token` and `drop` take the lease")
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(lease) = self.0.take() {
            assert!(
                *lease.id() == lease.payload().id && *lease.worker_id() == lease.id() / 10,
                "promise 1 (a slot has one holder) is broken: {lease:?} changed under its holder"
            );
            note(format_args!("releases slot {}", lease.id()));
            lease.payload().leave();
        }
    }
}
