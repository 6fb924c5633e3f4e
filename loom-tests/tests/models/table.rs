//! Finding, claiming and releasing slots.

use std::sync::Arc;

use slotwheel::placement::FirstFree;
use slotwheel::{Mode, Profile};
use slotwheel_loom::rig::{self, Held, Operator, Users};
use slotwheel_loom::{Model, race, race3};

fn one_shard() -> (Users, Operator) {
    rig::build(Arc::new(FirstFree), Mode::OnRequest, 1)
}

#[test]
fn acquire_against_acquire() {
    let outcomes = [(Some(0), Some(1)), (Some(1), Some(0))];
    Model::new("two acquires, two slots of one leaf").reaches(outcomes, || {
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
    Model::new("two threads use one slot").reaches(outcomes, || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let outcome = race(|| users.acquire().is_some(), || users.acquire().is_some());
        host.finish(&users);
        outcome
    });
}

#[test]
fn three_acquires_share_two_warm_slots() {
    let outcomes = [[false, true, true], [true, false, true], [true, true, false]];
    Model::new("three acquires, two slots").reaches(outcomes, || {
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
fn stealing_against_release() {
    Model::new("stealing against a release that evicts").reaches([0, 1], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0, 1]);
        let held = users.hold(1);
        users.hold(0).release();
        let (_, stolen) = race(|| held.release(), || users.acquire());
        host.rest();
        let outcome = stolen.expect("one slot is free, and only one can be in transit").release();
        host.finish(&users);
        outcome
    });
}

#[test]
fn a_release_hides_one_slot_at_most() {
    Model::new("reserve and release of a slot that is being evicted").reaches([true], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0, 1, 2]);
        let (held, evicted) = (users.hold(1), users.slot(0));
        users.hold(0).release();
        let reuse_then_search = || {
            users.reserve(evicted).expect("it is free").release();
            // Slot 2 shares no leaf with the others, but it does share their summaries.
            [users.acquire(), users.acquire()]
        };
        let (_, taken) = race(|| held.release(), reuse_then_search);
        host.rest();
        let outcome = taken.into_iter().all(|held| held.is_some());
        host.finish(&users);
        outcome
    });
}

#[test]
fn two_releases_share_a_warm_word() {
    Model::new("two releases in one shard").reaches([1, 2], || {
        let (users, mut host) = one_shard();
        host.start_with(&[0, 1, 2]);
        let (first, second) = (users.hold(1), users.hold(2));
        users.hold(0).release();
        race(|| first.release(), || second.release());
        let warm = users.acquire().expect("all are free").release();
        host.finish(&users);
        warm
    });
}

/// One thread frees its slot and reads the warm word, which names it. The other replaces that
/// word and reads the slot's. One of them must see the other, or the slot is listed nowhere.
#[test]
fn release_of_the_warm_slot_against_its_eviction() {
    Model::new("release against eviction").reaches([0, 1], || {
        let (users, mut host) = one_shard();
        host.start_with(&[0, 1]);
        let other = users.hold(1);
        users.hold(0).release();
        let warm = users.hold(0);
        race(|| warm.release(), || other.release());
        let outcome = users.acquire().expect("both are free").release();
        host.finish(&users);
        outcome
    });
}

#[test]
fn growth_against_acquire() {
    Model::new("a new page against acquire").reaches([None, Some(2)], || {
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
    Model::new("growth against acquire of an old slot").reaches([1], || {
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
    Model::new("the first offer against acquire").reaches([None, Some(0)], || {
        let (users, mut host) = rig::plain();
        let unknown = users.pool.profile(Profile::Unknown).expect("it is built in");
        let acquire = || Some(Held::new(users.pool.try_acquire(&unknown)?.into_owned()).release());
        let (taken, ()) = race(acquire, || host.offer(&[0]));
        host.finish(&users);
        taken
    });
}
