//! What the driver sends to a client.

use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::mem;
use std::task::{Poll, Waker};

use super::event::Cause;
use super::lease::OwnedLease;
use super::mailbox::KEPT_CAPACITY;
use super::request_error::RequestError;
use super::share::Share;
use super::waiters::{Turn, Waiters};
use crate::ids::{DefaultHost, Host, RequestId, SlotRef, WorkerRef};
use crate::placement::{DefaultPlacement, Placement};
use crate::sync::{Mutex, lock};
use crate::time::Timestamp;

/// What a [`Client`](crate::Client) learns from the driver.
#[non_exhaustive]
pub enum ClientEvent<H: Host = DefaultHost, P: Placement = DefaultPlacement> {
    /// A request has its slots. Every request ends in this or in `Failed`, once.
    #[non_exhaustive]
    Granted {
        /// The request.
        request: RequestId,
        /// Its leases, in the order asked.
        leases: Vec<OwnedLease<H, P>>,
    },
    /// A request has ended without slots.
    #[non_exhaustive]
    Failed {
        /// The request.
        request: RequestId,
        /// Why.
        error: RequestError,
    },
    /// A slot that the client holds has left the pool. Those of one worker come together.
    #[non_exhaustive]
    LeaseLost {
        /// The slot.
        slot: SlotRef,
        /// Its worker.
        worker: WorkerRef,
    },
    /// A slot that the client holds is wanted back. What runs in it may go on until the deadline, but
    /// nothing new should start there. This may be repeated, and the latest stands.
    #[non_exhaustive]
    Recalled {
        /// The slot.
        slot: SlotRef,
        /// Its worker is [draining](Cause::Drained) or [blocked](Cause::Blocked), or another client
        /// [needs it](Cause::Preempted). A cluster also asks for its [room](Cause::Recut), or minds
        /// its [age](Cause::Aged).
        cause: Cause,
        /// A draining worker's leases are lost then. A preempted one must be released by then: the
        /// pool never takes a slot from its holder for another.
        deadline: Option<Timestamp>,
    },
    /// The block or the preemption behind a [`Recalled`](Self::Recalled) has ended.
    #[non_exhaustive]
    RecallEnded {
        /// The slot.
        slot: SlotRef,
    },
    /// The client's share, sent after each [`declare`](crate::Client::declare) and each change.
    Share(Share),
    /// The timer with this tag is due.
    Timer(u64),
}

impl<H: Host, P: Placement> fmt::Debug for ClientEvent<H, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Granted { request, leases } => {
                f.debug_struct("Granted").field("request", request).field("leases", leases).finish()
            }
            Self::Failed { request, error } => {
                f.debug_struct("Failed").field("request", request).field("error", error).finish()
            }
            Self::LeaseLost { slot, worker } => {
                f.debug_struct("LeaseLost").field("slot", slot).field("worker", worker).finish()
            }
            Self::Recalled { slot, cause, deadline } => {
                let mut event = f.debug_struct("Recalled");
                event.field("slot", slot).field("cause", cause).field("deadline", deadline).finish()
            }
            Self::RecallEnded { slot } => {
                f.debug_struct("RecallEnded").field("slot", slot).finish()
            }
            Self::Share(share) => f.debug_tuple("Share").field(share).finish(),
            Self::Timer(tag) => f.debug_tuple("Timer").field(tag).finish(),
        }
    }
}

/// Events and wakers run the host's code when they are dropped or woken, so neither happens
/// under the lock.
pub(super) struct Inbox<H: Host, P: Placement>(Mutex<Queue<H, P>>);

struct Queue<H: Host, P: Placement> {
    events: VecDeque<ClientEvent<H, P>>,
    waker: Option<Waker>,
    waiters: Waiters,
    /// The client has gone.
    is_closed: bool,
    /// The driver has.
    has_ended: bool,
}

/// A task that awaits an event.
struct Waiter<'a, H: Host, P: Placement> {
    inbox: &'a Inbox<H, P>,
    turn: Option<Turn>,
}

impl<H: Host, P: Placement> Inbox<H, P> {
    pub(super) fn new() -> Self {
        let (events, waker, waiters) = Default::default();
        Self(Mutex::new(Queue { events, waker, waiters, is_closed: false, has_ended: false }))
    }

    /// Queues `events` together and wakes the readers. If the client has gone, `events` is
    /// dropped, which releases its leases.
    pub(super) fn deliver(&self, events: impl Iterator<Item = ClientEvent<H, P>>) {
        let mut queue = lock(&self.0);
        if queue.is_closed {
            drop(queue);
            return events.for_each(drop);
        }
        let before = queue.events.len();
        queue.events.extend(events);
        let added = queue.events.len() - before;
        let (waiters, waker) = (queue.waiters.take(added), queue.waker.clone());
        drop(queue);
        waker.into_iter().for_each(Waker::wake);
        waiters.into_iter().for_each(Waker::wake);
    }

    /// Tells the readers that no more events will come.
    pub(super) fn end(&self) {
        let mut queue = lock(&self.0);
        queue.has_ended = true;
        let (waiters, waker) = (queue.waiters.take(usize::MAX), queue.waker.clone());
        drop(queue);
        waker.into_iter().chain(waiters).for_each(Waker::wake);
    }

    pub(super) fn has_ended(&self) -> bool {
        lock(&self.0).has_ended
    }

    /// Sets the waker, and says whether events are queued already.
    pub(super) fn set_waker(&self, waker: &Waker) -> bool {
        let waker = waker.clone();
        let mut queue = lock(&self.0);
        let replaced = queue.waker.replace(waker);
        let has_events = !queue.events.is_empty();
        drop((queue, replaced));
        has_events
    }

    pub(super) fn next(&self) -> Option<ClientEvent<H, P>> {
        lock(&self.0).next()
    }

    /// `None` once it has [ended](Self::end) and is empty.
    pub(super) async fn await_next(&self) -> Option<ClientEvent<H, P>> {
        let mut waiter = Waiter { inbox: self, turn: None };
        poll_fn(|context| waiter.poll(context.waker())).await
    }

    /// Drops the queued events and all later ones.
    pub(super) fn close(&self) {
        let mut queue = lock(&self.0);
        queue.is_closed = true;
        let (events, waker) = (mem::take(&mut queue.events), queue.waker.take());
        drop((queue, waker, events));
    }
}

impl<H: Host, P: Placement> Queue<H, P> {
    #[inline]
    fn next(&mut self) -> Option<ClientEvent<H, P>> {
        self.events.pop_front().or_else(|| {
            self.events.shrink_to(KEPT_CAPACITY);
            None
        })
    }
}

impl<H: Host, P: Placement> Waiter<'_, H, P> {
    fn poll(&mut self, waker: &Waker) -> Poll<Option<ClientEvent<H, P>>> {
        let mut queue = lock(&self.inbox.0);
        let event = queue.next();
        if event.is_some() || queue.has_ended {
            return Poll::Ready(event);
        }
        let replaced = queue.waiters.join(&mut self.turn, waker.clone());
        drop((queue, replaced));
        Poll::Pending
    }
}

impl<H: Host, P: Placement> Drop for Waiter<'_, H, P> {
    fn drop(&mut self) {
        let Some(turn) = self.turn else { return };
        let mut queue = lock(&self.inbox.0);
        let own = queue.waiters.leave(turn);
        // It may have been woken for an event that it now leaves behind.
        let has_events = !queue.events.is_empty();
        let next = queue.waiters.take(has_events.into());
        drop((queue, own));
        next.into_iter().for_each(Waker::wake);
    }
}
