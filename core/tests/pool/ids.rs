//! Ids and payloads that misbehave: they panic, or change while the pool has them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use slotwheel::time::ManualClock;
use slotwheel::{Driver, Event, Pool, Profile, Registration};

use crate::fixture::builder;

thread_local! {
    /// The serials of the ids that exist.
    static ALIVE: RefCell<BTreeSet<u64>> = const { RefCell::new(BTreeSet::new()) };
    static LAST_SERIAL: Cell<u64> = const { Cell::new(0) };
    /// Counted, since the pool might catch a failed assertion.
    static USES_AFTER_DROP: Cell<u32> = const { Cell::new(0) };
    static CALLS_UNTIL_PANIC: Cell<Option<u32>> = const { Cell::new(None) };
    static SALT: Cell<u64> = const { Cell::new(0) };
    static BOMBS: Cell<u32> = const { Cell::new(0) };
}

/// The value of an id's panic. Dropping it panics again, with so many more to come.
struct Bomb(u32);

impl Drop for Bomb {
    fn drop(&mut self) {
        if let Some(left) = self.0.checked_sub(1) {
            panic::resume_unwind(Box::new(Self(left)));
        }
    }
}

#[derive(Debug)]
struct Id {
    value: u64,
    serial: u64,
}

fn id(value: u64) -> Id {
    let serial = LAST_SERIAL.replace(LAST_SERIAL.get() + 1);
    ALIVE.with_borrow_mut(|alive| alive.insert(serial));
    Id { value, serial }
}

impl Id {
    fn read(&self) -> u64 {
        if !ALIVE.with_borrow(|alive| alive.contains(&self.serial)) {
            USES_AFTER_DROP.set(USES_AFTER_DROP.get() + 1);
        }
        let left = CALLS_UNTIL_PANIC.get();
        CALLS_UNTIL_PANIC.set(left.and_then(|left| left.checked_sub(1)));
        if left == Some(0) {
            panic::resume_unwind(Box::new(Bomb(BOMBS.get())));
        }
        self.value
    }
}

impl Clone for Id {
    fn clone(&self) -> Self {
        id(self.read())
    }
}

impl Hash for Id {
    fn hash<S: Hasher>(&self, state: &mut S) {
        (self.read(), SALT.get()).hash(state);
    }
}

impl PartialEq for Id {
    fn eq(&self, other: &Self) -> bool {
        self.read() == other.read()
    }
}

impl Eq for Id {}

impl Drop for Id {
    fn drop(&mut self) {
        ALIVE.with_borrow_mut(|alive| alive.remove(&self.serial));
    }
}

type Fickle = (Id, Id, ());

fn build() -> (Pool<Fickle>, Driver<Fickle>, ManualClock) {
    let clock = ManualClock::new();
    let (pool, driver) = builder().host::<Fickle>().clock(clock.clone()).build().unwrap();
    (pool, driver, clock)
}

/// Goes on after a panic, as a host does that catches them.
fn attempt<R>(call: impl FnOnce() -> R) -> Option<R> {
    panic::catch_unwind(AssertUnwindSafe(call)).map_err(std::mem::forget).ok()
}

fn run(driver: &mut Driver<Fickle>) -> Vec<Event<Fickle>> {
    let mut events: Vec<_> = driver.poll(usize::MAX).collect();
    while driver.has_work() {
        events.extend(driver.poll(usize::MAX));
    }
    events
}

/// Takes slots and workers through every way in and out, and ends with none.
fn come_and_go(pool: &Pool<Fickle>, driver: &mut Driver<Fickle>, clock: &ManualClock) {
    let any = pool.profile(Profile::Any).unwrap();
    let offer = |driver: &mut Driver<Fickle>, number: u64| {
        let worker = attempt(|| driver.register(id(number), Registration::new()).unwrap())?;
        let slots = (0..3).map(|slot| (id(3 * number + slot), ()));
        attempt(|| driver.offer(worker, &any, slots).is_ok());
        Some(worker)
    };
    let workers: Vec<_> = (0..4).filter_map(|number| offer(driver, number)).collect();
    let hold = |slot| pool.reserve(attempt(|| pool.find(&id(slot)))??).ok();
    let (leases, _token) = ([0, 3, 6].map(hold), hold(1).map(|lease| lease.into_token()));
    driver.remove_worker(workers[0]);
    driver.drain_worker(workers[1]);
    attempt(|| driver.block_worker(id(2), driver.now() + Duration::from_secs(1)));
    drop(leases);
    run(driver);

    clock.advance(Duration::from_mins(1));
    let returned = run(driver);
    offer(driver, 3);
    for event in returned {
        if let Event::Returned(slot) = event {
            attempt(|| driver.restore(slot));
        }
    }
    clock.advance(Duration::from_mins(1));
    run(driver);
    assert_eq!(pool.counts().slots, 0, "every slot expires");
    for worker in driver.workers().collect::<Vec<_>>() {
        driver.drain_worker(worker);
    }
}

#[test]
fn a_panic_in_any_call_of_an_id_loses_no_slot_and_frees_nothing_early() {
    panic_in_each_call();
}

#[test]
fn nor_does_a_panic_whose_value_panics_when_it_is_dropped() {
    BOMBS.set(3);
    panic_in_each_call();
}

fn panic_in_each_call() {
    for calls in 0.. {
        let (pool, mut driver, clock) = build();
        CALLS_UNTIL_PANIC.set(Some(calls));
        come_and_go(&pool, &mut driver, &clock);
        if CALLS_UNTIL_PANIC.take().is_some() {
            return assert!(calls > 100, "only {calls} calls were tried");
        }
        driver.check();
        let counts = pool.counts();
        assert_eq!((counts.workers, counts.leased), (0, 0), "after {calls} calls");
        assert!((0..12).all(|slot| pool.find(&id(slot)).is_none()), "after {calls} calls");
        drop((pool, driver));
        assert_eq!((USES_AFTER_DROP.get(), ALIVE.with_borrow(BTreeSet::len)), (0, 0));
    }
}

#[test]
fn an_id_whose_hash_has_changed_still_leaves_the_pool() {
    let (pool, mut driver, _) = build();
    let worker = driver.register(id(1), Registration::new()).unwrap();
    let any = pool.profile(Profile::Any).unwrap();
    driver.offer(worker, &any, (0..20).map(|slot| (id(slot), ()))).unwrap();
    SALT.set(1);
    driver.remove_worker(worker);
    run(&mut driver);
    SALT.set(0);
    assert!((0..20).all(|slot| pool.find(&id(slot)).is_none()));
    assert_eq!((USES_AFTER_DROP.get(), pool.counts().workers), (0, 0));
}
