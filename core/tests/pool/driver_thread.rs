//! The driver on its own thread, with real time.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use slotwheel::time::{Clock, Timestamp};
use slotwheel::{Event, Profile, Registration, Request, RequestError};

use crate::fixture::{builder, ready};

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

#[test]
fn the_thread_outlives_a_payload_that_panics_when_nobody_wants_it() {
    struct Bomb(std::sync::mpsc::Sender<()>);
    impl Drop for Bomb {
        fn drop(&mut self) {
            self.0.send(()).unwrap();
            std::panic::resume_unwind(Box::new("a payload has panicked"));
        }
    }
    let (pool, driver) = builder().host::<(u64, u64, Bomb)>().build().unwrap();
    let (driver, _) = driver.spawn().unwrap();
    let (any, (fuse, bang)) = (pool.profile(Profile::Any).unwrap(), std::sync::mpsc::channel());
    driver.with(|driver| {
        let worker = driver.register(1, Registration::new()).unwrap();
        driver.offer(worker, &any, [(7, Bomb(fuse))]).unwrap();
        driver.remove_worker(worker);
    });
    bang.recv().unwrap();
    assert_eq!(driver.with(|_| pool.counts().panics), 1);
}

#[test]
fn waiters_fail_if_the_thread_dies() {
    struct Broken(Arc<AtomicBool>);
    impl Clock for Broken {
        fn now(&self) -> Timestamp {
            assert!(!self.0.swap(false, Ordering::Relaxed), "the clock has broken");
            Timestamp::ZERO
        }

        fn lag(&self) -> Duration {
            Duration::ZERO
        }
    }
    let breaks = Arc::new(AtomicBool::new(false));
    let (pool, driver) = builder().clock(Broken(Arc::clone(&breaks))).build().unwrap();
    let mut waiter = pool.acquire(&pool.profile(Profile::Any).unwrap());
    breaks.store(true, Ordering::Relaxed);
    let (_driver, events) = driver.spawn().unwrap();
    assert!(events.recv().is_none());
    assert_eq!(ready(&mut waiter).and_then(Result::err), Some(RequestError::Closed));
}
