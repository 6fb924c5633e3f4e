//! Correct placements that have nothing in common. None may raise an alarm.

use std::collections::BTreeMap;

use slotwheel::SlotRef;
use slotwheel::placement::{
    Attributes, FreeSlots, Hint, PerWorker, Placement, SlotInfo, WorkerSet,
};
use slotwheel::sync::Ordering::Relaxed;
use slotwheel::sync::{AtomicU64, AtomicUsize, Mutex};
use slotwheel_loom::check_placement;

use crate::new_check;

/// It ignores hints, and never repeats a choice.
#[test]
fn round_robin() {
    #[derive(Default)]
    struct RoundRobin {
        workers: WorkerSet,
        next: AtomicUsize,
    }

    impl Placement for RoundRobin {
        fn propose(&self, free: &FreeSlots<'_>, _: &Hint) -> Option<SlotRef> {
            let offer = |worker| Some((worker, free.on_worker(worker)?));
            let (worker, slot) = self.workers.find_from(self.next.load(Relaxed), offer)?;
            self.next.store(worker + 1, Relaxed);
            Some(slot)
        }
        fn on_register(&self, worker: usize, _: &Attributes) {
            self.workers.set(worker, true);
        }
        fn on_unregister(&self, worker: usize) {
            self.workers.set(worker, false);
        }
    }

    new_check(RoundRobin::default)
        .invariant("it knows the workers", |own, pool| {
            pool.workers().all(|worker| own.workers.find_from(worker, Some) == Some(worker))
        })
        .run();
}

#[test]
fn the_less_loaded_of_two_random_workers() {
    #[derive(Default)]
    struct TwoChoices {
        seed: AtomicU64,
        workers: AtomicUsize,
        leases: PerWorker<AtomicUsize>,
    }

    impl Placement for TwoChoices {
        fn propose(&self, free: &FreeSlots<'_>, _: &Hint) -> Option<SlotRef> {
            let random = self.seed.fetch_add(0x9e37_79b9_7f4a_7c15, Relaxed) as usize;
            let workers = self.workers.load(Relaxed).max(1);
            let pair = [random >> 8, random >> 20].map(|bits| bits % workers);
            free.on_worker(pair.into_iter().min_by_key(|&it| self.leases.get(it).load(Relaxed))?)
        }
        fn on_register(&self, worker: usize, _: &Attributes) {
            self.leases.get(worker);
            self.workers.fetch_max(worker + 1, Relaxed);
        }
        fn on_acquire(&self, slot: SlotInfo) {
            self.leases.get(slot.worker()).fetch_add(1, Relaxed);
        }
        fn on_release(&self, slot: SlotInfo) {
            self.leases.get(slot.worker()).fetch_sub(1, Relaxed);
        }
    }

    new_check(TwoChoices::default)
        .invariant("it knows each worker's leases", |own, pool| {
            pool.workers().all(|it| own.leases.get(it).load(Relaxed) == pool.leased(it))
        })
        .run();
}

#[test]
fn one_map_under_one_lock() {
    #[derive(Default)]
    struct MostFree(Mutex<BTreeMap<usize, isize>>);

    impl MostFree {
        fn count(&self, slot: SlotInfo, change: isize) {
            *self.0.lock().unwrap().entry(slot.worker()).or_default() += change;
        }
    }

    impl Placement for MostFree {
        fn propose(&self, free: &FreeSlots<'_>, _: &Hint) -> Option<SlotRef> {
            free.on_worker(*self.0.lock().unwrap().iter().max_by_key(|(_, free)| **free)?.0)
        }
        fn on_offer(&self, slot: SlotInfo) {
            self.count(slot, 1);
        }
        fn on_acquire(&self, slot: SlotInfo) {
            self.count(slot, -1);
        }
        fn on_release(&self, slot: SlotInfo) {
            self.count(slot, 1);
        }
        fn on_loss(&self, slot: SlotInfo) {
            self.count(slot, -1);
        }
    }

    new_check(MostFree::default)
        .invariant("it knows each worker's free slots", |own, pool| {
            let known = own.0.lock().unwrap();
            known.iter().all(|(&it, &free)| free == pool.free_slots(it).len() as isize)
        })
        .run();
}

#[test]
fn the_rack_that_the_tag_names() {
    #[derive(Default)]
    struct InRack([WorkerSet; 3]);

    impl Placement for InRack {
        fn propose(&self, free: &FreeSlots<'_>, hint: &Hint) -> Option<SlotRef> {
            self.0.get(hint.tag() as usize)?.find_from(0, |worker| free.on_worker(worker))
        }
        fn on_register(&self, worker: usize, attributes: &Attributes) {
            for (number, rack) in self.0.iter().enumerate() {
                rack.set(worker, attributes.label("rack") == Some(&number.to_string()));
            }
        }
    }

    new_check(InRack::default)
        .invariant("each worker is in its rack", |own, pool| {
            pool.workers().all(|worker| {
                let rack = pool.attributes(worker).and_then(|it| it.label("rack")).unwrap();
                own.0[rack.parse::<usize>().unwrap()].find_from(worker, Some) == Some(worker)
            })
        })
        .run();
}

/// It keeps nothing, and proposes slots that are held or gone.
#[test]
fn the_opposite_of_the_hint() {
    struct Contrary;

    impl Placement for Contrary {
        fn propose(&self, free: &FreeSlots<'_>, hint: &Hint) -> Option<SlotRef> {
            let preferred = hint.preferred_workers().first().and_then(|&it| free.index_of(it));
            free.on_worker(preferred? ^ 1).or(hint.previous_slot())
        }
    }

    check_placement(|| Contrary);
}
