//! What stands between the workers and the pool: the test's own offers, or a cluster.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::task::Waker;

use fastrand::Rng;
use slotwheel::time::Timestamp;
use slotwheel::{
    DefaultHost, Driver, Event, Pool, PoolBuilder, RegisterError, Registration, WorkerRef,
};

use crate::fleet::Worker;
use crate::site::Site;
use crate::traps::Spy;

pub(crate) type Host<M> = (u64, u64, <M as Manager>::Payload);

pub(crate) trait Manager: DerefMut<Target = Driver<Host<Self>, Spy>> + Sized {
    type Payload: Send + Sync + 'static;
    /// Whether it cuts the slots, and decides who is served.
    const CUTS: bool;

    fn build(
        builder: PoolBuilder<DefaultHost, Spy>,
        waker: &Waker,
        rng: &mut Rng,
    ) -> (Pool<Host<Self>, Spy>, Self);

    /// What the test offers a slot with, if it offers any.
    fn payload(counted: &Arc<()>) -> Option<Self::Payload>;

    fn add(
        &mut self,
        worker: &Worker,
        registration: Registration,
    ) -> Result<WorkerRef, RegisterError>;

    fn events(&mut self, budget: usize) -> Vec<Event<Host<Self>>>;

    fn is_busy(&self) -> bool;

    fn deadline(&self) -> Option<Timestamp>;

    /// Recounts its records.
    fn recount(&self);

    /// What a worker's label says that it serves.
    fn serves(&self, _worker: u64) -> &str {
        "all"
    }

    /// A fault of its own, or in the calm the end of those.
    fn strike(_: &mut Site<'_, Self>) {}

    /// Its own checks, after every step.
    fn audit(_: &Site<'_, Self>) {}
}

/// The workers offer their slots themselves. Every payload is a clone of one `Arc`, whose count shows a leak
/// or a double drop.
pub(crate) struct Offers(Driver<Host<Self>, Spy>);

impl Manager for Offers {
    type Payload = Arc<()>;
    const CUTS: bool = false;

    fn build(
        builder: PoolBuilder<DefaultHost, Spy>,
        waker: &Waker,
        _: &mut Rng,
    ) -> (Pool<Host<Self>, Spy>, Self) {
        let (pool, mut driver) = builder.host().build().unwrap();
        driver.set_waker(waker);
        (pool, Self(driver))
    }

    fn payload(counted: &Arc<()>) -> Option<Arc<()>> {
        Some(Arc::clone(counted))
    }

    fn add(
        &mut self,
        worker: &Worker,
        registration: Registration,
    ) -> Result<WorkerRef, RegisterError> {
        self.register(worker.id, registration)
    }

    fn events(&mut self, budget: usize) -> Vec<Event<Host<Self>>> {
        self.poll(budget).collect()
    }

    fn is_busy(&self) -> bool {
        self.has_work()
    }

    fn deadline(&self) -> Option<Timestamp> {
        self.next_deadline()
    }

    fn recount(&self) {
        self.check();
    }
}

impl Deref for Offers {
    type Target = Driver<Host<Self>, Spy>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Offers {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
