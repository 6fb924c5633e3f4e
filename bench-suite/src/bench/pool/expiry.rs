//! `idle-check`, `expire` and `upkeep`. The last two move the clock themselves.

use std::hint::black_box;
use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;
use slotwheel::time::{Clock, ManualClock, Timestamp};

use super::subject::{IDLE_TIMEOUT, Restoring, SlotPool};
use crate::bench::sample::{Sample, Setting, figures, mean_nanos, nanos, timed};

const TIMEOUT_TICKS: u64 = IDLE_TIMEOUT.as_millis() as u64;
const SECOND: Duration = Duration::from_secs(1);

/// Takes every slot, lets a timeout pass so that the pool has no timer left from the offers, and
/// gives the leases in random order.
fn all_held<'a, P: SlotPool>(
    pool: &'a P,
    driver: &mut P::Driver,
    size: usize,
    clock: &ManualClock,
) -> Result<Vec<P::Lease<'a>>> {
    let mut leases = pool.take_many(size)?;
    clock.advance(IDLE_TIMEOUT + SECOND);
    expect_none_due(pool, driver)?;
    Rng::with_seed(1).shuffle(&mut leases);
    Ok(leases)
}

fn expect_none_due<P: SlotPool>(pool: &P, driver: &mut P::Driver) -> Result<()> {
    let mut expired = Vec::new();
    pool.poll_fully(driver, &mut expired);
    ensure!(expired.is_empty(), "{} slots expired early", expired.len());
    Ok(())
}

pub(crate) fn idle_check<P: SlotPool, C: Clock + Default>(setting: &Setting<'_>) -> Result<Sample> {
    let (pool, mut driver) = P::filled(setting.size, C::default())?;
    let mut expired = Vec::new();
    let mean = mean_nanos(setting.period, || {
        let is_done = pool.poll(black_box(&mut driver), &mut expired);
        ensure!(is_done && expired.is_empty(), "a poll found work although none was due");
        Ok(())
    })?;
    Ok(figures(1, [("ns_per_op", mean)]))
}

pub(crate) fn expire<P: SlotPool>(setting: &Setting<'_>) -> Result<Sample> {
    let clock = ManualClock::new();
    let (pool, mut driver) = P::filled(setting.size, clock.clone())?;
    let mut leases = all_held(&pool, &mut driver, setting.size, &clock)?;
    let early = leases.split_off(setting.size - (setting.size / 100).max(1));
    let mut due: Vec<_> = early.iter().map(P::id).collect();
    for group in [early, leases] {
        group.into_iter().for_each(|lease| pool.release(lease));
        expect_none_due(&pool, &mut driver)?;
        clock.advance(IDLE_TIMEOUT / 2 - SECOND);
    }
    expect_none_due(&pool, &mut driver)?;
    clock.advance(3 * SECOND);

    let mut expired = due.clone();
    expired.clear();
    let ((), time) = timed(|| pool.poll_fully(&mut driver, &mut expired));
    due.sort_unstable();
    expired.sort_unstable();
    ensure!(expired == due, "the {} expired slots are not the {} due", expired.len(), due.len());
    Ok(figures(1, [("ns_per_op", nanos(time))]))
}

/// Nine tenths of the slots fall idle evenly over the first timeout, and the rest churn. A slot
/// that expires is restored, so the pool stays full.
pub(crate) fn upkeep<P: Restoring>(setting: &Setting<'_>) -> Result<Sample> {
    let (size, clock) = (setting.size, ManualClock::new());
    let (pool, mut driver) = P::filled(size, clock.clone())?;
    let mut held = pool.take_many(size)?;
    let (mut ledger, mut rng) =
        (Ledger { due: vec![NOT_FREE; size], latest: 0 }, Rng::with_seed(1));
    let (mut total, mut longest, mut expired) = (Duration::ZERO, Duration::ZERO, Vec::new());

    const END: u64 = 10 * TIMEOUT_TICKS;
    for now in 1..=END {
        clock.advance_to(Timestamp::from_millis(now));
        let to_shed = (size - size.div_ceil(10)) as u64 * TIMEOUT_TICKS.saturating_sub(now);
        let wanted = size.div_ceil(10) + (to_shed / TIMEOUT_TICKS) as usize;
        let churned = rng.usize(..wanted);
        held.swap(churned, wanted - 1);
        for lease in held.drain(wanted - 1..) {
            ledger.freed(P::id(&lease), now);
            pool.release(lease);
        }
        let lease = pool.take()?;
        ledger.due[P::id(&lease) as usize] = NOT_FREE;
        held.push(lease);

        loop {
            let (is_done, pause) = timed(|| pool.poll(&mut driver, &mut expired));
            (total, longest) = (total + pause, longest.max(pause));
            if is_done {
                break;
            }
        }
        expired.iter().try_for_each(|&id| ledger.expired_and_restored(id, now))?;
        pool.restore(&mut driver, &expired)?;
        expired.clear();
    }

    // A slot that should have gone by now and has not is late too.
    let still_due = ledger.due.iter().map(|&due| END.saturating_sub(due.into())).max();
    let late = ledger.latest.max(still_due.unwrap_or(0));
    held.into_iter().for_each(|lease| pool.release(lease));
    pool.audit(size, &[])?;
    let (total_ms, longest) = (nanos(total) / 1e6, nanos(longest));
    Ok(figures(
        1,
        [("total_ms", total_ms), ("max_pause_ns", longest), ("max_late_ms", late as f64)],
    ))
}

const NOT_FREE: u32 = u32::MAX;

/// The tick at which each slot is due, kept apart from the subject.
struct Ledger {
    due: Vec<u32>,
    latest: u64,
}

impl Ledger {
    fn freed(&mut self, id: u64, now: u64) {
        self.due[id as usize] = (now + TIMEOUT_TICKS) as u32;
    }

    fn expired_and_restored(&mut self, id: u64, now: u64) -> Result<()> {
        let due = u64::from(self.due[id as usize]);
        ensure!(due <= now, "slot {id} expired early or while held");
        self.latest = self.latest.max(now - due);
        self.freed(id, now);
        Ok(())
    }
}
