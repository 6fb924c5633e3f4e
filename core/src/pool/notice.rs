//! What the driver tells a host that serves requests itself.

use super::mailbox::ClientId;
use super::terms::{ClientOptions, QueueOptions};
use crate::ids::{RequestId, SlotRef, WorkerRef};
use crate::table::ProfileRef;

/// Names a client at the [desk](crate::Desk). Older ones are less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ClientRef(pub(super) ClientId);

impl ClientRef {
    /// Stands for the host's own demand, and for the requests that are made on the pool itself.
    pub const HOST: Self = Self(ClientId::HOST);
}

/// What a client's or a queue's options come to.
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

impl From<ClientOptions> for Terms {
    fn from(ClientOptions { weight, priority, max_slots }: ClientOptions) -> Self {
        Self { weight, priority, min_slots: 0, max_slots }
    }
}

impl From<QueueOptions> for Terms {
    fn from(QueueOptions { weight, priority, min_slots, max_slots, .. }: QueueOptions) -> Self {
        Self { weight, priority, min_slots, max_slots }
    }
}

/// Something that a poll has seen, from [`Desk::next_notice`](crate::Desk::next_notice).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// The queue of this name has been set.
    Queue(String, Terms),
    /// A client has opened in this queue, or for `""` in none.
    Opened(ClientRef, String, Terms),
    /// A client has new options.
    Changed(ClientRef, Terms),
    /// A client has closed. [Refuse](crate::Desk::refuse) the requests that it leaves.
    Closed(ClientRef),
    /// A client has declared the fewest and the most slots of a profile that it can use.
    Declared(ClientRef, ProfileRef, std::ops::RangeInclusive<usize>),
    /// A request has begun to wait.
    Requested(ClientRef, RequestId),
    /// A request's time is up. It waits on until it is [timed out](crate::Desk::time_out).
    Due(ClientRef, RequestId),
    /// A request has been canceled.
    Canceled(ClientRef, RequestId),
    /// A slot that was granted has been released, and stays in the pool.
    Released(SlotRef),
    /// A worker has begun to drain, and takes no more offers.
    Draining(WorkerRef),
}
