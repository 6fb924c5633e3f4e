//! Where the driver leaves the outcome of a request that a future waits for.

use std::mem;
use std::task::Waker;

use super::lease::OwnedLease;
use super::request_error::RequestError;
use crate::ids::Host;
use crate::placement::Placement;
use crate::sync::{Mutex, lock};

pub(super) type Outcome<H, P> = Result<Vec<OwnedLease<H, P>>, RequestError>;

/// Leases and wakers run the host's code when they are dropped or woken, so neither happens under
/// the lock.
pub(super) struct Reply<H: Host, P: Placement>(Mutex<State<H, P>>);

enum State<H: Host, P: Placement> {
    Awaited(Option<Waker>),
    Granted(Vec<OwnedLease<H, P>>),
    Failed(Box<RequestError>),
    /// The outcome has been taken, or the future is gone.
    Closed,
}

impl<H: Host, P: Placement> Reply<H, P> {
    pub(super) fn new() -> Self {
        Self(Mutex::new(State::Awaited(None)))
    }

    /// If the future is gone, `outcome` is dropped, which releases its leases.
    pub(super) fn send(&self, outcome: Outcome<H, P>) {
        let outcome = outcome.map_or_else(|error| State::Failed(error.into()), State::Granted);
        let mut state = lock(&self.0);
        let State::Awaited(waker) = &mut *state else { return drop((state, outcome)) };
        let waker = waker.take();
        *state = outcome;
        drop(state);
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    /// The outcome, or else has `waker` woken when it comes.
    pub(super) fn take(&self, waker: &Waker) -> Option<Outcome<H, P>> {
        let awaited = State::Awaited(Some(waker.clone()));
        let mut state = lock(&self.0);
        let next = if matches!(*state, State::Awaited(_)) { awaited } else { State::Closed };
        let before = mem::replace(&mut *state, next);
        drop(state);
        match before {
            State::Granted(leases) => Some(Ok(leases)),
            State::Failed(error) => Some(Err(*error)),
            State::Awaited(_) | State::Closed => None,
        }
    }

    pub(super) fn is_awaited(&self) -> bool {
        matches!(*lock(&self.0), State::Awaited(_))
    }

    /// Drops the outcome, now or when it comes, and says whether it has yet to come.
    pub(super) fn close(&self) -> bool {
        let before = mem::replace(&mut *lock(&self.0), State::Closed);
        matches!(before, State::Awaited(_))
    }
}
