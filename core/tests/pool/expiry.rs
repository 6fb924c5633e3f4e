//! Idle expiry, and restoring a slot that its worker refuses.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use slotwheel::time::{Clock, ManualClock, Timestamp};
use slotwheel::{Cause, Event, Profile, Refusal, Registration, Request, SlotState};

use crate::fixture::{Fixture, IDLE, NO_SLOTS, at, builder, declared, granted, millis, on_request};

#[test]
fn on_request_a_slot_goes_when_idle_for_more_than_the_timeout() {
    let mut f = on_request();
    f.worker(1, 0..2);
    f.run_at(1000);
    drop(f.lease(1));
    assert_eq!(f.gone_at(IDLE), NO_SLOTS);
    let returned = f.returned_at(IDLE + 1).pop().unwrap();
    assert_eq!((returned.id, returned.worker_id, returned.cause), (0, 1, Cause::Idle));
    assert_eq!((f.gone_at(IDLE + 1000), f.gone_at(IDLE + 1001)), (vec![], vec![1]));
    assert!(f.take(&f.cpu).is_none() && f.pool.find(&0).is_none());
}

#[test]
fn declared_only_surplus_goes_and_at_the_timeout() {
    let mut f = declared();
    f.driver.set_demand(&f.cpu, 10);
    f.worker(1, 0..10);
    assert_eq!(f.gone_at(5 * IDLE), NO_SLOTS, "needed slots stay, however long no task starts");
    drop(f.lease(3));
    f.driver.set_demand(&f.cpu, 6);
    assert_eq!(f.gone_at(5 * IDLE).len(), 4, "they have kept their stamps");
    f.driver.set_demand(&f.cpu, 0);
    assert_eq!(f.gone_at(6 * IDLE - 1).len(), 5);
    assert_eq!(f.gone_at(6 * IDLE), [3]);
}

#[test]
fn the_clocks_lag_is_added() {
    struct Lagging(ManualClock);
    impl Clock for Lagging {
        fn now(&self) -> Timestamp {
            self.0.now()
        }
        fn lag(&self) -> Duration {
            millis(10)
        }
    }
    let clock = ManualClock::new();
    let (pool, mut driver) = builder().clock(Lagging(clock.clone())).build().unwrap();
    let worker = driver.register(1, Registration::new()).unwrap();
    driver.offer(worker, &pool.profile(Profile::Any).unwrap(), [(0, ())]).unwrap();
    for (now, expired) in [(IDLE + 10, 0), (IDLE + 11, 1)] {
        clock.advance_to(at(now));
        assert_eq!(driver.poll(100).count(), expired);
    }
}

#[test]
fn a_poll_keeps_to_its_budget() {
    let mut f = on_request();
    f.worker(1, 0..10_000);
    f.run();
    f.clock.advance(millis(IDLE + 1));
    let mut total = 0;
    while total == 0 || f.driver.has_work() {
        let returned = f.driver.poll(100).count();
        assert!(returned <= 100);
        total += returned;
    }
    assert_eq!(total, 10_000);
    assert_eq!(f.driver.next_deadline(), None);
}

#[test]
fn timeouts_can_be_set_by_profile_and_changed_while_running() {
    let mut f = on_request();
    f.driver.set_profile_idle_timeout(&f.gpu, Some(millis(100)));
    f.worker(1, 0..1);
    f.offer(1, &f.gpu.clone(), 1..2);
    assert_eq!((f.gone_at(100), f.gone_at(101)), (vec![], vec![1]));

    f.offer(1, &f.gpu.clone(), 1..2);
    f.driver.set_profile_idle_timeout(&f.gpu, None);
    f.driver.set_idle_timeout(Duration::MAX);
    assert_eq!(f.gone_at(1 << 40), NO_SLOTS);
    f.driver.set_idle_timeout(millis((1 << 40) - 50));
    assert_eq!((f.gone_at(1 << 40), f.gone_at((1 << 40) + 52)), (vec![0], vec![1]));
}

#[test]
fn a_reused_cell_does_not_inherit_a_later_timer() {
    let mut f = on_request();
    f.driver.set_profile_idle_timeout(&f.gpu, Some(millis(100)));
    f.worker(1, 0..1);
    f.driver.remove_slot(f.slot(0));
    f.run();
    f.offer(1, &f.gpu.clone(), 1..2);
    assert_eq!(f.gone_at(101), [1]);
}

#[test]
fn a_restored_slot_is_free_with_a_fresh_stamp() {
    let mut f = on_request();
    f.worker(1, 0..1);
    let returned = f.returned_at(IDLE + 1).pop().unwrap();
    assert!(f.take(&f.cpu).is_none(), "the worker may have dropped it, and its answer be lost");
    f.run_at(60_000);
    let slot = f.driver.restore(returned).unwrap();
    assert_eq!(f.driver.slot(slot).unwrap().state, SlotState::Free { since: at(60_000) });
    assert_eq!((f.gone_at(60_000 + IDLE), f.gone_at(60_001 + IDLE)), (vec![], vec![0]));
}

#[test]
fn a_restored_slot_keeps_its_booking_when_nothing_wants_it() {
    let mut f = declared();
    f.driver.set_demand(&f.unknown, 1);
    f.worker(1, 0..1);
    f.driver.set_demand(&f.unknown, 0);
    let returned = f.returned_at(IDLE).pop().unwrap();
    f.driver.restore(returned).unwrap();
    assert!(f.take(&f.unknown).is_some());
}

#[test]
fn a_slot_is_not_restored_to_another_registration() {
    let mut f = on_request();
    f.worker(1, 0..1);
    let returned = f.returned_at(IDLE + 1).pop().unwrap();
    f.driver.register(1, Registration::new().attempt(1)).unwrap();
    assert_eq!(f.driver.restore(returned), Err(Refusal::UnknownWorker));
    assert_eq!(f.pool.counts().slots, 0);
}

#[test]
fn a_late_refusal_does_not_bring_back_a_slot_that_has_come_and_gone_since() {
    let mut f = on_request();
    f.worker(1, 0..2);
    let mut first = f.returned_at(IDLE + 1);
    f.worker(1, 0..1);
    let second = f.returned_at(3 * IDLE).pop().unwrap();
    assert!(f.driver.restore(first.remove(1)).is_ok(), "slot 1 was not offered again");
    assert_eq!(f.driver.restore(first.remove(0)), Err(Refusal::Duplicate));
    assert!(f.driver.restore(second).is_ok());
}

/// A host that polls only at the deadlines, and is not woken by releases, is never late.
#[test]
fn sleeping_on_the_deadline_expires_every_slot_on_its_tick() {
    const TIMEOUT: u64 = 300;
    for seed in 0..40 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut f = Fixture::new(builder().idle_timeout(millis(TIMEOUT)).shards(2));
        let (mut due, mut leases) = (BTreeMap::new(), Vec::new());
        let mut next_id = 0;
        for now in 0..3000 {
            f.clock.advance_to(at(now));
            if f.driver.next_deadline().is_some_and(|deadline| deadline <= at(now)) {
                for event in f.run() {
                    let Event::Returned(slot) = event else { panic!("{event:?}") };
                    assert_eq!(due.remove(&slot.id), Some(now), "seed {seed}");
                }
            }
            assert!(due.values().all(|&tick| tick > now), "seed {seed}: late at {now}");
            match rng.u32(0..120) {
                0 => {
                    f.worker(rng.u64(0..3), next_id..next_id + 3);
                    due.extend((next_id..next_id + 3).map(|id| (id, now + TIMEOUT + 1)));
                    next_id += 3;
                }
                1 => leases.extend(f.take(&f.cpu).inspect(|lease| _ = due.remove(lease.id()))),
                2 if !leases.is_empty() => {
                    let lease = leases.swap_remove(rng.usize(..leases.len()));
                    due.insert(*lease.id(), now + TIMEOUT + 1);
                }
                _ => {}
            }
        }
        assert!(f.pool.counts().gone > 10);
    }
}

/// Runs an errand just after it is next read, as another thread might.
#[derive(Clone, Default)]
struct Interrupted(ManualClock, Arc<Mutex<Option<Errand>>>);

type Errand = Box<dyn FnOnce() + Send>;

impl Clock for Interrupted {
    fn now(&self) -> Timestamp {
        let (now, errand) = (self.0.now(), self.1.lock().unwrap().take());
        errand.into_iter().for_each(|errand| errand());
        now
    }

    fn lag(&self) -> Duration {
        Duration::ZERO
    }
}

#[test]
fn a_slot_handed_back_during_a_poll_gets_its_whole_timeout() {
    let clock = Interrupted::default();
    let (pool, mut driver) = builder().clock(clock.clone()).build().unwrap();
    let (any, client) = (pool.profile(Profile::Any).unwrap(), pool.client(1));
    let worker = driver.register(1, Registration::new()).unwrap();
    driver.offer(worker, &any, [(7, ())]).unwrap();
    client.request(Request::new().slots(&any, 1)).unwrap();
    driver.poll(100).for_each(drop);
    let (leases, time) = (granted(&client), clock.0.clone());
    client.cancel_timer(0);
    *clock.1.lock().unwrap() = Some(Box::new(move || {
        time.advance_to(at(1000));
        drop(leases);
    }));
    for (now, slots) in [(0, 1), (1000 + IDLE, 1), (1001 + IDLE, 0)] {
        clock.0.advance_to(at(now));
        driver.poll(100).for_each(drop);
        assert_eq!(pool.counts().slots, slots, "at {now}");
    }
}
