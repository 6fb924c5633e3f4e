//! How the host describes workers.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::{Registration, Resources};

/// What a worker has, for [`Cluster::add_worker`](super::Cluster::add_worker).
///
/// ```
/// use slotwheel::Resources;
/// use slotwheel::cluster::WorkerSpec;
///
/// let capacity = Resources::new().with_cpu_millis(64_000).with_devices("gpu", 8);
/// let spec = WorkerSpec::new(capacity).default_slots(8).label("model", "A10");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct WorkerSpec {
    pub(super) capacity: Resources,
    pub(super) default_slots: u32,
    pub(super) labels: BTreeMap<String, String>,
    pub(super) registration: Registration,
    pub(super) kind: Option<String>,
    pub(super) launch: Option<Launch>,
}

impl WorkerSpec {
    /// A worker with this capacity, all of which is its default slot.
    pub fn new(capacity: Resources) -> Self {
        let (labels, registration, kind, launch) = Default::default();
        Self { capacity, default_slots: 1, labels, registration, kind, launch }
    }

    /// Makes its default slot, which [`Unknown`](crate::Profile::Unknown) gets, one of so many equal parts.
    pub fn default_slots(mut self, slots: u32) -> Self {
        self.default_slots = slots;
        self
    }

    /// Adds a label, for [constraints](crate::Constraint), arrangements and strategies.
    pub fn label(mut self, label: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(label.into(), value.into());
        self
    }

    /// Sets its attempt, its epoch and its machine. Labels set there are added to its own.
    pub fn registration(mut self, registration: Registration) -> Self {
        self.labels.extend(registration.labels().clone());
        self.registration = registration;
        self
    }

    /// Counts it as one of a [`Kind`], so that it is stopped when it is idle.
    pub fn kind(mut self, name: impl Into<String>) -> Self {
        self.kind = Some(name.into());
        self
    }

    /// Says which [start](super::ClusterEvent::Start) it answers, so that the cluster stops waiting for
    /// that. The event's own `spec` has this and the [`kind`](Self::kind) already; set both for a worker
    /// that describes itself.
    pub fn launch(mut self, launch: Launch) -> Self {
        self.launch = Some(launch);
        self
    }
}

/// A kind of worker that the host can start, for [`Cluster::elastic`](super::Cluster::elastic).
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Kind {
    pub(super) name: String,
    pub(super) spec: WorkerSpec,
    pub(super) workers: RangeInclusive<usize>,
}

impl Kind {
    /// The cluster keeps the number of such `workers` in this range, those on their way included.
    pub fn new(name: impl Into<String>, spec: WorkerSpec, workers: RangeInclusive<usize>) -> Self {
        let name = name.into();
        Self { spec: spec.kind(&name), name, workers }
    }
}

/// Names one [start](super::ClusterEvent::Start) of a worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(transparent))]
pub struct Launch(pub(super) u64);
