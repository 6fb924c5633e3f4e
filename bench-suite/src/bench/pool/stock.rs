//! A filled pool on a real clock, which one workload hands on to the next.
//!
//! Filling takes longer than most measurements, so within a round a subject is filled once.

use std::marker::PhantomData;
use std::time::{Duration, Instant};

use anyhow::Result;
use slotwheel::time::Clock;

use super::subject::SlotPool;
use crate::bench::sample::Setting;

/// An older pool is not handed on, lest its slots begin to expire.
const SHELF_LIFE: Duration = Duration::from_secs(15);

pub(super) struct Stock<P: SlotPool, C> {
    pub(super) pool: P,
    pub(super) driver: P::Driver,
    size: usize,
    begun: Instant,
    clock: PhantomData<C>,
}

impl<P: SlotPool, C: Clock + Default> Stock<P, C> {
    pub(super) fn fill(size: usize) -> Result<Self> {
        let begun = Instant::now();
        let (pool, driver) = P::filled(size, C::default())?;
        Ok(Self { pool, driver, size, begun, clock: PhantomData })
    }

    /// The pool that the last workload left, if it is of this kind, or else a new one.
    pub(super) fn obtain(setting: &Setting<'_>) -> Result<Self> {
        let left = setting.leftover.take().and_then(|left| left.downcast::<Self>().ok());
        let usable =
            left.filter(|left| left.size == setting.size && left.begun.elapsed() < SHELF_LIFE);
        usable.map_or_else(|| Self::fill(setting.size), |stock| Ok(*stock))
    }

    /// Checks a pool whose leases have all ended, and hands it on unless slots have `expired`.
    pub(super) fn finish(mut self, setting: &Setting<'_>, mut expired: Vec<u64>) -> Result<()> {
        self.pool.poll_fully(&mut self.driver, &mut expired);
        if setting.first_round {
            self.pool.audit(setting.size, &expired)?;
        }
        if expired.is_empty() {
            self.hand_on(setting);
        }
        Ok(())
    }

    pub(super) fn hand_on(self, setting: &Setting<'_>) {
        setting.leftover.set(Some(Box::new(self)));
    }
}
