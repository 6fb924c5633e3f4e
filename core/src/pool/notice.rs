//! What the driver tells a host that serves requests itself.

use std::ops::RangeInclusive;

use super::mailbox::ClientId;
use super::terms::{ClientOptions, QueueOptions};
use crate::ids::{RequestId, SlotRef, WorkerRef};
use crate::table::ProfileRef;

/// Names a client at the [desk](crate::Desk). They are ordered by when they were made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ClientRef(pub(super) ClientId);

impl ClientRef {
    /// Stands for the host's own demand, and for the requests that are made on the pool itself.
    pub const HOST: Self = Self(ClientId::HOST);

    /// The client's [number](crate::Client::number).
    pub fn number(self) -> u64 {
        self.0.0
    }
}

/// The weight, priority and limits of a client or a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Terms {
    /// At least one.
    pub weight: u32,
    /// Higher goes first.
    pub priority: i32,
    /// A queue's guarantee.
    pub min_slots: usize,
    /// [`usize::MAX`] is no maximum.
    pub max_slots: usize,
}

/// Those of the [host](ClientRef::HOST), and of a queue that was never set.
impl Default for Terms {
    fn default() -> Self {
        Self::of_queue(QueueOptions::new())
    }
}

impl Terms {
    pub(super) fn of_client(ClientOptions { weight, priority, max_slots }: ClientOptions) -> Self {
        Self { weight, priority, min_slots: 0, max_slots }
    }

    pub(super) fn of_queue(
        QueueOptions { weight, priority, min_slots, max_slots, .. }: QueueOptions,
    ) -> Self {
        Self { weight, priority, min_slots, max_slots }
    }
}

/// Something that a poll has seen, from [`Desk::next_notice`](crate::Desk::next_notice).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// A queue has been set.
    #[non_exhaustive]
    Queue {
        /// Its name.
        queue: String,
        /// Its new terms.
        terms: Terms,
    },
    /// A client has opened.
    #[non_exhaustive]
    Opened {
        /// The client.
        client: ClientRef,
        /// The name of its queue, or `""` for none.
        queue: String,
        /// Its terms.
        terms: Terms,
    },
    /// A client has new options.
    #[non_exhaustive]
    Changed {
        /// The client.
        client: ClientRef,
        /// Its new terms.
        terms: Terms,
    },
    /// A client has closed. [Refuse](crate::Desk::refuse) the requests that it leaves.
    #[non_exhaustive]
    Closed {
        /// The client.
        client: ClientRef,
    },
    /// A client has declared what it can use of a profile.
    #[non_exhaustive]
    Declared {
        /// The client.
        client: ClientRef,
        /// The profile.
        profile: ProfileRef,
        /// The fewest and the most slots.
        slots: RangeInclusive<usize>,
    },
    /// A request has begun to wait.
    #[non_exhaustive]
    Requested {
        /// Whose it is.
        client: ClientRef,
        /// The request.
        request: RequestId,
    },
    /// A request's time is up. It waits on until it is [timed out](crate::Desk::time_out).
    #[non_exhaustive]
    Due {
        /// Whose it is.
        client: ClientRef,
        /// The request.
        request: RequestId,
    },
    /// A request has been canceled.
    #[non_exhaustive]
    Canceled {
        /// Whose it is.
        client: ClientRef,
        /// The request.
        request: RequestId,
    },
    /// A slot that was granted has been released, and stays in the pool.
    #[non_exhaustive]
    Released {
        /// The slot.
        slot: SlotRef,
    },
    /// A worker has begun to drain, and takes no more offers.
    #[non_exhaustive]
    Draining {
        /// The worker.
        worker: WorkerRef,
    },
}
