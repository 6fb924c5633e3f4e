//! The standard races. Each names its outcomes, which are the same for every placement.

use slotwheel::placement::Hint;
use slotwheel::{AcquireAll, ClientEvent, Mode, RequestError};

use super::trial::Trial;
use crate::model::race;
use crate::rig::{Erased, Held, Ids, TIMEOUT, answer};

pub(super) struct Race {
    pub(super) name: &'static str,
    pub(super) outcomes: &'static [&'static str],
    pub(super) mode: Mode,
    /// It evicts a slot, which has so many steps that it gets one preemption fewer.
    pub(super) is_long: bool,
    pub(super) run: fn(&mut Trial<'_>) -> &'static str,
}

const fn on_request(
    name: &'static str,
    outcomes: &'static [&'static str],
    run: fn(&mut Trial<'_>) -> &'static str,
) -> Race {
    Race { name, outcomes, mode: Mode::OnRequest, is_long: false, run }
}

pub(super) const STANDARD: &[Race] = &[
    on_request("two acquires, one slot", &["first", "second"], two_acquires_one_slot),
    on_request("two acquires, one worker", &["both"], two_acquires_one_worker),
    on_request("release against acquire", &["taken", "empty"], release_against_acquire),
    on_request("release against loss", &["returned", "lost"], release_against_loss),
    Race {
        is_long: true,
        ..on_request("acquire against loss", &["gone", "other"], acquire_against_loss)
    },
    on_request("acquire against offer", &["taken", "empty"], acquire_against_offer),
    on_request("release against enqueue", &["at once", "on waking"], release_against_enqueue),
    on_request("cancel against grant", &["granted", "canceled"], cancel_against_grant),
    on_request("timeout against grant", &["granted", "timed out"], timeout_against_grant),
    on_request("two bulk requests", &["first", "second"], two_bulk_requests),
    Race {
        name: "falling demand against reserve",
        outcomes: &["reserved", "expired"],
        mode: Mode::Declared,
        is_long: false,
        run: falling_demand_against_reserve,
    },
];

const HIDDEN: &str = "promise 5 (a free slot is found) is broken: an acquire came back empty";

/// The slots of a request that must have been granted by now.
fn granted(request: &mut AcquireAll<Ids, Erased>) -> Vec<Held> {
    let ended = answer(request);
    let ended = ended.expect("promise 5 (no lost wake-up) is broken: a request still waits");
    ended.expect("promise 6 (a request is served) is broken")
}

fn two_acquires_one_slot(trial: &mut Trial<'_>) -> &'static str {
    trial.start_with(&[0]);
    let (first, second) = race(|| trial.users.acquire(), || trial.users.acquire());
    trial.rest();
    assert!(first.is_some() || second.is_some(), "{HIDDEN}");
    if first.is_some() { "first" } else { "second" }
}

fn two_acquires_one_worker(trial: &mut Trial<'_>) -> &'static str {
    trial.start_with(&[0, 1]);
    let hint = Hint::new()
        .with_previous_slot(trial.users.slot(0))
        .with_preferred_worker(trial.host.worker(0));
    let (first, second) = race(|| trial.users.acquire(), || trial.users.acquire_with(&hint));
    trial.rest();
    assert!(first.is_some() && second.is_some(), "{HIDDEN}");
    "both"
}

fn release_against_acquire(trial: &mut Trial<'_>) -> &'static str {
    trial.start_with(&[0]);
    let held = trial.users.hold(0);
    let (_, taken) = race(|| held.release(), || trial.users.acquire());
    trial.rest();
    if taken.is_some() { "taken" } else { "empty" }
}

fn release_against_loss(trial: &mut Trial<'_>) -> &'static str {
    trial.start_with(&[0]);
    let held = trial.users.hold(0);
    race(|| held.release(), || trial.host.remove_worker(0));
    trial.rest();
    if trial.host.lost.is_empty() { "returned" } else { "lost" }
}

fn acquire_against_loss(trial: &mut Trial<'_>) -> &'static str {
    trial.start_with(&[0, 10]);
    // Whichever slot the placement likes best is the one to be lost.
    let favourite = trial.users.acquire().expect(HIDDEN).release();
    let hint = Hint::new().with_preferred_worker(trial.host.worker(favourite / 10));
    let (taken, ()) =
        race(|| trial.users.acquire_with(&hint), || trial.host.remove_worker(favourite / 10));
    if taken.expect(HIDDEN).is_lost() { "gone" } else { "other" }
}

fn acquire_against_offer(trial: &mut Trial<'_>) -> &'static str {
    trial.start_with(&[0]);
    let _held = trial.users.hold(0);
    let (taken, ()) = race(|| trial.users.acquire(), || trial.host.offer(&[10]));
    trial.rest();
    if taken.is_some() { "taken" } else { "empty" }
}

fn release_against_enqueue(trial: &mut Trial<'_>) -> &'static str {
    trial.start_with(&[0]);
    let held = trial.users.hold(0);
    let enqueue = || {
        let request = trial.users.request(1);
        trial.host.poll();
        request
    };
    let (_, mut request) = race(|| held.release(), enqueue);
    let outcome = if request.wait_reason().is_none() { "at once" } else { "on waking" };
    trial.rest();
    granted(&mut request);
    outcome
}

fn cancel_against_grant(trial: &mut Trial<'_>) -> &'static str {
    trial.start_with(&[0]);
    let client = trial.users.pool.client(1);
    let request = client.request(trial.users.wanting(1)).expect("the queue has room");
    // Whatever the first request is granted or gives up must reach this one.
    let mut next = trial.users.request(1);
    race(|| client.cancel(request), || trial.host.poll());
    trial.rest();
    let outcome = match client.next_event() {
        Some(ClientEvent::Granted { .. }) => "granted",
        Some(ClientEvent::Failed { error: RequestError::Canceled, .. }) => "canceled",
        other => panic!("promise 6 (a request ends once) is broken: it ended in {other:?}"),
    };
    trial.rest();
    assert!(client.next_event().is_none(), "promise 6 (a request ends once) is broken");
    granted(&mut next);
    outcome
}

fn timeout_against_grant(trial: &mut Trial<'_>) -> &'static str {
    trial.start_with(&[0]);
    let held = trial.users.hold(0);
    let mut request = trial.users.pool.request(trial.users.wanting(1).timeout(TIMEOUT / 2));
    trial.rest();
    trial.host.advance(TIMEOUT / 2);
    race(|| held.release(), || trial.host.poll());
    trial.rest();
    match answer(&mut request) {
        Some(Ok(_)) => "granted",
        Some(Err(RequestError::TimedOut(_))) => "timed out",
        other => panic!("promise 6 (a timeout ends the wait) is broken: {other:?}"),
    }
}

fn two_bulk_requests(trial: &mut Trial<'_>) -> &'static str {
    trial.start_with(&[0, 10]);
    let (held, users) = (trial.users.hold(0), &trial.users);
    let clients = [users.pool.client(1), users.pool.client(1)];
    trial.host.rest();
    let request = |number: usize| clients[number].request(users.wanting(2)).expect("there is room");
    let ((first, _), (second, ())) =
        race(|| (request(0), held.release()), || (request(1), trial.host.poll()));
    let [older, younger] = if first < second { [0, 1] } else { [1, 0] }.map(|at| &clients[at]);
    for client in [older, younger] {
        trial.rest();
        let event = client.next_event();
        assert!(
            matches!(&event, Some(ClientEvent::Granted { leases, .. }) if leases.len() == 2),
            "promise 6 (the oldest request gets all its slots) is broken: it has {event:?}"
        );
    }
    if first < second { "first" } else { "second" }
}

fn falling_demand_against_reserve(trial: &mut Trial<'_>) -> &'static str {
    trial.host.driver.set_demand(&trial.users.cpu, 1);
    trial.start_with(&[0]);
    let slot = trial.users.slot(0);
    trial.host.pass_timeout();
    trial.host.poll();
    let lower_demand = || {
        trial.host.driver.set_demand(&trial.users.cpu, 0);
        trial.host.poll();
    };
    let (reserved, ()) = race(|| trial.users.reserve(slot), lower_demand);
    trial.rest();
    assert!(
        reserved.is_ok() == trial.host.returned.is_empty(),
        "promise 4 (a due slot goes) is broken: it was neither reserved nor returned"
    );
    if reserved.is_ok() { "reserved" } else { "expired" }
}
