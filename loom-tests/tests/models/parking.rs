//! Slots that wait in a ring while their cells say that they are leased.
//!
//! A ring has two words here, so the third release in a row evicts the first. What is parked before
//! a race is in the ring of its first thread, and the second has to steal it.

use std::sync::Arc;
use std::time::Duration;

use slotwheel::placement::FirstFree;
use slotwheel::time::Timestamp;
use slotwheel::{Mode, ReserveError, SlotState};
use slotwheel_loom::rig::{self, Held, Operator, TIMEOUT, Users, answer};
use slotwheel_loom::{Model, race, race3};

use crate::reuse::departure;

use crate::{new_model, sized};

/// An eviction has so many steps that the usual bound would take minutes.
fn model(name: &str) -> Model {
    new_model(name).preemptions(sized(3))
}

/// A pool whose one slot is parked.
fn one_parked() -> (Users, Operator) {
    let (users, mut host) = rig::plain();
    host.start_with(&[0]);
    users.hold(0).release();
    (users, host)
}

/// Parks slots 0 and 10, and gives slot 11, whose release will evict slot 0.
pub(crate) fn fill_ring(users: &Users, host: &mut Operator) -> Held {
    host.start_with(&[0, 10, 11]);
    let [first, second, third] = [0, 10, 11].map(|id| users.hold(id));
    drop((first, second));
    third
}

fn full_ring() -> (Users, Operator, Held) {
    let (users, mut host) = rig::plain();
    let evicting = fill_ring(&users, &mut host);
    (users, host, evicting)
}

#[test]
fn taking_against_stealing() {
    let outcomes = [(true, true), (true, false), (false, true)];
    model("two threads use one parked slot").reaches(outcomes, || {
        let (users, mut host) = one_parked();
        let outcome = race(|| users.acquire().is_some(), || users.acquire().is_some());
        host.finish(&users);
        outcome
    });
}

/// The ring has never been used, so the release must also lead searches to it.
#[test]
fn parking_against_stealing() {
    model("a first release against stealing").reaches([true, false], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let held = users.hold(0);
        let was_stolen = race(|| users.acquire().is_some(), || held.release()).0;
        host.finish(&users);
        was_stolen
    });
}

#[test]
fn two_releases_share_a_ring() {
    model("two releases in one shard, one of which evicts").reaches([1, 2], || {
        let (users, mut host) = rig::build(Arc::new(FirstFree), Mode::OnRequest, 1);
        host.start_with(&[0, 1, 2]);
        let (first, second) = (users.hold(1), users.hold(2));
        users.hold(0).release();
        race(|| first.release(), || second.release());
        let newest = users.acquire().expect("all are free").release();
        host.finish(&users);
        newest
    });
}

#[test]
fn eviction_against_stealing() {
    model("a release that evicts against two acquires").reaches([true, false], || {
        let (users, mut host, evicting) = full_ring();
        let (_, stolen) = race(|| evicting.release(), || [users.acquire(), users.acquire()]);
        host.rest();
        let stolen = stolen.map(|held| held.expect("two are free throughout").release());
        host.finish(&users);
        stolen.contains(&0)
    });
}

/// The thief may read the bitmap before the eviction, and the ring after that has been emptied.
#[test]
fn eviction_and_taking_against_stealing() {
    model("a release that evicts and two acquires against a third").preemptions(sized(2)).check(
        || {
            let (users, mut host, evicting) = full_ring();
            let release_and_take = || (evicting.release(), [users.acquire(), users.acquire()]).1;
            let (taken, stolen) = race(release_and_take, || users.acquire());
            assert!(taken.iter().chain([&stolen]).all(Option::is_some), "promise 5 is broken");
            drop((taken, stolen));
            host.finish(&users);
        },
    );
}

/// The slot is reserved twice, so a late step of the eviction meets a later lease.
#[test]
fn eviction_against_reserve() {
    model("a release that evicts against uses of the evicted slot").check(|| {
        let (users, mut host, evicting) = full_ring();
        let slot = users.slot(0);
        let reserve = || users.reserve(slot).expect("promise 5: the slot is free throughout");
        let (_, held) = race(|| evicting.release(), || (reserve().release(), reserve()));
        host.rest();
        assert_eq!(users.pool.counts().leased, 1);
        drop(held);
        host.finish(&users);
    });
}

/// The second reserve may see the first one's mark, and settle it after that thread has used the
/// slot and parked it again under the same stamp.
#[test]
fn reserve_against_reserve() {
    model("two threads reserve one parked slot").reaches([0, 1, 2], || {
        let (users, mut host) = one_parked();
        let slot = users.slot(0);
        let twice = || users.reserve(slot).map(Held::release).and_then(|_| users.reserve(slot));
        let (first, second) = race(twice, || users.reserve(slot).map(Held::release));
        host.rest();
        let outcome = match (first.map(Held::release), second) {
            (Ok(_), Ok(_)) => 0,
            (Ok(_), Err(ReserveError::Leased)) => 1,
            (Err(ReserveError::Leased), Ok(_)) => 2,
            other => panic!("promise 5 is broken: {other:?}"),
        };
        host.finish(&users);
        outcome
    });
}

#[test]
fn reserve_against_taking_and_parking() {
    let outcomes = [(true, true), (true, false), (false, true)];
    model("a use of a parked slot against its reserve").reaches(outcomes, || {
        let (users, mut host) = one_parked();
        let slot = users.slot(0);
        let (was_taken, reserved) = race(|| users.acquire().is_some(), || users.reserve(slot));
        host.rest();
        let outcome = (was_taken, reserved.map(Held::release).is_ok());
        host.finish(&users);
        outcome
    });
}

#[test]
fn two_helpers_of_one_eviction() {
    model("a release that evicts against two reserves").preemptions(sized(2)).reaches(
        [(true, false), (false, true)],
        || {
            let (users, mut host, evicting) = full_ring();
            let reserve = {
                let (users, slot) = (&users, users.slot(0));
                move || users.reserve(slot)
            };
            let (_, first, second) = race3(|| evicting.release(), reserve, reserve);
            host.rest();
            let outcome = (first.map(Held::release).is_ok(), second.map(Held::release).is_ok());
            host.finish(&users);
            outcome
        },
    );
}

#[test]
fn a_slot_is_free_throughout_its_eviction() {
    model("a release that evicts against a look at the evicted slot").check(|| {
        let (users, mut host) = rig::plain();
        host.advance(Duration::from_millis(3));
        host.start_with(&[0, 10, 11]);
        let [first, second, evicting] = [0, 10, 11].map(|id| users.hold(id));
        host.advance(Duration::from_millis(4));
        drop((first, second));
        host.advance(Duration::from_millis(5));
        let (slot, driver) = (users.slot(0), &mut host.driver);
        let (_, state) = race(|| evicting.release(), move || driver.slot(slot).map(|it| it.state));
        let at = Timestamp::from_millis(7);
        assert!(matches!(state, Some(SlotState::Free { since, .. }) if since == at), "{state:?}");
        host.finish(&users);
    });
}

/// The worker's next slot gets the same cell, which a stale entry would hand out a second time.
#[test]
fn loss_against_taking_and_parking() {
    let outcomes = [(true, "lost"), (true, "returned"), (false, "returned")];
    model("a use of a parked slot against its loss").reaches(outcomes, || {
        let (users, mut host) = one_parked();
        let slot = users.slot(0);
        let replace = || {
            host.driver.remove_slot(slot);
            host.offer(&[1]);
        };
        let (taken, ()) = race(|| users.acquire().map(Held::release), replace);
        assert_ne!(users.acquire().map(Held::release), Some(0), "the lost slot is still parked");
        host.finish(&users);
        (taken == Some(0), departure(&host, 0))
    });
}

#[test]
fn loss_against_eviction() {
    model("a release that evicts against loss of the evicted slot").check(|| {
        let (users, mut host, evicting) = full_ring();
        race(|| evicting.release(), || host.remove_worker(0));
        host.finish(&users);
        assert_eq!(departure(&host, 0), "returned", "nobody held it");
    });
}

/// The ring may still mark the cell's last slot as leaving when its next one is leased.
#[test]
fn reuse_of_a_cell_against_its_eviction() {
    model("a release that evicts against a lease in the evicted cell").check(|| {
        let (users, mut host, evicting) = full_ring();
        let slot = users.slot(0);
        let replace_and_hold = || {
            host.driver.remove_slot(slot);
            host.offer(&[1]);
            let held = users.hold(1);
            assert_eq!(users.reserve(held.slot()).err(), Some(ReserveError::Leased));
            held
        };
        let (_, held) = race(|| evicting.release(), replace_and_hold);
        host.rest();
        held.release();
        host.finish(&users);
    });
}

/// Once the drain has returned, the slot must go back at its next release at the latest.
#[test]
fn recall_against_taking_and_parking() {
    model("two uses of a parked slot against a drain").reaches([0, 1, 2], || {
        let (users, mut host) = one_parked();
        let worker = host.worker(0);
        let use_twice = || (0..2).filter_map(|_| users.acquire().map(Held::release)).count();
        let (uses, _) = race(use_twice, || host.driver.drain_worker(worker));
        assert!(users.acquire().is_none(), "a recalled slot is still to be had");
        host.rest();
        assert_eq!((&host.returned[..], users.pool.counts().workers), (&[0][..], 0));
        host.finish(&users);
        uses
    });
}

/// Here the slot is held when the drain returns, unless its release has come first.
#[test]
fn a_recalled_slot_is_not_taken_from_the_ring() {
    model("release against a drain and an acquire").check(|| {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let (held, worker) = (users.hold(0), host.worker(0));
        let drain_and_acquire = || {
            host.driver.drain_worker(worker);
            assert!(users.acquire().is_none(), "a slot is handed out after its recall");
        };
        race(|| held.release(), drain_and_acquire);
        host.rest();
        assert_eq!(host.returned, [0]);
        host.finish(&users);
    });
}

/// The recall passes over the ring, which no search knows yet, and another release then makes it known.
#[test]
fn a_recall_against_two_releases_in_one_shard() {
    model("release against a drain and another release").check(|| {
        let (users, mut host) = rig::build(Arc::new(FirstFree), Mode::OnRequest, 1);
        host.start_with(&[0, 10]);
        let (recalled, other, worker) = (users.hold(0), users.hold(10), host.worker(0));
        race(|| recalled.release(), || (host.driver.drain_worker(worker), other.release()));
        host.rest();
        assert_eq!(host.returned, [0]);
        host.finish(&users);
    });
}

#[test]
fn a_closing_gate_against_taking_and_parking() {
    model("a use of a parked slot against enqueue").reaches([true, false], || {
        let (users, mut host) = one_parked();
        let use_twice = || (0..2).filter_map(|_| users.acquire().map(Held::release)).count();
        let (_, (mut request, ())) = race(use_twice, || (users.request(1), host.poll()));
        let had_to_wake = request.wait_reason().is_some();
        host.rest();
        answer(&mut request).expect("promise 5: the request still waits").expect("it is granted");
        host.finish(&users);
        had_to_wake
    });
}

/// A slot that is leaving is in neither count, so whoever evicts it must wake the driver afterwards.
#[test]
fn a_closing_gate_against_eviction() {
    model("a release that evicts against a bulk request").reaches([true, false], || {
        let (users, mut host, evicting) = full_ring();
        let (_, (mut request, ())) =
            race(|| evicting.release(), || (users.request(3), host.poll()));
        let had_to_wake = request.wait_reason().is_some();
        host.rest();
        answer(&mut request).expect("promise 5: the request still waits").expect("it is granted");
        host.finish(&users);
        had_to_wake
    });
}

/// The reserve evicts the slot, and is then refused it.
#[test]
fn a_closed_gate_against_reserve() {
    model("a refused reserve against a grant").reaches([true, false], || {
        let (users, mut host) = one_parked();
        let (slot, mut request) = (users.slot(0), users.request(1));
        let (reserved, ()) = race(|| users.reserve(slot), || host.poll());
        assert!(reserved.is_err(), "promise 6 (the oldest is served) is broken");
        let had_to_wake = request.wait_reason().is_some();
        host.rest();
        answer(&mut request).expect("promise 5: the request still waits").expect("it is granted");
        host.finish(&users);
        had_to_wake
    });
}

/// The slot is parked again when the driver comes to it, but no longer due.
#[test]
fn expiry_against_taking_and_parking() {
    model("a use of a parked slot against expiry").reaches([(true, 0), (false, 1)], || {
        let (users, mut host) = one_parked();
        host.pass_timeout();
        let was_used = race(|| users.acquire().is_some(), || host.poll()).0;
        host.rest();
        let outcome = (was_used, host.returned.len());
        host.let_all_expire();
        outcome
    });
}

/// The slot has no timer, and may be between its ring and the driver's list while that looks at both.
#[test]
fn expiry_against_eviction() {
    model("an eviction of a due slot against expiry").check(|| {
        let (users, mut host) = rig::plain();
        host.start_with(&[0, 10, 11]);
        let [first, second, evicting] = [0, 10, 11].map(|id| users.hold(id));
        host.pass_timeout();
        host.poll();
        first.release();
        host.pass_timeout();
        second.release();
        race(|| evicting.release(), || host.poll());
        host.rest();
        let soon = host.driver.now() + Duration::from_millis(1);
        while host.driver.next_deadline().is_some_and(|deadline| deadline <= soon) {
            host.sleep();
        }
        assert_eq!(host.returned, [0], "promise 4 (a due slot goes) is broken");
        host.let_all_expire();
    });
}

/// The evictor may copy the slot's old stamp after another thread has used the slot.
#[test]
fn a_late_stamp_does_not_expire_a_slot_early() {
    model("a release that evicts against a later stamp").check(|| {
        let (users, mut host, evicting) = full_ring();
        let slot = users.slot(0);
        host.advance(TIMEOUT / 2);
        race(|| evicting.release(), || users.reserve(slot).expect("it is free").release());
        host.let_all_expire();
    });
}

/// An entry has only the low bits of its stamp, so a release after weeks first empties the ring.
#[test]
fn a_new_horizon_against_a_look_at_a_parked_slot() {
    model("a release after a long time against expiry").check(|| {
        let (users, mut host) = rig::plain();
        host.start_with(&[0, 10]);
        let held = users.hold(10);
        users.hold(0).release();
        host.advance(Duration::from_millis(1 << 31));
        race(|| held.release(), || host.poll());
        host.rest();
        host.poll();
        assert_eq!(host.returned, [0], "promise 4 is broken");
        host.let_all_expire();
    });
}
