//! Workloads of `bench`, with a fixed number of operations.

use std::hint::black_box;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use slotwheel::placement::{DefaultPlacement, Placement};
use slotwheel::time::ManualClock;
use slotwheel::{DefaultHost, Driver, Pool, PoolBuilder, Profile, ProfileRef, Registration};
use slotwheel_timer::{Polled, Wheel};

use crate::callgrind::counted;

pub(crate) const OPERATIONS: u64 = 200_000;
pub(crate) const SLOTS: u64 = 10_000;

/// The idle timeout. On a real clock nothing falls due, however slowly callgrind runs.
const DAY: Duration = Duration::from_hours(24);

pub(crate) type Filled<P> = (Pool<DefaultHost, P>, Driver<DefaultHost, P>, ProfileRef);

pub(crate) fn filled<P: Placement>(placement: P) -> Result<Filled<P>> {
    fill(Pool::builder().placement(placement))
}

fn fill<P: Placement>(builder: PoolBuilder<DefaultHost, P>) -> Result<Filled<P>> {
    let (pool, mut driver) = builder.idle_timeout(DAY).heartbeat_timeout(100 * DAY).build()?;
    let profile = pool.profile(Profile::Any)?;
    for first in (0..SLOTS).step_by(8) {
        let worker = driver.register(first, Registration::new())?;
        driver.offer(worker, &profile, (first..first + 8).map(|id| (id, ())))?;
    }
    driver.poll(usize::MAX).for_each(drop);
    Ok((pool, driver, profile))
}

pub(crate) fn hot() -> Result<u64> {
    let (pool, _driver, profile) = filled(DefaultPlacement::default())?;
    let pair = |_| {
        black_box(&pool)
            .try_acquire(&profile)
            .map(|lease| _ = black_box(*lease.id()))
            .context("no slot")
    };
    counted(&mut || (0..OPERATIONS).try_for_each(pair))?;
    Ok(OPERATIONS)
}

pub(crate) fn churn() -> Result<u64> {
    in_bursts_of(1)
}

pub(crate) fn burst() -> Result<u64> {
    in_bursts_of(32)
}

pub(crate) fn wave() -> Result<u64> {
    in_bursts_of(500)
}

/// Holds a tenth of the slots, and replaces so many at a time.
fn in_bursts_of(length: usize) -> Result<u64> {
    let (pool, _driver, profile) = filled(DefaultPlacement::default())?;
    let mut held = Vec::from_iter((0..SLOTS / 10).map(|_| pool.try_acquire(&profile)));
    let mut rng = Rng::with_seed(1);
    rng.shuffle(&mut held);
    counted(&mut || {
        for _ in 0..OPERATIONS / length as u64 {
            let start = rng.usize(..=held.len() - length);
            let burst = &mut held[start..start + length];
            burst.iter_mut().for_each(|place| *place = None);
            for place in burst {
                *place = black_box(&pool).try_acquire(&profile);
                black_box(*place.as_ref().context("no slot")?.id());
            }
        }
        Ok(())
    })?;
    Ok(OPERATIONS)
}

/// For each slot that goes. They are a random tenth, and the others were used half a timeout later.
pub(crate) fn expire() -> Result<u64> {
    let clock = ManualClock::new();
    let (pool, mut driver, profile) = fill(Pool::builder().clock(clock.clone()))?;
    let mut held = Vec::from_iter(std::iter::from_fn(|| pool.try_acquire(&profile)));
    Rng::with_seed(1).shuffle(&mut held);
    // The first timeout passes while all are held, so that no timer is left from the offers.
    for (kept, wait) in [(SLOTS, 2 * DAY), (SLOTS - SLOTS / 10, DAY / 2), (0, DAY / 4)] {
        held.truncate(kept as usize);
        clock.advance(wait);
        ensure!(driver.poll(usize::MAX).len() == 0, "a slot expired early");
    }
    clock.advance(DAY / 2);
    counted(&mut || {
        let expired = driver.poll(usize::MAX).count() as u64;
        ensure!(expired == SLOTS / 10, "{expired} slots expired");
        Ok(())
    })?;
    Ok(SLOTS / 10)
}

pub(crate) fn idle_check() -> Result<u64> {
    let (_pool, mut driver, _) = filled(DefaultPlacement::default())?;
    counted(&mut || {
        let events: usize = (0..OPERATIONS).map(|_| black_box(&mut driver).poll(4096).len()).sum();
        ensure!(events == 0, "something was due");
        Ok(())
    })?;
    Ok(OPERATIONS)
}

pub(crate) fn timers() -> Result<u64> {
    const SPAN: u64 = 50_000;
    let mut rng = Rng::with_seed(1);
    counted(&mut || {
        let mut wheel = Wheel::new();
        let keys: Vec<_> =
            (0..OPERATIONS as u32).map(|n| wheel.insert(rng.u64(1..=SPAN), n)).collect();
        keys.iter().step_by(4).for_each(|&key| _ = wheel.rearm(key, rng.u64(1..=SPAN)));
        keys.iter().skip(1).step_by(4).for_each(|&key| _ = wheel.cancel(key));
        let (mut fired, mut budget) = (0, usize::MAX);
        for now in 0..=SPAN {
            while let Polled::Fired { payload, .. } = wheel.poll(now, &mut budget) {
                black_box(payload);
                fired += 1;
            }
        }
        ensure!(fired == OPERATIONS / 4 * 3, "{fired} timers fired");
        Ok(())
    })?;
    Ok(OPERATIONS)
}
