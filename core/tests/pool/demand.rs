//! Demand, the resource manager, and leader epochs.

use slotwheel::{Refusal, RegisterError, Registration, Request, RequestError};

use crate::fixture::{IDLE, declared, granted, on_request, ready, told};

#[test]
fn demand_is_held_until_a_resource_manager_connects() {
    let mut f = declared();
    f.driver.set_demand(&f.cpu, 2);
    let client = f.pool.client(1);
    client.declare(&f.cpu, 1..=3);
    assert!(f.run().is_empty());
    f.driver.connect_resource_manager(0).unwrap();
    assert_eq!(told(&f.run()), ["demand [cpu 1: 5 required, 5 missing]"]);
    f.worker(1, 0..4);
    assert_eq!(told(&f.run()), ["demand [cpu 1: 5 required, 1 missing]"]);
    client.request(Request::new().slots(&f.cpu, 3)).unwrap();
    assert!(f.run().is_empty(), "the request is within what the client declared");

    f.driver.disconnect_resource_manager(0).unwrap();
    drop(client);
    assert!(f.run().is_empty());
    f.driver.connect_resource_manager(0).unwrap();
    assert_eq!(told(&f.run()), ["demand [cpu 1: 2 required, 0 missing]"]);
}

#[test]
fn a_clients_request_is_demand_until_its_lease_ends() {
    let mut f = declared();
    let client = f.pool.client(1);
    client.request(Request::new().slots(&f.unknown, 1)).unwrap();
    assert_eq!(f.offer(1, &f.cpu.clone(), 0..2), [(1, Refusal::NotWanted)]);
    f.driver.connect_resource_manager(0).unwrap();
    assert_eq!(told(&f.run()), ["demand [unknown: 1 required, 0 missing]"]);
    assert_eq!(granted(&client).len(), 1);
    assert_eq!(told(&f.run()), ["demand"]);
    assert_eq!(f.gone_at(IDLE), [0]);
}

#[test]
fn a_lease_outside_all_demand_does_not_hide_a_waiter() {
    for mut f in [declared(), on_request()] {
        let mut first = f.pool.acquire(&f.cpu);
        f.worker(1, 0..1);
        f.run();
        let _held = ready(&mut first).unwrap().unwrap();
        let mut second = f.pool.acquire(&f.cpu);
        f.driver.connect_resource_manager(0).unwrap();
        assert!(told(&f.run())[0].ends_with("required, 1 missing]"));
        f.worker(1, 1..2);
        assert_eq!(told(&f.run()), ["demand"]);
        assert!(ready(&mut second).is_some());
    }
}

#[test]
fn a_restarting_client_keeps_unwanted_offers_for_its_next_request() {
    let mut f = declared();
    let client = f.pool.client(1);
    client.accept_all_offers(true);
    f.worker(1, 0..2);
    client.accept_all_offers(false);
    assert_eq!(f.offer(1, &f.cpu.clone(), 2..3), [(2, Refusal::NotWanted)]);
    assert!(f.take(&f.cpu).is_none(), "only the driver rebooks");

    client.request(Request::new().slots(&f.cpu, 1)).unwrap();
    f.run();
    let lease = granted(&client).pop().unwrap();
    assert_eq!(f.driver.slot(lease.slot()).unwrap().booking, &f.cpu);
    assert_eq!(f.gone_at(IDLE), [1 - lease.id()]);
}

#[test]
fn the_refusal_of_an_old_offer_does_not_touch_a_newer_one() {
    let mut f = declared();
    let worker = f.worker(1, 0..0);
    let old_answer = f.driver.offer(worker, &f.cpu, [(0, ())]).unwrap_err();
    f.driver.set_demand(&f.cpu, 2);
    f.worker(1, 0..2);
    assert_eq!(old_answer.into_refused().len(), 1);
    assert_eq!((f.run().len(), f.pool.counts().free), (0, 2));
}

#[test]
fn when_no_more_slots_can_be_had_only_hopeless_streaming_requests_fail() {
    let mut f = on_request();
    f.worker(1, 0..1);
    let _held = f.lease(0);
    let mut requests = [(2, true), (1, true), (2, false)].map(|(slots, streaming)| {
        let request = Request::new().slots(&f.cpu, slots);
        f.pool.request(if streaming { request.indefinite() } else { request })
    });
    f.driver.report_unavailable(0).unwrap();
    let [hopeless, busy, batch] = requests.each_mut().map(ready);
    assert!(matches!(hopeless, Some(Err(RequestError::Unavailable(_)))));
    assert!(busy.is_none() && batch.is_none());
}

#[test]
fn a_new_leader_fences_the_old_and_rebuilds_from_offers() {
    let mut f = declared();
    f.driver.set_demand(&f.cpu, 2);
    let old = f.worker(1, 0..2);
    let lease = f.lease(0);
    f.driver.connect_resource_manager(0).unwrap();
    f.run();

    f.driver.begin_epoch(7).unwrap();
    assert_eq!(told(&f.run()), ["lose lease 0 LeaderChanged", "lose worker 1 LeaderChanged"]);
    assert!(lease.is_lost() && !f.driver.heartbeat(old));
    assert!(f.driver.offer(old, &f.cpu, [(0, ())]).is_err());
    let stale = f.driver.register(1, Registration::new().epoch(0));
    assert!(matches!(stale, Err(RegisterError::WrongEpoch(error)) if error.current == 7));
    assert!(f.driver.begin_epoch(6).is_err() && f.driver.connect_resource_manager(0).is_err());
    assert!(f.driver.report_unavailable(0).is_err());

    f.driver.register(1, Registration::new().epoch(7)).unwrap();
    f.worker(1, 0..2);
    f.driver.connect_resource_manager(7).unwrap();
    f.driver.begin_epoch(7).unwrap();
    assert!(f.driver.disconnect_resource_manager(0).is_err());
    assert_eq!(told(&f.run()), ["demand [cpu 1: 2 required, 0 missing]"]);
    assert_eq!(f.pool.counts().free, 2);
}

#[test]
fn a_first_come_booking_does_not_keep_out_the_slot_that_would_complete_a_request() {
    let mut f = declared();
    let client = f.pool.client(1);
    client.declare(&f.unknown, 1..=1);
    f.worker(1, 0..1);
    client.declare(&f.cpu, 1..=1);
    f.driver.connect_resource_manager(0).unwrap();
    let expected = "demand [unknown: 1 required, 1 missing] [cpu 1: 1 required, 1 missing]";
    assert_eq!(told(&f.run()), [expected]);

    assert_eq!(f.offer(2, &f.gpu.clone(), 1..3), [(2, Refusal::NotWanted)]);
    assert!(f.gone_at(2 * IDLE).is_empty(), "both are needed, though booked to one requirement");
    client.request(Request::new().slots(&f.unknown, 1).slots(&f.cpu, 1)).unwrap();
    f.run();
    assert_eq!(granted(&client).iter().map(|lease| *lease.id()).collect::<Vec<_>>(), [1, 0]);
}

#[test]
fn demand_names_each_profile_whose_slot_would_do() {
    let mut f = on_request();
    f.offer(1, &f.any.clone(), 0..1);
    let _both = f.pool.request(Request::new().slots(&f.any, 1).slots(&f.gpu, 1));
    f.driver.connect_resource_manager(0).unwrap();
    let expected = "demand [any: 1 required, 0 missing] [cpu 0, gpu 1: 1 required, 1 missing]";
    assert_eq!(told(&f.run()), [expected]);
}
