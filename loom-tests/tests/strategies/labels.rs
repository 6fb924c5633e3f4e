//! Races on paths that only a label, a machine or a hint leads to.

use slotwheel::placement::{Attributes, FreeSlots, Hint, Placement, SlotInfo};
use slotwheel::sync::Ordering::Relaxed;
use slotwheel::sync::{AtomicBool, AtomicUsize, Mutex};
use slotwheel::{Registration, SlotRef};
use slotwheel_loom::PlacementCheck;

use crate::counters::add;

use crate::new_check;

crate::verdicts! {
    workers_of_one_rack: "FAILED   acquire against acquire, two workers",
    workers_of_one_machine: "FAILED   release against release, two workers",
    a_label_of_ones_own: "\"it counts their leases\" is broken",
    a_tag_of_ones_own: "\"no turn is given twice\" is broken",
}

/// Counts the leases of the workers that `picks` picks, under a lock for each worker.
struct Group<const RACY: bool> {
    picks: fn(&Attributes) -> bool,
    is_member: [AtomicBool; 4],
    /// A late `on_release` cannot go by its worker, which may be another by then.
    slots: Mutex<Vec<SlotRef>>,
    locks: [Mutex<()>; 4],
    leases: AtomicUsize,
}

impl<const RACY: bool> Group<RACY> {
    fn check(picks: fn(&Attributes) -> bool) -> PlacementCheck<Self> {
        let make = move || {
            let (is_member, slots, locks, leases) = Default::default();
            Self { picks, is_member, slots, locks, leases }
        };
        new_check(make).invariant("it counts their leases", move |own, pool| {
            let members = pool.workers().filter(|&it| pool.attributes(it).is_some_and(picks));
            own.leases.load(Relaxed) == members.map(|it| pool.leased(it)).sum::<usize>()
        })
    }

    fn count(&self, slot: SlotInfo, change: isize) {
        if self.slots.lock().unwrap().contains(&slot.slot()) {
            let _guard = self.locks[slot.worker()].lock();
            add(&self.leases, change, RACY);
        }
    }
}

impl<const RACY: bool> Placement for Group<RACY> {
    fn propose(&self, _: &FreeSlots<'_>, _: &Hint) -> Option<SlotRef> {
        None
    }
    fn on_register(&self, worker: usize, attributes: &Attributes) {
        self.is_member[worker].store((self.picks)(attributes), Relaxed);
    }
    fn on_offer(&self, slot: SlotInfo) {
        if self.is_member[slot.worker()].load(Relaxed) {
            self.slots.lock().unwrap().push(slot.slot());
        }
    }
    fn on_acquire(&self, slot: SlotInfo) {
        self.count(slot, 1);
    }
    fn on_release(&self, slot: SlotInfo) {
        self.count(slot, -1);
    }
}

fn workers_of_one_rack<const RACY: bool>() {
    Group::<RACY>::check(|worker| worker.label("rack") == Some("1")).run();
}

fn workers_of_one_machine<const RACY: bool>() {
    Group::<RACY>::check(|worker| worker.machine().is_some()).run();
}

fn a_label_of_ones_own<const RACY: bool>() {
    Group::<RACY>::check(|worker| worker.label("pricing") == Some("spot"))
        .worker(Registration::new().label("pricing", "reserved"))
        .worker(Registration::new().label("pricing", "spot"))
        .run();
}

fn a_tag_of_ones_own<const RACY: bool>() {
    const URGENT: u64 = 99;

    #[derive(Default)]
    struct Turns<const RACY: bool> {
        next: AtomicUsize,
        given: Mutex<Vec<usize>>,
    }

    impl<const RACY: bool> Placement for Turns<RACY> {
        fn propose(&self, free: &FreeSlots<'_>, hint: &Hint) -> Option<SlotRef> {
            (hint.tag() == URGENT).then_some(())?;
            let turn = if RACY {
                let turn = self.next.load(Relaxed);
                self.next.store(turn + 1, Relaxed);
                turn
            } else {
                self.next.fetch_add(1, Relaxed)
            };
            self.given.lock().unwrap().push(turn);
            free.on_worker(turn % 2)
        }
    }

    new_check(Turns::<RACY>::default)
        .hint(Hint::new().with_tag(URGENT))
        .invariant("no turn is given twice", |own, _| {
            own.given.lock().unwrap().len() == own.next.load(Relaxed)
        })
        .run();
}
