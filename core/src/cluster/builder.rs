//! Making a cluster.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::agenda::Agenda;
use super::books::Books;
use super::choice::{BestFit, WorkerChoice};
use super::error::ClusterError;
use super::event::{ClusterHost, WorkerName};
use super::front::Cluster;
use super::link::Link;
use super::scaling::{Limits, Scaling};
use super::spec::Kind;
use super::steps::Parts;
use crate::placement::{DefaultPlacement, Placement};
use crate::{Pool, PoolBuilder};

/// The settings of a new cluster, from [`Cluster::fixed`] or [`Cluster::elastic`]. For each timeout,
/// [`Duration::MAX`] means never.
#[must_use]
pub struct ClusterBuilder<W = u64, C = BestFit, P = DefaultPlacement> {
    pool: PoolBuilder<ClusterHost<W>, P>,
    choice: C,
    settings: Settings,
}

#[derive(Debug)]
struct Settings {
    kinds: Vec<Kind>,
    limits: Limits,
    cuts_to_measure: bool,
}

impl Cluster {
    /// Begins a cluster whose workers the host adds and removes. They need send no heartbeats, and an idle
    /// slot stays until its room is needed.
    ///
    /// Once it has a worker, a request that none could hold [fails](crate::RequestError::Impossible). So add
    /// the workers first.
    pub fn fixed() -> ClusterBuilder {
        Self::elastic([]).pool(|pool| pool.idle_timeout(Duration::MAX))
    }

    /// Begins a cluster that has the host start and stop workers of these `kinds`. A slot that no worker
    /// has room for gets one of the first kind that it fits. Workers need send no heartbeats, and idle
    /// slots go at the pool's timeout.
    pub fn elastic(kinds: impl IntoIterator<Item = Kind>) -> ClusterBuilder {
        let (start_timeout, idle_timeout) = (Duration::from_mins(5), Duration::from_secs(30));
        let limits = Limits { slots: 0..=u64::MAX, start_timeout, idle_timeout };
        let settings =
            Settings { kinds: kinds.into_iter().collect(), limits, cuts_to_measure: true };
        let pool = Pool::builder().heartbeat_timeout(Duration::MAX).host();
        ClusterBuilder { pool, choice: BestFit, settings }
    }
}

impl<W: WorkerName, C: WorkerChoice, P: Placement> ClusterBuilder<W, C, P> {
    /// Sets the type of the workers' ids.
    pub fn worker_ids<V: WorkerName>(self) -> ClusterBuilder<V, C, P> {
        ClusterBuilder { pool: self.pool.host(), choice: self.choice, settings: self.settings }
    }

    /// Sets the strategy that chooses a slot's worker. The default is [`BestFit`].
    pub fn choice<D: WorkerChoice>(self, choice: D) -> ClusterBuilder<W, D, P> {
        ClusterBuilder { pool: self.pool, choice, settings: self.settings }
    }

    /// Changes the settings of its pool, such as the clock, heartbeats and preemption.
    pub fn pool<Q: Placement>(
        self,
        change: impl FnOnce(PoolBuilder<ClusterHost<W>, P>) -> PoolBuilder<ClusterHost<W>, Q>,
    ) -> ClusterBuilder<W, C, Q> {
        ClusterBuilder { pool: change(self.pool), choice: self.choice, settings: self.settings }
    }

    /// Cuts only default slots, as many as the pool says are missing for
    /// [`Unknown`](crate::Profile::Unknown), and leaves it to the pool to divide them. Its mode, its placement and all of its rule for queues then apply.
    pub fn default_slots_only(mut self) -> Self {
        self.settings.cuts_to_measure = false;
        self
    }

    /// Starts and stops workers only so that their default slots, all together, stay in this range.
    pub fn total_slots(mut self, slots: RangeInclusive<usize>) -> Self {
        self.settings.limits.slots = *slots.start() as u64..=*slots.end() as u64;
        self
    }

    /// Sets how long a worker that is to be started is counted on. The default is 5 min.
    pub fn start_timeout(mut self, timeout: Duration) -> Self {
        self.settings.limits.start_timeout = timeout;
        self
    }

    /// Sets how long a worker of a kind may have no slot before it is stopped. The default is 30 s.
    pub fn worker_idle_timeout(mut self, timeout: Duration) -> Self {
        self.settings.limits.idle_timeout = timeout;
        self
    }

    /// Makes the pool and the cluster, which has no worker yet.
    #[allow(clippy::type_complexity, reason = "a pair reads better than an alias for it")]
    pub fn build(self) -> Result<(Pool<ClusterHost<W>, P>, Cluster<W, C, P>), ClusterError> {
        let Self { pool, choice, settings: Settings { kinds, limits, cuts_to_measure } } = self;
        if limits.slots.is_empty() {
            return Err(ClusterError::EmptySlotRange);
        }
        let (mut books, mut described) = (Books::new(), Vec::<(Kind, _)>::new());
        for kind in kinds {
            if described.iter().any(|(other, _)| other.name == kind.name) {
                return Err(ClusterError::SameName(kind.name));
            } else if kind.workers.is_empty() {
                return Err(ClusterError::EmptyWorkerRange(kind.name));
            }
            match books.fleet.describe(&kind.spec) {
                Ok(facts) => described.push((kind, facts)),
                Err(error) => return Err(ClusterError::Kind(kind.name, error)),
            }
        }

        let (pool, mut driver) = if cuts_to_measure { pool.desk() } else { pool }.build()?;
        let grace = driver.desk().map(|desk| desk.preemption_grace());
        #[cfg(feature = "metrics")]
        if let Some(meter) = driver.meter() {
            meter.join_cluster();
        }
        let parts = Parts {
            books,
            scaling: Scaling::new(described, limits),
            agenda: Agenda::default(),
            now: driver.now(),
            link: Link::new(pool.clone(), driver),
            choice,
            grace: grace.flatten(),
            missing: grace.is_none().then_some(0),
        };
        Ok((pool, Cluster::new(parts)))
    }
}

impl<W, C, P> fmt::Debug for ClusterBuilder<W, C, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ClusterBuilder").field(&self.settings).field(&self.pool).finish()
    }
}
