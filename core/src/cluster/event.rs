//! What a cluster tells the host, and what its slots carry.

use std::fmt::Debug;
use std::hash::Hash;
use std::sync::Arc;

use super::spec::{Launch, WorkerSpec};
use crate::{Event, Obstacle, ProfileRef, Resources};

/// What can name a worker. Any type with these traits does.
pub trait WorkerName: Clone + Eq + Hash + Debug + Send + Sync + 'static {}

impl<T: Clone + Eq + Hash + Debug + Send + Sync + 'static> WorkerName for T {}

/// The [`Host`](crate::Host) of a cluster's pool. The cluster numbers the slots itself.
pub type ClusterHost<W = u64> = (W, u64, Cut);

/// What a slot has of its worker. It is the [payload](crate::Lease::payload) of a lease.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cut {
    pub(super) resources: Arc<Resources>,
    /// By kind of device.
    pub(super) devices: Box<[(String, Vec<u32>)]>,
    pub(super) number: u32,
}

impl Cut {
    /// What was asked for, or for [`Unknown`](crate::Profile::Unknown) the worker's default slot.
    pub fn resources(&self) -> &Resources {
        &self.resources
    }

    /// Which of the worker's devices of this kind it has, or has a share of. They count from zero.
    pub fn devices(&self, name: &str) -> &[u32] {
        self.devices.iter().find(|kind| kind.0 == name).map_or(&[], |kind| &kind.1)
    }

    /// A small number, from zero, that no other slot of its worker has. It is reused.
    pub fn number(&self) -> u32 {
        self.number
    }
}

/// Something for the host to do or to know, from [`Cluster::poll`](super::Cluster::poll).
#[derive(Debug)]
#[non_exhaustive]
pub enum ClusterEvent<W: WorkerName = u64> {
    /// One of the pool's. A slot that is returned or lost has been merged back already.
    Pool(Event<ClusterHost<W>>),
    /// A slot has been cut, and may be leased already. The slots whose room it takes have been
    /// returned before.
    #[non_exhaustive]
    Cut {
        /// Its id.
        id: u64,
        /// The host's id of its worker.
        worker_id: W,
        /// What it has.
        cut: Cut,
    },
    /// Start a worker, and [add](super::Cluster::add_worker) it with this `spec` when it is there.
    #[non_exhaustive]
    Start {
        /// Names this start.
        launch: Launch,
        /// The name of its kind.
        kind: String,
        /// The kind's, marked with the launch. Labels and a registration may be added.
        spec: Box<WorkerSpec>,
    },
    /// A worker has not come in time, and is no longer counted on. Call its start off.
    #[non_exhaustive]
    GiveUp {
        /// Names that start.
        launch: Launch,
    },
    /// A worker was idle, and has been removed. Stop it.
    #[non_exhaustive]
    Stop {
        /// The host's id of it.
        worker_id: W,
    },
    /// Slots have been declared or are to be kept warm that no worker could hold. A request for
    /// such slots [fails](crate::RequestError::Impossible) instead.
    #[non_exhaustive]
    Impossible {
        /// Their profile.
        profile: ProfileRef,
        /// What rules them out.
        obstacle: Obstacle,
    },
}
