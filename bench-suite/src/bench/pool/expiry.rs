//! `idle-check`, `expire`, `expire-all` and `upkeep`. All but the first move the clock themselves.

use std::hint::black_box;
use std::mem;
use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;
use slotwheel::time::{Clock, ManualClock, Timestamp};

use super::stock::Stock;
use super::subject::{SlotPool, idle_timeout};
use crate::bench::sample::{Sample, Setting, figures, mean_nanos, nanos, timed};

const SECOND: Duration = Duration::from_secs(1);

fn expect_none_due<P: SlotPool>(pool: &P, driver: &mut P::Driver) -> Result<()> {
    let mut expired = Vec::new();
    pool.poll_fully(driver, &mut expired);
    ensure!(expired.is_empty(), "{} slots expired early", expired.len());
    Ok(())
}

pub(crate) fn idle_check<P: SlotPool, C: Clock + Default>(setting: &Setting<'_>) -> Result<Sample> {
    let mut stock = Stock::<P, C>::obtain(setting)?;
    let (pool, driver) = (&stock.pool, &mut stock.driver);
    expect_none_due(pool, driver)?;
    let mut expired = Vec::new();
    let mean = mean_nanos(setting.period, || {
        let is_done = pool.check(black_box(&mut *driver), &mut expired);
        ensure!(is_done && expired.is_empty(), "a poll found work although none was due");
        Ok(())
    })?;
    stock.hand_on(setting);
    Ok(figures(1, [("ns_per_op", mean)]))
}

pub(crate) fn expire<P: SlotPool>(setting: &Setting<'_>) -> Result<Sample> {
    let (clock, timeout, mut rng) =
        (ManualClock::new(), idle_timeout(setting.size), Rng::with_seed(1));
    let (pool, mut driver) = P::filled(setting.size, clock.clone())?;
    let mut leases = pool.take_many(setting.size)?;
    // A timeout passes while all are held, so that no timer is left from the offers.
    clock.advance(timeout + SECOND);
    expect_none_due(&pool, &mut driver)?;
    let random_lease = |_| leases.swap_remove(rng.usize(..leases.len()));
    let early: Vec<_> = (0..(setting.size / 100).max(1)).map(random_lease).collect();
    let mut due: Vec<_> = early.iter().map(P::id).collect();
    for group in [early, leases] {
        group.into_iter().for_each(|lease| pool.release(lease));
        expect_none_due(&pool, &mut driver)?;
        clock.advance(timeout / 2 - SECOND);
    }
    expect_none_due(&pool, &mut driver)?;
    clock.advance(3 * SECOND);

    let mut expired = due.clone();
    expired.clear();
    let ((), time) = timed(|| while !pool.check(&mut driver, &mut expired) {});
    due.sort_unstable();
    expired.sort_unstable();
    ensure!(expired == due, "the {} expired slots are not the {} due", expired.len(), due.len());
    Ok(figures(1, [("ns_per_op", nanos(time))]))
}

pub(crate) fn expire_all<P: SlotPool>(setting: &Setting<'_>) -> Result<Sample> {
    let (size, clock) = (setting.size, ManualClock::new());
    let (pool, mut driver) = P::filled(size, clock.clone())?;
    clock.advance(idle_timeout(size) - SECOND);
    expect_none_due(&pool, &mut driver)?;
    clock.advance(2 * SECOND);

    // Filled once, so that its pages are not first touched while the stopwatch runs.
    let mut expired = vec![u64::MAX; size];
    expired.clear();
    let (mut total, mut longest, mut is_done) = (Duration::ZERO, Duration::ZERO, false);
    while !is_done {
        let pause;
        (is_done, pause) = timed(|| pool.check(&mut driver, &mut expired));
        (total, longest) = (total + pause, longest.max(pause));
    }
    ensure!(expired.len() == size, "{} of {size} slots expired", expired.len());
    pool.audit(size, &expired)?;
    Ok(figures(1, [("ns_per_op", nanos(total) / size as f64), ("max_pause_ns", nanos(longest))]))
}

/// All slots start out held. A tenth churns throughout, one slot a tick. The others are released
/// evenly over eight timeouts, and left to expire.
pub(crate) fn upkeep<P: SlotPool>(setting: &Setting<'_>) -> Result<Sample> {
    const NOT_FREE: u32 = u32::MAX;
    let (size, clock, mut rng) = (setting.size, ManualClock::new(), Rng::with_seed(1));
    let (timeout, kept) = (idle_timeout(size).as_millis() as u64, size.div_ceil(10));
    let (shed_by, end) = (8 * timeout, 10 * timeout);
    let (pool, mut driver) = P::filled(size, clock.clone())?;
    let mut held = pool.take_many(size)?;
    let (mut due, mut expired) = (vec![NOT_FREE; size], Vec::with_capacity(size));
    let (mut total, mut longest, mut late) = (Duration::ZERO, Duration::ZERO, 0);

    for now in 1..=end {
        clock.advance_to(Timestamp::from_millis(now));
        let wanted = kept + ((size - kept) as u64 * shed_by.saturating_sub(now) / shed_by) as usize;
        held.swap(rng.usize(..kept), wanted - 1);
        for lease in held.drain(wanted - 1..) {
            due[P::id(&lease) as usize] = (now + timeout) as u32;
            pool.release(lease);
        }
        let lease = pool.take()?;
        due[P::id(&lease) as usize] = NOT_FREE;
        held.push(lease);

        let (earlier, mut is_done) = (expired.len(), false);
        while !is_done {
            let pause;
            (is_done, pause) = timed(|| pool.poll(&mut driver, &mut expired));
            (total, longest) = (total + pause, longest.max(pause));
        }
        for &id in &expired[earlier..] {
            let due = u64::from(mem::replace(&mut due[id as usize], NOT_FREE));
            ensure!(due <= now, "slot {id} expired early or while held");
            late = late.max(now - due);
        }
    }

    // A slot that should have gone by now and has not is late too.
    let late = due.iter().map(|&due| end.saturating_sub(due.into())).fold(late, u64::max);
    held.into_iter().for_each(|lease| pool.release(lease));
    pool.audit(size, &expired)?;
    let (total, longest, late) = (nanos(total) / 1e6, nanos(longest), late as f64);
    Ok(figures(1, [("total_ms", total), ("max_pause_ns", longest), ("max_late_ms", late)]))
}
