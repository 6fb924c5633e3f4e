//! What the pool workloads ask of a subject, and the checks that apply to all of them.

use std::mem;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use slotwheel::time::Clock;

/// 50 s, and beyond ten million slots longer in proportion, so that none expires while the pool
/// is still being filled.
pub(crate) fn idle_timeout(size: usize) -> Duration {
    Duration::from_secs((size as u64 / 200_000).max(50))
}

/// A pool of slots numbered from zero.
pub(crate) trait SlotPool: Sized + Sync + 'static {
    type Lease<'a>: Send
    where
        Self: 'a;
    /// Whatever only the polling thread needs.
    type Driver;

    /// A pool with `size` free slots, each filed for expiry.
    fn filled(size: usize, clock: impl Clock) -> Result<(Self, Self::Driver)>;
    fn acquire(&self) -> Option<Self::Lease<'_>>;
    fn release(&self, lease: Self::Lease<'_>);
    fn id(lease: &Self::Lease<'_>) -> u64;

    /// Appends expired slots to `expired`, within the poll budget as far as the subject can bound
    /// its work, and says whether that was all.
    fn poll(&self, driver: &mut Self::Driver, expired: &mut Vec<u64>) -> bool;

    /// As `poll`, but a subject that checks only now and then does so now.
    #[inline]
    fn check(&self, driver: &mut Self::Driver, expired: &mut Vec<u64>) -> bool {
        self.poll(driver, expired)
    }

    /// Runs a thread's share of a workload in whatever context the subject needs.
    fn on_thread<R>(&self, work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn take(&self) -> Result<Self::Lease<'_>> {
        self.acquire().context("the pool gave no slot although one was free")
    }

    fn take_many(&self, count: usize) -> Result<Vec<Self::Lease<'_>>> {
        let mut leases = Vec::with_capacity(count);
        for _ in 0..count {
            leases.push(self.take()?);
        }
        Ok(leases)
    }

    fn poll_fully(&self, driver: &mut Self::Driver, expired: &mut Vec<u64>) {
        while !self.poll(driver, expired) {}
    }

    /// With no lease out, checks that each slot is either in `expired` or free, and only once.
    fn audit(&self, size: usize, expired: &[u64]) -> Result<()> {
        let free = self.on_thread(|| self.take_many(size.saturating_sub(expired.len())));
        let free = free.context("slots were lost")?;
        let mut seen = vec![false; size];
        for id in free.iter().map(Self::id).chain(expired.iter().copied()) {
            let seen = seen.get_mut(id as usize).context("a slot was replaced by a new one")?;
            ensure!(!mem::replace(seen, true), "slot {id} is there twice");
        }
        free.into_iter().for_each(|lease| self.release(lease));
        Ok(())
    }
}

/// A pool from which a named slot can be taken.
pub(crate) trait Reserving: SlotPool {
    /// How a host remembers a slot.
    type Name: Copy;

    fn name(&self, id: u64) -> Option<Self::Name>;
    fn reserve(&self, name: Self::Name) -> Option<Self::Lease<'_>>;
}
