//! The states of jobs and tasks.

use std::fmt;

/// Where a job is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum JobState {
    /// Tasks run, or wait for their inputs or for slots.
    Running,
    /// Some tasks wait for a backoff or for cancellations. The others run on.
    Restarting,
    /// A savepoint is being taken, or was taken and the tasks are being stopped.
    Stopping,
    /// The job has failed, and waits for its attempts to end.
    Failing,
    /// The job was canceled, and waits for its attempts to end.
    Canceling,
    /// Every task finished, or the job stopped with a savepoint.
    Finished,
    /// A failure came that the restart strategy did not allow.
    Failed,
    /// The host canceled the job.
    Canceled,
    /// The host gave the job up, for another leader to run.
    Suspended,
}

impl JobState {
    /// Whether the job has ended, and holds no slots.
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Finished | Self::Failed | Self::Canceled | Self::Suspended)
    }
}

/// Writes the name in lower case.
impl fmt::Display for JobState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Where a task is, over all its attempts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TaskState {
    /// It can be scheduled.
    Created,
    /// It has been scheduled, and has not finished.
    Live,
    /// One of its attempts finished, and that result counts.
    Finished,
    /// It will be `Created` again once its failover's backoff and cancellations are over.
    Restarting,
}
