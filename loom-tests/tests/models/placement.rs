//! The races over the built-in placements' own records.

use std::iter;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use slotwheel::placement::{Attributes, FreeSlots, Hint, Locality, Placement, SlotInfo, Spread};
use slotwheel::{Mode, Profile, ProfileRef, Resources, SlotRef, SlotState};
use slotwheel_loom::rig::{self, Held, Operator, Users};
use slotwheel_loom::{Model, race};

use crate::{new_model, sized};

/// The hooks of `Spread` have some thirty steps each.
const BY_LOAD_BOUND: u8 = 3;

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
    new_model(name).preemptions(sized(BY_LOAD_BOUND)).check(move || {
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

/// Takes every slot that fits `profile`. `Spread` must propose each, on a worker of the lowest
/// level.
fn drain_in_order(spread: &CountedSpread, users: &Users, host: &Operator, profile: &ProfileRef) {
    let fits_all = *profile == unknown(users);
    let level_if_it_fits = |worker| {
        let slots = || host.driver.slots_of(worker);
        let leased = slots().filter(|slot| slot.state == SlotState::Leased).count();
        slots()
            .any(|slot| slot.state != SlotState::Leased && (fits_all || slot.profile == profile))
            .then(|| (worker, (2 * leased).div_ceil(slots().count())))
    };
    let mut taken = Vec::new();
    loop {
        let levels: Vec<_> = host.driver.workers().filter_map(level_if_it_fits).collect();
        let Some(lowest) = levels.iter().map(|&(_, level)| level).min() else { return };
        let proposals = spread.1.load(Relaxed);
        let lease = users.pool.try_acquire(profile).expect("a slot is free");
        assert_eq!(spread.1.load(Relaxed), proposals + 1, "it knows of every free slot");
        assert!(levels.contains(&(lease.worker(), lowest)), "the least used worker comes first");
        taken.push(lease);
    }
}

fn unknown(users: &Users) -> ProfileRef {
    users.pool.profile(Profile::Unknown).expect("it is built in")
}

fn by_load(name: &str) -> Model {
    new_model(name).preemptions(sized(BY_LOAD_BOUND))
}

/// Runs `hooks`, which give their outcome and what they still hold, and checks every ranking.
fn rankings_are_exact_after(
    model: Model,
    outcomes: &[&'static str],
    hooks: fn(&Users, &mut Operator) -> (&'static str, Vec<Held>),
) {
    model.reaches(outcomes.iter().copied(), move || {
        let spread = Arc::new(CountedSpread::default());
        let (users, mut host) = rig::build(spread.clone(), Mode::OnRequest, 2);
        let (outcome, held) = hooks(&users, &mut host);
        host.rest();
        // An idle worker to compare with. It also takes over whatever records were given up.
        host.offer_as(&users.gpu, &[30]);
        host.start_with(&[31]);
        for profile in [&users.gpu, &users.cpu, &unknown(&users)] {
            drain_in_order(&spread, &users, &host, profile);
        }
        drop(held);
        host.finish(&users);
        outcome
    });
}

/// Whether the other thread has reserved `slot` yet.
fn order_seen(users: &Users, slot: u64, host: &Operator) -> &'static str {
    let mut slots = host.driver.slots_of(host.worker(slot / 10));
    let slot = users.slot(slot);
    let is_leased = slots.any(|seen| seen.slot == slot && seen.state == SlotState::Leased);
    if is_leased { "leased" } else { "free" }
}

/// One empties a level and the other fills it, so both flip the same bits further up.
#[test]
fn spread_is_exact_after_two_workers_swap_levels() {
    rankings_are_exact_after(by_load("the hooks of two workers"), &["swapped"], |users, host| {
        host.start_with(&[0, 1, 10, 11]);
        let (held, other) = (users.hold(0), users.slot(10));
        let (_, taken) = race(|| held.release(), || users.reserve(other));
        ("swapped", vec![taken.expect("it is free")])
    });
}

/// The slot can leave before its `on_release` runs, and its records pass to another class.
#[test]
fn spread_is_exact_after_a_release_is_overtaken_by_reuse() {
    let model = by_load("a late release against the reuse of its member");
    rankings_are_exact_after(model, &["returned", "lost"], |users, host| {
        host.start_with(&[0]);
        let held = users.hold(0);
        let replace = || {
            host.remove_worker(0);
            host.offer_as(&users.gpu, &[10]);
        };
        race(|| held.release(), replace);
        host.rest();
        (if host.lost.is_empty() { "returned" } else { "lost" }, Vec::new())
    });
}

/// The release is still looking at its member when that passes to a worker of another level.
#[test]
fn spread_is_exact_after_a_hook_outlasts_its_member() {
    let model = by_load("a release against its member passing to a busy worker");
    rankings_are_exact_after(model, &["returned", "lost"], |users, host| {
        host.offer_as(&users.gpu, &[0]);
        host.start_with(&[10]);
        let (held, busy, slot) = (users.hold(0), users.hold(10), users.slot(0));
        let replace = || {
            host.driver.remove_slot(slot);
            host.offer_as(&users.gpu, &[11]);
        };
        race(|| held.release(), replace);
        host.rest();
        (if host.lost.is_empty() { "returned" } else { "lost" }, vec![busy])
    });
}

/// Either the reserve finds the new member, or the offer sees the new level.
#[test]
fn spread_is_exact_after_a_new_level_races_with_a_new_class() {
    let model = by_load("a change of level against a new class");
    rankings_are_exact_after(model, &["free", "leased"], |users, host| {
        host.start_with(&[0]);
        let slot = users.slot(0);
        let offer = || {
            host.offer_as(&users.gpu, &[1]);
            order_seen(users, 0, host)
        };
        let (taken, order) = race(|| users.reserve(slot), offer);
        (order, vec![taken.expect("it is free")])
    });
}

/// The reserve visits its worker's other member while that passes to another worker.
#[test]
fn spread_is_exact_after_a_new_level_races_with_reuse() {
    let model = by_load("a change of level against the reuse of another member");
    rankings_are_exact_after(model, &["free", "leased"], |users, host| {
        host.offer(&[0, 10]);
        host.offer_as(&users.gpu, &[1]);
        let (slot, leaving) = (users.slot(0), users.slot(1));
        let replace = || {
            host.driver.remove_slot(leaving);
            host.offer_as(&users.gpu, &[11]);
            order_seen(users, 0, host)
        };
        let (taken, order) = race(|| users.reserve(slot), replace);
        (order, vec![taken.expect("it is free")])
    });
}

/// The acquire searches nodes that pass to the ranking of another class.
#[test]
fn spread_is_exact_after_a_search_races_with_reuse() {
    // Both threads have over a hundred steps, and one more preemption takes 100,000 executions.
    let model = by_load("a search against the reuse of its nodes").preemptions(1);
    rankings_are_exact_after(model, &["taken", "empty"], |users, host| {
        host.start_with(&[0]);
        let replace = || {
            host.remove_worker(0);
            host.offer_as(&users.gpu, &[10]);
        };
        let taken = race(|| users.acquire(), replace).0.map(Held::release);
        assert_ne!(taken, Some(10), "that slot does not fit");
        (if taken.is_some() { "taken" } else { "empty" }, Vec::new())
    });
}

/// Is given the pool and the profile "unknown".
type Call = fn(&Users, &ProfileRef);

/// The accesses to atomics that `call` makes under `Spread`. Workers 1 to 3 have two slots each, of
/// `profiles` profiles between them, and worker 0 has two CPU slots.
fn steps_of(name: &str, profiles: u64, call: Call) -> usize {
    let most = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&most);
    rig::at_each_step(name, move |steps| {
        let (users, mut host) = rig::build(Arc::new(Spread::new()), Mode::OnRequest, 2);
        host.offer(&[0, 1]);
        for worker in 1..4 {
            let resources = Resources::new().with_cpu_millis(1 + worker % profiles);
            let profile = users.pool.profile(resources).expect("there is room");
            host.offer_as(&profile, &[10 * worker, 10 * worker + 1]);
        }
        let unknown = unknown(&users);
        counted.store(steps, Relaxed);
        rig::freeze(steps, || call(&users, &unknown), || ())
    });
    most.load(Relaxed)
}

#[test]
fn spread_takes_no_step_for_a_profile_that_it_does_not_touch() {
    let calls: [(_, Call); 2] = [
        ("acquire and release", |users, _| drop(users.pool.try_acquire(&users.cpu))),
        ("the same of any profile", |users, unknown| drop(users.pool.try_acquire(unknown))),
    ];
    for (name, call) in calls {
        assert_eq!(steps_of(name, 1, call), steps_of(name, 2, call), "{name}");
    }
}

/// The preferred worker is full, so the acquire walks its machine's ring while a worker joins.
#[test]
fn locality_against_a_new_neighbour() {
    new_model("a walk of the ring against a join").reaches([None, Some(20)], || {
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
    new_model("a walk of the extents against their reuse").preemptions(sized(3)).check(|| {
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
