//! The memory of `Spread` follows the pairs of a worker and a class that exist. `Packed` keeps the
//! same records. The steps of a call are counted among the loom models, which see every atomic.

use std::time::Duration;

use allocation_counter::measure;
use slotwheel::placement::{FirstFree, Placement, Spread};
use slotwheel::time::ManualClock;
use slotwheel::{
    DefaultHost, Driver, Mode, Pool, Profile, ProfileRef, Registration, Resources, WorkerRef,
};

const PROFILES: u64 = 200;

struct Cluster<P: Placement> {
    pool: Pool<DefaultHost, P>,
    driver: Driver<DefaultHost, P>,
    profiles: Vec<ProfileRef>,
}

impl<P: Placement> Cluster<P> {
    fn new(placement: P, mode: Mode) -> Self {
        let builder = Pool::builder().clock(ManualClock::new()).heartbeat_timeout(Duration::MAX);
        let (pool, mut driver) = builder.mode(mode).shards(1).placement(placement).build().unwrap();
        driver.accept_all_offers(true);
        let profile = |number| pool.profile(Resources::new().with_cpu_millis(number)).unwrap();
        let profiles = (1..=PROFILES).map(profile).collect();
        Self { pool, driver, profiles }
    }

    /// Gives worker `id` one slot of each of `profiles`.
    fn join(&mut self, id: u64, profiles: impl IntoIterator<Item = u64>) -> WorkerRef {
        let worker = self.driver.register(id, Registration::new()).unwrap();
        for profile in profiles {
            let slots = [(id * PROFILES + profile, ())];
            self.driver.offer(worker, &self.profiles[profile as usize], slots).unwrap();
        }
        worker
    }

    fn remove(&mut self, worker: WorkerRef) {
        self.driver.remove_worker(worker);
        self.driver.poll(usize::MAX).for_each(drop);
    }
}

/// The bytes that `Spread` keeps after `$steps`, beyond those of the pool itself.
macro_rules! bytes_after {
    ($mode:expr, |$cluster:ident| $steps:expr) => {{
        let (mut spread, mut plain) =
            (Cluster::new(Spread::new(), $mode), Cluster::new(FirstFree, $mode));
        let ($cluster, rest) = (&mut spread, &mut plain);
        let with = measure(|| $steps).bytes_current;
        let $cluster = rest;
        with - measure(|| $steps).bytes_current
    }};
}

/// What one more class may cost.
const PER_CLASS: i64 = 2500;

#[test]
fn a_class_costs_a_few_kilobytes_however_many_workers_others_have() {
    let [one, many] = [1, PROFILES].map(|profiles| {
        bytes_after!(Mode::OnRequest, |cluster| {
            (0..6000).for_each(|id| _ = cluster.join(id, [id % profiles]));
        })
    });
    assert!(one < 6000 * 150, "{one} bytes for 6,000 workers");
    assert!(many - one < PROFILES as i64 * PER_CLASS, "{one} bytes, and then {many}");
}

#[test]
fn a_class_keeps_nothing_of_the_workers_that_it_once_had() {
    let [once, each] = [1, 50].map(|profiles| {
        bytes_after!(Mode::OnRequest, |cluster| {
            for profile in 0..profiles {
                let workers: Vec<_> = (0..500).map(|id| cluster.join(id, [profile])).collect();
                workers.into_iter().for_each(|worker| cluster.remove(worker));
            }
        })
    });
    assert!(each - once < 50 * PER_CLASS, "{once} bytes, and then {each}");
}

#[test]
fn a_worker_index_keeps_nothing_of_the_classes_that_it_once_had() {
    let [once, each] = [1, 100].map(|rounds| {
        bytes_after!(Mode::OnRequest, |cluster| {
            for round in 0..100 {
                let classes = if round < rounds { 0..50 } else { 0..0 };
                let passing = cluster.join(1000 + round, classes);
                cluster.remove(passing);
                // It takes over the index, so that the next round has another.
                cluster.join(round, [0]);
            }
        })
    });
    assert!(each - once < 20_000, "{once} bytes, and then {each}");
}

#[test]
fn a_rebooked_slot_leaves_nothing_in_its_old_class() {
    let [once, each] = [1, 50].map(|bookings| {
        bytes_after!(Mode::Declared, |cluster| {
            let any = cluster.pool.profile(Profile::Any).unwrap();
            for id in 0..500 {
                let worker = cluster.join(id, []);
                cluster.driver.offer(worker, &any, [(id, ())]).unwrap();
            }
            for booking in &cluster.profiles[..bookings] {
                for id in 0..500 {
                    let slot = cluster.pool.find(&id).unwrap();
                    drop(cluster.driver.reserve(slot, booking).unwrap());
                }
            }
        })
    });
    assert!(each - once < 50 * PER_CLASS, "{once} bytes, and then {each}");
}
