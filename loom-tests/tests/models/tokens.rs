//! Leases that travel as numbers.

use slotwheel::{LeaseToken, ReserveError};
use slotwheel_loom::race;
use slotwheel_loom::rig::{self, Held, Users};

use crate::new_model;

fn redeem(users: &Users, token: LeaseToken) -> Option<Held> {
    users.pool.redeem(token).map(|lease| Held::new(lease.into_owned()))
}

#[test]
fn a_token_is_redeemed_once() {
    new_model("redeem against redeem").reaches([(true, false), (false, true)], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let token = users.hold(0).into_token();
        // The winner makes a new token of the same slot, which the old one must not redeem.
        let renew = || redeem(&users, token).map(Held::into_token);
        let (first, second) = race(renew, renew);
        redeem(&users, first.or(second).expect("one wins")).expect("its token is good");
        host.finish(&users);
        (first.is_some(), second.is_some())
    });
}

#[test]
fn redeem_against_worker_removal() {
    new_model("redeem against removal and reuse").reaches([None, Some(0)], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let token = users.hold(0).into_token();
        let replace = || {
            host.remove_worker(0);
            host.offer(&[10]);
            users.hold(10).into_token()
        };
        let (redeemed, next) = race(|| redeem(&users, token).map(Held::release), replace);
        redeem(&users, next).expect("the old token has not used up the new one");
        host.finish(&users);
        redeemed
    });
}

/// A lost cell that a token held would never be reused, and its worker never dissolved.
#[test]
fn making_a_token_against_worker_removal() {
    new_model("into_token against removal").check(|| {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let (held, index) = (users.hold(0), host.worker(0).index());
        let (token, ()) = race(|| held.into_token(), || host.remove_worker(0));
        assert!(redeem(&users, token).is_none(), "the token of a lost slot is dead");
        host.rest();
        host.offer(&[10]);
        assert_eq!(host.worker(1).index(), index, "the lost worker's entry is reused");
        host.finish(&users);
    });
}

/// A worker counts as lost before the sweep comes to its cells.
#[test]
fn a_slot_whose_token_is_dead_is_gone() {
    new_model("redeem and reserve against removal").reaches([false, true], || {
        let (users, mut host) = rig::plain();
        host.start_with(&[0]);
        let (slot, token) = (users.pool.find(&0).expect("it is there"), users.hold(0).into_token());
        let try_both = || {
            let is_redeemed = redeem(&users, token).map(Held::release).is_some();
            if !is_redeemed {
                assert_eq!(users.pool.reserve(slot).err(), Some(ReserveError::Gone));
            }
            is_redeemed
        };
        let (is_redeemed, ()) = race(try_both, || host.remove_worker(0));
        host.finish(&users);
        is_redeemed
    });
}
