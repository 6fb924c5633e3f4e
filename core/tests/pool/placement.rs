//! The built-in strategies, and what a bad one cannot break.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use slotwheel::placement::{
    AnyPlacement, FreeSlots, Hint, Locality, Packed, Placement, Previous, SlotInfo, Spread,
};
use slotwheel::{Mode, Registration, Request, SlotRef, WorkerRef};

use crate::fixture::{Fixture, IDLE, builder, granted, on_request, ready};

/// Worker `n` has the slots `1000 * n ..`, and runs on machine `n / 3`.
fn cluster<P: Placement>(placement: P, sizes: &[u64]) -> (Fixture<P>, Vec<WorkerRef>) {
    let mut f = Fixture::new(builder().placement(placement));
    let workers = (0..).zip(sizes).map(|(id, &slots)| {
        f.driver.register(id, Registration::new().machine(id / 3)).unwrap();
        f.worker(id, 1000 * id..1000 * id + slots)
    });
    let workers = workers.collect();
    (f, workers)
}

fn picked<P: Placement>(f: &Fixture<P>, preferred: &[WorkerRef]) -> u64 {
    let hint =
        preferred.iter().fold(Hint::new(), |hint, &worker| hint.with_preferred_worker(worker));
    *f.pool.try_acquire_with(&f.unknown, &hint).unwrap().worker_id()
}

#[test]
fn preferences_go_to_the_worker_and_then_to_its_machine() {
    let strategies = [
        AnyPlacement::Locality(Locality::new()),
        AnyPlacement::Spread(Spread::new()),
        AnyPlacement::Packed(Packed::new()),
    ];
    for strategy in strategies {
        let (mut f, w) = cluster(strategy, &[1; 9]);
        assert_eq!(picked(&f, &[w[4]]), 4);
        assert_eq!(picked(&f, &[w[4], w[7], w[7]]), 7);
        assert_eq!(picked(&f, &[w[4], w[7], w[8]]) / 3, 2, "10 + 2 beats 10 + 1");

        let _held = [7000, 8000].map(|id| f.lease(id));
        assert_eq!(picked(&f, &[w[7]]), 6);
        assert_eq!(picked(&f, &[w[7], w[7], w[4]]), 4);
        assert_eq!(picked(&f, &[&[w[7]; 12][..], &[w[4]]].concat()), 6, "12 beats 10 + 1");

        f.driver.remove_worker(w[6]);
        f.driver.register(20, Registration::new().machine(2)).unwrap();
        f.worker(20, 20..21);
        assert_eq!(picked(&f, &[w[8]]), 20);
        assert_eq!(picked(&f, &[w[6], w[6], w[1]]), 1, "a stale preference counts for nothing");
    }
}

#[test]
fn a_worker_is_searched_whatever_its_size_and_profiles() {
    let (mut f, w) = cluster(Locality::new(), &[1, 500]);
    f.offer(1, &f.gpu.clone(), 5000..5100);
    let hint = Hint::new().with_preferred_worker(w[1]);
    let take = || f.pool.try_acquire_with(&f.cpu, &hint).unwrap();
    let mut leases: Vec<_> = (0..500).map(|_| take()).collect();
    assert!(leases.iter().all(|lease| (1000..1500).contains(lease.id())));
    let released = *leases.swap_remove(250).id();
    assert_eq!([take(), take()].map(|lease| *lease.id()), [released, 0]);
}

#[test]
fn spread_fills_equal_workers_to_within_one_slot() {
    for (workers, slots) in [(1, 5), (7, 1), (130, 8), (5, 63), (3, 64), (4, 900)] {
        let (f, _) = cluster(Spread::new(), &vec![slots; workers]);
        let (mut used, mut leases) = (vec![0; workers], Vec::new());
        while let Some(lease) = f.pool.try_acquire(&f.cpu) {
            used[*lease.worker_id() as usize] += 1;
            leases.push(lease);
            assert!(used.iter().max().unwrap() - used.iter().min().unwrap() <= 1, "{used:?}");
        }
        assert_eq!(leases.len(), workers * slots as usize);
    }
}

#[test]
fn spread_and_packed_pick_the_least_and_the_most_used_worker_that_fits() {
    for seed in 0..20 {
        let (mut rng, spread) = (fastrand::Rng::with_seed(seed), seed % 2 == 0);
        let strategy = if spread {
            AnyPlacement::Spread(Spread::new())
        } else {
            AnyPlacement::Packed(Packed::new())
        };
        let mut f = Fixture::new(builder().placement(strategy));
        let (mut leases, mut next_id) = (Vec::new(), 0);
        for _ in 0..400 {
            let profile = if rng.bool() { f.cpu.clone() } else { f.gpu.clone() };
            let id = rng.u64(0..8);
            let worker = f.worker(id, 0..0);
            match rng.u32(0..20) {
                0 => _ = f.driver.remove_worker(worker),
                1..7 if f.driver.slots_of(worker).count() < 7 => {
                    f.offer(id, &profile, next_id..next_id + 1);
                    next_id += 1;
                }
                7..11 if !leases.is_empty() => drop(leases.swap_remove(rng.usize(..leases.len()))),
                _ => {
                    let usage = |worker| {
                        let (free, held): (Vec<_>, Vec<_>) = (f.driver.slots_of(worker))
                            .partition(|slot| slot.state != slotwheel::SlotState::Leased);
                        let usage = 420 * held.len() / (held.len() + free.len()).max(1);
                        free.iter().any(|slot| *slot.profile == profile).then_some((worker, usage))
                    };
                    let usages: BTreeMap<_, _> = f.driver.workers().filter_map(usage).collect();
                    let best = if spread { usages.values().min() } else { usages.values().max() };
                    let lease = f.take(&profile);
                    assert_eq!(lease.as_ref().map(|l| &usages[&l.worker()]), best, "seed {seed}");
                    leases.extend(lease);
                }
            }
            f.run();
        }
    }
}

#[test]
fn packed_lets_whole_workers_fall_idle() {
    let (mut f, _) = cluster(Packed::new(), &[4; 4]);
    let _held = f.lease(2001);
    let _more = [(); 3].map(|()| f.take(&f.cpu));
    assert!(f.gone_at(IDLE + 1).iter().all(|id| id / 1000 != 2) && f.pool.counts().slots == 4);
}

#[test]
fn spread_follows_a_slot_that_is_rebooked() {
    let mut f = Fixture::new(builder().mode(Mode::Declared).placement(Spread::new()));
    f.driver.accept_all_offers(true);
    (0..3).for_each(|id| _ = f.worker(id, 10 * id..10 * id + 4));
    let client = f.pool.client(1);
    for _ in 0..2 {
        client.request(Request::new().slots(&f.unknown, 6)).unwrap();
        f.run();
        let mut workers: Vec<_> = granted(&client).iter().map(|lease| *lease.worker_id()).collect();
        workers.sort_unstable();
        assert_eq!(workers, [0, 0, 1, 1, 2, 2]);
    }
}

#[test]
fn the_previous_slot_wins_if_it_is_free_and_fits() {
    let (mut f, w) = cluster(Previous::new(Spread::new()), &[2, 2]);
    f.offer(0, &f.gpu.clone(), 5..6);
    let take = |previous| {
        let hint = Hint::new().with_previous_slot(f.slot(previous)).with_preferred_worker(w[0]);
        f.pool.try_acquire_with(&f.cpu, &hint).unwrap()
    };
    let first = take(1001);
    assert_eq!((*first.id(), *take(1001).worker_id()), (1001, 0));
    assert_ne!(*take(5).id(), 5);
}

#[test]
fn one_part_of_a_request_does_not_take_anothers_previous_slot() {
    let mut f = on_request();
    f.worker(1, 0..3);
    let (lost, kept) = (f.slot(0), f.slot(1));
    f.driver.remove_slot(lost);
    let parts = [lost, kept].map(|slot| Hint::new().with_previous_slot(slot));
    let request =
        parts.into_iter().fold(Request::new(), |request, hint| request.slot(&f.cpu, hint));
    let mut both = f.pool.request(request);
    f.run();
    let leases = ready(&mut both).unwrap().unwrap();
    assert_eq!([*leases[0].id(), *leases[1].id()], [2, 1]);
}

/// Proposes one slot whatever its state, and panics in every third call of any kind.
#[derive(Default)]
struct Hostile {
    favourite: OnceLock<SlotRef>,
    calls: AtomicUsize,
    hooks: Mutex<Vec<&'static str>>,
}

impl Hostile {
    fn call(&self, hook: &'static str, slot: Option<SlotInfo>) {
        if slot.is_some_and(|slot| *self.favourite.get_or_init(|| slot.slot()) == slot.slot()) {
            self.hooks.lock().unwrap().push(hook);
        }
        if self.calls.fetch_add(1, Ordering::Relaxed).is_multiple_of(3) {
            std::panic::resume_unwind(Box::new(()));
        }
    }
}

impl Placement for Hostile {
    fn propose(&self, _: &FreeSlots<'_>, _: &Hint) -> Option<SlotRef> {
        self.call("propose", None);
        self.favourite.get().copied()
    }
    fn on_offer(&self, slot: SlotInfo) {
        self.call("offer", Some(slot));
    }
    fn on_acquire(&self, slot: SlotInfo) {
        self.call("acquire", Some(slot));
    }
    fn on_release(&self, slot: SlotInfo) {
        self.call("release", Some(slot));
    }
    fn on_loss(&self, slot: SlotInfo) {
        self.call("loss", Some(slot));
    }
}

#[test]
fn a_strategy_that_lies_and_panics_breaks_no_promise() {
    let mut f = Fixture::new(builder().placement(Hostile::default()));
    f.offer(1, &f.gpu.clone(), 0..1);
    f.worker(1, 1..9);
    let leases: Vec<_> = std::iter::from_fn(|| f.take(&f.cpu)).collect();
    assert_eq!(leases.iter().map(|lease| *lease.id()).collect::<Vec<_>>(), Vec::from_iter(1..9));
    drop(leases);
    let mut all = f.pool.request(Request::new().slots(&f.unknown, 9));
    f.run();
    assert_eq!(ready(&mut all).unwrap().unwrap().len(), 9);
    assert_eq!(f.gone_at(IDLE + 1).len(), 9);
    assert!(f.pool.counts().panics > 10);
    assert_eq!(*f.pool.placement().hooks.lock().unwrap(), ["offer", "acquire", "release", "loss"]);
}

/// Releases a lease when it is asked, which is between the driver's plan and its claims.
struct Releases(Arc<Mutex<Option<Box<dyn Send>>>>);

impl Placement for Releases {
    fn propose(&self, _: &FreeSlots<'_>, _: &Hint) -> Option<SlotRef> {
        drop(self.0.lock().unwrap().take());
        None
    }
}

#[test]
fn an_any_slot_that_a_grant_does_not_need_after_all_goes_to_the_next_request() {
    let lease = Arc::default();
    let mut f = Fixture::new(builder().placement(Releases(Arc::clone(&lease))));
    f.worker(1, 0..1);
    assert_eq!(f.offer(1, &f.any.clone(), 1..2), []);
    *lease.lock().unwrap() = Some(Box::new(f.lease(0)));
    let client = f.pool.client(1);
    client.request(Request::new().slots(&f.cpu, 1)).unwrap();
    client.request(Request::new().slots(&f.any, 1)).unwrap();
    f.run();
    assert_eq!(Vec::from_iter(granted(&client).iter().map(|lease| *lease.id())), [0, 1]);
}

#[test]
fn a_grant_of_many_slots_takes_those_that_one_grant_after_another_would() {
    let granted_in_steps_of = |slots: usize, seed| {
        let (mut f, mut rng) = (on_request(), fastrand::Rng::with_seed(seed));
        for (id, profile) in (0..).zip([&f.cpu, &f.any, &f.gpu, &f.cpu].map(Clone::clone)) {
            f.offer(id, &profile, 100 * id..100 * id + 90);
        }
        // Some stay held, some are parked, and the others have never left their bitmaps.
        let mut held = Vec::from_iter(
            (0..400).filter(|id| id % 100 < 90 && rng.u8(..3) == 0).map(|id| f.lease(id)),
        );
        held.retain(|_| rng.bool());
        let (client, mut leases) = (f.pool.client(1), Vec::new());
        for profile in [&f.cpu, &f.unknown, &f.cpu].map(Clone::clone) {
            for _ in 0..60 / slots {
                client.request(Request::new().slots(&profile, slots)).unwrap();
                f.run();
            }
            leases.extend(granted(&client));
        }
        Vec::from_iter(leases.iter().map(|lease| *lease.id()))
    };
    for seed in 0..10 {
        let together = granted_in_steps_of(60, seed);
        assert_eq!(together.len(), 180);
        assert_eq!(together, granted_in_steps_of(1, seed), "seed {seed}");
    }
}
