//! Searches of many classes, which skip a class from the moment that they find it empty.

use slotwheel::{Profile, Request};
use slotwheel_loom::race;
use slotwheel_loom::rig::{self, Held, Operator, Users, answer};

use crate::new_model;

/// An acquire that any slot fits. It looks at the CPU slots first.
fn acquire_unknown(users: &Users) -> Option<Held> {
    let unknown = users.pool.profile(Profile::Unknown).expect("it is built in");
    users.pool.try_acquire(&unknown).map(|lease| Held::new(lease.into_owned()))
}

/// CPU slots, and a GPU slot that is held, so that the table has more than one class.
fn two_classes(cpu_slots: &[u64]) -> (Users, Operator, Held) {
    let (users, mut host) = rig::plain();
    host.offer_as(&users.gpu, &[10]);
    host.start_with(cpu_slots);
    let gpu = users.hold(10);
    (users, host, gpu)
}

/// Only a search of many classes asks the stock. The GPU slot is released last, so that no guess
/// leads to a CPU slot.
fn assert_all_are_found(users: &Users, gpu: Held, cpu_slots: usize) {
    gpu.release();
    let found = Vec::from_iter(std::iter::from_fn(|| acquire_unknown(users)));
    assert_eq!(found.len(), cpu_slots + 1, "promise 5 (no slot is hidden) is broken");
}

#[test]
fn a_release_against_the_search_that_finds_its_class_empty() {
    for has_parked in [false, true] {
        new_model("release against unstocking").reaches([true, false], move || {
            let (users, mut host, gpu) = two_classes(&[0]);
            if has_parked {
                users.hold(0).release();
            }
            let held = users.hold(0);
            let (_, taken) = race(|| held.release(), || acquire_unknown(&users));
            let was_taken = taken.is_some();
            assert_all_are_found(&users, gpu, usize::from(!was_taken));
            drop(taken);
            host.finish(&users);
            was_taken
        });
    }
}

#[test]
fn a_listing_against_the_search_that_finds_its_class_empty() {
    new_model("an offer against unstocking").reaches([true, false], || {
        let (users, mut host, gpu) = two_classes(&[0]);
        let held = users.hold(0);
        let ((), taken) = race(|| host.offer(&[1]), || acquire_unknown(&users));
        let was_taken = taken.is_some();
        assert_all_are_found(&users, gpu, usize::from(!was_taken));
        drop((held, taken));
        host.finish(&users);
        was_taken
    });
}

#[test]
fn a_release_against_the_count_that_finds_its_class_empty() {
    new_model("release against the driver's unstocking").reaches([true, false], || {
        let (users, mut host, gpu) = two_classes(&[0]);
        users.hold(0).release();
        let held = users.hold(0);
        let unknown = users.pool.profile(Profile::Unknown).expect("it is built in");
        let mut request = users.pool.request(Request::new().slots(&unknown, 1));
        race(|| held.release(), || host.poll());
        let had_to_wake = request.wait_reason().is_some();
        host.rest();
        answer(&mut request).expect("promise 5: the request still waits").expect("it is granted");
        gpu.release();
        host.finish(&users);
        had_to_wake
    });
}
