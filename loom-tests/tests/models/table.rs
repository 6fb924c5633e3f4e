//! Finding, claiming and releasing slots.

use std::sync::Arc;

use slotwheel::placement::FirstFree;
use slotwheel::{Mode, Profile};
use slotwheel_loom::rig::{self, Held, Operator, Users};
use slotwheel_loom::{race, race3};

use crate::parking::fill_ring;

use crate::{new_model, sized};

fn one_shard() -> (Users, Operator) {
    rig::build(Arc::new(FirstFree), Mode::OnRequest, 1)
}

#[test]
fn acquire_against_acquire() {
    let outcomes = [(Some(0), Some(1)), (Some(1), Some(0))];
    new_model("two acquires, two slots of one leaf").reaches(outcomes, || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0, 1]);
        let (first, second) = race(|| users.acquire(), || users.acquire());
        host.rest();
        let outcome = (first.map(Held::release), second.map(Held::release));
        host.finish(&users);
        outcome
    });
}

#[test]
fn one_slot_passes_between_threads() {
    let outcomes = [(true, true), (true, false), (false, true)];
    new_model("two threads use one slot").reaches(outcomes, || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let outcome = race(|| users.acquire().is_some(), || users.acquire().is_some());
        host.finish(&users);
        outcome
    });
}

#[test]
fn three_acquires_share_a_parked_and_a_listed_slot() {
    let outcomes = [[false, true, true], [true, false, true], [true, true, false]];
    new_model("three acquires, two slots").preemptions(sized(3)).reaches(outcomes, || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0, 10]);
        users.hold(0).release();
        let taken = race3(|| users.acquire(), || users.acquire(), || users.acquire());
        host.rest();
        let outcome = <[_; 3]>::from(taken).map(|held| held.is_some());
        host.finish(&users);
        outcome
    });
}

#[test]
fn a_release_hides_one_slot_at_most() {
    new_model("reserve and release of a slot that is being evicted").preemptions(sized(3)).reaches(
        [true],
        || {
            let (users, mut host) = rig::plain();
            let (held, evicted) = (fill_ring(&users, &mut host), users.slot(0));
            let reuse_then_search = || {
                users.reserve(evicted).expect("it is free").release();

                [users.acquire(), users.acquire()]
            };
            let (_, taken) = race(|| held.release(), reuse_then_search);
            host.rest();
            let outcome = taken.into_iter().all(|held| held.is_some());
            host.finish(&users);
            outcome
        },
    );
}

#[test]
fn growth_against_acquire() {
    new_model("a new page against acquire").reaches([None, Some(2)], || {
        let (users, mut host) = one_shard();
        host.start_with(&[0, 1]);
        let held = (users.hold(0), users.hold(1));
        let (taken, ()) = race(|| users.acquire().map(Held::release), || host.offer(&[2]));
        drop(held);
        host.finish(&users);
        taken
    });
}

#[test]
fn growth_hides_no_slot() {
    new_model("growth against acquire of an old slot").reaches([1], || {
        let (users, mut host) = one_shard();
        host.start_with(&[0, 1]);
        let held = users.hold(0);
        let (taken, ()) = race(|| users.acquire(), || host.offer(&[2]));
        held.release();
        let outcome = taken.expect("slot 1 is free throughout").release();
        host.finish(&users);
        outcome
    });
}

#[test]
fn a_new_class_against_acquire_of_any_class() {
    new_model("the first offer against acquire").reaches([None, Some(0)], || {
        let (users, mut host) = rig::plain();
        let unknown = users.pool.profile(Profile::Unknown).expect("it is built in");
        let acquire = || Some(Held::new(users.pool.try_acquire(&unknown)?.into_owned()).release());
        let (taken, ()) = race(acquire, || host.offer(&[0]));
        host.finish(&users);
        taken
    });
}
