//! What a context leaves for its job to deliver.

use std::ops::RangeInclusive;

use crate::graph::TaskId;
use crate::job::attempt::Attempt;
use crate::job::report::Produced;
use crate::time::Timestamp;
use crate::{ProfileRef, WorkerRef};

/// A call to the scheduler. A tag of its own is quicker to match than one hidden in a field.
#[derive(Debug)]
#[repr(u8)]
pub(in crate::job) enum Hook {
    Deployed(Attempt),
    Running(Attempt),
    Finished(Attempt, Produced),
    Failed(Attempt),
    Failover(Vec<TaskId>),
    /// The tasks of this failover are reset only as it is delivered, so it cannot go stale.
    Reset(u32),
    Timer(u64),
    ShareChanged,
    CheckpointCompleted,
    CheckpointFailed,
}

/// A call to the pool's client.
#[derive(Debug)]
pub(in crate::job) enum Command {
    Declare(ProfileRef, RangeInclusive<usize>),
    Block(WorkerRef, Timestamp),
    AcceptAllOffers(bool),
}
