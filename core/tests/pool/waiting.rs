//! Requests that wait: their order, their ends, and requests for several slots.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use slotwheel::{
    ClientEvent, OwnedLease, Profile, Request, RequestError, ReserveError, WaitReason,
};

use crate::fixture::{
    Fixture, IDLE, NO_SLOTS, Wakes, at, builder, granted, millis, on_request, ready,
};

fn ids(leases: &[OwnedLease]) -> Vec<u64> {
    leases.iter().map(|lease| *lease.id()).collect()
}

#[test]
fn a_released_slot_goes_to_the_oldest_waiter_before_a_newcomer() {
    let mut f = on_request();
    f.worker(1, 0..1);
    let mut lease = f.lease(0);
    let mut line = [&f.cpu, &f.unknown, &f.cpu].map(|profile| f.pool.acquire(profile));
    for turn in 0..line.len() {
        drop(lease);
        assert!(f.take(&f.cpu).is_none(), "even before the driver polls");
        assert_eq!(f.pool.reserve(f.slot(0)).err(), Some(ReserveError::Promised));
        f.run();
        assert!(line[turn + 1..].iter_mut().all(|later| ready(later).is_none()));
        lease = ready(&mut line[turn]).unwrap().unwrap();
    }
    drop(lease);
    assert!(f.take(&f.cpu).is_some());
}

#[test]
fn offered_and_restored_slots_go_to_waiters_too() {
    let mut f = on_request();
    f.worker(1, 0..1);
    let returned = f.returned_at(IDLE + 1).pop().unwrap();
    let mut both = f.pool.request(Request::new().slots(&f.cpu, 2));
    f.run();
    f.worker(1, 1..2);
    assert!(f.take(&f.cpu).is_some(), "one slot is of no use to a request for two");
    f.driver.restore(returned).unwrap();
    assert!(f.take(&f.cpu).is_none());
    f.run();
    assert_eq!(ready(&mut both).unwrap().unwrap().len(), 2);
}

#[test]
fn a_missing_gpu_blocks_no_one_else() {
    let mut f = on_request();
    f.worker(1, 0..2);
    let _gpu = f.pool.acquire(&f.gpu);
    let _both = f.pool.request(Request::new().slots(&f.cpu, 1).slots(&f.gpu, 1));
    let mut cpu = f.pool.request(Request::new().slots(&f.cpu, 1));
    f.run();
    let (granted, taken) = (ready(&mut cpu), f.take(&f.cpu));
    assert!(granted.is_some() && taken.is_some());
}

#[test]
fn a_gpu_that_is_lost_stops_blocking_others() {
    let mut f = on_request();
    f.worker(1, 0..1);
    f.offer(2, &f.gpu.clone(), 1..2);
    let _held = f.lease(1);
    let _gpu = f.pool.acquire(&f.gpu);
    let _both = f.pool.request(Request::new().slots(&f.cpu, 1).slots(&f.gpu, 1));
    f.run();
    f.driver.remove_slot(f.slot(1));
    f.run();
    assert!(f.take(&f.cpu).is_some());
}

#[test]
fn the_slot_for_a_canceled_request_goes_to_the_next() {
    let mut f = on_request();
    let client = f.pool.client(1);
    let [first, second] =
        [(); 2].map(|()| client.request(Request::new().slots(&f.cpu, 1)).unwrap());
    f.run();
    f.pool.client(1).cancel(second);
    client.cancel(first);
    client.cancel(first);
    f.worker(1, 0..1);
    f.run();
    let canceled = client.next_event().unwrap();
    assert!(
        matches!(canceled, ClientEvent::Failed { request, error: RequestError::Canceled, .. } if request == first)
    );
    assert!(
        matches!(client.next_event(), Some(ClientEvent::Granted { request, .. }) if request == second)
    );
    assert!(client.next_event().is_none());
}

#[test]
fn a_future_or_a_client_can_be_dropped_at_any_point() {
    for (polls_before, polls_after) in [(0, 0), (1, 0), (0, 1), (1, 1)] {
        let mut f = on_request();
        f.worker(1, 0..4);
        let held = [0, 1, 2, 3].map(|id| f.lease(id));
        let future = f.pool.request(Request::new().slots(&f.cpu, 2));
        let client = f.pool.client(1);
        client.request(Request::new().slots(&f.cpu, 2)).unwrap();
        client.request(Request::new().slots(&f.cpu, 9)).unwrap();
        client.set_timer(1, at(5));
        (0..polls_before).for_each(|_| drop(f.run()));
        drop(held);
        (0..polls_after).for_each(|_| drop(f.run()));
        drop((future, client));
        f.run();
        assert_eq!((f.pool.counts().free, f.pool.counts().waiting), (4, 0));
        assert!(f.take(&f.cpu).is_some());
        assert_eq!(f.driver.profiles().map(|counts| counts.required).sum::<usize>(), 0);
    }
}

#[test]
fn a_request_times_out_after_five_minutes_and_says_why() {
    let mut f = Fixture::new(builder().idle_timeout(std::time::Duration::MAX));
    f.worker(1, 0..2);
    let _held = [f.lease(0), f.lease(1)];
    let mut busy = f.pool.acquire(&f.cpu);
    let mut short = f.pool.request(Request::new().slots(&f.cpu, 3).timeout(millis(10)));
    let too_few =
        WaitReason::TooFewSlots { profile: Profile::clone(&f.cpu), needed: 3, existing: 2 };
    assert_eq!(busy.wait_reason(), Some(WaitReason::Busy));
    assert_eq!(short.wait_reason(), Some(too_few.clone()));

    f.run_at(299_999);
    assert_eq!(short.wait_reason(), None);
    assert_eq!(ready(&mut short).unwrap().err(), Some(RequestError::TimedOut(too_few)));
    assert!(ready(&mut busy).is_none());
    f.run_at(300_000);
    assert_eq!(ready(&mut busy).unwrap().err(), Some(RequestError::TimedOut(WaitReason::Busy)));
}

#[test]
fn a_slot_that_is_free_by_the_poll_beats_the_timeout() {
    let mut f = on_request();
    f.worker(1, 0..1);
    let mut at_once = f.pool.request(Request::new().slots(&f.cpu, 1).timeout(millis(0)));
    f.run();
    assert!(ready(&mut at_once).unwrap().is_ok());
}

#[test]
fn a_patient_request_waits_for_busy_slots_but_not_for_missing_ones() {
    let mut f = on_request();
    let worker = f.worker(1, 0..1);
    let _held = f.lease(0);
    let mut patient = f.pool.request(Request::new().slots(&f.cpu, 1).timeout(millis(10)).patient());
    (1..100).for_each(|step| drop(f.run_at(10 * step)));
    f.driver.remove_worker(worker);
    f.run_at(1009);
    assert!(ready(&mut patient).is_none());
    f.run_at(1019);
    let error = ready(&mut patient).unwrap().unwrap_err();
    assert!(matches!(error, RequestError::TimedOut(WaitReason::TooFewSlots { existing: 0, .. })));
}

#[test]
fn the_queue_has_a_limit() {
    let mut f = Fixture::new(builder().queue_limit(2));
    let client = f.pool.client(1);
    let one = Request::new().slots(&f.cpu, 1);
    let (first, _second) = (client.request(one.clone()).unwrap(), f.pool.acquire(&f.cpu));
    assert_eq!(client.request(one.clone()), Err(RequestError::QueueFull { limit: 2 }));
    client.cancel(first);
    f.run();
    assert!(client.request(one).is_ok());
    let huge = Request::new().slots(&f.cpu, usize::MAX).slots(&f.gpu, usize::MAX);
    assert!(matches!(client.request(huge), Err(RequestError::TooLarge { .. })));
}

#[test]
fn dropping_the_driver_fails_the_waiters() {
    let f = on_request();
    let mut before = f.pool.acquire(&f.cpu);
    drop(f.driver);
    assert_eq!(ready(&mut before).unwrap().err(), Some(RequestError::Closed));
    assert_eq!(f.pool.acquire(&f.cpu).wait().err(), Some(RequestError::Closed));
}

#[test]
fn a_bulk_gets_all_or_none_and_is_not_starved_by_singles() {
    let mut f = on_request();
    f.worker(1, 0..3);
    let mut held = vec![f.lease(0), f.lease(1), f.lease(2)];
    let mut bulk = f.pool.request(Request::new().slots(&f.cpu, 3));
    let mut single = f.pool.acquire(&f.cpu);
    for released in 1..3 {
        held.pop();
        assert_eq!(f.gone_at(released * 2 * IDLE), NO_SLOTS, "earmarked slots do not expire");
        assert!(ready(&mut bulk).is_none() && ready(&mut single).is_none());
        assert_eq!((f.pool.counts().earmarked as u64, f.pool.counts().free), (released, 0));
    }
    held.pop();
    f.run();
    assert_eq!(ready(&mut bulk).unwrap().unwrap().len(), 3);
}

#[test]
fn a_bulk_earmarks_no_more_than_it_needs() {
    let mut f = on_request();
    f.worker(1, 0..3);
    f.offer(1, &f.gpu.clone(), 3..4);
    let _held = f.lease(3);
    let _bulk = f.pool.request(Request::new().slots(&f.gpu, 1).slots(&f.cpu, 2));
    let mut singles = [f.pool.acquire(&f.cpu), f.pool.acquire(&f.cpu)];
    f.run();
    assert_eq!(singles.each_mut().map(ready).map(|lease| lease.is_some()), [true, false]);
}

#[test]
fn the_bulks_of_two_clients_do_not_deadlock() {
    let mut f = on_request();
    f.worker(1, 0..4);
    let mut held: Vec<_> = (0..4).map(|id| f.lease(id)).collect();
    let clients = [f.pool.client(1), f.pool.client(5)];
    for client in &clients {
        client.request(Request::new().slots(&f.cpu, 3)).unwrap();
    }
    while held.pop().is_some() {
        f.run();
    }
    for client in &clients {
        assert_eq!(granted(client).len(), 3);
        f.run();
    }
}

#[test]
fn leases_come_in_the_order_asked_and_concrete_profiles_choose_first() {
    let mut f = on_request();
    f.offer(1, &f.gpu.clone(), 0..1);
    f.offer(1, &f.any.clone(), 1..2);
    f.worker(1, 2..3);
    let request = Request::new().slots(&f.unknown, 1).slots(&f.gpu, 2);
    let (mut all, mut none) = (f.pool.request(request), f.pool.request(Request::new()));
    f.run();
    assert_eq!(ids(&ready(&mut all).unwrap().unwrap()), [2, 0, 1]);
    assert_eq!(ids(&ready(&mut none).unwrap().unwrap()), NO_SLOTS);
}

#[test]
fn a_bulk_does_not_count_on_slots_that_are_held_indefinitely() {
    let mut f = on_request();
    f.worker(1, 0..3);
    let mut streaming = f.pool.request(Request::new().slots(&f.cpu, 2).indefinite());
    let mut bulk = f.pool.request(Request::new().slots(&f.cpu, 2));
    f.run();
    let reason = bulk.wait_reason().unwrap();
    assert!(matches!(reason, WaitReason::HeldIndefinitely { needed: 2, available: 1, .. }));
    assert!(f.take(&f.cpu).is_some());
    drop(ready(&mut streaming));
    f.run();
    assert!(ready(&mut bulk).unwrap().is_ok());
}

#[test]
fn the_driver_and_the_future_are_woken_when_needed_and_not_otherwise() {
    let mut f = on_request();
    let ((driver_wakes, driver_waker), (task_wakes, task_waker)) = (Wakes::new(), Wakes::new());
    f.driver.set_waker(&driver_waker);
    f.worker(1, 0..1);
    f.run();
    driver_wakes.take();
    drop(f.lease(0));
    assert_eq!(driver_wakes.take(), 0);

    let lease = f.lease(0);
    let mut future = f.pool.acquire(&f.cpu);
    assert!(Pin::new(&mut future).poll(&mut Context::from_waker(&task_waker)).is_pending());
    assert_eq!(driver_wakes.take(), 1);
    f.run();
    drop(lease);
    assert_eq!((driver_wakes.take(), task_wakes.take()), (1, 0));
    f.run();
    assert_eq!((driver_wakes.take(), task_wakes.take()), (0, 1));
}

#[test]
fn a_waker_that_panics_loses_nothing() {
    struct Broken;
    impl Wake for Broken {
        fn wake(self: Arc<Self>) {
            std::panic::resume_unwind(Box::new(()));
        }
    }
    let (mut f, waker) = (on_request(), Waker::from(Arc::new(Broken)));
    f.driver.set_waker(&waker);
    let client = f.pool.client(1);
    client.set_waker(&waker);
    client.request(Request::new().slots(&f.cpu, 1)).unwrap();
    f.worker(1, 0..1);
    f.run();
    assert_eq!(granted(&client).len(), 1);
    f.run();
    assert_eq!((f.pool.counts().free, f.pool.counts().panics), (1, 3));
}

#[test]
fn timers_fire_in_order_and_can_be_moved_and_canceled() {
    let mut f = on_request();
    let client = f.pool.client(1);
    for (tag, time) in [(3, 10), (1, 99), (2, 10), (4, 5), (1, 10)] {
        client.set_timer(tag, at(time));
        f.driver.set_timer(tag, at(time));
    }
    client.cancel_timer(4);
    f.driver.cancel_timer(4);
    assert!(f.run_at(9).is_empty());
    assert_eq!(f.driver.next_deadline(), Some(at(10)));
    let expected = "[Timer(3), Timer(2), Timer(1)]";
    assert_eq!(format!("{:?}", f.run_at(100)), expected);
    let events: Vec<_> = std::iter::from_fn(|| client.next_event()).collect();
    assert_eq!(format!("{events:?}"), expected);
}

#[test]
fn a_request_that_expiry_makes_hopeless_stops_holding_slots_back() {
    let mut f = on_request();
    let (cpu, gpu) = (f.cpu.clone(), f.gpu.clone());
    f.offer(1, &gpu, 9..10);
    let _held = f.take(&gpu).unwrap();
    f.worker(1, 0..1);
    f.run_at(1000);
    f.worker(1, 1..2);
    let _first = f.pool.request(Request::new().slots(&gpu, 1));
    let _second = f.pool.request(Request::new().slots(&cpu, 2).slots(&gpu, 1));
    f.run();
    assert_eq!(f.gone_at(IDLE + 1), [0]);
    assert!(f.take(&cpu).is_some());
}
