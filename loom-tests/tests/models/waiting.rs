//! Gates and wake-ups. `standard` has more of these.
//!
//! After a race the driver is polled only if it was woken or said that it had work.

use std::sync::Arc;
use std::task::Waker;

use slotwheel::{AcquireAll, Profile, Request, RequestError};
use slotwheel_loom::rig::{self, Alarm, Erased, Held, Ids, Operator, answer};
use slotwheel_loom::{race, race3};

use crate::{new_model, sized};

const ASLEEP: &str = "promise 5 (no lost wake-up) is broken: a request still waits";

/// Sees `request` granted, and says whether the driver had to be woken for that.
fn is_granted_late(host: &mut Operator, request: &mut AcquireAll<Ids, Erased>) -> bool {
    let was_waiting = request.wait_reason().is_some();
    host.rest();
    answer(request).expect(ASLEEP).expect("it is granted");
    was_waiting
}

#[test]
fn a_newcomer_does_not_overtake_a_waiter() {
    new_model("release and acquire against a grant").reaches([true, false], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let held = users.hold(0);
        let mut request = users.request(1);
        let ((_, overtaken), ()) = race(|| (held.release(), users.acquire()), || host.poll());
        assert!(overtaken.is_none(), "promise 6 (the oldest is served) is broken");
        let had_to_wake = is_granted_late(&mut host, &mut request);
        host.finish(&users);
        had_to_wake
    });
}

/// The acquire has passed the gate before it closed, and takes a slot that the driver has counted.
#[test]
fn a_bulk_gives_back_what_it_cannot_complete() {
    new_model("acquire against a bulk grant").reaches([true, false], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0, 10]);
        let ((mut request, ()), taken) =
            race(|| (users.request(2), host.poll()), || users.acquire());
        let was_taken = taken.is_some();
        assert_eq!(request.wait_reason().is_some(), was_taken, "it gets all or nothing");
        drop(taken);
        host.rest();
        assert_eq!(answer(&mut request).expect(ASLEEP).expect("it is granted").len(), 2);
        host.finish(&users);
        was_taken
    });
}

/// The plan gives the "any" slot to the first request, whose claim may then find the released one.
#[test]
fn an_any_slot_that_a_grant_leaves_is_not_forgotten() {
    new_model("release against a grant that counts on an \"any\" slot").reaches([0, 10], || {
        let (users, mut host) = rig::plain();
        let any = users.pool.profile(Profile::Any).expect("it is built in");
        host.offer_as(&any, &[10]);
        host.start_with(&[0]);
        let held = users.hold(0);
        let (mut first, mut second) =
            (users.request(1), users.pool.request(Request::new().slots(&any, 1)));
        race(|| held.release(), || host.poll());
        host.rest();
        let slot = answer(&mut first).expect(ASLEEP).expect("it is granted").remove(0);
        let number = slot.number();
        if number == 10 {
            slot.release();
            is_granted_late(&mut host, &mut second);
        } else {
            answer(&mut second).expect(ASLEEP).expect("it is granted");
            slot.release();
        }
        host.finish(&users);
        number
    });
}

#[test]
fn release_against_enqueue_against_poll() {
    for is_unknown in [false, true] {
        new_model("release, enqueue and poll on three threads").preemptions(sized(3)).reaches(
            [true, false],
            move || {
                let (users, mut host) = rig::plain();
                host.start_with(&[0]);
                let held = users.hold(0);
                let unknown = users.pool.profile(Profile::Unknown).expect("it is built in");
                let request =
                    Request::new().slots(if is_unknown { &unknown } else { &users.cpu }, 1);
                let (_, mut request, ()) =
                    race3(|| held.release(), || users.pool.request(request), || host.poll());
                let had_to_wake = is_granted_late(&mut host, &mut request);
                host.finish(&users);
                had_to_wake
            },
        );
    }
}

/// Another profile's gate is closed throughout, so the sum of the gates says nothing.
#[test]
fn release_against_enqueue_beside_another_waiter() {
    new_model("release against enqueue, with a gate closed").reaches([true, false], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let held = users.hold(0);
        let other = users.pool.acquire(&users.gpu);
        host.rest();
        let (_, (mut request, ())) = race(|| held.release(), || (users.request(1), host.poll()));
        let had_to_wake = is_granted_late(&mut host, &mut request);
        drop(other);
        host.finish(&users);
        had_to_wake
    });
}

/// The signal is raised already, so the release wakes nobody, and the poll must see its slot.
#[test]
fn a_hand_back_against_the_lowering_of_the_signal() {
    new_model("a hand-back against a poll that is due").reaches([0, 1], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let mut request = users.pool.request(users.wanting(1).indefinite());
        host.rest();
        let held = answer(&mut request);
        host.driver.set_demand(&users.cpu, 0);
        race(|| drop(held), || host.poll());
        let free = users.pool.counts().free;
        host.finish(&users);
        free
    });
}

#[test]
fn hand_backs_against_a_poll() {
    new_model("two hand-backs against a poll").reaches([0, 1, 2], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0, 1]);
        let mut request = users.pool.request(users.wanting(2).indefinite());
        host.rest();
        let held = answer(&mut request).expect(ASLEEP).expect("it is granted");
        let [first, second] = held.try_into().expect("it has two");
        race(|| (first.release(), second.release()), || host.poll());
        let free = users.pool.counts().free;
        host.finish(&users);
        free
    });
}

#[test]
fn dropping_a_future_against_its_grant() {
    new_model("drop against grant").check(|| {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let request = users.request(1);
        race(|| drop(request), || host.poll());
        host.finish(&users);
    });
}

#[test]
fn dropping_a_client_against_its_grant() {
    new_model("a client's drop against its grant").check(|| {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let client = users.pool.client(1);
        client.request(users.wanting(1)).expect("the queue has room");
        race(|| drop(client), || host.poll());
        host.finish(&users);
    });
}

#[test]
fn a_blocked_thread_is_woken_by_its_grant() {
    new_model("wait against grant").reaches([0], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let request = users.request(1);
        let wait = || Held::new(request.wait().expect("it is granted").remove(0)).release();
        let (slot, ()) = race(wait, || host.poll());
        host.finish(&users);
        slot
    });
}

#[test]
fn a_blocked_thread_is_woken_by_the_end_of_the_driver() {
    new_model("wait against the driver's drop").check(|| {
        let (users, host) = rig::plain();
        let (ended, ()) = race(|| users.request(1).wait(), || drop(host));
        assert_eq!(ended.err(), Some(RequestError::Closed));
    });
}

/// A poll may do the work that a wake was for. The waker is used up all the same.
#[test]
fn a_host_that_only_polls_when_there_is_work_is_woken_again() {
    new_model("a wake against a poll").reaches([true, false], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let held = users.hold(0);
        let (mut request, ()) = race(|| users.request(1), || host.poll());
        let has_polled = host.poll_while_there_is_work();
        held.release();
        is_granted_late(&mut host, &mut request);
        host.finish(&users);
        has_polled
    });
}

/// A spent waker counts as work, so a poll that did not arm it would never let the host sleep.
#[test]
fn the_poll_that_answers_a_wake_lets_the_host_sleep() {
    new_model("acquire against the poll for a wake").check(|| {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let mut request = users.request(1);
        race(|| users.acquire(), || host.poll());
        assert!(!host.rest(), "the driver asks for another poll, though nothing has happened");
        is_granted_late(&mut host, &mut request);
        host.finish(&users);
    });
}

/// The first request has used the waker up, and the second comes while the poll arms it again.
#[test]
fn a_wake_against_the_arming_of_the_waker() {
    new_model("a request against the poll for a wake").reaches([true, false], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0, 1]);
        let mut first = users.request(1);
        let (mut second, ()) = race(|| users.request(1), || host.poll());
        let was_late = is_granted_late(&mut host, &mut second);
        is_granted_late(&mut host, &mut first);
        // Only the waker can tell the host of this one.
        is_granted_late(&mut host, &mut users.request(2));
        host.finish(&users);
        was_late
    });
}

/// The host moves to another task. Whichever waker a raise finds, the new one must hear of the work.
#[test]
fn a_wake_against_a_new_waker() {
    new_model("a request against `set_waker`").check(|| {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let alarm = Arc::new(Alarm::default());
        let waker = Waker::from(Arc::clone(&alarm));
        let (request, ()) = race(|| users.request(1), || host.driver.set_waker(&waker));
        assert!(alarm.has_rung(), "{ASLEEP}");
        drop(request);
    });
}
