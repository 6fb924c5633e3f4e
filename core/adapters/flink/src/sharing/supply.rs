//! The pool of permits.

use std::time::Duration;

use slotwheel::flink::Config;
use slotwheel::time::ManualClock;
use slotwheel::{
    Client, ClientOptions, Driver, Pool, ProfileRef, Registration, Resources, WorkerRef,
};

use crate::error::Result;

pub(super) struct Supply {
    pool: Pool,
    driver: Driver,
    permit: ProfileRef,
    source: WorkerRef,
    len: usize,
}

impl Supply {
    /// It has no permits, and none of the queues' limits yet.
    pub(super) fn new(config: &Config, clock: &ManualClock) -> Result<Self> {
        let (pool, mut driver) = Pool::builder()
            .clock(clock.clone())
            .preemption_grace(config.preemption_grace().unwrap_or(Duration::MAX))
            // Flink has timeouts of its own for all of these.
            .idle_timeout(Duration::MAX)
            .request_timeout(Duration::MAX)
            .heartbeat_timeout(Duration::MAX)
            .queue_limit(usize::MAX)
            .shards(1)
            .build()?;
        let permit = pool.profile(Resources::new().with_extra("permit", 1))?;
        let source = driver.register(0, Registration::new())?;
        Ok(Self { pool, driver, permit, source, len: 0 })
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn grow_to(&mut self, len: usize) {
        let permits = (self.len..len).map(|id| (id as u64, ()));
        self.driver.offer(self.source, &self.permit, permits).expect("the pool takes any offer");
        self.len = self.len.max(len);
    }

    pub(super) fn set_queues(&mut self, config: &Config) -> Result<()> {
        Ok(self.driver.set_queues(config.queues()?)?)
    }

    /// A client with the default options, and the profile that it asks for.
    pub(super) fn client(&self, queue: &str) -> Result<(Client, ProfileRef)> {
        Ok((self.pool.client_in(queue, ClientOptions::new())?, self.permit.clone()))
    }

    /// Answers all that the clients have done.
    pub(super) fn poll(&mut self) {
        loop {
            self.driver.poll(usize::MAX).for_each(drop);
            if !self.driver.has_work() {
                return;
            }
        }
    }
}
