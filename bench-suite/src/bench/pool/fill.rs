//! `offer` and `reserve`.

use std::hint::black_box;

use anyhow::{Context, Result};
use fastrand::Rng;
use slotwheel::time::Clock;

use super::stock::Stock;
use super::subject::{Reserving, SlotPool};
use crate::allocator::Meter;
use crate::bench::sample::{Sample, Setting, figures, mean_nanos, nanos, timed};

pub(crate) fn offer<P: SlotPool, C: Clock + Default>(setting: &Setting<'_>) -> Result<Sample> {
    let meter = Meter::start();
    let (filled, time) = timed(|| Stock::<P, C>::fill(setting.size));
    let totals = [
        ("ns_per_op", nanos(time)),
        ("bytes_per_slot", meter.live_bytes()),
        ("peak_bytes_per_slot", meter.peak_bytes()),
    ];
    filled?.finish(setting, Vec::new())?;
    Ok(figures(1, totals.map(|(metric, total)| (metric, total / setting.size as f64))))
}

pub(crate) fn reserve<P: Reserving, C: Clock + Default>(setting: &Setting<'_>) -> Result<Sample> {
    reserve_by::<P, C, _>(setting, P::name, |pool, name| pool.reserve(name))
}

/// As `reserve`, for a host that keeps only its own ids and looks the slot up each time.
pub(crate) fn reserve_by_id<P: Reserving, C: Clock + Default>(
    setting: &Setting<'_>,
) -> Result<Sample> {
    reserve_by::<P, C, _>(setting, |_, id| Some(id), |pool, id| pool.reserve(pool.name(id)?))
}

fn reserve_by<P: SlotPool, C: Clock + Default, N: Copy>(
    setting: &Setting<'_>,
    name: impl Fn(&P, u64) -> Option<N>,
    reserve: impl for<'a> Fn(&'a P, N) -> Option<P::Lease<'a>>,
) -> Result<Sample> {
    let stock = Stock::<P, C>::obtain(setting)?;
    let pool = &stock.pool;
    let names: Option<Vec<_>> = (0..setting.size as u64).map(|id| name(pool, id)).collect();
    let mut names = names.context("an offered slot is unknown")?;
    // Shuffled and then read in order, so that fetching a name is not a cache miss of its own.
    Rng::with_seed(1).shuffle(&mut names);
    let mut names = names.iter().cycle();
    let mean = mean_nanos(setting.period, || {
        let lease = names.next().and_then(|&name| reserve(pool, name));
        pool.release(black_box(lease.context("a free slot could not be reserved")?));
        Ok(())
    })?;
    stock.finish(setting, Vec::new())?;
    Ok(figures(1, [("ns_per_op", mean)]))
}
