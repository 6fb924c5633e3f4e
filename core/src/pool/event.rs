//! What the driver tells the host.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use super::reoffers::Shipment;
use crate::ids::{DefaultHost, Host, SlotRef, WorkerRef};
use crate::table::ProfileRef;
use crate::time::Timestamp;

/// Something for the host to do or to know, from [`Driver::poll`](crate::Driver::poll).
#[non_exhaustive]
pub enum Event<H: Host = DefaultHost> {
    /// A slot that nobody held has left the pool. Give it back to its worker.
    Returned(ReturnedSlot<H>),
    /// A slot has left the pool while it was held. Whatever runs on it should fail.
    LeaseLost(LostLease<H>),
    /// A worker is no longer registered. This follows the events about its slots.
    #[non_exhaustive]
    WorkerLost {
        /// The host's id of the worker.
        id: H::WorkerId,
        /// The registration that has ended.
        worker: WorkerRef,
        /// Why.
        cause: Cause,
    },
    /// A worker's block has begun or been extended. Ask it for no slots meanwhile.
    #[non_exhaustive]
    WorkerBlocked {
        /// The host's id of the worker.
        id: H::WorkerId,
        /// When the block ends.
        until: Timestamp,
    },
    /// A worker's block has ended, and it may offer its slots again.
    #[non_exhaustive]
    WorkerUnblocked {
        /// The host's id of the worker.
        id: H::WorkerId,
    },
    /// Tell the resource manager. Each of these replaces the one before.
    Demand(Demand),
    /// The host's [timer](crate::Driver::set_timer) with this tag is due.
    Timer(u64),
}

/// Why a slot or a worker has left the pool, or is wanted back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// The slot was free for the idle timeout.
    Idle,
    /// The host removed the slot, or its worker.
    Removed,
    /// The worker sent no heartbeat in time.
    HeartbeatTimeout,
    /// The worker registered again, with a later attempt.
    Replaced,
    /// The worker is on the blocklist.
    Blocked,
    /// The worker is being drained.
    Drained,
    /// A new leader epoch has begun.
    LeaderChanged,
    /// Another client has precedence. Such a slot only changes hands, and stays in the pool.
    Preempted,
    /// Its room is needed for a slot of another size.
    Recut,
    /// It has reached its maximum age.
    Aged,
    /// Its holder has [discarded](crate::Pool::discard) it.
    Discarded,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Idle => "idle timeout",
            Self::Removed => "removed by the host",
            Self::HeartbeatTimeout => "heartbeat timeout",
            Self::Replaced => "worker registered anew",
            Self::Blocked => "worker blocked",
            Self::Drained => "worker drained",
            Self::LeaderChanged => "leader changed",
            Self::Preempted => "preempted",
            Self::Recut => "room needed",
            Self::Aged => "maximum age",
            Self::Discarded => "discarded",
        })
    }
}

/// A slot on its way back to its worker.
///
/// If the worker refuses it, [restore](crate::Driver::restore) it. If the worker takes it, or
/// never answers, drop it: while it lives, the pool remembers every id that is offered by its
/// worker, or by one whose slots went back beside it.
#[non_exhaustive]
pub struct ReturnedSlot<H: Host = DefaultHost> {
    /// The host's id of the slot.
    pub id: H::SlotId,
    /// What was offered with it.
    pub payload: H::Payload,
    /// The host's id of its worker.
    pub worker_id: H::WorkerId,
    /// Why it goes.
    pub cause: Cause,
    pub(super) worker: WorkerRef,
    pub(super) shipment: Arc<Shipment<H>>,
}

impl<H: Host> ReturnedSlot<H> {
    /// The registration that it was offered under.
    pub fn worker(&self) -> WorkerRef {
        self.worker
    }

    /// Its own profile.
    pub fn profile(&self) -> &ProfileRef {
        &self.shipment.profile
    }

    /// Not `Clone`, since a slot is restored once at most. This is for telling of a refusal.
    pub(crate) fn copy(&self) -> Self
    where
        H::Payload: Clone,
    {
        Self {
            id: self.id.clone(),
            payload: self.payload.clone(),
            worker_id: self.worker_id.clone(),
            shipment: Arc::clone(&self.shipment),
            ..*self
        }
    }
}

/// A slot that left the pool while it was held.
#[non_exhaustive]
pub struct LostLease<H: Host = DefaultHost> {
    /// The host's id of the slot.
    pub id: H::SlotId,
    /// The handle that its lease gives.
    pub slot: SlotRef,
    /// The host's id of its worker.
    pub worker_id: H::WorkerId,
    /// The requirement that it was counted under.
    pub booking: ProfileRef,
    /// Why it has gone.
    pub cause: Cause,
}

/// All that a pool wants of its resource manager.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Demand {
    /// The leader epoch, by which the resource manager can tell a deposed leader.
    pub epoch: u64,
    /// The profiles of which any slots are wanted.
    pub profiles: Vec<ProfileDemand>,
}

/// What a pool wants of one profile.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProfileDemand {
    /// The requirement.
    pub profile: ProfileRef,
    /// How many slots are wanted, those that the pool has included.
    pub required: usize,
    /// How many more it could use. Where slots of either of two profiles would do, both count them.
    pub missing: usize,
}

/// The driver's queued events, oldest first. Any that are not taken stay for the next poll.
#[must_use = "the events stay queued until they are taken"]
pub struct Events<'driver, H: Host = DefaultHost>(pub(super) &'driver mut VecDeque<Event<H>>);

impl<H: Host> Iterator for Events<'_, H> {
    type Item = Event<H>;

    #[inline]
    fn next(&mut self) -> Option<Event<H>> {
        let event = self.0.pop_front();
        if event.is_none() {
            // The next events then go where these were, which is still in the cache.
            self.0.clear();
        }
        event
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0.len(), Some(self.0.len()))
    }
}

impl<H: Host> ExactSizeIterator for Events<'_, H> {}

// These are written out so that they ask nothing of `H` or of the payload.

impl<H: Host> fmt::Debug for Events<'_, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<H: Host> fmt::Debug for Event<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Returned(slot) => slot.fmt(f),
            Self::LeaseLost(lease) => lease.fmt(f),
            Self::WorkerLost { id, cause, .. } => {
                f.debug_struct("WorkerLost").field("id", id).field("cause", cause).finish()
            }
            Self::WorkerBlocked { id, until } => {
                f.debug_struct("WorkerBlocked").field("id", id).field("until", until).finish()
            }
            Self::WorkerUnblocked { id } => {
                f.debug_struct("WorkerUnblocked").field("id", id).finish()
            }
            Self::Demand(demand) => demand.fmt(f),
            Self::Timer(tag) => f.debug_tuple("Timer").field(tag).finish(),
        }
    }
}

macro_rules! debug_departure {
    ($($name:ident),*) => {$(
        impl<H: Host> fmt::Debug for $name<H> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name))
                    .field("id", &self.id)
                    .field("worker_id", &self.worker_id)
                    .field("cause", &self.cause)
                    .finish_non_exhaustive()
            }
        }
    )*};
}

debug_departure!(ReturnedSlot, LostLease);
