//! slotwheel's pool as a subject.

use std::time::Duration;

use anyhow::Result;
use slotwheel::placement::{DefaultPlacement, Placement};
use slotwheel::time::Clock;
use slotwheel::{
    DefaultHost, Driver, Event, Lease, Mode, Pool, PoolBuilder, ProfileRef, Registration,
    Resources, SlotRef, WorkerRef,
};

use super::subject::{Reserving, SlotPool, idle_timeout};
use crate::bench::sample::POLL_BUDGET;

const SLOTS_PER_WORKER: usize = 8;
/// Every worker's heartbeat timer is armed, but no workload lasts long enough to need a beat.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

/// A pool with its driver, and the one profile that its slots have.
pub(crate) struct Cluster<P: Placement = DefaultPlacement> {
    pub(crate) pool: Pool<DefaultHost, P>,
    pub(crate) driver: Driver<DefaultHost, P>,
    pub(crate) profile: ProfileRef,
}

impl<P: Placement> Cluster<P> {
    pub(crate) fn new(builder: PoolBuilder<DefaultHost, P>) -> Result<Self> {
        let builder = builder.heartbeat_timeout(HEARTBEAT_TIMEOUT);
        let (pool, driver) = builder.build()?;
        let profile = pool.profile(Resources::new().with_cpu_millis(1000))?;
        Ok(Self { pool, driver, profile })
    }

    /// Registers workers that offer the slots `0..size` between them.
    pub(crate) fn fill(
        &mut self,
        size: usize,
        registration: impl Fn(u64) -> Registration,
    ) -> Result<Vec<WorkerRef>> {
        self.driver.set_idle_timeout(idle_timeout(size));
        let begun = self.pool.now();
        let mut workers = Vec::with_capacity(size.div_ceil(SLOTS_PER_WORKER));
        for (number, first) in (0..).zip((0..size).step_by(SLOTS_PER_WORKER)) {
            let worker = self.driver.register(number, registration(number))?;
            let ids = first..size.min(first + SLOTS_PER_WORKER);
            self.driver.offer(worker, &self.profile, ids.map(|id| (id as u64, ())))?;
            workers.push(worker);
        }
        // On a machine so slow that filling took a good part of the timeout, the first slots
        // would expire before the workload is over.
        let filling = self.pool.now().duration_since(begun);
        if 8 * filling > idle_timeout(size) {
            self.driver.set_idle_timeout(8 * filling);
        }
        self.settle();
        Ok(workers)
    }

    /// Polls until the driver has no work, and drops its events.
    #[inline]
    pub(crate) fn settle(&mut self) {
        while self.driver.has_work() {
            self.driver.poll(POLL_BUDGET).for_each(drop);
        }
    }
}

/// With `DECLARED`, all slots are offered to meet a demand, which then falls by half.
pub(crate) struct Slotwheel<const DECLARED: bool = false> {
    pool: Pool,
    profile: ProfileRef,
}

impl<const DECLARED: bool> SlotPool for Slotwheel<DECLARED> {
    type Lease<'a> = Lease<'a>;
    type Driver = Driver;

    fn filled(size: usize, clock: impl Clock) -> Result<(Self, Driver)> {
        let mode = if DECLARED { Mode::Declared } else { Mode::OnRequest };
        let mut cluster = Cluster::new(Pool::builder().mode(mode).clock(clock))?;
        if DECLARED {
            cluster.driver.set_demand(&cluster.profile, size);
        }
        cluster.fill(size, |_| Registration::new())?;
        if DECLARED {
            cluster.driver.set_demand(&cluster.profile, size / 2);
            cluster.settle();
        }
        let Cluster { pool, driver, profile } = cluster;
        Ok((Self { pool, profile }, driver))
    }

    #[inline]
    fn acquire(&self) -> Option<Lease<'_>> {
        self.pool.try_acquire(&self.profile)
    }

    #[inline]
    fn release(&self, _lease: Lease<'_>) {}

    #[inline]
    fn id(lease: &Lease<'_>) -> u64 {
        *lease.id()
    }

    #[inline]
    fn poll(&self, driver: &mut Driver, expired: &mut Vec<u64>) -> bool {
        for event in driver.poll(POLL_BUDGET) {
            if let Event::Returned(slot) = event {
                expired.push(slot.id);
            }
        }
        !driver.has_work()
    }
}

impl<const DECLARED: bool> Reserving for Slotwheel<DECLARED> {
    type Name = SlotRef;

    fn name(&self, id: u64) -> Option<SlotRef> {
        self.pool.find(&id)
    }

    #[inline]
    fn reserve(&self, slot: SlotRef) -> Option<Lease<'_>> {
        self.pool.reserve(slot).ok()
    }
}
