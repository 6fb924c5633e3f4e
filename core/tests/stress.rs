//! Many more real threads than shards or cores, against a driver that expires, restores, removes
//! and adds slots. It holds promises 1 to 4.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::Duration;

use slotwheel::placement::{DefaultPlacement, Placement, Spread};
use slotwheel::time::ManualClock;
use slotwheel::{
    Cause, Driver, Event, Lease, Pool, Profile, ProfileRef, Registration, ReserveError,
};

const THREADS: u64 = 64;
const STEPS: u64 = 3000;
const WORKERS: u64 = 12;
const SLOTS_A_WORKER: u64 = 8;
const TIMEOUT: u64 = 20;

/// What the test knows of one slot, apart from the pool.
#[derive(Default)]
struct Witness {
    is_held: AtomicBool,
    /// No later than its last release or offer.
    used_at: AtomicU64,
}

type Host = (u64, u64, Arc<Witness>);

fn hold<P: Placement>(pool: &Pool<Host, P>, lease: &Lease<'_, Host, P>, rng: &mut fastrand::Rng) {
    let witness = lease.payload();
    assert!(!witness.is_held.swap(true, SeqCst), "promise 1: two holders");
    if rng.u8(..) < 32 {
        thread::yield_now();
    }
    witness.used_at.store(pool.now().as_millis(), SeqCst);
    witness.is_held.store(false, SeqCst);
}

fn use_slots<P: Placement>(pool: &Pool<Host, P>, any: &ProfileRef, seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (mut remembered, mut spent, mut uses) = (None, None, 0);
    while uses < STEPS {
        let lease = match (rng.u8(0..4), remembered) {
            (0, Some((slot, id))) => pool.reserve(slot).ok().inspect(|lease| {
                assert_eq!(*lease.id(), id, "promise 3: a stale handle reached another slot");
            }),
            (1, _) => pool.try_acquire(any).and_then(|lease| {
                let token = lease.into_token();
                let again = spent.replace(token).and_then(|spent| pool.redeem(spent));
                assert!(again.is_none(), "promise 3: a token was redeemed twice");
                pool.redeem(token)
            }),
            _ => pool.try_acquire(any),
        };
        let Some(lease) = lease else {
            thread::yield_now();
            continue;
        };
        hold(pool, &lease, &mut rng);
        uses += 1;
        if rng.u8(..) < 16 {
            remembered = Some((lease.slot(), *lease.id()));
        }
    }
}

struct Cluster<P: Placement> {
    driver: Driver<Host, P>,
    any: ProfileRef,
    /// The slots that have been offered and not yet reported gone.
    in_pool: HashMap<u64, Arc<Witness>>,
    next_id: u64,
    expired: u64,
    lost_leases: u64,
}

impl<P: Placement> Cluster<P> {
    fn replace_worker(&mut self, id: u64) {
        let registration = Registration::new().attempt(self.next_id);
        let worker = self.driver.register(id, registration).unwrap();
        for id in self.next_id..self.next_id + SLOTS_A_WORKER {
            let witness = Arc::new(Witness::default());
            witness.used_at.store(self.driver.now().as_millis(), SeqCst);
            self.in_pool.insert(id, Arc::clone(&witness));
            self.driver.offer(worker, &self.any, [(id, witness)]).unwrap();
        }
        self.next_id += SLOTS_A_WORKER;
    }

    fn poll(&mut self, mut restore: impl FnMut() -> bool) {
        let now = self.driver.now().as_millis();
        for event in self.driver.poll(16).collect::<Vec<_>>() {
            let id = match event {
                Event::Returned(slot) => {
                    let (id, witness) = (slot.id, Arc::clone(&slot.payload));
                    assert!(!witness.is_held.load(SeqCst), "promise 1: held and returned");
                    if slot.cause == Cause::Idle {
                        let used_at = witness.used_at.swap(now, SeqCst);
                        assert!(now > used_at + TIMEOUT, "promise 4: expired early");
                        self.expired += 1;
                    }
                    if restore() && self.driver.restore(slot).is_ok() {
                        continue;
                    }
                    id
                }
                Event::LeaseLost(lost) => {
                    self.lost_leases += 1;
                    lost.id
                }
                _ => continue,
            };
            assert!(self.in_pool.remove(&id).is_some(), "promise 2: slot {id} left twice");
        }
    }

    fn run_dry(&mut self) {
        self.poll(|| false);
        while self.driver.has_work() {
            self.poll(|| false);
        }
    }
}

fn stress<P: Placement>(placement: P) {
    let clock = ManualClock::new();
    let builder = Pool::builder().host::<Host>().placement(placement).clock(clock.clone());
    let builder = builder.idle_timeout(Duration::from_millis(TIMEOUT)).shards(4);
    let (pool, driver) = builder.heartbeat_timeout(Duration::MAX).build().unwrap();
    let any = pool.profile(Profile::Any).unwrap();
    let in_pool = HashMap::new();
    let mut cluster =
        Cluster { driver, any: any.clone(), in_pool, next_id: 0, expired: 0, lost_leases: 0 };
    (0..WORKERS).for_each(|id| cluster.replace_worker(id));

    let mut rng = fastrand::Rng::with_seed(1);
    thread::scope(|threads| {
        let (pool, any) = (&pool, &any);
        let users: Vec<_> =
            (0..THREADS).map(|seed| threads.spawn(move || use_slots(pool, any, seed))).collect();
        while !users.iter().all(|user| user.is_finished()) {
            clock.advance(Duration::from_millis(rng.u64(0..8)));
            cluster.poll(|| rng.u8(..) < 200);
            if rng.u8(..) < 32 {
                cluster.replace_worker(rng.u64(0..WORKERS));
                thread::yield_now();
            }
        }
    });
    cluster.run_dry();
    assert!(cluster.expired > 0 && cluster.lost_leases > 0, "the races were not reached");

    let counts = pool.counts();
    assert_eq!((counts.free, counts.leased), (cluster.in_pool.len(), 0), "promise 2");
    let leases: Vec<_> = std::iter::from_fn(|| pool.try_acquire(&any)).collect();
    assert_eq!(leases.len(), cluster.in_pool.len(), "promise 2: a free slot cannot be found");
    let slots: Vec<_> = leases.into_iter().map(|lease| lease.slot()).collect();
    clock.advance(Duration::from_millis(TIMEOUT + 1));
    cluster.run_dry();
    assert!(cluster.in_pool.is_empty(), "promise 4: due slots have stayed");
    assert!(slots.iter().all(|&slot| pool.reserve(slot).err() == Some(ReserveError::Gone)));
    assert_eq!(pool.counts().panics, 0);
}

#[test]
fn sixty_four_threads_with_the_default_placement() {
    stress(DefaultPlacement::default());
}

#[test]
fn sixty_four_threads_with_a_placement_that_keeps_counts() {
    stress(Spread::new());
}
