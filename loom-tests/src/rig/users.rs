//! The data plane's side of a model.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use slotwheel::placement::Hint;
use slotwheel::{AcquireAll, Pool, ProfileRef, Request, RequestError, ReserveError, SlotRef};

use super::erased::Erased;
use super::seat::{Held, Ids};
use crate::engine::note;

/// The pool, and its two profiles.
#[derive(Debug)]
pub struct Users {
    /// The pool.
    pub pool: Pool<Ids, Erased>,
    /// The profile of a slot, unless the model says otherwise.
    pub cpu: ProfileRef,
    /// A profile that does not fit the other.
    pub gpu: ProfileRef,
}

impl Users {
    /// Acquires a CPU slot.
    pub fn acquire(&self) -> Option<Held> {
        self.acquire_with(&Hint::new())
    }

    /// Acquires a CPU slot, with a hint.
    pub fn acquire_with(&self, hint: &Hint) -> Option<Held> {
        self.acquire_as(&self.cpu, hint)
    }

    /// Acquires a slot for `profile`.
    pub fn acquire_as(&self, profile: &ProfileRef, hint: &Hint) -> Option<Held> {
        note("acquires");
        self.pool.try_acquire_with(profile, hint).map(|lease| Held::new(lease.into_owned()))
    }

    /// Reserves a slot by its handle.
    pub fn reserve(&self, slot: SlotRef) -> Result<Held, ReserveError> {
        note("reserves");
        self.pool.reserve(slot).map(|lease| Held::new(lease.into_owned()))
    }

    /// The handle of a slot that is in the pool.
    pub fn slot(&self, id: u64) -> SlotRef {
        self.pool.find(&id).expect("the slot is in the pool")
    }

    /// Reserves a slot that is free.
    pub fn hold(&self, id: u64) -> Held {
        self.reserve(self.slot(id)).expect("the slot is free")
    }

    /// A request for CPU slots.
    pub fn wanting(&self, slots: usize) -> Request {
        Request::new().slots(&self.cpu, slots)
    }

    /// Queues a request for CPU slots.
    pub fn request(&self, slots: usize) -> AcquireAll<Ids, Erased> {
        note(format_args!("requests {slots}"));
        self.pool.request(self.wanting(slots))
    }
}

/// How `request` has ended, if it has.
pub fn answer(request: &mut AcquireAll<Ids, Erased>) -> Option<Result<Vec<Held>, RequestError>> {
    match Pin::new(request).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(ended) => Some(ended.map(|leases| leases.into_iter().map(Held::new).collect())),
        Poll::Pending => None,
    }
}
