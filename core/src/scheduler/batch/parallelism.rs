//! The settings by which an open parallelism is decided.

use std::ops::RangeInclusive;

use super::divide;
use super::forward::Width;
use crate::graph::{MAX_TASKS, Vertex};

/// How [`AdaptiveBatch`](crate::scheduler::AdaptiveBatch) sizes the vertices whose parallelism
/// is open. The defaults are Flink's, and a zero counts as 1.
///
/// ```
/// use slotwheel::graph::Vertex;
/// use slotwheel::scheduler::AutoParallelism;
///
/// let rule = AutoParallelism::new().bytes_per_task(1 << 30);
/// assert_eq!(rule.estimate(&Vertex::new("join"), 50 << 30), 50);
/// assert_eq!(rule.estimate(&Vertex::new("join").with_max_parallelism(4), 50 << 30), 4);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct AutoParallelism {
    min: u32,
    max: u32,
    pub(super) bytes_per_task: u64,
    sources: Option<u32>,
    default_max: Option<u32>,
}

impl Default for AutoParallelism {
    fn default() -> Self {
        Self {
            min: 1,
            max: Self::STOCK_MAX,
            bytes_per_task: 16 << 20,
            sources: None,
            default_max: None,
        }
    }
}

impl AutoParallelism {
    pub(crate) const STOCK_MAX: u32 = 128;

    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the fewest tasks of a vertex that has inputs. The default is 1. Every maximum beats it.
    pub fn min_parallelism(self, min: u32) -> Self {
        Self { min: as_parallelism(min), ..self }
    }

    /// Sets the most tasks of a vertex that has inputs. The default is 128. Only a vertex's own
    /// minimum beats it.
    pub fn max_parallelism(self, max: u32) -> Self {
        Self { max: as_parallelism(max), ..self }
    }

    /// Sets the bytes that a task should read. The default is 16 MiB.
    pub fn bytes_per_task(self, bytes: u64) -> Self {
        Self { bytes_per_task: bytes.max(1), ..self }
    }

    /// Sets the tasks of a vertex without inputs. The default is the
    /// [`max_parallelism`](Self::max_parallelism).
    pub fn source_parallelism(self, parallelism: u32) -> Self {
        Self { sources: Some(as_parallelism(parallelism)), ..self }
    }

    /// Sets the max parallelism of the vertices that have none, which is also the number of
    /// subpartitions written for them. The default is the
    /// [`max_parallelism`](Self::max_parallelism).
    pub fn default_max_parallelism(self, max: u32) -> Self {
        Self { default_max: Some(as_parallelism(max)), ..self }
    }

    /// The tasks that `vertex` needs for `bytes` of input, broadcast ones not counted.
    ///
    /// The scheduler may arrive at another number, because it cannot divide a subpartition.
    pub fn estimate(&self, vertex: &Vertex, bytes: u64) -> u32 {
        divide::estimate(bytes, self.bytes_per_task, &self.counts(Width::of(vertex)))
    }

    /// The most tasks that a group can have.
    pub(super) fn limit(&self, width: Width) -> u32 {
        width.max.or(self.default_max).unwrap_or(self.max).max(width.min).max(1)
    }

    pub(super) fn counts(&self, width: Width) -> RangeInclusive<u32> {
        let most = self.max.min(self.limit(width)).max(width.min);
        self.min.clamp(width.min, most)..=most
    }

    pub(super) fn for_source(&self, width: Width) -> u32 {
        self.sources.unwrap_or(self.max).clamp(width.min, self.limit(width))
    }
}

fn as_parallelism(count: u32) -> u32 {
    count.clamp(1, MAX_TASKS)
}
