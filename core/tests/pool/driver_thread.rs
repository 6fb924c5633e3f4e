//! The driver on its own thread, with real time.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use slotwheel::{Event, Profile, Registration, Request, RequestError};

use crate::fixture::builder;

#[test]
fn blocked_threads_take_turns_on_too_few_slots() {
    let (pool, driver) = builder().build().unwrap();
    let (driver, _events) = driver.spawn().unwrap();
    let any = pool.profile(Profile::Any).unwrap();
    let worker = driver.with(|driver| driver.register(1, Registration::new())).unwrap();
    driver.with(|driver| driver.offer(worker, &any, (0..3).map(|id| (id, ())))).unwrap();
    let in_use = AtomicUsize::new(0);
    std::thread::scope(|threads| {
        for slots in [1, 1, 1, 2, 2, 3] {
            let (pool, any, in_use) = (&pool, &any, &in_use);
            threads.spawn(move || {
                for _ in 0..200 {
                    let _leases = match slots {
                        1 => vec![pool.acquire(any).wait().unwrap()],
                        _ => pool.request(Request::new().slots(any, slots)).wait().unwrap(),
                    };
                    assert!(in_use.fetch_add(slots, Ordering::Relaxed) + slots <= 3);
                    std::thread::yield_now();
                    in_use.fetch_sub(slots, Ordering::Relaxed);
                }
            });
        }
    });
    assert_eq!(driver.with(|_| pool.counts().free), 3);
}

#[test]
fn the_thread_wakes_for_an_earlier_deadline_and_ends_with_its_handle() {
    let timeout = Duration::from_millis(30);
    let (pool, driver) = builder().idle_timeout(timeout).build().unwrap();
    let (driver, mut events) = driver.spawn().unwrap();
    let any = pool.profile(Profile::Any).unwrap();
    driver.with(|driver| driver.set_timer(1, driver.now() + Duration::from_secs(86_400)));
    let worker = driver.with(|driver| driver.register(1, Registration::new())).unwrap();
    let offered = Instant::now();
    driver.with(|driver| driver.offer(worker, &any, [(7, ())])).unwrap();
    assert!(matches!(events.next(), Some(Event::Returned(slot)) if slot.id == 7));
    assert!(offered.elapsed() > timeout, "the coarse clock expired a slot early");

    let waiter = pool.acquire(&any);
    drop(driver);
    assert_eq!(waiter.wait().err(), Some(RequestError::Closed));
    assert!(events.next().is_none());
}
