//! One try at running a task.

use std::fmt;

use crate::WorkerRef;
use crate::graph::TaskId;
use crate::time::Timestamp;

/// Names one attempt of a task. A job never uses an id twice, even after a rescale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct AttemptId {
    task: TaskId,
    number: u32,
}

impl AttemptId {
    /// Rebuilds an id from its parts, as after sending it to a worker and back.
    #[inline]
    pub const fn new(task: TaskId, number: u32) -> Self {
        Self { task, number }
    }

    /// The task that is tried.
    #[inline]
    pub const fn task(self) -> TaskId {
        self.task
    }

    /// Zero for the first attempt, and higher for each later one.
    #[inline]
    pub const fn number(self) -> u32 {
        self.number
    }
}

/// Writes `vertex.index#number`, as in `2.17#0`.
impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.task, self.number)
    }
}

/// Where an attempt is in its life. It never goes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AttemptState {
    /// It waits for a slot.
    Scheduled,
    /// It has a slot, and its worker has not reported.
    Deploying,
    /// Its worker is restoring its state.
    Initializing,
    /// Its worker is running it.
    Running,
    /// Its worker has been told to stop it, and has not answered.
    Canceling,
    /// It finished, and was the first of its task to do so.
    Finished,
    /// It was stopped.
    Canceled,
    /// It failed, or lost its slot, or never got one.
    Failed,
}

impl AttemptState {
    /// Whether the attempt has ended, and holds no slot.
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Finished | Self::Canceled | Self::Failed)
    }

    /// Whether it is on a worker and may still finish.
    pub(super) fn is_deployed(self) -> bool {
        matches!(self, Self::Deploying | Self::Initializing | Self::Running)
    }

    pub(super) fn may_finish(self) -> bool {
        self == Self::Scheduled || self.is_deployed()
    }
}

/// An attempt as it was at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub(super) id: AttemptId,
    pub(super) state: AttemptState,
    pub(super) deployed: Option<(WorkerRef, Timestamp)>,
    pub(super) is_replayed: bool,
}

impl Attempt {
    /// The id by which reports name it.
    #[inline]
    pub fn id(&self) -> AttemptId {
        self.id
    }

    /// The task that is tried.
    #[inline]
    pub fn task(&self) -> TaskId {
        self.id.task
    }

    /// Its state.
    #[inline]
    pub fn state(&self) -> AttemptState {
        self.state
    }

    /// Where it was deployed, if it was.
    pub fn worker(&self) -> Option<WorkerRef> {
        self.deployed.map(|(worker, _)| worker)
    }

    /// When it was deployed, if it was.
    pub fn deployed_at(&self) -> Option<Timestamp> {
        self.deployed.map(|(_, at)| at)
    }

    /// Whether it only stands for what happened before the job was [resumed](super::Job::resume).
    /// Its time of deployment then says nothing, and its worker may be none of this pool's.
    pub fn is_replayed(&self) -> bool {
        self.is_replayed
    }
}
