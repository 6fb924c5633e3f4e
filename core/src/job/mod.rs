//! Jobs: a graph, a [`Scheduler`] and a pool's client, run as a sequential state machine.
//!
//! The host hands a [`Job`] each [`Report`] from its workers and carries out each [`Action`].
//! The job owns the attempts, the slots and the recovery from failures. Its scheduler only
//! decides, through a [`Context`], which tasks run, when, and how wide.

// The `machine` is the `Job`. It joins a scheduler, an observer and its `link` to the pool with the
// `parts`, which the `steps` change and the `context` shows.
mod action;
mod alarms;
mod attempt;
mod bad_workers;
mod block_rule;
mod checkpoints;
mod context;
mod count;
mod failovers;
mod failure;
mod lifecycle;
mod link;
mod locality;
mod machine;
mod names;
mod observer;
mod options;
mod outbox;
mod parts;
mod preempted;
mod record;
mod report;
mod restart;
mod results;
mod scheduler;
mod slab;
mod slots;
mod state;
mod steps;
mod tasks;
mod time_limit;
mod worker_ids;

pub use action::{Action, Deployment, Outcome};
pub use attempt::{Attempt, AttemptId, AttemptState};
pub use context::Context;
pub use failure::{Failure, SavepointError, SchedulerError};
pub use machine::Job;
pub use observer::Observer;
pub use options::{Failover, JobOptions};
pub use record::{Record, RecordEntry, RecordError};
pub use report::{Fault, Produced, Report};
pub use restart::{ExponentialDelay, Restart, RestartError, RestartStrategy, RestartTracker};
pub use scheduler::{HookResult, Scheduler};
pub use state::{JobState, TaskState};
