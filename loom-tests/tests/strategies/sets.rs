//! Races over which workers a strategy looks at.

use slotwheel::SlotRef;
use slotwheel::placement::{
    Attributes, FreeSlots, Hint, PerWorker, Placement, SlotInfo, WorkerSet,
};
use slotwheel::sync::Ordering::{Acquire, Relaxed, Release, SeqCst};
use slotwheel::sync::{AtomicUsize, Mutex};

use crate::new_check;

crate::verdicts! {
    set_follows_count: "\"it knows the idle workers\" is broken",
    looks_twice: "it had a free slot",
    weak_publication: "FAILED   acquire against a new worker",
    length_read_twice: "FAILED   acquire against loss of a worker",
    reset_on_leaving: "FAILED   release against loss of a worker",
    two_locks: "every thread waits",
}

/// The count is exact, but two threads can write the set in the other order.
fn set_follows_count<const RACY: bool>() {
    #[derive(Default)]
    struct IdleFirst<const RACY: bool> {
        leases: PerWorker<AtomicUsize>,
        idle: WorkerSet,
    }

    impl<const RACY: bool> IdleFirst<RACY> {
        fn count(&self, worker: usize, change: isize) {
            let leases = self.leases.get(worker);
            let before = leases.fetch_add(change.cast_unsigned(), SeqCst);
            let mut is_idle = before.wrapping_add_signed(change) == 0;
            if before == 0 || is_idle {
                self.idle.set(worker, is_idle);
                while !RACY && is_idle != (leases.load(SeqCst) == 0) {
                    is_idle = !is_idle;
                    self.idle.set(worker, is_idle);
                }
            }
        }
    }

    impl<const RACY: bool> Placement for IdleFirst<RACY> {
        fn propose(&self, free: &FreeSlots<'_>, _: &Hint) -> Option<SlotRef> {
            self.idle.find_from(0, |worker| free.on_worker(worker))
        }
        fn on_register(&self, worker: usize, _: &Attributes) {
            self.count(worker, 0);
        }
        fn on_acquire(&self, slot: SlotInfo) {
            self.count(slot.worker(), 1);
        }
        fn on_release(&self, slot: SlotInfo) {
            self.count(slot.worker(), -1);
        }
    }

    new_check(IdleFirst::<RACY>::default)
        .invariant("it knows the idle workers", |own, pool| {
            let is_listed = |worker| own.idle.find_from(worker, Some) == Some(worker);
            pool.workers().all(|worker| is_listed(worker) == (pool.leased(worker) == 0))
        })
        .run();
}

/// Takes the view of the free slots for a snapshot.
fn looks_twice<const RACY: bool>() {
    #[derive(Default)]
    struct Lowest<const RACY: bool>;

    impl<const RACY: bool> Placement for Lowest<RACY> {
        fn propose(&self, free: &FreeSlots<'_>, _: &Hint) -> Option<SlotRef> {
            let worker = (0..2).find(|&worker| free.on_worker(worker).is_some())?;
            let slot = free.on_worker(worker);
            if RACY { Some(slot.expect("it had a free slot")) } else { slot }
        }
    }

    slotwheel_loom::check_placement(Lowest::<RACY>::default);
}

/// A reader can see the new length, and not yet the entry.
fn weak_publication<const RACY: bool>() {
    #[derive(Default)]
    struct Weighted<const RACY: bool> {
        weights: [AtomicUsize; 4],
        workers: AtomicUsize,
    }

    impl<const RACY: bool> Placement for Weighted<RACY> {
        fn propose(&self, free: &FreeSlots<'_>, _: &Hint) -> Option<SlotRef> {
            let cost = |&worker: &usize| 100 / self.weights[worker].load(Relaxed);
            free.on_worker((0..self.workers.load(Acquire)).min_by_key(cost)?)
        }
        fn on_register(&self, worker: usize, _: &Attributes) {
            self.weights[worker].store(1, Relaxed);
            self.workers.fetch_max(worker + 1, if RACY { Relaxed } else { Release });
        }
    }

    slotwheel_loom::check_placement(Weighted::<RACY>::default);
}

/// Lets go of the lock between the length and the entry.
fn length_read_twice<const RACY: bool>() {
    #[derive(Default)]
    struct Newest<const RACY: bool>(Mutex<Vec<usize>>);

    impl<const RACY: bool> Placement for Newest<RACY> {
        fn propose(&self, free: &FreeSlots<'_>, _: &Hint) -> Option<SlotRef> {
            let last = self.0.lock().unwrap().len().checked_sub(1)?;
            let workers = self.0.lock().unwrap().clone();
            free.on_worker(if RACY { workers[last] } else { *workers.last()? })
        }
        fn on_register(&self, worker: usize, _: &Attributes) {
            self.0.lock().unwrap().push(worker);
        }
        fn on_unregister(&self, worker: usize) {
            self.0.lock().unwrap().retain(|&it| it != worker);
        }
    }

    slotwheel_loom::check_placement(Newest::<RACY>::default);
}

/// Clears a worker's count when it leaves, though its leases still get their hooks.
fn reset_on_leaving<const RACY: bool>() {
    #[derive(Default)]
    struct Tidy<const RACY: bool>([AtomicUsize; 4]);

    impl<const RACY: bool> Placement for Tidy<RACY> {
        fn propose(&self, _: &FreeSlots<'_>, _: &Hint) -> Option<SlotRef> {
            None
        }
        fn on_unregister(&self, worker: usize) {
            if RACY {
                self.0[worker].store(0, Relaxed);
            }
        }
        fn on_acquire(&self, slot: SlotInfo) {
            self.0[slot.worker()].fetch_add(1, Relaxed);
        }
        fn on_release(&self, slot: SlotInfo) {
            self.0[slot.worker()].fetch_sub(1, Relaxed);
        }
    }

    new_check(Tidy::<RACY>::default)
        .invariant("it counts the leases", |own, pool| {
            (0..4).all(|worker| own.0[worker].load(Relaxed) == pool.leased(worker))
        })
        .run();
}

/// Moves a slot between two lists, and locks the one that it leaves first.
fn two_locks<const RACY: bool>() {
    #[derive(Default)]
    struct Lists<const RACY: bool>([Mutex<i32>; 2]);

    impl<const RACY: bool> Lists<RACY> {
        fn shift(&self, from: usize) {
            let first = if RACY { from } else { 0 };
            let mut guards = [first, 1 - first].map(|list| self.0[list].lock().unwrap());
            *guards[from ^ first] -= 1;
            *guards[1 - (from ^ first)] += 1;
        }
    }

    impl<const RACY: bool> Placement for Lists<RACY> {
        fn propose(&self, _: &FreeSlots<'_>, _: &Hint) -> Option<SlotRef> {
            None
        }
        fn on_acquire(&self, _: SlotInfo) {
            self.shift(0);
        }
        fn on_release(&self, _: SlotInfo) {
            self.shift(1);
        }
    }

    slotwheel_loom::check_placement(Lists::<RACY>::default);
}
