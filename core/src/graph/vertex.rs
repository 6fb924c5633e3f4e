//! Vertices and the groups in which they share slots.

use super::error::{GraphError, MAX_TASKS, check_limit};
use crate::ids::SharingGroupId;
use crate::profile::Profile;

/// A step of a job, which runs as parallel tasks.
///
/// ```
/// use slotwheel::graph::Vertex;
///
/// let fixed = Vertex::new("source").with_parallelism(100);
/// assert_eq!((fixed.parallelism(), fixed.parallelism_limit()), (Some(100), 256));
///
/// let open = Vertex::new("join").with_max_parallelism(64);
/// assert_eq!((open.parallelism(), open.parallelism_limit()), (None, 64));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Vertex {
    name: String,
    uid: Option<String>,
    parallelism: Option<u32>,
    min_parallelism: u32,
    max_parallelism: Option<u32>,
    pub(super) sharing_group: Option<SharingGroupId>,
    concurrent_attempts: bool,
}

impl Vertex {
    /// A vertex whose parallelism is open, for the scheduler to decide. Names need not be unique.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            uid: None,
            parallelism: None,
            min_parallelism: 1,
            max_parallelism: None,
            sharing_group: None,
            concurrent_attempts: true,
        }
    }

    /// Sets the host's own id for the vertex, which must be unique in the graph.
    pub fn with_uid(mut self, uid: impl Into<String>) -> Self {
        self.uid = Some(uid.into());
        self
    }

    /// Sets the number of tasks. The adaptive scheduler takes it as its upper bound.
    pub fn with_parallelism(mut self, parallelism: u32) -> Self {
        self.parallelism = Some(parallelism);
        self
    }

    /// Sets the fewest tasks that the vertex can run with. The default is 1.
    pub fn with_min_parallelism(mut self, min: u32) -> Self {
        self.min_parallelism = min;
        self
    }

    /// Sets the most tasks that the vertex can ever run with.
    pub fn with_max_parallelism(mut self, max: u32) -> Self {
        self.max_parallelism = Some(max);
        self
    }

    /// Puts the vertex in a sharing group.
    ///
    /// By default the vertices of a streaming job share one group, and those of a batch job
    /// share with the vertices that pipelined edges or co-location connect them to.
    pub fn with_sharing_group(mut self, group: SharingGroupId) -> Self {
        self.sharing_group = Some(group);
        self
    }

    /// Sets whether two attempts of one task may run at once. By default they may.
    pub fn with_concurrent_attempts(mut self, allowed: bool) -> Self {
        self.concurrent_attempts = allowed;
        self
    }

    /// The name, for people.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The host's own id, if it gave one.
    pub fn uid(&self) -> Option<&str> {
        self.uid.as_deref()
    }

    /// The number of tasks, or `None` if it is open.
    pub fn parallelism(&self) -> Option<u32> {
        self.parallelism
    }

    /// The fewest tasks.
    pub fn min_parallelism(&self) -> u32 {
        self.min_parallelism
    }

    /// The most tasks, if that was set.
    pub fn max_parallelism(&self) -> Option<u32> {
        self.max_parallelism
    }

    /// The [`max_parallelism`](Self::max_parallelism), or else Flink's default for it.
    ///
    /// That is one and a half times the parallelism, rounded up to a power of two and held within
    /// 128 to 32,768. A parallelism above 32,768 is its own limit.
    pub fn parallelism_limit(&self) -> u32 {
        self.max_parallelism.unwrap_or_else(|| {
            let tasks = self.parallelism.unwrap_or(self.min_parallelism);
            tasks.saturating_add(tasks / 2).clamp(128, 32_768).next_power_of_two().max(tasks)
        })
    }

    /// Whether two attempts of one task may run at once.
    pub fn allows_concurrent_attempts(&self) -> bool {
        self.concurrent_attempts
    }

    /// The parallelism, for a scheduler that cannot decide one.
    pub(crate) fn fixed_parallelism(&self) -> Result<u32, GraphError> {
        self.parallelism.ok_or_else(|| GraphError::OpenParallelism { vertex: self.name.clone() })
    }

    /// Whether `parallelism` lies between `min` and the vertex's maximum.
    pub(super) fn check_parallelism(&self, parallelism: u32, min: u32) -> Result<(), GraphError> {
        let max = self.max_parallelism.unwrap_or(MAX_TASKS);
        if parallelism == 0 || min == 0 || max == 0 {
            return Err(GraphError::ZeroParallelism { vertex: self.name.clone() });
        }
        check_limit(parallelism.max(max).into(), MAX_TASKS, "tasks", &self.name)?;
        if !(min..=max).contains(&parallelism) {
            let vertex = self.name.clone();
            return Err(GraphError::OutOfBounds { vertex, parallelism, min, max });
        }
        Ok(())
    }
}

/// Vertices that share slots: a slot holds at most one task of each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SharingGroup {
    pub(super) name: String,
    pub(super) profile: Profile,
}

impl SharingGroup {
    /// The name, for people.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What each of the group's slots must fit.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }
}
