//! The limits on a graph, and why one is refused.

/// The most vertices in a graph.
pub const MAX_VERTICES: u32 = 1 << 20;
/// The most edges in a graph.
pub const MAX_EDGES: u32 = 1 << 22;
/// The most tasks in a job, and so the highest parallelism.
pub const MAX_TASKS: u32 = 1 << 24;
/// The most links in a job. An edge counts one link for each task at either end.
pub const MAX_LINKS: u32 = 1 << 27;

/// Why a graph, or a parallelism for one of its vertices, is refused. Vertices are given by name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GraphError {
    /// Add at least one vertex.
    #[error("the job has no vertices")]
    Empty,
    /// An id came from another builder.
    #[error("the job has no vertex number {index}")]
    UnknownVertex {
        /// The id's index.
        index: usize,
    },
    /// A sharing group came from another builder.
    #[error("vertex {vertex:?} is in a sharing group that the job does not have")]
    UnknownSharingGroup {
        /// The vertex that names the group.
        vertex: String,
    },
    /// Two vertices were given the same uid.
    #[error("vertex {vertex:?} repeats the uid {uid:?}")]
    DuplicateUid {
        /// The later of the two.
        vertex: String,
        /// What they share.
        uid: String,
    },
    /// The edges lead from a vertex back to itself.
    #[error("vertex {vertex:?} is on a cycle")]
    Cycle {
        /// A vertex on the cycle.
        vertex: String,
    },
    /// A parallelism or one of its bounds is zero.
    #[error("vertex {vertex:?} has a parallelism of zero")]
    ZeroParallelism {
        /// The vertex.
        vertex: String,
    },
    /// A parallelism lies outside the vertex's bounds, or the bounds cross.
    #[error("vertex {vertex:?} has parallelism {parallelism}, outside its bounds {min} to {max}")]
    OutOfBounds {
        /// The vertex.
        vertex: String,
        /// The parallelism, or the lower bound if the parallelism is open.
        parallelism: u32,
        /// The least allowed.
        min: u32,
        /// The most allowed.
        max: u32,
    },
    /// The job is past [`MAX_VERTICES`], [`MAX_EDGES`], [`MAX_TASKS`] or [`MAX_LINKS`].
    #[error("vertex {vertex:?} takes the job past the limit of {limit} {what}")]
    TooLarge {
        /// The vertex at which the limit is passed.
        vertex: String,
        /// What there is too much of.
        what: &'static str,
        /// The limit.
        limit: u32,
    },
    /// Give the vertex a parallelism, or use a scheduler that decides it.
    #[error("vertex {vertex:?} has no parallelism, and this scheduler does not decide one")]
    OpenParallelism {
        /// The vertex.
        vertex: String,
    },
    /// A vertex was laid out by itself in a way that cannot work.
    #[error("vertex {vertex:?} cannot be laid out: {reason}")]
    BadLayout {
        /// The vertex.
        vertex: String,
        /// What is wrong.
        reason: &'static str,
    },
    /// Co-located vertices must be in one sharing group.
    #[error("vertices {vertex:?} and {partner:?} are co-located but in different sharing groups")]
    ColocationAcrossGroups {
        /// One of the two.
        vertex: String,
        /// The other.
        partner: String,
    },
}

/// Refuses a `count` of `what` that is past `limit`.
pub(super) fn check_limit(
    count: u64,
    limit: u32,
    what: &'static str,
    vertex: &str,
) -> Result<(), GraphError> {
    if count > u64::from(limit) {
        return Err(GraphError::TooLarge { vertex: vertex.to_owned(), what, limit });
    }
    Ok(())
}
