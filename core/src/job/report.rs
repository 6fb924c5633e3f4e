//! What the host tells a job.

use super::attempt::AttemptId;
use crate::WorkerRef;
use crate::graph::EdgeId;

/// Something that happened on a worker. A late, repeated or unknown report changes nothing.
///
/// The loss of a slot needs no report: the job hears of it from the pool.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Report {
    /// The attempt is restoring its state. Optional.
    Initializing(AttemptId),
    /// The attempt is running. Optional.
    Running(AttemptId),
    /// The attempt has done all its work.
    Finished(AttemptId, Produced),
    /// The attempt has failed, for this cause.
    Failed(AttemptId, String),
    /// The attempt has stopped. If the job had not asked for that, it counts as a failure.
    Canceled(AttemptId),
    /// What this attempt wrote to this edge is gone. Its task runs again if a consumer needs it.
    PartitionLost(EdgeId, AttemptId),
    /// Everything that attempts have left on this worker is gone. An engine that keeps results
    /// elsewhere never reports this.
    ///
    /// It is meant for a worker that has left the pool. For as long as one stays, only the first
    /// report counts, so name the attempts of a later loss there in `PartitionLost`.
    ResultsLost(WorkerRef),
    /// A failure that belongs to no task, after which all of them must restart.
    GlobalFailure {
        /// Rises from one such failure to the next, which is how a repeated report is known. It
        /// must go on rising in a [resumed](super::Job::resume) job.
        number: u64,
        /// What went wrong.
        cause: String,
    },
    /// The checkpoint of this number is complete. Restarts resume from the highest.
    CheckpointCompleted(u64),
    /// The checkpoint of this number was given up. It counts unless a later one has been reported.
    CheckpointFailed(u64),
    /// The savepoint that [`Action::TakeSavepoint`](super::Action::TakeSavepoint) asked for is
    /// complete.
    SavepointCompleted {
        /// As in the action.
        request: u32,
        /// The number under which it was saved.
        checkpoint: u64,
    },
    /// That savepoint could not be taken, and the job runs on.
    SavepointFailed {
        /// As in the action.
        request: u32,
    },
}

/// What the host knows about the cause of a failure, for [`Job::handle_as`](super::Job::handle_as).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Fault {
    /// Nothing: the restart strategy decides.
    #[default]
    Ordinary,
    /// It would only happen again, as with a bad query. The job fails, whatever its strategy.
    Unrecoverable,
    /// It is not the job's fault, as when a machine is taken away. The job restarts without counting
    /// it, after its strategy's first delay, or a second if it has no strategy.
    External,
}

/// The bytes that a task wrote, for a scheduler that sizes its consumers. It may be left empty.
///
/// ```
/// use slotwheel::graph::EdgeId;
/// use slotwheel::job::Produced;
///
/// let (keyed, side) = (EdgeId::from_index(0), EdgeId::from_index(1));
/// let produced = Produced::new().with_subpartition_bytes(keyed, vec![10, 30]).with_bytes(side, 5);
/// assert_eq!((produced.bytes(keyed), produced.bytes(side)), (40, 5));
/// assert_eq!(produced.subpartition_bytes(side), None);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Produced {
    /// By rising edge.
    edges: Vec<Written>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Written {
    edge: EdgeId,
    #[cfg_attr(feature = "serde", serde(rename = "bytes"))]
    total: u64,
    #[cfg_attr(feature = "serde", serde(rename = "subpartitions"))]
    parts: Option<Vec<u64>>,
}

#[cfg(feature = "serde")]
impl serde::Serialize for Produced {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.edges.serialize(serializer)
    }
}

/// Takes the edges in any order. It refuses one that is listed twice, or whose subpartitions do not
/// add up to its bytes.
#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Produced {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let refuse = |it: &Written, fault| {
            Err(serde::de::Error::custom(format_args!("edge {} {fault}", it.edge.index())))
        };
        let mut edges = Vec::<Written>::deserialize(deserializer)?;
        edges.sort_by_key(|written| written.edge);
        if let Some(pair) = edges.windows(2).find(|pair| pair[0].edge == pair[1].edge) {
            return refuse(&pair[0], "is listed twice");
        }
        match edges.iter().find(|it| it.parts.as_ref().is_some_and(|parts| sum(parts) != it.total))
        {
            Some(wrong) => refuse(wrong, "has subpartitions that do not add up to its bytes"),
            None => Ok(Self { edges }),
        }
    }
}

fn sum(bytes: &[u64]) -> u64 {
    bytes.iter().copied().fold(0, u64::saturating_add)
}

impl Produced {
    /// No sizes are known.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the bytes in each subpartition written to `edge`.
    pub fn with_subpartition_bytes(self, edge: EdgeId, bytes: Vec<u64>) -> Self {
        self.with(Written { edge, total: sum(&bytes), parts: Some(bytes) })
    }

    /// Sets the bytes written to `edge`, when their spread over subpartitions is not known.
    pub fn with_bytes(self, edge: EdgeId, bytes: u64) -> Self {
        self.with(Written { edge, total: bytes, parts: None })
    }

    /// The bytes written to `edge`, or zero if nothing was said.
    pub fn bytes(&self, edge: EdgeId) -> u64 {
        self.position(edge).map_or(0, |position| self.edges[position].total)
    }

    /// The bytes in each subpartition of `edge`, as the host gave them.
    pub fn subpartition_bytes(&self, edge: EdgeId) -> Option<&[u64]> {
        self.edges[self.position(edge).ok()?].parts.as_deref()
    }

    /// Each edge with its total, and with the bytes of its subpartitions if they are known.
    pub(super) fn edges(&self) -> impl Iterator<Item = (EdgeId, u64, Option<&[u64]>)> {
        self.edges.iter().map(|written| (written.edge, written.total, written.parts.as_deref()))
    }

    fn position(&self, edge: EdgeId) -> Result<usize, usize> {
        self.edges.binary_search_by_key(&edge, |written| written.edge)
    }

    fn with(mut self, written: Written) -> Self {
        match self.position(written.edge) {
            Ok(position) => self.edges[position] = written,
            Err(position) => self.edges.insert(position, written),
        }
        self
    }
}
