//! What the pool allocates, by a counting allocator.

#[path = "support/size.rs"]
mod size;

use std::time::Duration;

use allocation_counter::measure;
use slotwheel::placement::{AnyPlacement, FirstFree, Hint, Locality, Packed, Previous, Spread};
use slotwheel::time::{ManualClock, Timestamp};
use slotwheel::{ClientEvent, Mode, Pool, Profile, Registration, Request, Resources};

use crate::size::quick_or_thorough;

#[test]
fn acquire_reserve_and_release_allocate_nothing() {
    let strategies: [fn() -> AnyPlacement; 4] = [
        || AnyPlacement::FirstFree(FirstFree),
        || AnyPlacement::Locality(Locality::new()),
        || AnyPlacement::Spread(Spread::new()),
        || AnyPlacement::Packed(Packed::new()),
    ];
    for (strategy, mode) in
        strategies.iter().flat_map(|s| [(s, Mode::OnRequest), (s, Mode::Declared)])
    {
        let clock = ManualClock::new();
        let builder = Pool::builder().mode(mode).placement(Previous::new(strategy()));
        let builder = builder.clock(clock.clone()).heartbeat_timeout(Duration::MAX);
        let (pool, mut driver) = builder.build().unwrap();
        let cpu = pool.profile(Resources::new().with_cpu_millis(1)).unwrap();
        driver.set_demand(&cpu, 5000);
        let mut hint = Hint::new();
        for id in 0..625 {
            let worker = driver.register(id, Registration::new().machine(id / 4)).unwrap();
            driver.offer(worker, &cpu, (8 * id..8 * id + 8).map(|id| (id, ()))).unwrap();
            hint = Hint::new()
                .with_preferred_worker(worker)
                .with_previous_slot(pool.find(&id).unwrap());
        }
        // Held past the timeout, so that their releases take the longest path, to the inbox.
        let mut leases: Vec<_> = std::iter::from_fn(|| pool.try_acquire(&cpu)).collect();
        clock.advance(Duration::from_secs(60));
        driver.poll(usize::MAX).for_each(drop);

        let allocations = measure(|| {
            leases.clear();
            leases.extend(std::iter::from_fn(|| pool.try_acquire_with(&cpu, &hint)));
            assert_eq!(leases.len(), 5000);
            leases.clear();
            let token = pool.reserve(pool.find(&77).unwrap()).unwrap().into_owned().into_token();
            drop(pool.redeem(token).unwrap());
            drop(pool.acquire(&cpu).wait().unwrap());
            assert_eq!(pool.counts().free, 5000);
        });
        assert_eq!(allocations.count_total, 0, "{mode:?}, {:?}", pool.placement());
    }
}

#[test]
fn releasing_to_a_waiter_or_to_the_driver_allocates_nothing() {
    let (pool, mut driver) = Pool::builder().build().unwrap();
    let any = pool.profile(Profile::Any).unwrap();
    let worker = driver.register(1, Registration::new()).unwrap();
    driver.offer(worker, &any, [(0, ()), (1, ())]).unwrap();
    let (lease, client) = (pool.try_acquire(&any), pool.client(1));
    (0..2).for_each(|_| _ = client.request(Request::new().slots(&any, 1)).unwrap());
    driver.poll(100).for_each(drop);
    let grant = client.next_event().unwrap();
    assert_eq!(measure(|| drop(lease)).count_total, 0);
    assert_eq!(measure(|| drop(grant)).count_total, 0);
    assert!(driver.has_work());
}

#[test]
fn a_pool_of_a_thousand_slots_takes_under_200_kb() {
    for slots_per_worker in [8, 1000] {
        let mut kept = None;
        let bytes = measure(|| {
            let (pool, mut driver) = Pool::builder().build().unwrap();
            let any = pool.profile(Profile::Any).unwrap();
            for first in (0..1000).step_by(slots_per_worker) {
                let worker = driver.register(first, Registration::new()).unwrap();
                driver
                    .offer(worker, &any, (first..).take(slots_per_worker).map(|id| (id, ())))
                    .unwrap();
            }
            driver.poll(1000).for_each(drop);
            drop(pool.try_acquire(&any));
            kept = Some((pool, driver));
        });
        assert!(bytes.bytes_current < 200_000, "{} bytes", bytes.bytes_current);
        assert_eq!(kept.unwrap().0.counts().free, 1000);
    }
}

#[test]
fn a_worker_that_comes_and_goes_leaves_nothing_behind() {
    let (pool, mut driver) = Pool::builder().clock(ManualClock::new()).build().unwrap();
    let any = pool.profile(Profile::Any).unwrap();
    let mut cycles = |ids: std::ops::Range<u64>| {
        for id in ids {
            let worker = driver.register(id, Registration::new().machine(id)).unwrap();
            driver.offer(worker, &any, (0..1 + id % 9).map(|slot| (9 * id + slot, ()))).unwrap();
            let lease = pool.try_acquire(&any);
            driver.remove_worker(worker);
            drop(lease);
            driver.poll(100).for_each(drop);
        }
    };
    cycles(0..5000);
    let growth = measure(|| cycles(5000..15_000)).bytes_current;
    assert!(growth < 10_000, "{growth} bytes are left of 10,000 workers");
}

#[test]
fn a_worker_that_always_has_a_returned_slot_on_its_way_does_not_grow() {
    let (pool, mut driver) = Pool::builder().clock(ManualClock::new()).build().unwrap();
    let any = pool.profile(Profile::Any).unwrap();
    let worker = driver.register(1, Registration::new()).unwrap();
    let mut cycle = |id| {
        driver.offer(worker, &any, [(id, ())]).unwrap();
        driver.remove_slot(pool.find(&id).unwrap());
        driver.poll(100).last().unwrap()
    };
    let mut on_its_way = cycle(0);
    (1..5000).for_each(|id| on_its_way = cycle(id));
    let (slots, mut ids) = (quick_or_thorough(20_000, 100_000), 5000..);
    let growth =
        measure(|| ids.by_ref().take(slots).for_each(|id| on_its_way = cycle(id))).bytes_current;
    assert!(growth < 10_000, "{growth} bytes are left of {slots} slots");

    // The record of all that was offered since goes with the slot, and not by recursion.
    ids.take(slots).for_each(|id| drop(cycle(id)));
    assert!(measure(|| drop(on_its_way)).bytes_current < -100_000);
}

/// netty 5647
#[test]
fn a_client_that_outruns_the_driver_takes_bounded_memory_and_its_last_word_counts() {
    for budget in [0, 1] {
        let clock = ManualClock::new();
        let (pool, mut driver) = Pool::builder().clock(clock.clone()).build().unwrap();
        let (any, client) = (pool.profile(Profile::Any).unwrap(), pool.client(1));
        let (worker, at) =
            (driver.register(1, Registration::new()).unwrap(), Timestamp::from_millis);
        client.set_timer(7, at(1));
        client.block_worker(worker, at(900_000));
        let peak = measure(|| {
            for turn in 0..50_000 {
                client.set_timer(turn % 2, at(50_000 - turn));
                client.declare(&any, 0..=turn as usize);
                client.block_worker(worker, at(turn));
                driver.poll(budget).for_each(drop);
            }
        });
        assert!(peak.bytes_max < 2 << 20, "{} bytes", peak.bytes_max);

        driver.poll(usize::MAX).for_each(drop);
        clock.advance_to(at(2));
        driver.poll(usize::MAX).for_each(drop);
        let timers = std::iter::from_fn(|| client.next_event()).filter_map(|event| match event {
            ClientEvent::Timer(tag) => Some(tag),
            _ => None,
        });
        assert_eq!(Vec::from_iter(timers), [7, 1, 0]);
        clock.advance_to(at(899_999));
        driver.poll(usize::MAX).for_each(drop);
        assert!(driver.unblock_worker(&1), "the longest block stands");
    }
}
