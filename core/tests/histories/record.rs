//! Running threads against a pool and its driver, and writing down each call.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Barrier, Mutex};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use slotwheel::placement::{AnyPlacement, Hint, Previous};
use slotwheel::time::{Clock, ManualClock, Timestamp};
use slotwheel::{
    Cause, DefaultHost, Driver, Event, Lease, LeaseToken, Pool, Profile, ProfileRef, Registration,
    ReserveError, Resources, SlotRef,
};

use crate::model::{Call, Effect, Step, TIMEOUT, Verb, is_gpu};

const USERS: usize = 3;
const CALLS_A_USER: usize = 300;
const SLOTS: usize = 5;

type Strategy = Previous<AnyPlacement>;
type Held<'a> = Lease<'a, DefaultHost, Strategy>;

/// Now and then gives the processor away inside a call, so that calls overlap on one core too.
struct DrowsyClock(ManualClock);

impl Clock for DrowsyClock {
    fn now(&self) -> Timestamp {
        if fastrand::u8(..32) == 0 {
            thread::yield_now();
        }
        self.0.now()
    }

    fn lag(&self) -> Duration {
        Duration::ZERO
    }
}

struct Stage {
    pool: Pool<DefaultHost, Strategy>,
    clock: ManualClock,
    unknown: ProfileRef,
    cpu: ProfileRef,
    gpu: ProfileRef,
    /// Orders the beginnings and ends of all calls.
    counter: AtomicU64,
    /// The last token made, with its slot and number, for any thread to race for.
    token: Mutex<Option<(LeaseToken, u64, u64)>>,
}

struct Actor<'a> {
    stage: &'a Stage,
    thread: usize,
    rng: Rng,
    calls: Vec<Call>,
}

impl<'a> Actor<'a> {
    fn now(&self) -> u64 {
        self.stage.clock.now().as_millis()
    }

    fn call<R>(
        &mut self,
        run: impl FnOnce() -> R,
        describe: impl FnOnce(&R) -> (Verb, Vec<Effect>),
    ) -> R {
        let start = self.stage.counter.fetch_add(1, SeqCst);
        let result = run();
        let end = self.stage.counter.fetch_add(1, SeqCst);
        let (verb, effects) = describe(&result);
        self.calls.push(Call { thread: self.thread, start, end, verb, effects });
        result
    }

    fn use_pool(&mut self) {
        let (mut held, mut remembered) = (Vec::<Held<'a>>::new(), None);
        while self.calls.len() < CALLS_A_USER {
            let lease = match (self.rng.u8(..64), remembered) {
                (0..3, _) if held.is_empty() => {
                    self.wait_and_release();
                    None
                }
                (3..8, Some((slot, id))) => self.reserve(slot, id),
                (8..12, _) => held.pop().and_then(|lease| self.pass_through_token(lease)),
                (12..16, _) => {
                    let token = *self.stage.token.lock().unwrap();
                    token.and_then(|token| self.redeem(token))
                }
                (16..38, _) => self.acquire(remembered.map(|(slot, _)| slot)),
                _ => {
                    let position = self.rng.choice(0..held.len());
                    position.into_iter().for_each(|at| self.release(held.swap_remove(at)));
                    None
                }
            };
            if let Some(lease) = lease {
                if self.rng.u8(..8) == 0 {
                    remembered = Some((lease.slot(), *lease.id()));
                }
                held.push(lease);
            }
        }
        held.into_iter().for_each(|lease| self.release(lease));
    }

    fn acquire(&mut self, previous: Option<SlotRef>) -> Option<Held<'a>> {
        let (stage, wants_gpu) = (self.stage, self.rng.u8(..4) == 0);
        let profile = if wants_gpu { &stage.gpu } else { &stage.unknown };
        let hint = previous
            .filter(|_| self.rng.bool())
            .into_iter()
            .fold(Hint::new(), Hint::with_previous_slot);
        let describe = |lease: &Option<Held<'_>>| match lease {
            Some(lease) => {
                assert!(!wants_gpu || is_gpu(*lease.id()), "{lease:?} does not fit");
                (Verb::Other, vec![(*lease.id(), Step::Take)])
            }
            None => (Verb::Empty { wants_gpu }, Vec::new()),
        };
        self.call(|| stage.pool.try_acquire_with(profile, &hint), describe)
    }

    fn wait_and_release(&mut self) {
        let stage = self.stage;
        let wait = || stage.pool.acquire(&stage.unknown).wait().unwrap();
        let lease = self.call(wait, |lease| (Verb::Wait, vec![(*lease.id(), Step::Take)]));
        self.let_go(*lease.id(), lease);
    }

    fn reserve(&mut self, slot: SlotRef, id: u64) -> Option<Held<'a>> {
        let describe = |outcome: &Result<Held<'_>, _>| match outcome {
            Ok(lease) => {
                assert_eq!(*lease.id(), id, "promise 3: a stale handle reached another slot");
                (Verb::Other, vec![(id, Step::Take)])
            }
            Err(ReserveError::Promised) => (Verb::Promised, Vec::new()),
            Err(ReserveError::Leased) => (Verb::Other, vec![(id, Step::SeeHeld)]),
            Err(_) => (Verb::Other, vec![(id, Step::SeeGone)]),
        };
        let pool = &self.stage.pool;
        self.call(|| pool.reserve(slot), describe).ok()
    }

    fn pass_through_token(&mut self, lease: Held<'a>) -> Option<Held<'a>> {
        let (id, number) = (*lease.id(), self.stage.counter.fetch_add(1, SeqCst));
        let effects = vec![(id, Step::Tokenise(number))];
        let token = (self.call(|| lease.into_token(), |_| (Verb::Other, effects)), id, number);
        *self.stage.token.lock().unwrap() = Some(token);
        self.redeem(token)
    }

    fn redeem(&mut self, (token, id, number): (LeaseToken, u64, u64)) -> Option<Held<'a>> {
        let describe = |lease: &Option<_>| match lease {
            Some(_) => (Verb::Other, vec![(id, Step::Redeem(number))]),
            None => (Verb::Other, vec![(id, Step::FailToRedeem(number))]),
        };
        let pool = &self.stage.pool;
        self.call(|| pool.redeem(token), describe)
    }

    fn release(&mut self, lease: Held<'a>) {
        self.let_go(*lease.id(), lease);
    }

    fn let_go(&mut self, id: u64, lease: impl Sized) {
        let effects = vec![(id, Step::Release { at: self.now() })];
        self.call(|| drop(lease), |()| (Verb::Other, effects));
    }
}

/// The driver's thread. It keeps the pool at its size while slots expire and fail.
struct Keeper<'a> {
    actor: Actor<'a>,
    driver: Driver<DefaultHost, Strategy>,
    in_pool: Vec<u64>,
    next_id: u64,
}

impl Keeper<'_> {
    fn fill(&mut self) {
        let Self { actor, driver, .. } = self;
        while self.in_pool.len() < SLOTS {
            let (id, stage) = (self.next_id, actor.stage);
            let worker = driver.register(actor.rng.u64(..3), Registration::new()).unwrap();
            let profile = if is_gpu(id) { &stage.gpu } else { &stage.cpu };
            let effects = vec![(id, Step::Offer { at: actor.now() })];
            let offer = || driver.offer(worker, profile, [(id, ())]).unwrap();
            actor.call(offer, |()| (Verb::Other, effects));
            self.in_pool.push(id);
            self.next_id += 1;
        }
    }

    fn act(&mut self) {
        let Self { actor, driver, in_pool, .. } = self;
        actor.stage.clock.advance(Duration::from_millis(actor.rng.u64(..4)));
        let (roll, at) = (actor.rng.u8(..16), actor.now());
        let slot = actor.stage.pool.find(actor.rng.choice(&*in_pool).unwrap()).unwrap();
        let run = || {
            let budget = match roll {
                0 => driver.remove_worker(driver.slot(slot).unwrap().worker).then_some(0),
                1 | 2 => driver.remove_slot(slot).then_some(0),
                _ => Some(8),
            };
            let effect = |event| match event {
                Event::Returned(slot) if slot.cause == Cause::Idle => {
                    Some((slot.id, Step::Expire { at }))
                }
                Event::Returned(slot) => Some((slot.id, Step::Return)),
                Event::LeaseLost(lease) => Some((lease.id, Step::LoseLease)),
                _ => None,
            };
            let events = driver.poll(budget.expect("promise 2: a slot went without an event"));
            events.filter_map(effect).collect::<Vec<_>>()
        };
        let gone = actor.call(run, |effects| (Verb::Other, effects.clone()));
        in_pool.retain(|id| gone.iter().all(|effect| effect.0 != *id));
        self.fill();
    }
}

/// All calls, in the order in which they began. The seed decides what threads try, but not when.
pub(crate) fn record(placement: AnyPlacement, seed: u64) -> Vec<Call> {
    let (mut rng, clock) = (Rng::with_seed(seed), ManualClock::new());
    let (pool, driver) = (Pool::builder().placement(Previous::new(placement)))
        .clock(DrowsyClock(clock.clone()))
        .idle_timeout(Duration::from_millis(TIMEOUT))
        .request_timeout(Duration::MAX)
        .heartbeat_timeout(Duration::MAX)
        .shards(1 << rng.u8(..3))
        .build()
        .unwrap();
    let [cpu, gpu] = [1, 2].map(|cpu| pool.profile(Resources::new().with_cpu_millis(cpu)).unwrap());
    let (unknown, (counter, token)) = (pool.profile(Profile::Unknown).unwrap(), Default::default());
    let stage = &Stage { pool, clock, unknown, cpu, gpu, counter, token };
    let mut actor = |thread| Actor { stage, thread, rng: rng.fork(), calls: Vec::new() };
    let start = &Barrier::new(USERS + 1);

    let mut history = thread::scope(|scope| {
        // In here, so that its panic drops the driver and so ends the users' waits.
        let mut keeper = Keeper { actor: actor(USERS), driver, in_pool: Vec::new(), next_id: 0 };
        keeper.fill();
        let users = std::array::from_fn::<_, USERS, _>(&mut actor).map(|mut user| {
            scope.spawn(move || {
                start.wait();
                user.use_pool();
                user.calls
            })
        });
        start.wait();
        while !users.iter().all(|user| user.is_finished()) {
            keeper.act();
            thread::yield_now();
        }
        let left: Vec<_> = std::iter::from_fn(|| stage.pool.try_acquire(&stage.unknown)).collect();
        assert_eq!(left.len(), SLOTS, "promise 2: a slot is lost");
        let calls = users.into_iter().flat_map(|user| user.join().unwrap());
        calls.chain(keeper.actor.calls).collect::<Vec<_>>()
    });
    history.sort_by_key(|call| call.start);
    history
}
