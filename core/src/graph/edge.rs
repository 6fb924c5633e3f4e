//! How data gets from one vertex to the next.

use crate::ids::VertexId;

/// How a producer's records are spread over the consumers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Partitioning {
    /// Pointwise, task `i` to task `i`. If the parallelisms differ, it is wired as `Rescale`.
    Forward,
    /// Pointwise: each task talks to a contiguous share of the other side.
    Rescale,
    /// All-to-all, by key: a key's records must meet in one consumer.
    Hash,
    /// All-to-all: any consumer may take any record.
    Rebalance,
    /// All-to-all: every consumer gets every record.
    Broadcast,
}

impl Partitioning {
    /// Whether every consumer reads from every producer.
    #[inline]
    pub fn is_all_to_all(self) -> bool {
        !matches!(self, Self::Forward | Self::Rescale)
    }
}

/// When a producer's result can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Exchange {
    /// Once, while it is produced. Both sides run at the same time.
    Pipelined,
    /// Any number of times, after the producer has finished.
    Blocking,
    /// Any number of times, from when the producer starts.
    HybridFull,
    /// Once, from when the producer starts.
    HybridSelective,
}

impl Exchange {
    /// Whether a consumer can restart without its producer.
    #[inline]
    pub fn can_be_read_again(self) -> bool {
        matches!(self, Self::Blocking | Self::HybridFull)
    }

    /// Whether the result can be read either during or after its production.
    #[inline]
    pub fn is_hybrid(self) -> bool {
        matches!(self, Self::HybridFull | Self::HybridSelective)
    }
}

/// A connection between two vertices. Each producer task writes one *partition* for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub(super) producer: VertexId,
    pub(super) consumer: VertexId,
    pub(super) partitioning: Partitioning,
    pub(super) exchange: Exchange,
}

impl Edge {
    /// The vertex that writes.
    #[inline]
    pub fn producer(&self) -> VertexId {
        self.producer
    }

    /// The vertex that reads.
    #[inline]
    pub fn consumer(&self) -> VertexId {
        self.consumer
    }

    /// How records are spread over the consumers.
    #[inline]
    pub fn partitioning(&self) -> Partitioning {
        self.partitioning
    }

    /// When the result can be read.
    #[inline]
    pub fn exchange(&self) -> Exchange {
        self.exchange
    }
}
