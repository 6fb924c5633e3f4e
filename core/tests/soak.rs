//! Memory stays flat while threads use a pool whose workers, profiles and clients come and go.
//!
//! `SLOTWHEEL_SOAK` is the number of operations, each an acquire and its release.

#[path = "support/size.rs"]
mod size;

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use allocation_counter::measure;
use fastrand::Rng;
use slotwheel::graph::{JobGraph, JobType, Vertex};
use slotwheel::job::{Action, Job, JobOptions, Report, RestartStrategy};
use slotwheel::placement::{Previous, Spread};
use slotwheel::scheduler::Adaptive;
use slotwheel::time::ManualClock;
use slotwheel::{
    Client, Driver, Event, OwnedLease, Pool, Profile, ProfileRef, Registration, Request, Resources,
};

use size::{quick_or_thorough, size};

const THREADS: u64 = 3;
const PHASES: u64 = 10;
const OPERATIONS_A_WORKER: u64 = 200;
const WORKERS: u64 = 32;
/// Each of the wheel's buckets keeps up to a chunk, and each profile more than were ever in use at
/// once costs a set of free slots and the placement's lane. Chance may raise either late in a run.
const SLACK_BYTES: i64 = 512 << 10;

/// Ids and payloads are on the heap, so that one that is never dropped shows.
type Host = (String, String, Box<u64>);
type Strategy = Previous<Spread>;

/// Each is new, and is offered by a few workers in turn.
fn profile_of(pool: &Pool<Host, Strategy>, worker: u64) -> ProfileRef {
    pool.profile(Resources::new().with_extra("model", 1 + worker / 8)).unwrap()
}

fn operate(pool: &Pool<Host, Strategy>, newest_worker: &AtomicU64, operations: u64) {
    let unknown = pool.profile(Profile::Unknown).unwrap();
    let (mut done, mut kept) = (0, None);
    while done < operations {
        let profile = profile_of(pool, newest_worker.load(Relaxed));
        for step in 0..256.min(operations - done) {
            let Some(lease) = pool.try_acquire(&profile).or_else(|| pool.try_acquire(&unknown))
            else {
                thread::yield_now();
                break;
            };
            match step % 16 {
                0 => drop(kept.replace(lease)),
                1 => drop(pool.redeem(lease.into_token())),
                _ => drop(lease),
            }
            done += 1;
        }
    }
}

struct Cluster {
    rng: Rng,
    clock: ManualClock,
    pool: Pool<Host, Strategy>,
    driver: Driver<Host, Strategy>,
    clients: VecDeque<Client<Host, Strategy>>,
    long_held: VecDeque<OwnedLease<Host, Strategy>>,
    /// It lives throughout, and restarts whenever it loses a worker.
    job: Job<Adaptive, (), Host, Strategy>,
    deployments: u64,
}

impl Cluster {
    fn new() -> Self {
        let clock = ManualClock::new();
        let builder =
            Pool::builder().host::<Host>().placement(Previous::new(Spread::new())).shards(4);
        let builder = builder.idle_timeout(Duration::from_secs(20)).clock(clock.clone());
        let (pool, driver) =
            builder.heartbeat_timeout(Duration::from_secs(WORKERS)).build().unwrap();
        let mut graph = JobGraph::builder("soak", JobType::Streaming);
        graph.vertex(Vertex::new("only").with_max_parallelism(8));
        let restarts = RestartStrategy::fixed_delay(u32::MAX, Duration::from_secs(1));
        let (graph, options) =
            (graph.build().unwrap(), JobOptions::new().restart_strategy(restarts));
        let job =
            Job::with_options(graph, Adaptive::reactive(), pool.client(1), options, ()).unwrap();
        let (clients, long_held, deployments) = Default::default();
        Self { rng: Rng::with_seed(1), clock, pool, driver, clients, long_held, job, deployments }
    }

    /// A second passes. One worker comes, and an older one is sent away or falls silent.
    fn add_worker(&mut self, number: u64) {
        self.clock.advance(Duration::from_secs(1));
        let (profile, now) = (profile_of(&self.pool, number), self.pool.now());
        let older = number.saturating_sub(self.rng.u64(1..WORKERS)).to_string();
        match (self.rng.u8(..8), self.driver.worker(&older)) {
            (0, Some(worker)) => _ = self.driver.remove_worker(worker),
            (1, Some(worker)) => _ = self.driver.drain_worker(worker),
            (2, _) => self.driver.block_worker(older, now + Duration::from_secs(5)),
            _ if number % 500 == 499 => self.driver.begin_epoch(number).unwrap(),
            _ => self.driver.connect_resource_manager(self.driver.epoch()).unwrap(),
        }
        let registration = Registration::new().machine(number / 2).label("zone", "a");
        let worker = self.driver.register(number.to_string(), registration).unwrap();
        let slots = (0..self.rng.u64(1..16)).map(|slot| (format!("{number}/{slot}"), slot.into()));
        self.driver.offer(worker, &profile, slots).unwrap();

        let client = self.pool.client(1);
        client.request(Request::new().slots(&profile, self.rng.usize(1..4))).unwrap();
        client.declare(&profile, 0..=2);
        client.set_timer(number, now + Duration::from_secs(self.rng.u64(..1000)));
        self.clients.push_front(client);
        self.clients.truncate(4);
        if let Some(lease) = self.pool.try_acquire(&profile).filter(|_| number.is_multiple_of(8)) {
            self.long_held.push_front(lease.into_owned());
            self.long_held.truncate(6);
        }
        while self.driver.has_work() {
            self.poll();
        }
    }

    fn poll(&mut self) {
        for event in self.driver.poll(4096).collect::<Vec<_>>() {
            if let (Event::Returned(slot), true) = (event, self.rng.bool()) {
                _ = self.driver.restore(slot);
            }
        }
        while let Some(action) = self.job.poll() {
            match action {
                Action::Deploy(_) => self.deployments += 1,
                Action::Cancel { attempt, .. } => self.job.handle(Report::Canceled(attempt)),
                action => panic!("the job should run on, not ask for {action:?}"),
            }
        }
    }
}

#[test]
fn memory_is_flat_while_workers_and_profiles_come_and_go() {
    let operations = size("SLOTWHEEL_SOAK", quick_or_thorough(100_000, 400_000)) / PHASES;
    let workers = operations / OPERATIONS_A_WORKER;
    let (mut cluster, newest_worker) = (Cluster::new(), AtomicU64::new(0));
    let pool = cluster.pool.clone();

    // The allocator counts by thread, so what is in use is the sum over all of them.
    let (mut bytes, mut by_phase) = (0, Vec::new());
    for _ in 0..PHASES {
        thread::scope(|scope| {
            let work = || measure(|| operate(&pool, &newest_worker, operations.div_ceil(THREADS)));
            let users: Vec<_> = (0..THREADS).map(|_| scope.spawn(work)).collect();
            let churn = measure(|| {
                // Never standing still, since the job and the clients may have every slot.
                let least = newest_worker.load(Relaxed) + workers;
                while !users.iter().all(|user| user.is_finished())
                    || newest_worker.load(Relaxed) < least
                {
                    let number = newest_worker.fetch_add(1, Relaxed) + 1;
                    cluster.add_worker(number);
                    if number > least {
                        thread::sleep(Duration::from_millis(1));
                    }
                }
            });
            let counts = users.into_iter().map(|user| user.join().unwrap()).chain([churn]);
            bytes += counts.map(|counts| counts.bytes_current).sum::<i64>();
        });
        by_phase.push(bytes);
    }

    let (counts, deployments) = (pool.counts(), cluster.deployments);
    println!("bytes after each phase: {by_phase:?}\n{counts:?}, {deployments} deployments");
    assert!(counts.gone > PHASES * workers && deployments > workers, "too little came and went");
    assert_eq!(counts.panics, 0);
    let growth = bytes - by_phase[by_phase.len() / 2 - 1];
    assert!(growth <= SLACK_BYTES, "the second half of the run kept {growth} bytes more");
}
