//! `burst` and `wave`: a thread that releases many slots in a row, and then acquires as many.

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Context, Result};
use fastrand::Rng;
use slotwheel::time::CoarseClock;

use super::holders::Holders;
use super::stock::Stock;
use super::subject::SlotPool;
use crate::bench::sample::{BATCH, Sample, Setting, figures, nanos};

pub(crate) fn burst<P: SlotPool>(setting: &Setting<'_>) -> Result<Sample> {
    measure::<P>(setting, 32)
}

pub(crate) fn wave<P: SlotPool>(setting: &Setting<'_>) -> Result<Sample> {
    measure::<P>(setting, 20_000)
}

/// The slots that are held, in shuffled order.
struct Hand<'a, P: SlotPool> {
    pool: &'a P,
    held: Vec<Option<P::Lease<'a>>>,
    /// Where in its burst each new lease goes. A pool that hands slots out in order must not get
    /// them back in order.
    places: Vec<u32>,
}

impl<'a, P: SlotPool> Hand<'a, P> {
    fn new(pool: &'a P, count: usize, burst: usize) -> Result<Self> {
        let mut held = Vec::from_iter(pool.take_many(count)?.into_iter().map(Some));
        let (mut places, mut rng) = (Vec::from_iter(0..burst.min(count) as u32), Rng::with_seed(1));
        rng.shuffle(&mut held);
        rng.shuffle(&mut places);
        Ok(Self { pool, held, places })
    }

    /// Replaces all slots, a burst at a time, and says how many that were. `watch` sees each lease
    /// just after it begins and just before it ends.
    #[inline(never)]
    fn replace_all(
        &mut self,
        mut poll: impl FnMut(),
        watch: impl Fn(&P::Lease<'a>, bool) -> Result<()>,
    ) -> Result<usize> {
        let (mut done, mut polled) = (0, 0);
        for burst in self.held.chunks_exact_mut(self.places.len()) {
            for lease in burst.iter_mut().map(Option::take) {
                let lease = lease.context("a place was left empty")?;
                watch(&lease, false)?;
                self.pool.release(lease);
            }
            for &place in &self.places {
                let lease = self.pool.take()?;
                black_box(P::id(&lease));
                watch(burst[place as usize].insert(lease), true)?;
            }
            done += burst.len();
            if done - polled >= BATCH as usize {
                poll();
                polled = done;
            }
        }
        Ok(done)
    }
}

impl<P: SlotPool> Drop for Hand<'_, P> {
    fn drop(&mut self) {
        self.held.drain(..).flatten().for_each(|lease| self.pool.release(lease));
    }
}

fn measure<P: SlotPool>(setting: &Setting<'_>, burst: usize) -> Result<Sample> {
    let mut stock = Stock::<P, CoarseClock>::obtain(setting)?;
    let (pool, driver, mut expired) = (&stock.pool, &mut stock.driver, Vec::new());
    let mut poll = || _ = pool.poll(driver, &mut expired);
    let mut hand = Hand::new(pool, setting.size.div_ceil(10), burst)?;

    let holders = Holders::new(setting.size);
    hand.held.iter().flatten().try_for_each(|lease| holders.mark(P::id(lease), true))?;
    hand.replace_all(&mut poll, |lease, held| holders.mark(P::id(lease), held))?;
    let (start, mut operations) = (Instant::now(), 0);
    while start.elapsed() < setting.period || operations == 0 {
        operations += hand.replace_all(&mut poll, |_, _| Ok(()))?;
    }
    let mean = nanos(start.elapsed()) / operations as f64;

    drop(hand);
    stock.finish(setting, expired)?;
    Ok(figures(1, [("ns_per_op", mean)]))
}
