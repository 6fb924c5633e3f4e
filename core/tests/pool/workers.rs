//! Registration, heartbeats, loss, draining and the blocklist.

use slotwheel::{ClientEvent, Pool, Refusal, RegisterError, Registration, Request};

use crate::fixture::{Fixture, at, granted, on_request, told};

#[test]
fn removing_a_worker_reports_its_leases_and_leaves_other_workers_alone() {
    let mut f = on_request();
    let worker = f.worker(1, 0..3);
    let client = f.pool.client(1);
    client.request(Request::new().slots(&f.cpu, 2)).unwrap();
    f.run();
    let mut leases = granted(&client);
    f.worker(2, 3..5);
    let other = f.lease(3);
    leases.pop();

    assert!(f.driver.remove_worker(worker));
    let expected =
        ["lose lease 0 Removed", "return 1 Removed", "return 2 Removed", "lose worker 1 Removed"];
    assert_eq!(told(&f.run()), expected);
    let lost = (leases[0].slot(), worker);
    assert!(
        matches!(client.next_event(), Some(ClientEvent::LeaseLost { slot, worker, .. }) if (slot, worker) == lost)
    );
    assert!(client.next_event().is_none() && !other.is_lost());
    drop(leases);
    f.run();
    let counts = f.pool.counts();
    assert_eq!((counts.workers, counts.slots, counts.free, counts.gone), (1, 2, 1, 3));
}

#[test]
fn a_silent_worker_is_lost_after_fifty_seconds() {
    let mut f = Fixture::new(Pool::builder());
    let [beating, _silent] = [f.worker(1, 0..1), f.worker(2, 1..2)];
    let _leases = [f.lease(0), f.lease(1)];
    assert!(f.run_at(49_999).is_empty() && f.driver.heartbeat(beating));
    let expected = ["lose lease 1 HeartbeatTimeout", "lose worker 2 HeartbeatTimeout"];
    assert_eq!(told(&f.run_at(50_000)), expected);
    assert!(f.run_at(99_998).is_empty());
    assert_eq!(f.run_at(99_999).len(), 2);
}

#[test]
fn a_delayed_old_registration_does_not_unseat_a_live_worker() {
    let mut f = on_request();
    let attempt = |number| Registration::new().attempt(number);
    let second = f.driver.register(1, attempt(2)).unwrap();
    f.worker(1, 0..1);
    assert_eq!(
        f.driver.register(1, attempt(1)),
        Err(RegisterError::Outdated { given: 1, current: 2 })
    );
    assert_eq!(f.driver.register(1, attempt(2)), Ok(second));
    assert!(f.run().is_empty());

    assert_ne!(f.driver.register(1, attempt(3)), Ok(second));
    assert_eq!(told(&f.run()), ["return 0 Replaced", "lose worker 1 Replaced"]);
}

#[test]
fn a_draining_worker_gives_up_each_slot_as_it_falls_free() {
    let mut f = on_request();
    let worker = f.worker(1, 0..3);
    let (lease, token) = (f.lease(0), f.lease(1).into_token());
    f.driver.drain_worker(worker);
    assert_eq!(f.offer(1, &f.cpu.clone(), 3..4), [(3, Refusal::Draining)]);
    assert_eq!(told(&f.run()), ["return 2 Drained"]);
    drop(lease);
    assert!(f.take(&f.cpu).is_none());
    assert_eq!(told(&f.run()), ["return 0 Drained"]);
    drop(f.pool.redeem(token));
    assert_eq!(told(&f.run()), ["return 1 Drained", "lose worker 1 Drained"]);
}

#[test]
fn a_blocked_worker_keeps_its_leases_and_its_known_slots_are_acknowledged() {
    let mut f = on_request();
    f.worker(1, 0..3);
    let (kept, freed) = (f.lease(0), f.lease(1));
    f.driver.block_worker(1, at(100));
    assert_eq!(told(&f.run()), ["block 1 until 100", "return 2 Blocked"]);
    assert_eq!(f.offer(1, &f.cpu.clone(), 0..3), [(2, Refusal::Blocked)]);
    drop(freed);
    assert_eq!(told(&f.run()), ["return 1 Blocked"]);

    f.driver.block_worker(1, at(50));
    f.driver.block_worker(1, at(200));
    assert_eq!(told(&f.run_at(199)), ["block 1 until 200"]);
    assert_eq!(told(&f.run_at(200)), ["unblock 1"]);
    drop(kept);
    assert!(f.take(&f.cpu).is_some(), "the release no longer waits for the driver");
}

#[test]
fn a_block_outlasts_a_new_registration() {
    let mut f = on_request();
    let worker = f.worker(1, 0..0);
    f.pool.client(1).block_worker(worker, at(100));
    f.run();
    f.driver.register(1, Registration::new().attempt(1)).unwrap();
    assert_eq!(f.offer(1, &f.cpu.clone(), 0..1), [(0, Refusal::Blocked)]);
    assert!(f.driver.is_blocked(&1) && f.driver.unblock_worker(&1) && !f.driver.unblock_worker(&1));
    f.worker(1, 0..1);
    assert_eq!(told(&f.run_at(100)), ["lose worker 1 Replaced", "unblock 1"]);
}

#[test]
fn a_drain_takes_what_is_still_held_at_its_earliest_deadline() {
    let mut f = on_request();
    let worker = f.worker(1, 0..3);
    let [released, kept] = [0, 1].map(|id| f.lease(id));
    assert!(f.driver.drain_worker_by(worker, at(10)));
    assert!(f.driver.drain_worker_by(worker, at(99)) && f.driver.drain_worker(worker));
    drop(released);
    assert_eq!(told(&f.run_at(9)), ["return 2 Drained", "return 0 Drained"]);
    assert_eq!(told(&f.run_at(10)), ["lose lease 1 Drained", "lose worker 1 Drained"]);
    assert!(kept.is_lost());
}

#[test]
fn a_client_hears_that_its_slot_is_recalled_and_that_the_block_has_ended() {
    let mut f = on_request();
    f.worker(1, 0..1);
    let client = f.pool.client(1);
    client.request(Request::new().slots(&f.cpu, 1)).unwrap();
    f.run();
    let slot = granted(&client).pop().unwrap();
    f.driver.block_worker(1, at(10));
    assert!(
        matches!(client.next_event(), Some(ClientEvent::Recalled { slot: it, .. }) if it == slot.slot())
    );
    f.run_at(10);
    assert!(
        matches!(client.next_event(), Some(ClientEvent::RecallEnded { slot: it, .. }) if it == slot.slot())
    );
}
