//! One seeded life of a small cluster.

use std::iter;

use slotwheel::cluster::{Cluster, WorkerChoice, WorkerSpec};
use slotwheel::time::ManualClock;
use slotwheel::{ClientEvent, Constraint, OwnedLease, Profile, Request, Resources};

use super::watched::Log;

const STEPS: usize = 60;
const MAX_WORKERS: usize = 6;
/// No step makes work for this many polls in a row.
const MAX_POLLS: usize = 1000;

/// What the user has supplied.
#[derive(Debug, Default)]
pub(super) struct Supplied {
    pub(super) workers: Vec<WorkerSpec>,
    pub(super) slots: Vec<Profile>,
}

pub(super) fn run(choice: impl WorkerChoice, supplied: &Supplied, seed: u64, log: &Log) {
    let (kinds, shapes) = (or(&supplied.workers, usual_workers), or(&supplied.slots, usual_slots));
    let builder = Cluster::fixed().choice(choice).pool(|pool| pool.clock(ManualClock::new()));
    let (pool, mut cluster) = builder.build().expect("the settings are valid");
    let (client, mut random) = (pool.client(1), fastrand::Rng::with_seed(seed));
    let (mut workers, mut held, mut joined) = (Vec::new(), Vec::new(), 0);
    let mut asked = None;
    for _ in 0..STEPS {
        match random.u8(..10) {
            roll if workers.is_empty() || roll < 2 && workers.len() < MAX_WORKERS => {
                let (number, kind) = (joined, random.usize(..kinds.len()));
                joined += 1;
                log.note(format!("worker {number} joins, of kind {kind}"));
                let added = cluster.add_worker(number, kinds[kind].clone());
                workers.push((number, added.unwrap_or_else(|why| panic!("kind {kind}: {why}"))));
            }
            2 => {
                let (number, worker) = workers.swap_remove(random.usize(..workers.len()));
                log.note(format!("worker {number} leaves"));
                cluster.driver_mut().remove_worker(worker);
            }
            3..6 if !held.is_empty() => {
                let lease: OwnedLease<_> = held.swap_remove(random.usize(..held.len()));
                log.note(format!("a slot of worker {} is given up", lease.worker_id()));
                // An idle slot would be reused without a word to the strategy.
                cluster.driver_mut().remove_slot(lease.slot());
            }
            _ => {
                let (shape, count) = (&shapes[random.usize(..shapes.len())], random.usize(1..=3));
                log.note(format!("{count} of {shape} are asked for"));
                let profile = pool.profile(shape.clone()).unwrap_or_else(|why| panic!("{why}"));
                asked.inspect(|&earlier| client.cancel(earlier));
                asked = client.request(Request::new().slots(&profile, count)).ok();
            }
        }
        let has_settled = (0..MAX_POLLS).any(|_| {
            cluster.poll(64).for_each(drop);
            cluster.check();
            !cluster.has_work()
        });
        assert!(has_settled, "the cluster still has work after {MAX_POLLS} polls");
        for event in iter::from_fn(|| client.next_event()) {
            if let ClientEvent::Granted { leases, .. } = event {
                held.extend(leases);
            }
        }
    }
}

fn or<T: Clone>(supplied: &[T], usual: fn() -> Vec<T>) -> Vec<T> {
    if supplied.is_empty() { usual() } else { supplied.to_vec() }
}

/// So many cores and GiB.
fn size(cpus: u64, gib: u64) -> Resources {
    Resources::new().with_cpu_millis(cpus * 1000).with_heap_bytes(gib << 30)
}

fn usual_workers() -> Vec<WorkerSpec> {
    let kinds = [(size(4, 8), "0"), (size(16, 16), "1"), (size(8, 32).with_devices("gpu", 2), "0")];
    kinds.map(|(size, rack)| WorkerSpec::new(size).default_slots(2).label("rack", rack)).into()
}

fn usual_slots() -> Vec<Profile> {
    vec![
        Profile::Unknown,
        size(1, 1).into(),
        size(2, 8).into(),
        size(4, 2).into(),
        size(2, 4).with_devices("gpu", 1).into(),
        size(1, 1).with_device_shares("gpu", 1, 400).into(),
        Profile::from(size(1, 2)).on(Constraint::equals("rack", "1")),
    ]
}
