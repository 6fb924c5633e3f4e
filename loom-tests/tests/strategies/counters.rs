//! Races over counts.

use slotwheel::SlotRef;
use slotwheel::placement::{Attributes, FreeSlots, Hint, PerWorker, Placement, SlotInfo};
use slotwheel::sync::Ordering::{Acquire, Relaxed, Release};
use slotwheel::sync::{AtomicBool, AtomicU64, AtomicUsize, Mutex};

use crate::new_check;

crate::verdicts! {
    releases_of_one_worker: "FAILED   release against release, one worker",
    offer_against_acquire: "FAILED   acquire against offer, one worker",
    loss_against_release: "FAILED   release against loss of a slot, one worker",
    peak: "\"no load is above the peak\" is broken",
    late_release: "FAILED   acquire against release, one slot",
    lock_for_each_worker: "FAILED   acquire against acquire, two workers",
    lock_for_each_class: "FAILED   acquire against acquire, two profiles",
    spin_lock: "\"it counts the leases\" is broken",
}

/// Adds in two steps, which is right only where no other thread does.
pub(crate) fn add(count: &AtomicUsize, change: isize, in_two_steps: bool) {
    if in_two_steps {
        count.store(count.load(Relaxed).wrapping_add_signed(change), Relaxed);
    } else {
        count.fetch_add(change.cast_unsigned(), Relaxed);
    }
}

/// Only a release takes two steps.
fn releases_of_one_worker<const RACY: bool>() {
    #[derive(Default)]
    struct Done<const RACY: bool> {
        begun: PerWorker<AtomicUsize>,
        ended: PerWorker<AtomicUsize>,
    }

    impl<const RACY: bool> Placement for Done<RACY> {
        fn propose(&self, _: &FreeSlots<'_>, _: &Hint) -> Option<SlotRef> {
            None
        }
        fn on_register(&self, worker: usize, _: &Attributes) {
            let _ = (self.begun.get(worker), self.ended.get(worker));
        }
        fn on_acquire(&self, slot: SlotInfo) {
            self.begun.get(slot.worker()).fetch_add(1, Relaxed);
        }
        fn on_release(&self, slot: SlotInfo) {
            add(self.ended.get(slot.worker()), 1, RACY);
        }
    }

    new_check(Done::<RACY>::default)
        .invariant("it knows each worker's leases", |own, pool| {
            let leases = |it| own.begun.get(it).load(Relaxed) - own.ended.get(it).load(Relaxed);
            pool.workers().all(|worker| leases(worker) == pool.leased(worker))
        })
        .run();
}

/// Counts free slots, and takes the driver's hooks to be safe since they run one at a time.
#[derive(Default)]
struct Free<const IN_OFFER: bool, const IN_LOSS: bool>(AtomicUsize);

impl<const IN_OFFER: bool, const IN_LOSS: bool> Placement for Free<IN_OFFER, IN_LOSS> {
    fn propose(&self, _: &FreeSlots<'_>, _: &Hint) -> Option<SlotRef> {
        None
    }
    fn on_offer(&self, _: SlotInfo) {
        add(&self.0, 1, IN_OFFER);
    }
    fn on_acquire(&self, _: SlotInfo) {
        self.0.fetch_sub(1, Relaxed);
    }
    fn on_release(&self, _: SlotInfo) {
        self.0.fetch_add(1, Relaxed);
    }
    fn on_loss(&self, _: SlotInfo) {
        add(&self.0, -1, IN_LOSS);
    }
}

fn check_free<const IN_OFFER: bool, const IN_LOSS: bool>() {
    new_check(Free::<IN_OFFER, IN_LOSS>::default)
        .invariant("it counts the free slots", |own, pool| {
            own.0.load(Relaxed) == pool.counts().free
        })
        .run();
}

fn offer_against_acquire<const RACY: bool>() {
    check_free::<RACY, false>();
}

fn loss_against_release<const RACY: bool>() {
    check_free::<false, RACY>();
}

/// Compares with the highest load so far, and then stores.
fn peak<const RACY: bool>() {
    #[derive(Default)]
    struct Peak<const RACY: bool> {
        now: AtomicUsize,
        most: AtomicUsize,
    }

    impl<const RACY: bool> Placement for Peak<RACY> {
        fn propose(&self, _: &FreeSlots<'_>, _: &Hint) -> Option<SlotRef> {
            None
        }
        fn on_acquire(&self, _: SlotInfo) {
            let now = self.now.fetch_add(1, Relaxed) + 1;
            if !RACY {
                self.most.fetch_max(now, Relaxed);
            } else if now > self.most.load(Relaxed) {
                self.most.store(now, Relaxed);
            }
        }
        fn on_release(&self, _: SlotInfo) {
            self.now.fetch_sub(1, Relaxed);
        }
    }

    new_check(Peak::<RACY>::default)
        .invariant("no load is above the peak", |own, pool| {
            own.most.load(Relaxed) >= pool.counts().leased
        })
        .run();
}

/// Keeps a set under a lock, as if a slot's hooks came in order.
fn late_release<const RACY: bool>() {
    #[derive(Default)]
    struct Busy<const RACY: bool>(Mutex<Vec<SlotRef>>);

    impl<const RACY: bool> Placement for Busy<RACY> {
        fn propose(&self, _: &FreeSlots<'_>, _: &Hint) -> Option<SlotRef> {
            None
        }
        fn on_acquire(&self, slot: SlotInfo) {
            let mut busy = self.0.lock().unwrap();
            if !(RACY && busy.contains(&slot.slot())) {
                busy.push(slot.slot());
            }
        }
        fn on_release(&self, slot: SlotInfo) {
            let mut busy = self.0.lock().unwrap();
            if let Some(position) = busy.iter().position(|&it| it == slot.slot()) {
                busy.swap_remove(position);
            }
        }
    }

    new_check(Busy::<RACY>::default)
        .invariant("it knows the leased slots", |own, pool| {
            let busy = own.0.lock().unwrap();
            pool.workers().flat_map(|it| pool.leased_slots(it)).all(|slot| busy.contains(slot))
        })
        .run();
}

/// Counts all leases in two steps, under the lock that `KEY` picks.
#[derive(Default)]
struct Striped<const KEY: char> {
    locks: [Mutex<()>; 7],
    leases: AtomicUsize,
}

impl<const KEY: char> Striped<KEY> {
    fn count(&self, slot: SlotInfo, change: isize) {
        let key = match KEY {
            'w' => slot.worker(),
            'c' => slot.class().index(),
            _ => 0,
        };
        let _guard = self.locks[key % self.locks.len()].lock();
        add(&self.leases, change, true);
    }

    fn check() {
        new_check(Self::default)
            .invariant("it counts the leases", |own, pool| {
                own.leases.load(Relaxed) == pool.counts().leased
            })
            .run();
    }
}

impl<const KEY: char> Placement for Striped<KEY> {
    fn propose(&self, _: &FreeSlots<'_>, _: &Hint) -> Option<SlotRef> {
        None
    }
    fn on_acquire(&self, slot: SlotInfo) {
        self.count(slot, 1);
    }
    fn on_release(&self, slot: SlotInfo) {
        self.count(slot, -1);
    }
}

fn lock_for_each_worker<const RACY: bool>() {
    if RACY { Striped::<'w'>::check() } else { Striped::<'1'>::check() }
}

fn lock_for_each_class<const RACY: bool>() {
    if RACY { Striped::<'c'>::check() } else { Striped::<'1'>::check() }
}

/// Its unlock does not publish the count.
fn spin_lock<const RACY: bool>() {
    #[derive(Default)]
    struct Spinning<const RACY: bool> {
        is_locked: AtomicBool,
        leases: AtomicU64,
    }

    impl<const RACY: bool> Spinning<RACY> {
        fn count(&self, change: i64) {
            while self.is_locked.swap(true, Acquire) {}
            self.leases.store(self.leases.load(Relaxed).wrapping_add_signed(change), Relaxed);
            self.is_locked.store(false, if RACY { Relaxed } else { Release });
        }
    }

    impl<const RACY: bool> Placement for Spinning<RACY> {
        fn propose(&self, _: &FreeSlots<'_>, _: &Hint) -> Option<SlotRef> {
            None
        }
        fn on_acquire(&self, _: SlotInfo) {
            self.count(1);
        }
        fn on_release(&self, _: SlotInfo) {
            self.count(-1);
        }
    }

    new_check(Spinning::<RACY>::default)
        .invariant("it counts the leases", |own, pool| {
            own.leases.load(Relaxed) == pool.counts().leased as u64
        })
        .run();
}
