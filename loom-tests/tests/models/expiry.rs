//! The driver's timers against the threads that use the slots.
//!
//! The rig fails a model in which a slot goes early, while it is held, or not at all.

use slotwheel::SlotState;
use slotwheel_loom::rig::{self, Held, Operator, Users};
use slotwheel_loom::{race, race3};

use crate::reuse::departure;

use crate::{new_model, sized};

/// Holds slots for so long that the driver drops their timers, and expects them in an inbox.
fn hold_for_long<const N: usize>(users: &Users, host: &mut Operator, ids: [u64; N]) -> [Held; N] {
    host.start_with(&ids);
    let held = ids.map(|id| users.hold(id));
    host.pass_timeout();
    host.poll();
    held
}

#[test]
fn release_against_expiry() {
    new_model("release against its timer").reaches([true, false], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let (slot, held) = (users.slot(0), users.hold(0));
        host.pass_timeout();
        let poll = || {
            host.poll();
            host.driver.slot(slot).expect("a slot just used stays").state == SlotState::Leased
        };
        let (_, was_still_held) = race(|| held.release(), poll);
        host.let_all_expire();
        was_still_held
    });
}

/// The slot's timer has gone, and the driver may look at the ring before the slot is there.
#[test]
fn parking_against_the_round_of_its_ring() {
    new_model("release of a slot without a timer against a poll").check(|| {
        let (users, mut host) = rig::plain();
        let [held] = hold_for_long(&users, &mut host, [0]);
        host.pass_timeout();
        race(|| held.release(), || host.poll());
        host.let_all_expire();
    });
}

#[test]
fn reserve_against_expiry() {
    new_model("reserve against expiry").reaches([(true, 0), (false, 1)], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let slot = users.slot(0);
        host.pass_timeout();
        let outcome = (race(|| users.reserve(slot), || host.poll()).0.is_ok(), host.returned.len());
        host.let_all_expire();
        outcome
    });
}

/// The slot is free again when the driver takes it, but no longer due.
#[test]
fn a_whole_use_against_expiry() {
    new_model("acquire and release against expiry").reaches([(true, 0), (false, 1)], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        host.pass_timeout();
        let outcome = (race(|| users.acquire().is_some(), || host.poll()).0, host.returned.len());
        host.let_all_expire();
        outcome
    });
}

/// A reserve evicts its slot from the ring, which pushes it.
#[test]
fn two_pushes_against_the_taking_of_the_inbox() {
    new_model("two inbox pushes against a poll").preemptions(sized(2)).check(|| {
        let (users, mut host) = rig::plain();
        drop(hold_for_long(&users, &mut host, [0, 1]));
        let [first, second] = [0, 1].map(|id| users.slot(id));
        drop(race3(|| users.reserve(first), || users.reserve(second), || host.poll()));
        host.let_all_expire();
    });
}

/// If a reused cell forgot that it is filed, it would be pushed twice and the inbox be a cycle.
#[test]
fn the_filed_bit_outlives_the_slot() {
    new_model("an inbox push against reuse of the cell").preemptions(sized(3)).reaches(
        ["returned", "lost"],
        || {
            let (users, mut host) = rig::plain();
            let [held] = hold_for_long(&users, &mut host, [0]);
            let slot = users.slot(0);
            let replace_and_use = || {
                host.driver.remove_slot(slot);
                host.offer(&[1]);
                users.hold(1).release();
                host.poll();
            };
            race(|| (held.release(), users.reserve(slot).is_ok()), replace_and_use);
            host.let_all_expire();
            departure(&host, 0)
        },
    );
}

/// The driver reads a cell's link, finds the slot held again and drops it, while the holder
/// writes that link for its next push.
#[test]
fn a_second_push_against_the_reading_of_the_first() {
    new_model("release against the draining of the inbox").preemptions(sized(3)).check(|| {
        let (users, mut host) = rig::plain();
        drop(hold_for_long(&users, &mut host, [0, 1]));
        let (slot, held) = (users.slot(1), users.hold(1));
        host.pass_timeout();
        drop(race(|| (held.release(), users.reserve(slot)), || host.poll()));
        assert_eq!(host.returned, [0]);
        host.let_all_expire();
    });
}

/// A slot on its way to the driver keeps a link where its stamp was, which reads as a far time.
#[test]
fn a_hand_back_against_its_timer() {
    new_model("a client's release against its timer").reaches([0, 1], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let mut request = users.pool.request(users.wanting(1).indefinite());
        host.rest();
        let held = rig::answer(&mut request);
        host.pass_timeout();
        race(|| drop(held), || (host.poll(), host.poll()));
        let free = users.pool.counts().free;
        host.let_all_expire();
        free
    });
}
