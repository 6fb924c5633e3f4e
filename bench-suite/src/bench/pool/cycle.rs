//! `hot` and `churn`: threads that release and acquire as fast as they can.

use std::hint::black_box;
use std::sync::Barrier;
use std::time::{Duration, Instant};
use std::{panic, thread};

use anyhow::Result;
use fastrand::Rng;
use slotwheel::time::Clock;

use super::holders::Holders;
use super::stock::Stock;
use super::subject::SlotPool;
use crate::bench::sample::{BATCH, Latencies, Sample, Setting, figures, nanos, timed};

pub(crate) fn hot<P: SlotPool, C: Clock + Default>(setting: &Setting<'_>) -> Result<Sample> {
    measure::<P, C>(setting, |_| 0)
}

pub(crate) fn churn<P: SlotPool, C: Clock + Default>(setting: &Setting<'_>) -> Result<Sample> {
    // A tenth each, unless that would take more than half of the pool.
    measure::<P, C>(setting, |threads| (setting.size / (2 * threads).max(10)).max(1))
}

/// One thread's slots. With none it is `hot`, and otherwise `churn`.
pub(super) struct Holder<'a, P: SlotPool> {
    pool: &'a P,
    held: Vec<Option<P::Lease<'a>>>,
    rng: Rng,
}

impl<'a, P: SlotPool> Holder<'a, P> {
    pub(super) fn new(pool: &'a P, count: usize, seed: usize) -> Result<Self> {
        let held = pool.take_many(count)?.into_iter().map(Some).collect();
        Ok(Self { pool, held, rng: Rng::with_seed(seed as u64) })
    }

    /// One operation. `watch` sees each lease just after it begins and just before it ends.
    #[inline(always)]
    pub(super) fn step(&mut self, watch: impl Fn(&P::Lease<'a>, bool) -> Result<()>) -> Result<()> {
        if self.held.is_empty() {
            let lease = self.pool.take()?;
            black_box(P::id(&lease));
            watch(&lease, true)?;
            watch(&lease, false)?;
            self.pool.release(lease);
            return Ok(());
        }
        let position = self.rng.u32(..self.held.len() as u32);
        let place = &mut self.held[position as usize];
        if let Some(lease) = place.take() {
            watch(&lease, false)?;
            self.pool.release(lease);
        }
        let lease = self.pool.take()?;
        black_box(P::id(&lease));
        watch(place.insert(lease), true)
    }
}

impl<P: SlotPool> Drop for Holder<'_, P> {
    fn drop(&mut self) {
        self.held.drain(..).flatten().for_each(|lease| self.pool.release(lease));
    }
}

/// Runs `work(n)` on a thread for each `n` in `others`, and `own` on this one.
pub(super) fn alongside<T: Send, R>(
    others: std::ops::Range<usize>,
    work: impl Fn(usize) -> Result<T> + Sync,
    own: impl FnOnce() -> R,
) -> Result<(R, Vec<T>)> {
    // No thread starts work until all exist, or a refused thread would strand the rest.
    let all_exist = parking_lot::RwLock::new(false);
    thread::scope(|scope| {
        let mut gate = all_exist.write();
        let (work, all_exist) = (&work, &all_exist);
        let spawn = |n| {
            let gated = move || if *all_exist.read() { Some(work(n)) } else { None };
            thread::Builder::new().spawn_scoped(scope, gated)
        };
        let threads: Vec<_> = others.map(spawn).collect::<Result<_, _>>()?;
        *gate = true;
        drop(gate);
        let own = own();
        let joined = threads.into_iter().map(|thread| thread.join());
        let results = joined.filter_map(|end| end.unwrap_or_else(|why| panic::resume_unwind(why)));
        Ok((own, results.collect::<Result<_>>()?))
    })
}

struct Stretch {
    start: Instant,
    end: Instant,
    operations: u64,
}

/// What the threads of one measurement share.
struct Race<'a, P> {
    pool: &'a P,
    held_each: usize,
    period: Duration,
    barrier: Barrier,
    holders: Holders,
}

impl<P: SlotPool> Race<'_, P> {
    /// Checks, times and takes latencies in three passes, so that none disturbs another.
    fn run(&self, number: usize, mut poll: impl FnMut()) -> Result<(Stretch, Latencies)> {
        let mut latencies = Latencies::new();
        let holder = Holder::new(self.pool, self.held_each, number).and_then(|mut holder| {
            holder.held.iter().flatten().try_for_each(|lease| self.mark(lease, true))?;
            let checked = || holder.step(|lease, held| self.mark(lease, held));
            repeat(self.period / 3, &mut poll, checked)?;
            Ok(holder)
        });
        // A thread that has failed still meets the others.
        self.barrier.wait();
        let mut holder = holder?;
        let stretch = repeat(self.period, &mut poll, || holder.step(|_, _| Ok(())))?;
        repeat(self.period / 3, &mut poll, || {
            let (outcome, latency) = timed(|| holder.step(|_, _| Ok(())));
            latencies.record(latency);
            outcome
        })?;
        Ok((stretch, latencies))
    }

    fn mark(&self, lease: &P::Lease<'_>, held: bool) -> Result<()> {
        self.holders.mark(P::id(lease), held)
    }
}

#[inline(never)]
fn repeat(
    period: Duration,
    poll: &mut impl FnMut(),
    mut operation: impl FnMut() -> Result<()>,
) -> Result<Stretch> {
    let start = Instant::now();
    let mut stretch = Stretch { start, end: start, operations: 0 };
    while stretch.end <= start + period {
        for _ in 0..BATCH {
            operation()?;
        }
        poll();
        stretch.operations += u64::from(BATCH);
        stretch.end = Instant::now();
    }
    Ok(stretch)
}

fn measure<P: SlotPool, C: Clock + Default>(
    setting: &Setting<'_>,
    held_each: impl Fn(usize) -> usize,
) -> Result<Sample> {
    let mut stock = Stock::<P, C>::obtain(setting)?;
    let (pool, driver) = (&stock.pool, &mut stock.driver);
    let (mut sample, mut expired) = (Sample::new(), Vec::new());
    for &threads in setting.threads {
        let race = Race {
            pool,
            held_each: held_each(threads),
            period: setting.period,
            barrier: Barrier::new(threads),
            holders: Holders::new(setting.size),
        };
        let (first, mut all) = alongside(
            1..threads,
            |number| pool.on_thread(|| race.run(number, || {})),
            || pool.on_thread(|| race.run(0, || _ = pool.poll(driver, &mut expired))),
        )?;
        all.push(first?);

        let (stretches, latencies): (Vec<_>, Vec<_>) = all.into_iter().unzip();
        let start = stretches.iter().map(|stretch| stretch.start).min();
        let end = stretches.iter().map(|stretch| stretch.end).max();
        let wall = start.zip(end).map_or(Duration::ZERO, |(start, end)| end - start);
        let operations: u64 = stretches.iter().map(|stretch| stretch.operations).sum();
        sample.extend(figures(threads, [("ns_per_op", nanos(wall) / operations as f64)]));
        sample.extend(figures(threads, Latencies::merged(latencies).percentiles()));
    }
    stock.finish(setting, expired)?;
    Ok(sample)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering};

    use slotwheel::time::ManualClock;

    use super::*;
    use crate::bench::pool::bursts;

    /// Hands its slots out in turn, `STEP` apart, whether or not they are held.
    struct Careless<const STEP: u64> {
        size: u64,
        turn: AtomicU64,
    }

    impl<const STEP: u64> SlotPool for Careless<STEP> {
        type Lease<'a> = u64;
        type Driver = ();

        fn filled(size: usize, _clock: impl Clock) -> Result<(Self, ())> {
            Ok((Self { size: size as u64, turn: AtomicU64::new(0) }, ()))
        }

        fn acquire(&self) -> Option<u64> {
            Some(self.turn.fetch_add(STEP, Ordering::Relaxed) % self.size)
        }

        fn release(&self, _lease: u64) {}

        fn id(lease: &u64) -> u64 {
            *lease
        }

        fn poll(&self, (): &mut (), _expired: &mut Vec<u64>) -> bool {
            true
        }
    }

    #[test]
    fn a_pool_that_gives_a_slot_twice_fails_the_workload() {
        let (period, leftover) = (Duration::from_millis(1), &Default::default());
        let setting = Setting { size: 100, threads: &[2], period, first_round: true, leftover };
        for workload in [churn::<Careless<1>, ManualClock>, bursts::burst::<Careless<0>>] {
            let error = workload(&setting).err().unwrap();
            assert!(format!("{error:#}").contains("two holders"), "{error}");
        }
    }
}
