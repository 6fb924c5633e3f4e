//! Why a cluster says no.

use crate::{BuildError, RegisterError};

pub(super) const MAX_NAMED: usize = 64;
pub(super) const MAX_DEVICES: u64 = 1024;

/// Why a worker was not added.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WorkerError {
    /// The pool refused its registration.
    #[error(transparent)]
    Register(#[from] RegisterError),
    /// It is registered under the same attempt, with another capacity or other labels.
    #[error("the worker is registered with another capacity or other labels: raise its attempt")]
    Changed,
    /// It names a kind that the cluster was not built with.
    #[error("the cluster has no kind of worker called {0:?}")]
    UnknownKind(String),
    /// One worker has this resource as devices, and another as an extra.
    #[error("{0:?} is a kind of device on one worker, and an extra on another")]
    DeviceAndExtra(String),
    /// Its capacity has shares of this kind of device.
    #[error("a worker has whole devices, not shares of {0:?}")]
    PartOfDevice(String),
    /// It has more than 1,024 devices.
    #[error("a worker is limited to {MAX_DEVICES} devices")]
    TooManyDevices,
    /// The cluster knows 64 extras and kinds of device already, and this is another.
    #[error(
        "a cluster is limited to {MAX_NAMED} extras and kinds of device, so {0:?} is one too many"
    )]
    TooManyResources(String),
    /// The workers' total of this resource would reach 2^63.
    #[error("the workers together would have 2^63 or more of {0:?}")]
    TooLarge(String),
}

/// A setting that no cluster can have.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ClusterError {
    /// The pool cannot be built with its settings.
    #[error(transparent)]
    Pool(#[from] BuildError),
    /// The kind of this name describes a worker that could not be added.
    #[error("kind {0:?}: {1}")]
    Kind(String, WorkerError),
    /// Two kinds have this name.
    #[error("two kinds of worker are called {0:?}")]
    SameName(String),
    /// The kind of this name has a minimum of workers above its maximum.
    #[error("kind {0:?} has a minimum of workers that is above its maximum")]
    EmptyWorkerRange(String),
    /// The range of [total slots](super::ClusterBuilder::total_slots) has its minimum above its maximum.
    #[error("the minimum of the total slots is above their maximum")]
    EmptySlotRange,
}
