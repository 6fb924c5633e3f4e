//! `hot`, `idle-check` and `timers` with a fixed number of operations.

use std::hint::black_box;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use slotwheel::placement::{DefaultPlacement, Placement};
use slotwheel::{DefaultHost, Driver, Pool, Profile, ProfileRef, Registration};
use slotwheel_timer::{Polled, Wheel};

use crate::callgrind::counted;

pub(crate) const OPERATIONS: u64 = 200_000;
pub(crate) const SLOTS: u64 = 10_000;

pub(crate) type Filled<P> = (Pool<DefaultHost, P>, Driver<DefaultHost, P>, ProfileRef);

pub(crate) fn filled<P: Placement>(placement: P) -> Result<Filled<P>> {
    // Nothing may fall due, however slowly callgrind runs.
    let day = Duration::from_secs(24 * 60 * 60);
    let builder = Pool::builder().placement(placement).idle_timeout(day).heartbeat_timeout(day);
    let (pool, mut driver) = builder.build()?;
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
    let pair = |_| black_box(&pool).try_acquire(&profile).map(drop).context("no slot");
    counted(&mut || (0..OPERATIONS).try_for_each(pair))?;
    Ok(OPERATIONS)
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
