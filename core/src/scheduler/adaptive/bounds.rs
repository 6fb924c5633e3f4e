//! The range in which a vertex's parallelism may move.

use std::ops::{Bound, RangeBounds, RangeInclusive};

use crate::graph::{MAX_TASKS, Vertex};

/// Why new bounds are refused. The job keeps the ones that it had.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BoundsError {
    /// In reactive mode only the slots set the parallelism.
    #[error("a job in reactive mode takes no bounds")]
    Reactive,
    /// The id came from another graph.
    #[error("the job has no vertex number {index}")]
    #[non_exhaustive]
    UnknownVertex {
        /// The id's index.
        index: usize,
    },
    /// The bounds cross, or lie outside the vertex's minimum and maximum parallelism.
    #[error(
        "vertex {vertex:?} cannot have the bounds {lower} to {upper}: they must be in order, \
         from {min} to {max}"
    )]
    #[non_exhaustive]
    OutOfRange {
        /// The vertex's name.
        vertex: String,
        /// The lower bound asked for.
        lower: u32,
        /// The upper bound asked for.
        upper: u32,
        /// The least allowed.
        min: u32,
        /// The most allowed.
        max: u32,
    },
}

/// Every parallelism that `vertex` can ever have. `default_max` never cuts into its own figures.
pub(super) fn limits(vertex: &Vertex, default_max: Option<u32>) -> RangeInclusive<u32> {
    let min = vertex.min_parallelism();
    let default_max =
        default_max.map(|max| max.clamp(vertex.parallelism().unwrap_or(min), MAX_TASKS));
    min..=vertex.max_parallelism().or(default_max).unwrap_or(vertex.parallelism_limit())
}

/// `wanted` with its open ends closed by `limits`.
pub(super) fn resolve(
    vertex: &Vertex,
    wanted: &impl RangeBounds<u32>,
    limits: RangeInclusive<u32>,
) -> Result<RangeInclusive<u32>, BoundsError> {
    let (min, max) = limits.into_inner();
    let lower = match wanted.start_bound() {
        Bound::Included(&lower) => lower,
        Bound::Excluded(below) => below.saturating_add(1),
        Bound::Unbounded => min,
    };
    let upper = match wanted.end_bound() {
        Bound::Included(&upper) => upper,
        Bound::Excluded(above) => above.saturating_sub(1),
        Bound::Unbounded => max,
    };
    if [min, lower, upper, max].is_sorted() {
        return Ok(lower..=upper);
    }
    Err(BoundsError::OutOfRange { vertex: vertex.name().to_owned(), lower, upper, min, max })
}
