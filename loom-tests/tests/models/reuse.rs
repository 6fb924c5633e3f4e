//! Slots that leave, and cells that are filled again, while calls on them are under way.

use slotwheel::time::Timestamp;
use slotwheel::{Cause, ReserveError};
use slotwheel_loom::race;
use slotwheel_loom::rig::{self, Held, Operator, answer};

use crate::parking::fill_ring;

use crate::{new_model, sized};

pub(crate) fn departure(host: &Operator, slot: u64) -> &'static str {
    if host.lost.contains(&slot) { "lost" } else { "returned" }
}

#[test]
fn stale_handle_against_cell_reuse() {
    new_model("reserve against reuse of the cell").reaches([None, Some(0)], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let stale = users.slot(0);
        let replace = || {
            host.driver.remove_slot(stale);
            host.offer(&[1]);
        };
        let outcome = match race(|| users.reserve(stale), replace).0 {
            Ok(held) => Some(held.release()),
            Err(ReserveError::Gone) => None,
            Err(error) => panic!("promise 3 is broken: a stale handle was answered \"{error}\""),
        };
        host.finish(&users);
        outcome
    });
}

#[test]
fn a_claim_checks_the_class() {
    new_model("acquire against reuse for another profile").reaches([None, Some(0)], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let slot = users.slot(0);
        let replace = || {
            host.driver.remove_slot(slot);
            host.offer_as(&users.gpu, &[1]);
        };
        let outcome = race(|| users.acquire(), replace).0.map(Held::release);
        host.finish(&users);
        outcome
    });
}

/// The release evicts slot 0 from the ring, finds its cell vacant, and clears its bit late.
#[test]
fn a_late_bit_clear_against_cell_reuse() {
    for is_same_class in [true, false] {
        new_model("eviction against reuse of the evicted cell").preemptions(sized(3)).check(
            move || {
                let (users, mut host) = rig::plain();
                let (held, slot) = (fill_ring(&users, &mut host), users.slot(0));
                let replace = || {
                    host.driver.remove_slot(slot);
                    host.offer_as(if is_same_class { &users.cpu } else { &users.gpu }, &[2]);
                };
                race(|| held.release(), replace);
                // While a slot is held, a stray bit shows in the counts.
                let held = users.hold(11);
                host.rest();
                held.release();
                host.finish(&users);
            },
        );
    }
}

/// The holder reads its ids and payload to the last, and the next worker gets the same cell.
#[test]
fn release_against_worker_removal() {
    new_model("release against removal and reuse").reaches(["returned", "lost"], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let held = users.hold(0);
        let replace = || {
            host.remove_worker(0);
            host.poll();
            host.offer(&[10]);
        };
        race(|| held.release(), replace);
        host.finish(&users);
        departure(&host, 0)
    });
}

#[test]
fn look_up_against_cell_reuse() {
    new_model("find against reuse of the cell").reaches([true, false], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let slot = users.slot(0);
        let replace = || {
            host.driver.remove_slot(slot);
            host.offer(&[1]);
        };
        let (found, ()) = race(|| users.pool.find(&0), replace);
        assert!(found.is_none_or(|found| found == slot), "an id led to another slot");
        host.finish(&users);
        found.is_some()
    });
}

/// The slot leaves its entry in the index, which must not hide the id's next slot.
#[test]
fn look_up_against_a_move_of_the_id() {
    new_model("find against an offer of the same id in another cell").reaches([0, 1, 2], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0, 1]);
        let (old, other) = (users.slot(0), users.slot(1));
        let replace = || {
            assert!(host.driver.remove_slot(old) && host.driver.remove_slot(other));
            host.offer(&[0]);
        };
        let (found, ()) = race(|| users.pool.find(&0), replace);
        let new = users.slot(0);
        assert_ne!(new, old);
        [Some(old), None, Some(new)].iter().position(|&slot| slot == found).expect("it is one")
    });
}

#[test]
fn release_against_drain() {
    new_model("release against drain").reaches([0, 1], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let (held, worker) = (users.hold(0), host.worker(0));
        race(|| held.release(), || host.driver.drain_worker(worker));
        let left = users.pool.counts().slots;
        host.rest();
        assert_eq!((&host.returned[..], users.pool.counts().workers), (&[0][..], 0));
        host.finish(&users);
        left
    });
}

/// A cluster cuts the slot's room again if the call says that it has left, so then nobody may hold it.
#[test]
fn release_and_acquire_against_retiring() {
    new_model("release and acquire against retire").reaches([false, true], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let (slot, held) = (users.slot(0), users.hold(0));
        let again = || {
            held.release();
            users.acquire()
        };
        let (held, has_left) = race(again, || host.driver.retire_slot(slot, Cause::Recut));
        host.rest();
        assert!(!(has_left && held.is_some()));
        assert_eq!(host.returned.is_empty(), held.is_some());
        drop(held);
        host.rest();
        assert_eq!(host.returned, [0]);
        host.finish(&users);
        has_left
    });
}

#[test]
fn release_against_the_end_of_a_block() {
    new_model("release against unblock").reaches([0, 1], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let held = users.hold(0);
        host.driver.block_worker(0, Timestamp::MAX);
        host.rest();
        race(|| held.release(), || host.driver.unblock_worker(&0));
        let freed_directly = users.pool.counts().free;
        host.rest();
        assert_eq!(users.pool.counts().free, 1);
        host.finish(&users);
        freed_directly
    });
}

/// The loss may find the slot leased, or on its way to the driver's list, or on that list.
#[test]
fn a_hand_back_against_worker_removal_and_cell_reuse() {
    new_model("a hand-back against loss").reaches(["lost", "returned"], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let mut request = users.pool.request(users.wanting(1).indefinite());
        host.rest();
        let held = answer(&mut request);
        let replace = || {
            host.remove_worker(0);
            host.offer(&[1]);
        };
        race(|| drop(held), replace);
        host.finish(&users);
        departure(&host, 0)
    });
}

#[test]
fn a_new_leader_against_an_acquire() {
    new_model("acquire against a new epoch").reaches([true, false], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let acquire = || users.pool.try_acquire(&users.cpu);
        let (lease, begun) = race(acquire, || host.driver.begin_epoch(1));
        assert!(begun.is_ok() && lease.iter().all(|lease| lease.is_lost()));
        let was_taken = lease.is_some();
        drop(lease);
        host.start_with(&[1]);
        assert_eq!(users.acquire().map(Held::release), Some(1), "the gates have opened again");
        assert_eq!(host.lost.len(), usize::from(was_taken));
        was_taken
    });
}
