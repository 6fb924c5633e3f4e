//! The built-in placements in the standard races, and the races over their own records.

use std::iter;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use slotwheel::placement::{
    Attributes, FirstFree, FreeSlots, Hint, Locality, Packed, Placement, Previous, SlotInfo, Spread,
};
use slotwheel::{Mode, SlotRef};
use slotwheel_loom::rig::{self, Held, Operator, Users};
use slotwheel_loom::{Model, PlacementCheck, check_placement, race};

/// The hooks of `Spread` and `Packed` have some thirty steps each.
const BY_LOAD_BOUND: u8 = 3;

#[test]
fn first_free() {
    check_placement(|| FirstFree);
}

#[test]
fn locality() {
    check_placement(Locality::new);
}

#[test]
fn previous() {
    check_placement(|| Previous::new(FirstFree));
}

#[test]
fn spread() {
    PlacementCheck::new(Spread::new).preemptions(BY_LOAD_BOUND).run();
}

#[test]
fn packed() {
    PlacementCheck::new(Packed::new).preemptions(BY_LOAD_BOUND).run();
}

/// Counts its proposals, since the kernel's fallback would hide a worker that it has mislaid.
#[derive(Default)]
struct CountedSpread(Spread, AtomicUsize);

impl Placement for CountedSpread {
    fn propose(&self, free: &FreeSlots<'_>, hint: &Hint) -> Option<SlotRef> {
        let proposal = self.0.propose(free, hint);
        self.1.fetch_add(proposal.is_some().into(), Relaxed);
        proposal
    }

    fn on_register(&self, worker: usize, attributes: &Attributes) {
        self.0.on_register(worker, attributes);
    }

    fn on_offer(&self, slot: SlotInfo) {
        self.0.on_offer(slot);
    }

    fn on_acquire(&self, slot: SlotInfo) {
        self.0.on_acquire(slot);
    }

    fn on_release(&self, slot: SlotInfo) {
        self.0.on_release(slot);
    }

    fn on_loss(&self, slot: SlotInfo) {
        self.0.on_loss(slot);
    }
}

/// Runs `hooks`, which must leave one of worker 0's two slots held, and sees `Spread` be exact.
fn spread_is_exact_after(name: &str, hooks: fn(&Users, &mut Operator) -> Held) {
    Model::new(name).preemptions(BY_LOAD_BOUND).check(move || {
        let spread = Arc::new(CountedSpread::default());
        let (users, mut host) = rig::build(spread.clone(), Mode::OnRequest, 2);
        let held = hooks(&users, &mut host);
        host.start_with(&[10, 11]);
        let proposals = spread.1.load(Relaxed);
        let taken: Vec<_> = iter::from_fn(|| users.acquire()).collect();
        let workers: Vec<_> = taken.iter().map(|held| *held.worker_id()).collect();
        assert_eq!(workers, [1, 0, 1], "the least used worker comes first");
        assert_eq!(spread.1.load(Relaxed) - proposals, 3, "it knows of every free slot");
        drop((held, taken));
        host.finish(&users);
    });
}

#[test]
fn spread_is_exact_after_racing_hooks() {
    spread_is_exact_after("the hooks of a release and of a reserve", |users, host| {
        host.start_with(&[0, 1]);
        let (held, other) = (users.hold(0), users.slot(1));
        race(|| held.release(), || users.reserve(other)).1.expect("it is free")
    });
}

/// Such hooks share no count of free slots, only the worker's load.
#[test]
fn spread_is_exact_after_hooks_in_two_classes() {
    spread_is_exact_after("the hooks of two classes on one worker", |users, host| {
        host.offer(&[0]);
        host.offer_as(&users.gpu, &[1]);
        let (held, other) = (users.hold(0), users.slot(1));
        race(|| held.release(), || users.reserve(other)).1.expect("it is free")
    });
}

#[test]
fn spread_is_exact_after_an_offer_races_with_a_hook() {
    spread_is_exact_after("the hooks of a reserve and of an offer", |users, host| {
        host.start_with(&[0]);
        let slot = users.slot(0);
        race(|| users.reserve(slot), || host.offer(&[1])).0.expect("it is free")
    });
}

/// The preferred worker is full, so the acquire walks its machine's ring while a worker joins.
#[test]
fn locality_against_a_new_neighbour() {
    Model::new("a walk of the ring against a join").reaches([None, Some(20)], || {
        let (users, mut host) = rig::build(Arc::new(Locality::new()), Mode::OnRequest, 2);
        host.start_with(&[0, 10]);
        let held = (users.hold(0), users.hold(10));
        let hint = Hint::new().with_preferred_worker(host.worker(0));
        let taken = race(|| users.acquire_with(&hint), || host.offer(&[20])).0.map(Held::release);
        drop(held);
        host.finish(&users);
        taken
    });
}

/// The lost worker's index and extent pass to the next, while the acquire is reading them.
#[test]
fn locality_against_reuse_of_the_worker() {
    Model::new("a walk of the extents against their reuse").check(|| {
        let (users, mut host) = rig::build(Arc::new(Locality::new()), Mode::OnRequest, 2);
        host.start_with(&[0]);
        host.driver.remove_slot(users.slot(0));
        let hint = Hint::new().with_preferred_worker(host.worker(0));
        let replace = || {
            host.remove_worker(0);
            host.offer(&[10]);
        };
        let (taken, ()) = race(|| users.pool.try_acquire_with(&users.gpu, &hint), replace);
        assert!(taken.is_none(), "no slot fits");
        host.finish(&users);
    });
}
