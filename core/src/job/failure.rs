//! What can go wrong with a job.

use std::time::Duration;

use super::attempt::AttemptId;
use super::state::TaskState;
use crate::graph::{EdgeId, GraphError, RegionId, TaskId};
use crate::{Profile, RequestError, TooManyProfiles, WorkerRef};

/// Why tasks restart, or a job fails.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// A worker or the scheduler reported that an attempt failed.
    #[error("attempt {attempt} failed: {cause}")]
    #[non_exhaustive]
    Task {
        /// The attempt.
        attempt: AttemptId,
        /// As reported.
        cause: String,
    },
    /// The pool lost slots in which attempts ran. Those of one worker make one failure.
    #[error("attempt {attempt} lost its slot")]
    #[non_exhaustive]
    SlotLost {
        /// The first of the attempts.
        attempt: AttemptId,
        /// Where they ran.
        worker: WorkerRef,
    },
    /// A task was about to be deployed, but a partition that it reads is gone.
    #[error("task {task} needs the lost result of task {producer}")]
    #[non_exhaustive]
    InputLost {
        /// The consumer.
        task: TaskId,
        /// The task that must run again.
        producer: TaskId,
    },
    /// Too few slots existed for the whole of the request timeout.
    #[error("the job needs {needed} slots{}, but {existing} exist", of_profile(profile))]
    #[non_exhaustive]
    TooFewSlots {
        /// What the slots must fit.
        profile: Box<Profile>,
        /// How many the job needs at one time.
        needed: usize,
        /// How many there are. If the pool has enough but other jobs hold them indefinitely,
        /// those are not counted.
        existing: usize,
    },
    /// The pool refused a request for another reason.
    #[error("the job got no slots: {0}")]
    Request(Box<RequestError>),
    /// The host reported a failure of the whole job.
    #[error("{0}")]
    Global(String),
    /// The scheduler returned an error or panicked. No restart strategy applies.
    #[error(transparent)]
    Scheduler(Box<SchedulerError>),
    /// An attempt ran for longer than [allowed](super::JobOptions::task_time_limit).
    #[error("attempt {attempt} did not finish within {limit:?}")]
    #[non_exhaustive]
    TimeLimit {
        /// The attempt.
        attempt: AttemptId,
        /// What it was allowed.
        limit: Duration,
    },
}

fn of_profile(profile: &Profile) -> String {
    if *profile == Profile::Unknown { String::new() } else { format!(" of profile ({profile})") }
}

/// Why a scheduler cannot run a job, or what it asked of its context that cannot be done.
///
/// A call that returns one has changed nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SchedulerError {
    /// The scheduler will not run the job, for this reason.
    #[error("{0}")]
    Refused(String),
    /// The graph cannot be laid out that way.
    #[error(transparent)]
    Graph(#[from] GraphError),
    /// The pool has no room for the profiles of the job's sharing groups.
    #[error(transparent)]
    TooManyProfiles(#[from] TooManyProfiles),
    /// The task is not in the graph, or its vertex is not laid out.
    #[error("the scheduler named task {0}, which is not laid out")]
    UnknownTask(TaskId),
    /// The region is not in the current layout.
    #[error("the scheduler named region {}, which does not exist", .0.index())]
    UnknownRegion(RegionId),
    /// The task's state does not allow the call.
    #[error("the scheduler cannot do that to task {task}, which is {state:?}")]
    WrongState {
        /// The task.
        task: TaskId,
        /// Its state. A task that is named twice in one call is `Live` the second time.
        state: TaskState,
    },
    /// The edge does not exist, its producer has been scheduled, or the count is zero.
    #[error("the scheduler cannot set the subpartitions of edge {}", .0.index())]
    Subpartitions(EdgeId),
    /// Wait until [`Context::is_quiet`](super::Context::is_quiet).
    #[error("the scheduler cannot do that while tasks are live or restarting")]
    NotQuiet,
    /// The job is ending or has ended.
    #[error("the job is ending")]
    Ending,
    /// A hook panicked, with this message.
    #[error("the scheduler panicked: {0}")]
    Panicked(String),
}

/// Why a job cannot stop with a savepoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SavepointError {
    /// Cancel a batch job, or let it finish.
    #[error("only a streaming job can stop with a savepoint")]
    NotStreaming,
    /// Try again once every task is deployed, unless the job is stopping or ending.
    #[error("a savepoint needs a running job with every task deployed")]
    NotRunning,
}
