//! The host's types, and the handles by which a pool names things.

use std::fmt::{self, Debug};
use std::hash::Hash;

/// The types that the embedding program brings to a pool.
///
/// It is implemented for `(WorkerId, SlotId, Payload)` tuples, so a type alias is enough.
///
/// Ids should behave as the keys of a `HashMap` must. If one changes its hash or panics, no slot
/// is lost and no memory is at risk, but the call about it may panic, and an event that would
/// have named it may be missing.
///
/// ```
/// use slotwheel::Pool;
/// use std::net::SocketAddr;
///
/// type MyEngine = (String, u128, SocketAddr);
/// let (pool, driver) = Pool::builder().host::<MyEngine>().build()?;
/// # Ok::<(), slotwheel::BuildError>(())
/// ```
pub trait Host: 'static {
    /// Names a worker.
    type WorkerId: Clone + Eq + Hash + Debug + Send + Sync + 'static;
    /// Names a slot, among those of all workers.
    type SlotId: Clone + Eq + Hash + Debug + Send + Sync + 'static;
    /// Whatever the holder of a slot needs to use it.
    type Payload: Send + Sync + 'static;
}

impl<W, S, T> Host for (W, S, T)
where
    W: Clone + Eq + Hash + Debug + Send + Sync + 'static,
    S: Clone + Eq + Hash + Debug + Send + Sync + 'static,
    T: Send + Sync + 'static,
{
    type WorkerId = W;
    type SlotId = S;
    type Payload = T;
}

/// Numbers for workers and slots, and no payload.
pub type DefaultHost = (u64, u64, ());

/// One stay of a slot in a pool. Once the slot has left, the handle names nothing, for good.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct SlotRef {
    pub(crate) pool: u32,
    pub(crate) index: u32,
    pub(crate) generation: u32,
}

/// One registration of a worker. Once the worker is lost, the handle names nothing, for good.
///
/// [`Driver::worker_id`](crate::Driver::worker_id) gives the host's id while the worker is registered.
/// [`Job::worker_id`](crate::job::Job::worker_id) gives it for a job's actions and results, also afterwards.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct WorkerRef {
    pub(crate) pool: u32,
    pub(crate) index: u32,
    pub(crate) generation: u32,
}

impl SlotRef {
    /// Names nothing in any pool.
    pub(crate) const NOWHERE: Self = Self { pool: u32::MAX, index: 0, generation: u32::MAX };
}

impl WorkerRef {
    /// Names nothing in any pool.
    pub(crate) const NOWHERE: Self = Self { pool: u32::MAX, index: 0, generation: u32::MAX };
    /// A small number that no other registered worker has. It is reused after the worker is lost.
    pub fn index(self) -> usize {
        self.index as usize
    }
}

// The pool's number differs from run to run, so it stays out of logs.
impl Debug for SlotRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SlotRef({}v{})", self.index, self.generation)
    }
}

impl Debug for WorkerRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "WorkerRef({}v{})", self.index, self.generation)
    }
}

/// Names a request. Those of one pool are ordered by arrival.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct RequestId {
    pub(crate) pool: u32,
    pub(crate) arrival: u64,
}

impl Debug for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RequestId({})", self.arrival)
    }
}

/// A lease as 128 bits, to cross a network or a language boundary.
///
/// The slot stays leased until the token is [redeemed](crate::Pool::redeem), which works once, or
/// until its worker is lost. A token is not a secret: it guards against mistakes, not forgery.
///
/// ```
/// use slotwheel::{LeaseToken, Pool, Profile, Registration};
///
/// let (pool, mut driver) = Pool::builder().build()?;
/// let any = pool.profile(Profile::Any)?;
/// let worker = driver.register(1, Registration::new())?;
/// driver.offer(worker, &any, [(7, ())])?;
///
/// let bits = pool.try_acquire(&any).expect("one slot is free").into_token().to_bits();
/// let lease = pool.redeem(LeaseToken::from_bits(bits)).expect("the first time works");
/// assert_eq!(*lease.id(), 7);
/// assert!(pool.redeem(LeaseToken::from_bits(bits)).is_none());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use = "the slot stays leased until the token is redeemed"]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct LeaseToken {
    pub(crate) pool: u32,
    pub(crate) index: u32,
    pub(crate) sequence: u64,
}

impl LeaseToken {
    /// The token as a number.
    pub fn to_bits(self) -> u128 {
        u128::from(self.pool) << 96 | u128::from(self.index) << 64 | u128::from(self.sequence)
    }

    /// The token that [`to_bits`](Self::to_bits) turned into `bits`.
    pub fn from_bits(bits: u128) -> Self {
        Self { pool: (bits >> 96) as u32, index: (bits >> 64) as u32, sequence: bits as u64 }
    }
}
