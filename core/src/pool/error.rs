//! Why a pool says no.

use std::fmt;

use crate::ids::{DefaultHost, Host};
use crate::table::Miss;
use crate::table::geometry::{CAPACITY, MAX_SHARDS};

/// A setting that no pool can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// The number of shards.
    #[error("the number of shards must be a power of two from 1 to {MAX_SHARDS}, not {0}")]
    Shards(usize),
    /// The heartbeat timeout. To switch heartbeats off, use [`Duration::MAX`](std::time::Duration::MAX).
    #[error("a heartbeat timeout of zero would lose every worker at once")]
    ZeroHeartbeatTimeout,
    /// The queues in a Flink configuration. Only a builder from `flink::Config::pool_builder` has any.
    #[error("the limits of the configured queues disagree: `Config::queues` names the queue")]
    Queues,
    /// One of those queues does not lend, and the pool is a cluster's or has a [desk](crate::Desk).
    #[error("a queue has `lend` set to false, which cannot go with slots that are cut to measure")]
    QueueMustLend,
}

/// Why a named slot could not be taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReserveError {
    /// It has left the pool, or was never in it.
    #[error("the slot is not in the pool")]
    Gone,
    /// Someone holds it.
    #[error("the slot is leased")]
    Leased,
    /// A waiting request fits it, and comes first.
    #[error("the slot is promised to a waiting request")]
    Promised,
    /// It does not fit the profile that it was wanted for.
    #[error("the slot does not fit the profile")]
    Mismatch,
}

impl From<Miss> for ReserveError {
    #[inline]
    fn from(miss: Miss) -> Self {
        match miss {
            Miss::Gone => Self::Gone,
            Miss::Held => Self::Leased,
            Miss::Promised => Self::Promised,
            Miss::OutOfScope => Self::Mismatch,
        }
    }
}

/// A message was meant for another leader. It changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the message is for leader epoch {given}, but the pool is in epoch {current}")]
#[non_exhaustive]
pub struct WrongEpoch {
    /// The message's epoch.
    pub given: u64,
    /// The pool's.
    pub current: u64,
}

/// Why a worker was not registered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RegisterError {
    /// It registered with another leader.
    #[error(transparent)]
    WrongEpoch(#[from] WrongEpoch),
    /// A later attempt of the same worker has got there first.
    #[error("registration attempt {given} is older than attempt {current}")]
    Outdated {
        /// This registration's attempt.
        given: u64,
        /// The attempt that stands.
        current: u64,
    },
    /// The pool is at its limit of workers.
    #[error("a pool is limited to {CAPACITY} workers")]
    Full,
}

/// Why a slot was not let into the pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The worker has been lost since it got this handle. It must register again.
    #[error("the worker is not registered")]
    UnknownWorker,
    /// The worker is on the blocklist.
    #[error("the worker is blocked")]
    Blocked,
    /// The worker is being drained.
    #[error("the worker is draining")]
    Draining,
    /// A declared pool has no unmet demand that the slot fits.
    #[error("no demand is unmet that the slot fits")]
    NotWanted,
    /// An on-request pool has this id already, from another worker. Or the slot to be restored
    /// has been offered again since it was returned.
    #[error("a slot of this id has already been offered")]
    Duplicate,
    /// The profile is [`Unknown`](crate::Profile::Unknown), which only a requirement can be, or
    /// another pool made it.
    #[error("the profile is unknown, or belongs to another pool")]
    BadProfile,
    /// The table is at its limit of slots.
    #[error("a pool is limited to {CAPACITY} slots a shard")]
    Full,
}

/// A slot that was offered and refused.
#[non_exhaustive]
pub struct RefusedSlot<H: Host = DefaultHost> {
    /// The slot's id.
    pub id: H::SlotId,
    /// Its payload.
    pub payload: H::Payload,
    /// Why it was refused.
    pub reason: Refusal,
}

/// Some slots of an offer were refused. The others were accepted.
pub struct OfferError<H: Host = DefaultHost> {
    /// Never empty.
    pub(super) refused: Vec<RefusedSlot<H>>,
}

impl<H: Host> OfferError<H> {
    /// The refused slots, in the order offered.
    pub fn refused(&self) -> &[RefusedSlot<H>] {
        &self.refused
    }

    /// The same, to take the payloads back.
    pub fn into_refused(self) -> Vec<RefusedSlot<H>> {
        self.refused
    }
}

impl<H: Host> fmt::Debug for RefusedSlot<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut slot = f.debug_struct("RefusedSlot");
        slot.field("id", &self.id).field("reason", &self.reason).finish_non_exhaustive()
    }
}

impl<H: Host> fmt::Debug for OfferError<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OfferError").field(&self.refused).finish()
    }
}

impl<H: Host> fmt::Display for OfferError<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let RefusedSlot { id, reason, .. } = &self.refused[0];
        match self.refused.len() - 1 {
            0 => write!(f, "slot {id:?} was refused: {reason}"),
            others => write!(f, "slot {id:?} and {others} more were refused: {reason}"),
        }
    }
}

impl<H: Host> std::error::Error for OfferError<H> {}
