//! Jobs: a graph, a [`Scheduler`] and a pool's client, run as a sequential state machine.
//!
//! The host hands a [`Job`] each [`Report`] from its workers and carries out each [`Action`].
//! The job owns the attempts, the slots and the recovery from failures. Its scheduler only
//! decides, through a [`Context`], which tasks run, when, and how wide.

mod action;
mod alarms;
mod attempt;
mod context;
mod failure;
mod link;
mod locality;
mod machine;
mod observer;
mod options;
mod report;
mod restart;
mod scheduler;
mod slab;
mod slots;
mod state;
mod tasks;

pub use action::{Action, Deployment, Outcome};
pub use attempt::{Attempt, AttemptId, AttemptState};
pub use context::Context;
pub use failure::{Failure, SavepointError, SchedulerError};
pub use machine::Job;
pub use observer::Observer;
pub use options::{Failover, JobOptions};
pub use report::{Produced, Report};
pub use restart::{ExponentialDelay, Restart, RestartError, RestartStrategy, RestartTracker};
pub use scheduler::{HookResult, Scheduler};
pub use state::{JobState, TaskState};
