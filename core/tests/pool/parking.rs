//! Slots that have just been released, and so wait in a ring, are as free as any other.

use std::collections::BTreeMap;
use std::sync::{Barrier, mpsc};
use std::thread;

use slotwheel::{Event, Mode, OwnedLease, SlotState};

use crate::fixture::{Fixture, IDLE, NO_SLOTS, at, builder, millis, on_request, told};

#[test]
fn slots_come_back_newest_first_and_none_is_missed_at_any_size_of_burst() {
    for burst in [1, 2, 63, 64, 65, 129, 1000] {
        let mut f = on_request();
        f.worker(1, 0..burst);
        (0..burst).map(|id| f.lease(id)).collect::<Vec<_>>().into_iter().for_each(drop);
        assert_eq!(f.pool.counts().free as u64, burst);
        let taken = Vec::from_iter(std::iter::from_fn(|| f.take(&f.cpu)));
        let mut ids = Vec::from_iter(taken.iter().map(|lease| *lease.id()));
        assert!(ids.iter().copied().take(64).eq((0..burst).rev().take(64)));
        ids.sort_unstable();
        assert!(ids.into_iter().eq(0..burst));
    }
}

#[test]
fn a_slot_that_was_just_released_is_returned_and_not_lost_with_its_worker() {
    let mut f = on_request();
    let worker = f.worker(1, 0..2);
    let held = f.lease(0);
    drop(f.lease(1));
    f.driver.remove_worker(worker);
    let expected = ["lose lease 0 Removed", "return 1 Removed", "lose worker 1 Removed"];
    assert_eq!(told(&f.run()), expected);
    drop(held);
    assert!(f.take(&f.cpu).is_none());
}

#[test]
fn a_stamp_outlasts_a_jump_of_the_clock_by_any_power_of_two() {
    for jump in (20..50).map(|bits| 1 << bits) {
        let mut f = Fixture::new(builder().idle_timeout(millis(2 * jump)));
        f.worker(1, 0..2);
        let late = f.lease(1);
        f.run_at(5);
        drop(f.lease(0));
        f.run_at(jump);
        drop(late);
        assert_eq!(f.gone_at(2 * jump + 5), NO_SLOTS);
        assert_eq!(f.gone_at(2 * jump + 6), [0]);
        assert_eq!(f.gone_at(3 * jump), NO_SLOTS);
        assert_eq!(f.gone_at(3 * jump + 1), [1]);
    }
}

/// The host polls only at the driver's deadlines, so one that is too late shows.
#[test]
fn each_slot_goes_on_its_tick_whatever_the_order_of_releases() {
    const SLOTS: u64 = 400;
    for seed in 0..12 {
        let (mut rng, timeout) =
            (fastrand::Rng::with_seed(seed), [0, 3, 200, IDLE][seed as usize % 4]);
        let mut f = Fixture::new(builder().idle_timeout(millis(timeout)));
        let (mut now, mut held, mut free) = (0, Vec::<OwnedLease>::new(), BTreeMap::new());
        for _ in 0..300 {
            let count = rng.choice([1, 1, 3, 40, 150]).unwrap();
            match rng.u8(..6) {
                0 => {
                    for id in (0..count).map(|_| rng.u64(..SLOTS)) {
                        if f.pool.find(&id).is_none() {
                            f.worker(id / 8, id..id + 1);
                            assert_eq!(free.insert(id, now), None, "slot {id} was not found");
                        }
                    }
                }
                1 => held.extend((0..count).map_while(|_| f.take(&f.cpu))),
                2 => held.extend(rng.choice(free.keys()).map(|&id| f.lease(id))),
                3 => {
                    rng.shuffle(&mut held);
                    let released = held.drain(held.len().saturating_sub(count)..);
                    free.extend(released.map(|lease| (*lease.id(), now)));
                }
                _ => {
                    let until = now + rng.u64(..=timeout / count as u64 + 1);
                    while let Some(next) =
                        f.driver.next_deadline().filter(|&next| next <= at(until))
                    {
                        now = now.max(next.as_millis());
                        for id in f.gone_at(now) {
                            assert_eq!(free.remove(&id), Some(now - timeout - 1), "seed {seed}");
                        }
                    }
                    now = until;
                    f.clock.advance_to(at(now));
                    assert!(free.values().all(|since| since + timeout >= now), "seed {seed}");
                }
            }
            held.iter().for_each(|lease| _ = free.remove(lease.id()));
            assert_eq!((f.pool.counts().free, f.pool.counts().leased), (free.len(), held.len()));
            if let Some((&id, &stamp)) = rng.choice(&free) {
                let state = f.driver.slot(f.slot(id)).unwrap().state;
                assert!(matches!(state, SlotState::Free { since, .. } if since == at(stamp)));
            }
        }
    }
}

/// Threads of one shard would get each other's slots, since the newest comes back first.
#[test]
fn live_threads_keep_their_own_slots_whatever_threads_came_between() {
    let mut f = Fixture::new(builder().shards(4));
    f.worker(1, 0..4);
    let (pool, cpu, spare, turn) = (&f.pool, &f.cpu, f.slot(3), &Barrier::new(4));
    thread::scope(|scope| {
        let held = [0, 1, 2].map(|id| f.lease(id));
        let threads = held.map(|lease| {
            (0..3).for_each(|_| scope.spawn(move || drop(pool.reserve(spare))).join().unwrap());
            let (done, is_done) = mpsc::channel();
            let thread = scope.spawn(move || {
                drop(lease);
                done.send(()).unwrap();
                turn.wait();
                pool.try_acquire(cpu)
            });
            is_done.recv().unwrap();
            thread
        });
        turn.wait();
        let taken = threads.map(|thread| thread.join().unwrap().unwrap());
        assert_eq!(taken.map(|lease| *lease.id()), [0, 1, 2]);
    });
}

#[test]
fn a_timeout_that_is_shortened_while_a_profile_has_no_slots_holds_for_its_next() {
    let mut f = on_request();
    f.worker(1, 0..1);
    drop(f.lease(0));
    assert_eq!(f.gone_at(IDLE + 1), [0]);
    f.driver.set_profile_idle_timeout(&f.cpu, Some(millis(10)));
    f.worker(1, 1..2);
    drop(f.lease(1));
    assert_eq!(f.gone_at(IDLE + 12), [1]);
}

#[test]
fn without_a_timeout_the_smallest_poll_finishes_and_finds_a_slot_at_once() {
    let mut f = Fixture::new(builder().mode(Mode::Declared).idle_timeout(millis(0)));
    f.driver.set_demand(&f.cpu, 1);
    f.worker(1, 0..1);
    let held = f.lease(0);
    f.driver.set_demand(&f.cpu, 0);
    let mut returned = || {
        let events: usize = (0..20).map(|_| f.driver.poll(1).count()).sum();
        assert!(!f.driver.has_work());
        events
    };
    assert_eq!(returned(), 0);
    drop(held);
    assert_eq!(returned(), 1);
}

#[test]
fn the_driver_rests_at_the_end_of_time() {
    let mut f = on_request();
    f.worker(1, 0..1);
    let held = f.lease(0);
    assert_eq!(f.gone_at(u64::MAX), NO_SLOTS);
    assert!(!held.is_lost());
}

#[test]
fn a_stream_of_other_due_slots_does_not_hold_up_one_that_was_released() {
    let mut f = on_request();
    f.worker(1, 0..1);
    let held = f.lease(0);
    f.run_at(IDLE + 1);
    drop(held);
    f.worker(2, 1..100);
    f.run();
    f.clock.advance(millis(IDLE + 1));
    let is_it = |event| matches!(event, Event::Returned(slot) if slot.id == 0);
    assert!((0..5).any(|_| f.driver.poll(1).any(is_it)));
}
