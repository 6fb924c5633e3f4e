//! The kernel's calls against each other, step by step, under each built-in placement.

use std::sync::Arc;

use slotwheel::placement::{FirstFree, Hint, Locality, Packed, Placement, Previous, Spread};
use slotwheel::{AcquireAll, ClientEvent, Mode, RequestError};
use slotwheel_loom::race;
use slotwheel_loom::rig::{self, Erased, Held, Ids, Operator, TIMEOUT, Users, answer};

use crate::{new_model, sized};

type Race = fn(&Users, &mut Operator) -> &'static str;

#[test]
fn first_free() {
    run_all(|| FirstFree, 4);
}

#[test]
fn previous() {
    run_all(|| Previous::new(FirstFree), 4);
}

#[test]
fn locality() {
    run_all(Locality::new, 3);
}

/// Its hooks have some thirty steps each.
#[test]
fn spread() {
    run_all(Spread::new, 3);
}

/// It is `Spread` with the order turned round.
#[test]
fn packed() {
    run_all(Packed::new, 2);
}

fn run_all<P: Placement>(make: fn() -> P, bound: u8) {
    let run = |name, (mode, bound), outcomes: &[&'static str], race: Race| {
        new_model(name).preemptions(sized(bound)).reaches(outcomes.iter().copied(), move || {
            let (users, mut host) = rig::build(Arc::new(make()), mode, 2);
            let outcome = race(&users, &mut host);
            host.finish(&users);
            outcome
        });
    };
    let (usual, declared) = ((Mode::OnRequest, bound), (Mode::Declared, bound));
    // For a race that evicts a slot, which takes many steps.
    let long = (Mode::OnRequest, (bound - 1).max(2));
    run("two acquires, one slot", usual, &["first", "second"], two_acquires_one_slot);
    run("two acquires, one worker", usual, &["both"], two_acquires_one_worker);
    run("release against acquire", usual, &["taken", "empty"], release_against_acquire);
    run("release against loss", usual, &["returned", "lost"], release_against_loss);
    run("acquire against loss", long, &["gone", "other"], acquire_against_loss);
    run("acquire against offer", usual, &["taken", "empty"], acquire_against_offer);
    run("release against enqueue", usual, &["at once", "on waking"], release_against_enqueue);
    run("cancel against grant", usual, &["granted", "canceled"], cancel_against_grant);
    run("timeout against grant", usual, &["granted", "timed out"], timeout_against_grant);
    run("two bulk requests", usual, &["first", "second"], two_bulk_requests);
    run(
        "less demand against reserve",
        declared,
        &["reserved", "expired"],
        less_demand_against_reserve,
    );
}

const HIDDEN: &str = "promise 5 (a free slot is found) is broken: an acquire came back empty";

/// The slots of a request that must have been granted by now.
fn granted(request: &mut AcquireAll<Ids, Erased>) -> Vec<Held> {
    let ended = answer(request);
    let ended = ended.expect("promise 5 (no lost wake-up) is broken: a request still waits");
    ended.expect("promise 6 (a request is served) is broken")
}

fn two_acquires_one_slot(users: &Users, host: &mut Operator) -> &'static str {
    host.start_with(&[0]);
    let (first, second) = race(|| users.acquire(), || users.acquire());
    host.rest();
    assert!(first.is_some() || second.is_some(), "{HIDDEN}");
    if first.is_some() { "first" } else { "second" }
}

fn two_acquires_one_worker(users: &Users, host: &mut Operator) -> &'static str {
    host.start_with(&[0, 1]);
    let hint = Hint::new().with_previous_slot(users.slot(0)).with_preferred_worker(host.worker(0));
    let (first, second) = race(|| users.acquire(), || users.acquire_with(&hint));
    host.rest();
    assert!(first.is_some() && second.is_some(), "{HIDDEN}");
    "both"
}

fn release_against_acquire(users: &Users, host: &mut Operator) -> &'static str {
    host.start_with(&[0]);
    let held = users.hold(0);
    let (_, taken) = race(|| held.release(), || users.acquire());
    host.rest();
    if taken.is_some() { "taken" } else { "empty" }
}

fn release_against_loss(users: &Users, host: &mut Operator) -> &'static str {
    host.start_with(&[0]);
    let held = users.hold(0);
    race(|| held.release(), || host.remove_worker(0));
    host.rest();
    if host.lost.is_empty() { "returned" } else { "lost" }
}

fn acquire_against_loss(users: &Users, host: &mut Operator) -> &'static str {
    host.start_with(&[0, 10]);
    // Whichever slot the placement likes best is the one to be lost.
    let favourite = users.acquire().expect(HIDDEN).release();
    let hint = Hint::new().with_preferred_worker(host.worker(favourite / 10));
    let (taken, ()) = race(|| users.acquire_with(&hint), || host.remove_worker(favourite / 10));
    if taken.expect(HIDDEN).is_lost() { "gone" } else { "other" }
}

fn acquire_against_offer(users: &Users, host: &mut Operator) -> &'static str {
    host.start_with(&[0]);
    let _held = users.hold(0);
    let (taken, ()) = race(|| users.acquire(), || host.offer(&[10]));
    host.rest();
    if taken.is_some() { "taken" } else { "empty" }
}

fn release_against_enqueue(users: &Users, host: &mut Operator) -> &'static str {
    host.start_with(&[0]);
    let held = users.hold(0);
    let enqueue = || {
        let request = users.request(1);
        host.poll();
        request
    };
    let (_, mut request) = race(|| held.release(), enqueue);
    let outcome = if request.wait_reason().is_none() { "at once" } else { "on waking" };
    host.rest();
    granted(&mut request);
    outcome
}

fn cancel_against_grant(users: &Users, host: &mut Operator) -> &'static str {
    host.start_with(&[0]);
    let client = users.pool.client(1);
    let request = client.request(users.wanting(1)).expect("the queue has room");
    // Whatever the first request is granted or gives up must reach this one.
    let mut next = users.request(1);
    race(|| client.cancel(request), || host.poll());
    host.rest();
    let outcome = match client.next_event() {
        Some(ClientEvent::Granted { .. }) => "granted",
        Some(ClientEvent::Failed { error: RequestError::Canceled, .. }) => "canceled",
        other => panic!("promise 6 (a request ends once) is broken: it ended in {other:?}"),
    };
    host.rest();
    assert!(client.next_event().is_none(), "promise 6 (a request ends once) is broken");
    granted(&mut next);
    outcome
}

fn timeout_against_grant(users: &Users, host: &mut Operator) -> &'static str {
    host.start_with(&[0]);
    let held = users.hold(0);
    let mut request = users.pool.request(users.wanting(1).timeout(TIMEOUT / 2));
    host.rest();
    host.advance(TIMEOUT / 2);
    race(|| held.release(), || host.poll());
    host.rest();
    match answer(&mut request) {
        Some(Ok(_)) => "granted",
        Some(Err(RequestError::TimedOut(_))) => "timed out",
        other => panic!("promise 6 (a timeout ends the wait) is broken: {other:?}"),
    }
}

fn two_bulk_requests(users: &Users, host: &mut Operator) -> &'static str {
    host.start_with(&[0, 10]);
    let held = users.hold(0);
    let clients = [users.pool.client(1), users.pool.client(1)];
    host.rest();
    let request = |number: usize| clients[number].request(users.wanting(2)).expect("there is room");
    let ((first, _), (second, ())) =
        race(|| (request(0), held.release()), || (request(1), host.poll()));
    let [older, younger] = if first < second { [0, 1] } else { [1, 0] }.map(|at| &clients[at]);
    for client in [older, younger] {
        host.rest();
        let event = client.next_event();
        assert!(
            matches!(&event, Some(ClientEvent::Granted { leases, .. }) if leases.len() == 2),
            "promise 6 (the oldest request gets all its slots) is broken: it has {event:?}"
        );
    }
    if first < second { "first" } else { "second" }
}

fn less_demand_against_reserve(users: &Users, host: &mut Operator) -> &'static str {
    host.driver.set_demand(&users.cpu, 1);
    host.start_with(&[0]);
    let slot = users.slot(0);
    host.pass_timeout();
    host.poll();
    let lower_demand = || {
        host.driver.set_demand(&users.cpu, 0);
        host.poll();
    };
    let (reserved, ()) = race(|| users.reserve(slot), lower_demand);
    host.rest();
    assert!(
        reserved.is_ok() == host.returned.is_empty(),
        "promise 4 (a due slot goes) is broken: it was neither reserved nor returned"
    );
    if reserved.is_ok() { "reserved" } else { "expired" }
}
