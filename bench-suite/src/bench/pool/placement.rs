//! `placement`: what a pick costs under each strategy, with half of the pool in use.

use std::collections::VecDeque;
use std::iter;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use slotwheel::placement::{FirstFree, Hint, Locality, Packed, Placement, Previous, Spread};
use slotwheel::{Pool, Registration, SlotRef, WorkerRef};

use super::slotwheel::Cluster;
use crate::bench::sample::{Sample, Setting, figures, mean_nanos};

const WORKERS_PER_MACHINE: u64 = 4;
/// A lease ends this many picks after it began.
const WINDOW: usize = 256;

pub(crate) fn first_free(setting: &Setting<'_>) -> Result<Sample> {
    measure(setting, FirstFree, |_, _| Hint::new())
}

pub(crate) fn locality(setting: &Setting<'_>) -> Result<Sample> {
    measure(setting, Locality::new(), |worker, _| Hint::new().with_preferred_worker(worker))
}

pub(crate) fn spread(setting: &Setting<'_>) -> Result<Sample> {
    measure(setting, Spread::new(), |_, _| Hint::new())
}

pub(crate) fn packed(setting: &Setting<'_>) -> Result<Sample> {
    measure(setting, Packed::new(), |_, _| Hint::new())
}

pub(crate) fn previous(setting: &Setting<'_>) -> Result<Sample> {
    measure(setting, Previous::<FirstFree>::default(), |_, slot| {
        Hint::new().with_previous_slot(slot)
    })
}

/// `hint` is given a random worker and a random slot.
fn measure<P: Placement>(
    setting: &Setting<'_>,
    placement: P,
    hint: fn(WorkerRef, SlotRef) -> Hint,
) -> Result<Sample> {
    let (size, mut rng) = (setting.size, Rng::with_seed(1));
    let mut cluster = Cluster::new(Pool::builder().placement(placement))?;
    let on_machine = |number| Registration::new().machine(number / WORKERS_PER_MACHINE);
    let workers = cluster.fill(size, on_machine)?;
    let Cluster { pool, profile, .. } = &cluster;

    let mut random_hint = || {
        let slot = pool.find(&rng.u64(..size as u64)).context("an offered slot is unknown")?;
        Ok(hint(workers[rng.usize(..workers.len())], slot))
    };
    let take = |hint: &Hint| {
        pool.try_acquire_with(profile, hint).context("the pool gave no slot although one was free")
    };
    // Drawn apart from the timed hints, so that those meet a full worker equally often at any size.
    let standing = (0..size / 2).map(|_| take(&random_hint()?));
    let standing: Vec<_> = standing.collect::<Result<_>>()?;

    let hints = iter::repeat_with(random_hint).take(size.min(1 << 18));
    let hints: Vec<_> = hints.collect::<Result<_>>()?;
    let mut hints = hints.iter().cycle();
    let mut pick = || take(hints.next().context("there are no hints")?);
    let passing = iter::repeat_with(&mut pick).take(WINDOW.min(size.div_ceil(4)));
    let mut passing: VecDeque<_> = passing.collect::<Result<_>>()?;
    let mean = mean_nanos(setting.period, || {
        passing.pop_front();
        passing.push_back(pick()?);
        Ok(())
    })?;

    let mut held = Vec::from_iter(standing.iter().chain(&passing).map(|lease| *lease.id()));
    held.sort_unstable();
    ensure!(held.is_sorted_by(|a, b| a < b), "a slot has two holders");
    Ok(figures(1, [("ns_per_op", mean)]))
}
