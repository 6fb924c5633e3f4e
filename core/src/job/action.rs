//! What a job tells the host.

use super::attempt::AttemptId;
use super::failure::Failure;
use super::state::JobState;
use crate::graph::TaskId;
use crate::{SlotRef, WorkerRef};

/// Something that the host must do.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Start an attempt on a worker, and report how it ends.
    Deploy(Deployment),
    /// Stop an attempt, and report that it has ended. Its slot is held until then, or until the
    /// pool loses the slot.
    #[non_exhaustive]
    Cancel {
        /// An attempt that was deployed earlier.
        attempt: AttemptId,
        /// Where it runs. [`Job::worker_id`](super::Job::worker_id) gives the host's id.
        worker: WorkerRef,
    },
    /// Take a savepoint, and report whether it completed.
    #[non_exhaustive]
    TakeSavepoint {
        /// To be repeated in the report.
        request: u32,
    },
    /// The savepoint is no longer awaited, because the job has failed over or is ending.
    AbortSavepoint {
        /// As in `TakeSavepoint`.
        request: u32,
    },
    /// The job has ended and given back every slot. This is its last action.
    Ended(Outcome),
}

/// An attempt, and where to run it.
///
/// [`Job::lease`](super::Job::lease) has the host's own ids for the slot, and
/// [`Job::execution`](super::Job::execution) has what the task reads and writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Deployment {
    pub(super) attempt: AttemptId,
    pub(super) slot: SlotRef,
    pub(super) worker: WorkerRef,
    pub(super) parallelism: u32,
    pub(super) checkpoint: Option<u64>,
}

impl Deployment {
    /// The id by which to report on it.
    pub fn attempt(&self) -> AttemptId {
        self.attempt
    }

    /// The task to run.
    pub fn task(&self) -> TaskId {
        self.attempt.task()
    }

    /// The slot, which tasks of other vertices may share.
    pub fn slot(&self) -> SlotRef {
        self.slot
    }

    /// The slot's worker. [`Job::worker_id`](super::Job::worker_id) gives the host's id.
    pub fn worker(&self) -> WorkerRef {
        self.worker
    }

    /// The number of tasks of the same vertex.
    pub fn parallelism(&self) -> u32 {
        self.parallelism
    }

    /// The checkpoint or savepoint to resume from, if there is one.
    pub fn checkpoint(&self) -> Option<u64> {
        self.checkpoint
    }
}

/// How a job ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// Every task finished.
    Finished,
    /// The job stopped with a savepoint.
    Stopped {
        /// The number to give [`JobOptions::resume_from`](super::JobOptions::resume_from).
        checkpoint: u64,
    },
    /// This failure ended it.
    Failed(Failure),
    /// The host canceled it.
    Canceled,
    /// The host suspended it.
    Suspended,
}

impl Outcome {
    /// The job's state while it waits for its last attempts, and after that.
    pub(super) fn states(&self) -> (JobState, JobState) {
        match self {
            Self::Finished => (JobState::Running, JobState::Finished),
            Self::Stopped { .. } => (JobState::Stopping, JobState::Finished),
            Self::Failed(_) => (JobState::Failing, JobState::Failed),
            Self::Canceled => (JobState::Canceling, JobState::Canceled),
            Self::Suspended => (JobState::Canceling, JobState::Suspended),
        }
    }
}
