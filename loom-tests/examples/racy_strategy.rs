//! A placement with a race in it, the check that catches it, and its repair.
//!
//! `cargo test -p slotwheel-loom --example racy_strategy -- --nocapture` prints the report.

use slotwheel::placement::{Attributes, FreeSlots, Hint, PerWorker, Placement, SlotInfo};
use slotwheel::sync::Ordering::Relaxed;
use slotwheel::sync::{AtomicU32, AtomicUsize};
use slotwheel::{Pool, Profile, Registration, SlotRef};

/// Picks the worker that has the fewest leases.
#[derive(Default)]
struct FewestLeases<const REPAIRED: bool> {
    workers: AtomicUsize,
    leases: PerWorker<AtomicU32>,
}

impl<const REPAIRED: bool> FewestLeases<REPAIRED> {
    fn leases(&self, worker: usize) -> u32 {
        self.leases.get(worker).load(Relaxed)
    }

    fn count(&self, worker: usize, change: i32) {
        let leases = self.leases.get(worker);
        if REPAIRED {
            leases.fetch_add(change.cast_unsigned(), Relaxed);
        } else {
            // The race: two threads can read the same count, and one change is then lost.
            leases.store(leases.load(Relaxed).wrapping_add_signed(change), Relaxed);
        }
    }
}

impl<const REPAIRED: bool> Placement for FewestLeases<REPAIRED> {
    fn propose(&self, free: &FreeSlots<'_>, _: &Hint) -> Option<SlotRef> {
        let workers = 0..self.workers.load(Relaxed);
        let offers = workers.filter_map(|worker| Some((free.on_worker(worker)?, worker)));
        offers.min_by_key(|&(_, worker)| self.leases(worker)).map(|(slot, _)| slot)
    }

    fn on_register(&self, worker: usize, _: &Attributes) {
        self.leases.get(worker);
        self.workers.fetch_max(worker + 1, Relaxed);
    }

    fn on_acquire(&self, slot: SlotInfo) {
        self.count(slot.worker(), 1);
    }

    fn on_release(&self, slot: SlotInfo) {
        self.count(slot.worker(), -1);
    }
}

/// On one thread the racy strategy works, which is why an ordinary test passes it.
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (pool, mut driver) = Pool::builder().placement(FewestLeases::<false>::default()).build()?;
    let any = pool.profile(Profile::Any)?;
    for id in 0..2 {
        let worker = driver.register(id, Registration::new())?;
        driver.offer(worker, &any, (0..2).map(|slot| (10 * id + slot, ())))?;
    }
    let leases: Vec<_> = std::iter::from_fn(|| pool.try_acquire(&any)).collect();
    println!("workers used: {:?}", leases.iter().map(|l| l.worker_id()).collect::<Vec<_>>());
    Ok(())
}

#[cfg(test)]
mod tests {
    use slotwheel_loom::PlacementCheck;

    use super::FewestLeases;

    fn check<const REPAIRED: bool>() {
        PlacementCheck::new(FewestLeases::<REPAIRED>::default)
            .invariant("it knows each worker's leases", |own, pool| {
                pool.workers().all(|worker| own.leases(worker) as usize == pool.leased(worker))
            })
            .run();
    }

    #[test]
    #[should_panic(expected = "the invariant \"it knows each worker's leases\" is broken")]
    fn the_race_is_caught() {
        check::<false>();
    }

    #[test]
    fn the_repair_passes() {
        check::<true>();
    }
}
