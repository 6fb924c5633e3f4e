//! `handoff`: one thread acquires and another releases.

use std::hint::black_box;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use slotwheel::time::CoarseClock;

use super::cycle::alongside;
use super::holders::Holders;
use super::stock::Stock;
use super::subject::SlotPool;
use crate::bench::sample::{BATCH, Sample, Setting, figures, nanos};

/// The most leases that are on their way, unless the pool is too small for that.
const CHANNEL: usize = 1024;

pub(crate) fn handoff<P: SlotPool>(setting: &Setting<'_>) -> Result<Sample> {
    let mut stock = Stock::<P, CoarseClock>::obtain(setting)?;
    let (pool, driver, mut expired) = (&stock.pool, &mut stock.driver, Vec::new());
    let mut poll = || _ = pool.poll(driver, &mut expired);
    let (holders, capacity) = (Holders::new(setting.size), CHANNEL.min(setting.size / 4));
    pass(pool, capacity, setting.period / 3, &mut poll, |id, held| holders.mark(id, held))?;
    let mean = pass(pool, capacity, setting.period, &mut poll, |_, _| Ok(()))?;
    stock.finish(setting, expired)?;
    Ok(figures(2, [("ns_per_op", mean)]))
}

/// Gives the mean time for a slot. `watch` sees each lease just after it begins and just before it
/// ends.
fn pass<P: SlotPool>(
    pool: &P,
    capacity: usize,
    period: Duration,
    mut poll: impl FnMut(),
    watch: impl Fn(u64, bool) -> Result<()> + Sync,
) -> Result<f64> {
    let (sender, receiver) = mpsc::sync_channel(capacity);
    let receiver = Mutex::new(Some(receiver));
    let release_all = |_| {
        // Taken out, so that the sender stops if this thread fails.
        for lease in receiver.lock().take().into_iter().flatten() {
            watch(P::id(&lease), false)?;
            pool.release(lease);
        }
        Ok(())
    };
    let start = Instant::now();
    let acquire_all = || -> Result<u64> {
        let (sender, mut sent) = (sender, 0);
        while start.elapsed() < period || sent == 0 {
            for _ in 0..BATCH {
                let lease = pool.take()?;
                watch(black_box(P::id(&lease)), true)?;
                sender.send(lease).ok().context("the other thread has stopped")?;
            }
            poll();
            sent += u64::from(BATCH);
        }
        Ok(sent)
    };
    let (sent, _) = alongside(0..1, release_all, acquire_all)?;
    Ok(nanos(start.elapsed()) / sent? as f64)
}
